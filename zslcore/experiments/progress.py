"""Show the progress of long work, and nothing for short work."""

from collections.abc import Iterable

from tqdm.auto import tqdm


def with_progress(items: Iterable, what: str, total: int | None = None) -> Iterable:
    """The items, with a bar that appears after three seconds and goes when they are done."""
    return tqdm(items, what, total, leave=False, delay=3)
