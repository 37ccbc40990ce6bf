"""The roles of a folder's files, with nothing declared."""

from pathlib import Path

from zslcore.readers.reading import Reading
from zslcore.readers.sources import Sources, find_sources


def find_layout(path: Path) -> Sources:
    """`find_sources` for callers that have no `Reading`."""
    return find_sources(path, Reading())
