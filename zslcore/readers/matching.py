"""Match the names in a user's annotations to their images, or to the rows of their features."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from zslcore.readers.files import IMAGE_SUFFIXES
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
    ids : sequence of str
        The paths to choose from, relative to `root`; or the names of rows.
    root : Path
        The user's folder.
    reading : Reading
        It gets a note when names are matched without their leading folders.
    """

    def __init__(self, ids: Sequence[str], root: Path, reading: Reading) -> None:
        self.root, self.reading = root, reading
        self._ending_with: dict[tuple, list[str]] = defaultdict(list)
        self.folders: set[tuple] = set()
        for name in ids:
            *folders, last = path_parts(name) or ("",)
            stem = os.path.splitext(last)[0] if last.endswith(IMAGE_SUFFIXES) else last
            for start in range(len(folders) + 1):
                self.folders.add(tuple(folders[:start]))
                for form in {last, stem, (stem.lstrip("0") or "0") if stem.isdigit() else stem}:
                    self._ending_with[*folders[start:], form].append(name)

    def matches(self, name: str, source: Path, n_dropped: int = 0) -> list[str]:
        """What `name` could mean in the file `source`, once its first `n_dropped` folders are dropped."""
        parts, home = path_parts(name)[n_dropped:], path_parts(os.path.relpath(source.parent, self.root))
        found = self._ending_with.get(home + parts) or self._ending_with.get(parts, [])
        if len(parts) == 1 and home:  # a bare name stays within the nearest folder that holds images
            scope = next((home[:n] for n in range(len(home), 0, -1) if home[:n] in self.folders), ())
            found = [match for match in found if path_parts(match)[: len(scope)] == scope]

        def closeness(match: str) -> tuple[bool, bool]:
            same_spelling = name.replace("\\", "/").endswith(match.rpartition("/")[2])
            return path_parts(match)[:-1] == home + parts[:-1], same_spelling

        best = max(map(closeness, found), default=None)
        return [match for match in found if closeness(match) == best]

    def match_all(self, names: Iterable[str], source: Path) -> dict[str, list[str]]:
        """The `matches` of each name. If the collection has moved, the folders that lead up to it are dropped."""
        parts = {name: path_parts(name) for name in names}
        if self.reading.role("folders", ["ignore"]):
            return {name: self.matches(name, self.root / source.name, len(parts[name]) - 1) for name in parts}

        found = {name: self.matches(name, source) for name in parts}
        taken = {match for matches in found.values() for match in matches}
        moved = list(filter(ABSOLUTE.match, parts)) or list(parts)
        if any(found[name] for name in moved):
            return found

        # What remains of a name is its image's whole path, unless all the names are another machine's.
        is_foreign = all(map(ABSOLUTE.match, parts))
        shared = os.path.commonprefix([parts[name][:-1] for name in moved])
        for n in range(1, len(shared) + 1):
            for name in moved:
                free = [match for match in self.matches(name, source, n) if match not in taken]
                found[name] = [match for match in free if is_foreign or len(path_parts(match)) == len(parts[name]) - n]
            if any(found[name] for name in moved):
                self.reading.note(f"Names in {source.name} are matched without their leading {'/'.join(shared[:n])!r}.")
                break
        return found


def check_matches(source: Path, results: Iterable[tuple[str, str, list[str]]]) -> None:
    """Refuse, all at once, every (place, name, matches) that has not exactly one match."""
    failed = [(place, name, matches) for place, name, matches in results if len(matches) != 1]
    if not failed:
        return
    lines = [f"{source} names {len(failed)} images that cannot be matched:"]
    for place, name, matches in failed[:MOST_PROBLEMS]:
        lines.append(f"  {place}: {name!r} " + (f"could be {' or '.join(matches[:2])}" if matches else "was not found"))
    if len(failed) > MOST_PROBLEMS:
        lines.append(f"  and {len(failed) - MOST_PROBLEMS} more")
    if any(len(path_parts(name)) > 1 and not matches for _, name, matches in failed):
        lines.append(f"If the images have moved to other folders, match by name alone: {setting('folders', 'ignore')}")
    raise ValueError("\n".join(lines))


def locate(names: Iterable[tuple[str, str]], candidates: Sequence, source: Path) -> list:
    """The one of `candidates` that each (place, name) in the file `source` means, or an error that lists failures."""
    places, by_text = list(names), {str(candidate): candidate for candidate in candidates}
    found = Matcher(list(by_text), source.parent, Reading()).match_all([name for _, name in places], source)
    check_matches(source, [(place, name, found[name]) for place, name in places])
    return [by_text[found[name][0]] for _, name in places]
