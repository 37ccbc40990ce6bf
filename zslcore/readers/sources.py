"""Find a user's files, and give each one role by the rules in docs/files.md."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from zslcore.readers.cells import key
from zslcore.readers.files import ARRAY_SUFFIXES, IMAGE_SUFFIXES, is_run, opening, visible_files, with_suffix
from zslcore.readers.formats import REFUSALS, format_of, refusal
from zslcore.readers.matching import Matcher, check_matches
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.ready_features import ReadyFeatures, read_features

# The role of a file at the top: the first whose name and formats fit it.
ROLE_BY_NAME = {
    "new labels": (r"new .*\.(txt|csv|tsv|xlsx)", ["table", "text", "YOLO"]),
    "ignore": (r"(answers|predictions).*|captions\..*", ["table", "text", "COCO"]),
    "attributes": (r".*attribut.*", ["table"]),
    "features": (r"feature.*", ["table", "array"]),
    "labels": (r"labels\.\w+", ["table"]),
}
GIVEN_ROLES = {"attributes": "attributes", "features": "features", "array": "features"}  # else it is the labels
ANNOTATIONS = ("table", "COCO", "VOC", "YOLO")
MASKS = re.compile(r"(^|/)(segmentation(class|object)\w*|masks)/", re.IGNORECASE)


@dataclass
class Sources:
    """What a folder holds.

    Attributes
    ----------
    root : Path
        The folder.
    reading : Reading
        The declared roles, and the notes.
    files : list of Path
        Every file that may be read.
    left_out : list of Path
        The runs, the images to predict, and the folders that the user said to ignore.
    annotations : dict
        From "table", "COCO", "VOC" or "YOLO" to the files that hold such labels. YOLO's are those that name classes.
    attributes, features, new_labels : Path or None
        The file with that role.
    unread : list of Path
        The tables, arrays and texts that have no role.
    """

    root: Path
    reading: Reading
    files: list[Path] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)
    annotations: dict[str, list[Path]] = field(default_factory=dict)
    attributes: Path | None = None
    features: Path | None = None
    new_labels: Path | None = None
    unread: list[Path] = field(default_factory=list)

    def name(self, file: Path) -> str:
        """A file's path within the folder."""
        return "/".join(file.parts[len(self.root.parts) :])

    @cached_property
    def images(self) -> list[str]:
        """The images' paths within the folder. Beside VOC annotations, segmentation masks are not among them."""
        names = [self.name(image) for image in with_suffix(self.files, *IMAGE_SUFFIXES)]
        masks = {name for name in names if "VOC" in self.annotations and MASKS.search(name)}
        self.reading.note_names("Folders of masks, left out", sorted({name.rpartition("/")[0] for name in masks}))
        return [name for name in names if name not in masks]

    @cached_property
    def ready(self) -> ReadyFeatures | None:
        """The ready features, which take the place of the images."""
        return read_features(self.features, self.reading) if self.features else None

    @property
    def stored(self) -> dict[str, Any]:
        """The arrays in the file of features. A table has no labels among them, so it is not read for this."""
        is_array = self.features is not None and self.features.suffix.lower() in ARRAY_SUFFIXES
        return self.ready.arrays if is_array and self.ready else {}

    @property
    def row_names(self) -> list[str]:
        """What annotations may name: the rows of the features, or else the images."""
        return (self.ready.ids or []) if self.ready else self.images

    @cached_property
    def matcher(self) -> Matcher:
        """Finds the `row_names`."""
        return Matcher(self.row_names, self.root, self.reading)

    @cached_property
    def left_out_matcher(self) -> Matcher:
        """Finds the images that are left out."""
        files = [file for path in self.left_out for file in [path, *visible_files(path)]]
        return Matcher([self.name(image) for image in with_suffix(files, *IMAGE_SUFFIXES)], self.root, self.reading)

    def locate(self, places: list[tuple[str, str]], source: Path) -> list[str | None]:
        """The image that each (place, name) in `source` means, or None if it is left out. Other failures are errors."""
        found = self.matcher.match_all((name for _, name in places), source)
        missing = [name for name in found if not found[name]]
        elsewhere = self.left_out_matcher.match_all(missing, source) if missing else {}
        left_out = {name for name, images in elsewhere.items() if images}
        self.reading.note_names(f"Named in {source.name}, but left out with their folder", sorted(left_out), 5)

        check_matches(source, [(place, name, found[name]) for place, name in places if name not in left_out])
        return [next(iter(found[name]), None) for _, name in places]


def find_sources(path: Path, reading: Reading, leave_out: Iterable[Path] = ()) -> Sources:
    """List a folder and give its files their roles.

    Parameters
    ----------
    path : Path
        The folder, or a file in it, which then has no rival for its role.
    reading : Reading
        The declared roles.
    leave_out : iterable of Path
        Files and folders that are not part of the data set.
    """
    root = path.parent if path.is_file() else path
    if path != root and root.name.lower() == "annotations":
        root = root.parent

    excluded = {other.expanduser().resolve() for other in leave_out} - {path}
    sources = _listed(root, reading, excluded)
    if sources.left_out and not with_suffix(sources.files, *IMAGE_SUFFIXES, *ARRAY_SUFFIXES):
        whole = _listed(root, reading, set(filter(Path.is_file, excluded)))  # all the images are to be predicted
        sources = whole if with_suffix(whole.files, *IMAGE_SUFFIXES) else sources
    reading.note_names("Not used for training", map(sources.name, sources.left_out))

    others = (file for file in sources.files if file.suffix.lower() not in IMAGE_SUFFIXES)
    formats = {file: kind for file in others if (kind := format_of(file))}
    if path != root and path not in formats:
        raise refusal(path, None)

    by_role = _by_role(sources, formats, path)
    reading.note_names("Not label tables, by their names or by read_as", map(sources.name, by_role["ignore"]))
    sources.attributes = _single(sources, "attributes", by_role["attributes"])
    sources.new_labels = _single(sources, "new labels", by_role["new labels"])
    sources.features = _single(sources, "features", by_role["features"])
    if "labels" not in sources.stored:
        sources.annotations = _annotations(sources, by_role, formats)

    used = {sources.attributes, sources.new_labels, sources.features}
    used.update(by_role["ignore"], *sources.annotations.values())
    sources.unread = [file for file in formats if file not in used]
    if not (sources.annotations or sources.features or sources.attributes):
        _refuse_unread(sources, formats)
    return sources


def _listed(root: Path, reading: Reading, excluded: set[Path]) -> Sources:
    """The files, less the runs, the images to predict, and what is to be ignored."""
    sources = Sources(root, reading)

    def leave_out(folder: Path) -> bool:
        is_output = is_run(folder) or folder.name == "predict" or folder == root / "runs"
        if reading.role(f"{sources.name(folder)}/", ["ignore"]) or is_output or folder.resolve() in excluded:
            sources.left_out.append(folder)
        return folder in sources.left_out

    files, names = visible_files(root, leave_out), {path.name for path in excluded}
    dropped = [file for file in files if file.name in names and file.resolve() in excluded]
    sources.files = [file for file in files if file not in dropped]
    sources.left_out += with_suffix(dropped, *IMAGE_SUFFIXES)
    return sources


def _by_role(sources: Sources, formats: dict[Path, str], given: Path) -> dict[str, list[Path]]:
    """The files under each role, and the others under their formats. A declared file displaces its rivals."""
    stems = {image.stem for image in with_suffix(sources.files, *IMAGE_SUFFIXES)}
    by_role, declared = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list)
    for file, kind in formats.items():
        role = kind
        is_sidecar = file.suffix == ".txt" and file.stem in stems
        if (file.parent == sources.root or file == given) and not is_sidecar:
            role = _role_by_name(file, kind)

        if said := sources.reading.role(sources.name(file), ROLE_BY_NAME):
            declared[said].append(file)
        elif file == given:
            declared[GIVEN_ROLES.get(role, "labels")].append(file)
        else:
            by_role[role].append(file)

    if not stems and not by_role["features"]:
        by_role["features"] = [file for file in by_role["array"] if file.parent == sources.root]
    if len(by_role["labels"]) > 1 and "labels" not in declared:
        raise _rivals(sources, "labels", by_role["labels"])
    declared["ignore"] += by_role["ignore"]
    by_role.update(declared)
    return by_role


def _role_by_name(file: Path, kind: str) -> str:
    fitting = (
        role for role, (name, kinds) in ROLE_BY_NAME.items() if kind in kinds and re.fullmatch(name, key(file.name))
    )
    return next(fitting, kind)


def _single(sources: Sources, role: str, files: list[Path]) -> Path | None:
    """The one file with this role. Among several, the one that is named exactly so."""
    files = [file for file in files if key(file.stem) == role] or files
    if len(files) > 1:
        raise _rivals(sources, role, files)
    return next(iter(files), None)


def _rivals(sources: Sources, role: str, files: list[Path]) -> ValueError:
    readings = {sources.name(file): setting(sources.name(file), role) for file in files}
    return ambiguous(f"{sources.root} has several files that could be the {role}.", readings)


def _annotations(sources: Sources, by_role: dict[str, list[Path]], formats: dict[Path, str]) -> dict[str, list[Path]]:
    """The files that are named or declared as the labels; or else every kind of annotations that is there."""
    if by_role["labels"]:
        return _chosen(by_role, formats)

    instances = [file for file in by_role["COCO"] if file.name.startswith("instances")]
    marked = {
        "COCO": instances or by_role["COCO"],
        "VOC": by_role["VOC"],
        "YOLO": by_role["YOLO"] if by_role["boxes"] else [],
    }

    top = [file for file in by_role["table"] if file.parent == sources.root]
    below = [file for file in by_role["table"] if _role_by_name(file, "table") in ("table", "labels")]
    tables = list(filter(_names_images, top)) if any(marked.values()) else top or list(filter(_names_images, below))
    if len({file.name for file in tables}) > 1:
        raise _rivals(sources, "labels", tables)
    return {kind: files for kind, files in {"table": tables, **marked}.items() if files}


def _chosen(by_role: dict[str, list[Path]], formats: dict[Path, str]) -> dict[str, list[Path]]:
    """The files with the role "labels", by format. Any text is a table then, and one VOC file stands for all."""
    found = defaultdict(list)
    for file in by_role["labels"]:
        kind = "table" if (formats[file], file.suffix) == ("text", ".txt") else formats[file]
        if kind not in ANNOTATIONS:
            raise refusal(file, kind)
        found[kind].append(file)
    if "VOC" in found:
        found["VOC"] += by_role["VOC"]
    return dict(found)


def _names_images(file: Path) -> bool:
    """Whether an image's file name shows in a table's opening. That of a workbook is compressed, so it may."""
    start = opening(file).decode(errors="replace").lower()
    return file.suffix.lower() == ".xlsx" or any(suffix in start for suffix in IMAGE_SUFFIXES)


def _refuse_unread(sources: Sources, formats: dict[Path, str]) -> None:
    """Before a folder is taken to have no annotations, refuse any file that looks like some."""
    for file in sources.unread:
        if formats[file] in REFUSALS or re.match("label|annotation", file.name, re.IGNORECASE):
            raise refusal(file, formats[file], f"If it holds no labels: {setting(sources.name(file), 'ignore')}")
