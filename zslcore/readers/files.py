"""List a user's files, and read their text."""

import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from zslcore.readers.limits import check_limit
from zslcore.validation import listed

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".heic",
    ".heif", ".hif", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k", ".jpf", ".jpx",
)  # fmt: skip
# Cameras' RAW files, then other pictures that are not read.
OTHER_PICTURES = (
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".k25", ".kdc", ".mef",
    ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f",
    ".dcm", ".exr", ".hdr", ".insp", ".jxl", ".jxr", ".pcd", ".pct", ".pcx", ".pict", ".psb", ".psd", ".tga", ".xcf",
)  # fmt: skip
PICTURE_SUFFIXES = IMAGE_SUFFIXES + OTHER_PICTURES
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".arff")
HIDDEN = (".", "~$")
# The bins, snapshots and previews of Synology, QNAP, NetApp, Windows, macOS, Linux, Lightroom and Capture One.
SYSTEM_FOLDER = re.compile(
    r"[#@$](recycle|recycle\.bin|snapshots?|recently-snapshot|sharesnap|eadir|_*thumb|tmp|transcode)|~snapshot"
    r"|recycle[rd]|system volume information|__macosx|network trash folder|temporary items|lost\+found"
    r"|_*thumb(s|nails)|.*\.lrdata|captureone",
    re.IGNORECASE,
)
OTHER_FORMAT = "RAW or another format that is not read"


@dataclass
class Listing:
    """A folder's `files` in a fixed order, the pictures that are `skipped` and why, and the folders `left_out`."""

    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)

    @property
    def images(self) -> list[Path]:
        """The images that can be opened."""
        return [file for file in with_suffix(self.files, *IMAGE_SUFFIXES) if file not in self.skipped]


def list_folder(folder: Path, leave_out: Callable[[Path], bool] = lambda folder: False) -> Listing:
    """All below `folder`, less hidden files, system folders, runs, and the folders for which `leave_out` is true."""
    listing, visited, n_images = Listing(), set(), 0

    def refused(error: OSError) -> None:
        listing.skipped[Path(error.filename)] = "a folder that cannot be opened"

    for parent, folders, names in os.walk(folder, onerror=refused, followlinks=True):
        visited.add(os.path.realpath(parent))
        inside, folders[:] = _visible(parent, folders), []
        for path in inside:
            if SYSTEM_FOLDER.fullmatch(path.name) or leave_out(path) or is_run(path):
                listing.left_out.append(path)
            elif os.path.realpath(path) not in visited:  # a link may lead back up
                folders.append(path.name)

        files = _visible(parent, names)
        pictures = with_suffix(files, *PICTURE_SUFFIXES)
        n_images += len(with_suffix(pictures, *IMAGE_SUFFIXES))
        check_limit(folder, n_images, "images")
        listing.files += files
        listing.skipped |= {file: fault for file in pictures if (fault := _fault(file))}
    return listing


def list_images(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    """A folder's images, and why each other picture in it is skipped."""
    listing = list_folder(folder)
    return listing.images, listing.skipped


def _visible(parent: str, names: list[str]) -> list[Path]:
    return [Path(parent, name) for name in sorted(names) if not name.startswith(HIDDEN)]


def _fault(file: Path) -> str:
    """What is wrong with a picture, as far as shows without opening it."""
    if file.name.lower().endswith(OTHER_PICTURES):
        return OTHER_FORMAT
    if not os.access(file, os.R_OK):
        return "a broken link, or no permission"
    return "" if os.path.getsize(file) else "the file is empty"


def printable(name: object) -> str:
    """A file's name as text. A byte that is not UTF-8 is written as in a web address.

    >>> printable("caf\\udce9.jpg")
    'caf%E9.jpg'
    """
    return re.sub("[\udc80-\udcff]+", lambda found: quote(found[0], errors="surrogateescape"), str(name))


def skipped_notes(skipped: Mapping[Path, str], n_read: int, root: Path | None) -> list[str]:
    """A line for each cause, with its files. An error, if more images are broken than the `n_read` that are not."""
    by_reason = defaultdict(list)
    for file, reason in skipped.items():
        by_reason[reason].append(printable(file).removeprefix(f"{printable(root)}{os.sep}"))
    notes = [f"{len(names):,} left out ({reason}): {listed(names, 50)}." for reason, names in by_reason.items()]

    if sum(reason != OTHER_FORMAT for reason in skipped.values()) > n_read:
        raise ValueError("\n".join(["Most of the images cannot be read.", *notes]))
    return notes


def is_run(folder: Path) -> bool:
    """Whether a run wrote this folder."""
    return os.path.exists(folder / ".started")


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    """The files that end in one of these suffixes, in any case."""
    return [file for file in files if file.name.lower().endswith(suffixes)]


def opening(path: Path) -> bytes:
    """A file's first few thousand bytes, which show its format."""
    try:
        with path.open("rb") as file:
            return file.read(16_384)
    except OSError:  # if the file is needed, its reader says so
        return b""


def unpacked_size(path: Path) -> int:
    """A file's size in bytes, or that of its contents if it is a zip archive, as .xlsx and .npz are."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        return os.path.getsize(path)


def read_text(path: Path, what: str = "bytes of text") -> str:
    """A UTF-8 file's text. `what` names the limit on its size."""
    check_limit(path, path.stat().st_size, what)
    is_exiftools = opening(path).startswith(b"SourceFile,")  # it writes a file's name in its own bytes
    try:
        return printable(path.read_text("utf-8-sig", "surrogateescape" if is_exiftools else "strict"))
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
