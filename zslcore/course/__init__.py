"""Running the notebooks, their reports, and the studies and claims that they show."""

from zslcore.course.chapters import find_chapter

__all__ = ["find_chapter"]
