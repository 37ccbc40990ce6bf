"""Work out which of a user's files is what (docs/your-own-data.md)."""

from dataclasses import dataclass
from pathlib import Path

from zslcore.readers.files import ARRAY_SUFFIXES, IMAGE_SUFFIXES, TABLE_SUFFIXES, visible_files, with_suffix
from zslcore.validation import listed


@dataclass
class Layout:
    """The folder, every file in it, and the files that have a role."""

    root: Path
    files: list[Path]
    labels: Path | None
    attributes: Path | None
    features: Path | None
    new_labels: Path | None

    @property
    def images(self) -> list[Path]:
        """The image files."""
        return with_suffix(self.files, *IMAGE_SUFFIXES)


def find_layout(path: Path) -> Layout:
    """`path` is a folder, or the file in it that holds the labels or the features."""
    root = path if path.is_dir() else path.parent
    if path.is_file() and root.name.lower() == "annotations":
        root = root.parent
    if (
        path.suffix.lower() in (".xls", ".ods", ".numbers", ".pkl", ".pickle", ".pt", ".zip", ".tar", ".gz")
        and path.is_file()
    ):
        raise ValueError(f"{path}: {path.suffix} files are not read. Give a folder, or a CSV, xlsx or array file.")
    files = visible_files(root, skip=["predict", "runs"])
    top = [file for file in files if file.parent == root]

    def named(word: str, *suffixes: str) -> list[Path]:
        return [file for file in with_suffix(top, *suffixes) if file.stem.lower().replace(" ", "_").startswith(word)]

    def single(role: str, candidates: list[Path]) -> Path | None:
        if path not in candidates and len(candidates) > 1:
            raise ValueError(
                f"{root} has several files that could be the {role}: {listed(f.name for f in candidates)}. "
                "Keep one, or give its path as the data set."
            )
        return path if path in candidates else next(iter(candidates), None)

    attributes = [file for file in with_suffix(top, *TABLE_SUFFIXES) if "attribut" in file.stem.lower()]
    new_labels = named("new_", ".txt", *TABLE_SUFFIXES)
    features = named("feature", *TABLE_SUFFIXES, *ARRAY_SUFFIXES) + [path] * (path.suffix.lower() in ARRAY_SUFFIXES)
    if not features and not with_suffix(files, *IMAGE_SUFFIXES):
        features = with_suffix(top, *ARRAY_SUFFIXES)
    tables = [file for file in with_suffix(top, *TABLE_SUFFIXES) if file not in attributes + new_labels + features]
    if path in tables or (path.suffix.lower() == ".txt" and path.is_file()):
        tables = [path]
    elif path.is_file() and path not in attributes + features:  # the user points at COCO or YOLO annotations
        tables, files = (
            [],
            [file for file in files if file.suffix != path.suffix or file == path or path.suffix == ".xml"],
        )
    attributes = [file for file in attributes if file not in new_labels]
    labels = [file for file in tables if file.stem.lower() == "labels"] or tables
    return Layout(
        root, files, single("label table", labels), single("attribute table", attributes),
        single("features", list(dict.fromkeys(features))), single("new labels", new_labels),
    )  # fmt: skip
