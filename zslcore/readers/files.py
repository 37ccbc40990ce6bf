"""Find a user's files, and match the names in their annotations to images on disk."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from zslcore.readers.limits import check_limit

# HEIC is listed so that such files are refused by name, not passed over.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".ppm", ".pgm", ".jp2",
    ".heic", ".heif",
)  # fmt: skip
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".arff")
HIDDEN = (".", "~$", "__MACOSX", "@eaDir")


def visible_files(folder: Path, skip: Iterable[str] = ()) -> list[Path]:
    """Every file below `folder`, in a fixed order, less hidden ones and the top folders in `skip`."""
    found: list[Path] = []
    visited, n_images = set(), 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        left_out = set(skip) if parent == str(folder) else set()
        wanted = (f for f in sorted(folders) if not f.startswith(HIDDEN) and f not in left_out)
        folders[:] = [f for f in wanted if os.path.realpath(Path(parent, f)) not in visited]
        names = [name for name in sorted(names) if not name.startswith(HIDDEN)]
        n_images += sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
        check_limit(folder, n_images, "images")
        found += [Path(parent, name) for name in names]
    return found


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    """The files that end in one of these suffixes, in any case."""
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _parts(name: object) -> tuple[str, ...]:
    text = unicodedata.normalize("NFC", str(name)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", ".", ".."))


def locate(names: Iterable[tuple[str, str]], candidates: list, source: Path) -> list:
    """The candidate that each (place, name) means, or one error that lists every name that fails.

    A name matches by its longest ending, whatever its case or slashes, and with or without its suffix.
    """
    endings: dict[tuple, list] = defaultdict(list)
    for candidate in candidates:
        *folders, last = _parts(candidate) or ("",)
        stem = os.path.splitext(last)[0] if last.endswith(IMAGE_SUFFIXES) else last
        for form in {last, stem, stem.lstrip("0") if stem.isdigit() else stem}:
            for start in range(len(folders) + 1):
                endings[*folders[start:], form].append(candidate)
    found, problems = [], []
    for place, name in names:
        parts = _parts(name)
        matches = next((endings[parts[i:]] for i in range(len(parts)) if parts[i:] in endings), [])
        if len(matches) > 1:
            exact = source.parent / name.replace("\\", "/")
            matches = (
                [m for m in matches if m == exact] or [m for m in matches if Path(m).name == exact.name] or matches
            )
        if len(matches) != 1:
            problems.append(
                f"  {place}: {name!r} " + (f"could be {matches[0]} or {matches[1]}" if matches else "was not found")
            )
        found += matches[:1]
    if problems:
        more = [f"  and {len(problems) - 200} more"] * (len(problems) > 200)
        raise ValueError(
            "\n".join([f"{source} names {len(problems)} images that cannot be matched:", *problems[:200], *more])
        )
    return found
