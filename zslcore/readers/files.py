"""List a user's files, and read their text."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from zslcore.readers.limits import check_limit

# HEIC is listed so that such files are refused by name, not passed over.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".ppm", ".pgm", ".jp2",
    ".heic", ".heif",
)  # fmt: skip
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".arff")
HIDDEN = (".", "~$", "__MACOSX", "@eaDir")


def visible_files(folder: Path, leave_out: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """Every file below `folder`, in a fixed order, less hidden ones and the folders for which `leave_out` is true."""
    found: list[Path] = []
    visited, n_images = set(), 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        wanted = (f for f in sorted(folders) if not f.startswith(HIDDEN) and not leave_out(Path(parent, f)))
        folders[:] = [f for f in wanted if os.path.realpath(Path(parent, f)) not in visited]

        names = [name for name in sorted(names) if not name.startswith(HIDDEN)]
        n_images += sum(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
        check_limit(folder, n_images, "images")
        found += [Path(parent, name) for name in names]
    return found


def is_run(folder: Path) -> bool:
    """Whether a run wrote this folder: it has the marker, or executed chapters beside their figures."""
    return (folder / ".started").exists() or ((folder / "figures").is_dir() and any(folder.glob("0*.ipynb")))


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    """The files that end in one of these suffixes, in any case."""
    return [file for file in files if file.name.lower().endswith(suffixes)]


def opening(path: Path) -> bytes:
    """A file's first few thousand bytes, which show its format."""
    with path.open("rb") as file:
        return file.read(16_384)


def read_text(path: Path, what: str = "bytes of text") -> str:
    """A UTF-8 file's text. `what` names the limit on its size."""
    check_limit(path, path.stat().st_size, what)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(f'{path}, line {line}: not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None


def read_json(path: Path) -> Any:
    """A JSON file, with an error that names the place. Objects' outlines, most of a COCO file, are dropped."""

    def slimmed(entry: dict) -> dict:
        entry.pop("segmentation", None)
        return entry

    try:
        return json.loads(read_text(path, "bytes of JSON"), object_hook=slimmed)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from None
