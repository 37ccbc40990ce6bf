"""Match the names in a user's annotations to their images, or to the rows of their features."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zslcore.readers.files import PICTURE_SUFFIXES
from zslcore.readers.reading import Reading, setting

ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]+:[/\\]")
MOST_PROBLEMS = 200


def path_parts(name: object) -> tuple[str, ...]:
    """A path's folders and name, whatever its case and slashes."""
    text = unicodedata.normalize("NFC", str(name)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


class Matcher:
    """Finds what a name means: the path that ends with all of it, with or without the suffix.

    Parameters
    ----------
    ids : iterable of str
        The paths to choose from, or the names of rows.
    home : str
        The folder that the names start from, as "train/". Only the paths below it are matched.
    """

    def __init__(self, ids: Iterable[str], home: str = "") -> None:
        self._depth = home.count("/")
        self._ending_with: dict[tuple, list[str]] = defaultdict(list)
        for name in ids:
            *folders, last = path_parts(name) or ("",)
            stem = last.rpartition(".")[0] if last.endswith(PICTURE_SUFFIXES) else last
            for start in range(len(folders) + 1) if name.startswith(home) else ():
                for form in {last, stem, re.sub(r"^0+(?=\d+$)", "", stem)}:
                    self._ending_with[*folders[start:], form].append(name)

    def matches(self, name: str, n_dropped: int = 0, whole: bool = False) -> list[str]:
        """What `name` could mean, less its first `n_dropped` folders. With `whole`, it must be all of a path."""
        parts = path_parts(name)[n_dropped:]

        def closeness(match: str) -> tuple[bool, bool]:
            return match.count("/") + 1 == self._depth + len(parts), name.endswith(match.rpartition("/")[2])

        found = {match: closeness(match) for match in self._ending_with.get(parts, [])}
        best = max([(whole, False), *found.values()])
        return [match for match in found if found[match] == best]

    def match_all(self, names: Iterable[str], source: Path, reading: Reading) -> dict[str, list[str]]:
        """The `matches` of each name. If the collection has moved, the folders that lead up to it are dropped."""
        folders = {name: path_parts(name)[:-1] for name in names}
        if reading.role("folders", ["ignore"]):
            return {name: self.matches(name, len(folders[name])) for name in folders}

        # What remains of a name is its image's whole path, unless all the names are another machine's.
        shared, is_local = os.path.commonprefix(list(folders.values())), not all(map(ABSOLUTE.match, folders))
        for n in range(len(shared) + 1):
            found = {name: self.matches(name, n, whole=n > 0 and is_local) for name in folders}
            if any(found.values()):
                reading.note_names(f"Names in {source.name} are matched without their leading folders", shared[:n])
                break
        return found


def check_matches(source: Path, results: Iterable[tuple[str, str, list[str]]]) -> None:
    """Refuse, all at once, every (place, name, matches) that has not exactly one match."""
    lines = [
        f"  {place}: {name!r} " + (f"could be {' or '.join(matches[:2])}" if matches else "was not found")
        for place, name, matches in results
        if len(matches) != 1
    ]
    if lines:
        remedy = f"If the images have moved to other folders, match by name alone: {setting('folders', 'ignore')}"
        problem = f"{source} names {len(lines)} images that cannot be matched:"
        raise ValueError("\n".join([problem, *lines[:MOST_PROBLEMS], remedy]))
