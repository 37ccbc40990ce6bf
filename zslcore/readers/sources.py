"""Find a user's files, and give each one role by the rules in docs/files.md."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zslcore.readers.cells import key
from zslcore.readers.files import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    TABLE_SUFFIXES,
    is_run,
    opening,
    visible_files,
    with_suffix,
)
from zslcore.readers.foreign import UNREAD_SUFFIXES, refuse_foreign, refuse_unread
from zslcore.readers.matching import Matcher, check_matches
from zslcore.readers.reading import Reading, ambiguous, setting

# The first pattern that fits the name of a table at the top gives its role.
ROLE_BY_NAME = {
    "new labels": "new .*",
    "ignore": "(answers|predictions).*|captions",
    "attributes": ".*attribut.*",
    "features": "feature.*",
    "labels": "labels",
}
FILE_ROLES = [*ROLE_BY_NAME, "captions", "lines"]
IMAGE_NAME = re.compile("|".join(map(re.escape, IMAGE_SUFFIXES)), re.IGNORECASE)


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
        The runs, the images to predict, and what the user said to ignore.
    annotations : dict
        From "table", "COCO", "VOC" or "YOLO" to the files that may hold such labels.
    attributes, features, new_labels : Path or None
        The file with that role.
    unread : list of Path
        The tables, arrays and annotations that have no role.
    """

    root: Path
    reading: Reading
    files: list[Path]
    left_out: list[Path]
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
        if "VOC" not in self.annotations:
            return names
        masks = {name for name in names if re.search(r"(?i)(^|/)(segmentation(class|object)\w*|masks)/", name)}
        self.reading.note_names("Folders of masks, left out", sorted({name.rpartition("/")[0] for name in masks}))
        return [name for name in names if name not in masks]

    @cached_property
    def stems(self) -> set[str]:
        """The images' names, without their folders and suffixes."""
        return {image.stem for image in with_suffix(self.files, *IMAGE_SUFFIXES)}

    @cached_property
    def matcher(self) -> Matcher:
        """Finds the images by name."""
        return Matcher(self.images, self.root, self.reading)

    @cached_property
    def _left_out_matcher(self) -> Matcher:
        files = [file for path in self.left_out for file in (visible_files(path) if path.is_dir() else [path])]
        return Matcher([self.name(image) for image in with_suffix(files, *IMAGE_SUFFIXES)], self.root, self.reading)

    def is_left_out(self, names: Iterable[str], source: Path) -> set[str]:
        """Those of these names in the file `source` that mean an image which is left out."""
        return {name for name, found in self._left_out_matcher.match_all(names, source).items() if found}

    def locate(self, places: list[tuple[str, str]], source: Path, matcher: Matcher | None = None) -> list[str | None]:
        """The image that each (place, name) in `source` means, or None if it is left out. Other failures are errors."""
        found = (matcher or self.matcher).match_all((name for _, name in places), source)
        missing = [name for name, matches in found.items() if not matches]
        left_out = self.is_left_out(missing, source) if missing else set()
        self.reading.note_names(f"Named in {source.name}, but left out with their folder", sorted(left_out), 5)

        check_matches(source, [(place, name, found[name]) for place, name in places if name not in left_out])
        return [None if name in left_out else found[name][0] for _, name in places]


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
    given = path if path.is_file() else None
    root = path if given is None else path.parent
    if given and root.name.lower() == "annotations":
        root = root.parent
    if given and given.suffix.lower() in (*UNREAD_SUFFIXES, *IMAGE_SUFFIXES):
        raise ValueError(f"{path}: {path.suffix} files are not read. Give a folder, or a CSV, xlsx or array file.")

    excluded = {other.expanduser().resolve() for other in leave_out} - {path}
    sources = _listed(root, reading, excluded)
    if sources.left_out and not with_suffix(sources.files, *IMAGE_SUFFIXES, *ARRAY_SUFFIXES):
        # The user asks about the very images of the data set.
        whole = _listed(root, reading, {other for other in excluded if other.is_file()})
        sources = whole if with_suffix(whole.files, *IMAGE_SUFFIXES) else sources
    reading.note_names("Not used for training", map(sources.name, sources.left_out))

    by_role, declared = _by_role(sources, given)
    reading.note_names("Not label tables, by their names or by read_as", map(sources.name, by_role["ignore"]))
    sources.attributes = _single(sources, "attributes", by_role["attributes"], declared)
    sources.new_labels = _single(sources, "new labels", by_role["new labels"], declared)

    if not with_suffix(sources.files, *IMAGE_SUFFIXES) and not by_role["features"]:
        by_role["features"] = [file for file in with_suffix(by_role[None], *ARRAY_SUFFIXES) if file.parent == root]
    sources.features = _single(sources, "features", by_role["features"], declared)
    sources.annotations = _annotations(sources, by_role, declared)

    used = {sources.attributes, sources.new_labels, sources.features, *by_role["ignore"]}
    used.update(*sources.annotations.values())
    documents = with_suffix(sources.files, *TABLE_SUFFIXES, *ARRAY_SUFFIXES, *UNREAD_SUFFIXES, ".json", ".xml", ".txt")
    sources.unread = [file for file in documents if file not in used]
    if not sources.annotations and not sources.features and not sources.attributes:
        refuse_unread(sources.unread, sources.name)
    return sources


def _listed(root: Path, reading: Reading, excluded: set[Path]) -> Sources:
    """The files, less the runs, the images to predict, and what is to be ignored."""
    sources = Sources(root, reading, [], [])
    excluded_files = {path.name for path in excluded}

    def leave_out(folder: Path) -> bool:
        declared = reading.role(f"{sources.name(folder)}/", ["ignore", "keep"])
        by_rule = is_run(folder) or folder.name == "predict" or folder == root / "runs"
        if folder.resolve() in excluded or declared == "ignore" or (by_rule and declared != "keep"):
            sources.left_out.append(folder)
        return folder in sources.left_out

    for file in visible_files(root, leave_out):
        is_image = file.suffix.lower() in IMAGE_SUFFIXES
        if file.name in excluded_files and file.resolve() in excluded:
            sources.left_out += [file] * is_image
        elif is_image and reading.role(sources.name(file), ["ignore"]):
            sources.left_out.append(file)
        else:
            sources.files.append(file)
    return sources


def _by_role(sources: Sources, given: Path | None) -> tuple[dict[str | None, list[Path]], set[Path]]:
    """The files that are no images, by role; and those whose role the user has declared."""
    by_role, declared = defaultdict[str | None, list[Path]](list), set[Path]()
    for file in sources.files:
        if file.suffix.lower() in IMAGE_SUFFIXES:
            continue
        role = sources.reading.role(sources.name(file), FILE_ROLES)
        if role or file == given:
            declared.add(file)
        is_sidecar = file.suffix == ".txt" and file.stem in sources.stems
        if role is None and (file.parent == sources.root or file == given) and not is_sidecar:
            role = _role_by_name(file)
        if file == given and role in (None, "ignore", "new labels"):
            role = "features" if file.suffix.lower() in ARRAY_SUFFIXES else "labels"
        by_role["new labels" if role in ("captions", "lines") else role].append(file)
    return by_role, declared


def _role_by_name(file: Path) -> str | None:
    role = next((role for role, pattern in ROLE_BY_NAME.items() if re.fullmatch(pattern, key(file.stem))), None)
    suffix = file.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        return role if role == "features" else None
    if suffix == ".txt" and role in ("labels", "attributes", "features"):
        return role if _has_columns(file, b"\t,;") else None
    return role if role == "ignore" or suffix in (*TABLE_SUFFIXES, ".txt") else None


def _has_columns(file: Path, separators: bytes = b"\t") -> bool:
    """Whether a separator is in most of a text file's first lines."""
    lines = [line for line in opening(file).splitlines() if line.strip(b"\0 ")]
    return any(2 * sum(mark in line for line in lines) > len(lines) for mark in separators)


def _single(sources: Sources, role: str, files: list[Path], declared: set[Path]) -> Path | None:
    """The one file with this role: the declared one, else the one named exactly so."""
    files = [f for f in files if f in declared] or [f for f in files if key(f.stem) == role] or files
    if len(files) > 1:
        readings = {file.name: setting(sources.name(file), role) for file in files}
        raise ambiguous(f"{sources.root} has several files that could be the {role}.", readings)
    return files[0] if files else None


def _annotations(sources: Sources, by_role: dict, declared: set[Path]) -> dict[str, list[Path]]:
    """The declared files or formats; else the table called labels; else every kind of annotation that is there."""
    formats = _by_format(by_role[None])
    if chosen := [file for file in by_role["labels"] if file in declared]:
        refuse_foreign(chosen)
        for file in with_suffix(chosen, ".json", ".xml", ".yaml", ".yml"):
            if not _format(file):
                raise ValueError(f"{file} holds no COCO, VOC or YOLO annotations.")
        kinds = [_format(file) or "table" for file in chosen]
        found = {kind: [file for file, other in zip(chosen, kinds, strict=True) if other == kind] for kind in kinds}
        if "VOC" in found:  # one file stands for all of its kind
            found["VOC"] += formats.get("VOC", [])
        return found

    roles = {kind: sources.reading.role(kind, ["labels", "ignore"]) for kind in formats}
    if wanted := {kind: files for kind, files in formats.items() if roles[kind] == "labels"}:
        return wanted
    formats = {kind: files for kind, files in formats.items() if roles[kind] is None}

    if named := _single(sources, "labels", by_role["labels"], declared):
        sources.reading.note_names(f"{named.name} holds the labels, so these annotations are not read", formats)
        return {"table": [named]}
    tables = _label_tables(sources, by_role[None], formats)
    return ({"table": tables} if tables else {}) | formats


def _by_format(files: list[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for file in files:
        if kind := _format(file):
            found[kind].append(file)
    if instances := [file for file in found.get("COCO", []) if file.name.startswith("instances")]:
        found["COCO"] = instances
    texts = (file for file in with_suffix(files, ".txt") if not _format(file))
    if "YOLO" in found and not any(re.match(rb"\W*\d", opening(file)) for file in texts):
        del found["YOLO"]  # names, but no label files
    return dict(found)


def _label_tables(sources: Sources, files: list[Path], formats: dict) -> list[Path]:
    """The table at the top, or else the namesakes below it. Beside other annotations, a table must name images."""
    texts = [file for file in with_suffix(files, ".txt") if file.parent == sources.root and "YOLO" not in formats]
    tables = [file for file in with_suffix(files, *TABLE_SUFFIXES) if _role_by_name(file) in (None, "labels")]
    tables += filter(_has_columns, texts)

    top = [file for file in tables if file.parent == sources.root]
    below = [file for file in tables if file not in top and _names_images(sources, file)]
    if formats or below or (sources.attributes and not sources.features):
        top = [file for file in top if _names_images(sources, file)]
    if len({file.name for file in top or below}) > 1:
        readings = {sources.name(file): setting(sources.name(file), "labels") for file in top or below}
        raise ambiguous(f"{sources.root} has several tables that could hold the labels; you may name more.", readings)
    return top or below


def _names_images(sources: Sources, file: Path) -> bool:
    """Whether a table's opening has an image's file name, or a row that starts with an image's stem."""
    if file.suffix.lower() == ".xlsx":  # its opening is compressed
        return file.parent == sources.root or _role_by_name(file) == "labels"
    start = opening(file).decode(errors="replace")
    first_cells = re.findall(r'(?m)^"?([^",;\t\n]+)', start)
    return bool(IMAGE_NAME.search(start)) or 2 * sum(cell in sources.stems for cell in first_cells) > len(first_cells)


def _format(file: Path) -> str | None:
    """Which kind of annotations a file's opening shows; an empty one is a failed export. YOLO's names its classes."""
    suffix = file.suffix.lower()
    if suffix == ".json":
        is_coco = re.match(rb'(?s)[^[{]*\{.*"(images|annotations|categories)"\s*:\s*\[|$', opening(file))
        return "COCO" if is_coco or file.name.startswith("instances") else None
    if suffix == ".xml":
        return "VOC" if re.search(rb"<annotation[\s>]|^$", opening(file)) else None
    if suffix in (".yaml", ".yml"):
        return "YOLO" if re.search(rb"\bnames\W? *:", opening(file)) else None
    return "YOLO" if suffix == ".names" or file.name.lower().endswith("classes.txt") else None
