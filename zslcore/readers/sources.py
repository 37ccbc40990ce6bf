"""Find a user's files, and give each one role by the rules in docs/files.md."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zslcore.readers.files import (
    ARRAY_SUFFIXES,
    IMAGE_SUFFIXES,
    PICTURE_SUFFIXES,
    Listing,
    list_folder,
    opening,
    printable,
    with_suffix,
)
from zslcore.readers.formats import format_of, refusal
from zslcore.readers.matching import Matcher, check_matches
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.ready_features import ReadyFeatures, read_features

# The role of a file at the top: the first whose name and formats fit it.
ROLE_BY_NAME = {
    "new labels": (r"new(_| (label|class|name)).*\.(txt|csv|tsv|xlsx)", ["table", "text", "YOLO"]),
    "ignore": (r"(answers|predictions).*|captions\..*", ["table", "text", "COCO", "other"]),
    "attributes": (r".*attribut(?!ion).*", ["table"]),
    "features": (r"feature.*", ["table", "array"]),
    "labels": (r"labels\.\w+", ["table"]),
}
GIVEN_ROLES = {"attributes": "attributes", "features": "features", "array": "features"}  # else it is the labels
ANNOTATIONS = ("table", "COCO", "VOC", "YOLO")
ANSWER_FILES = ("answers.csv", "answers.xlsx")  # the job reads these, and says so
MASKS = re.compile(r"segmentation(class|object)\w*|masks", re.IGNORECASE)
LABELLING_TOOLS = ("Label Studio", "CVAT", "boxes")
# A file so named in any folder, or a spreadsheet at the top.
ANNOTATION_NAME = re.compile(r"(?i)(.*/)?(label|annotation|metadata\.(jsonl|csv))[^/]*$|[^/]*\.(xls[mb]?|ods|numbers)$")


@dataclass
class Sources:
    """What a folder holds.

    Attributes
    ----------
    root : Path
        The folder.
    reading : Reading
        The declared roles, and the notes.
    listing : Listing
        Its files, and what is left out: runs, bins, the images to predict, and what the user said to ignore.
    kind : str
        The annotations' format: "table", "COCO", "VOC", "YOLO", or "" if there are none.
    annotations : list of Path
        Their files. YOLO's are those that name the classes.
    attributes, features, new_labels : Path or None
        The file with that role.
    unread : list of Path
        The tables, arrays and texts that have no role.
    """

    root: Path
    reading: Reading
    listing: Listing
    kind: str = ""
    annotations: list[Path] = field(default_factory=list)
    attributes: Path | None = None
    features: Path | None = None
    new_labels: Path | None = None
    unread: list[Path] = field(default_factory=list)
    _matchers: dict[Path, Matcher] = field(default_factory=dict)

    def name(self, file: Path) -> str:
        """A file's path within the folder, as text."""
        return printable("/".join(file.parts[len(self.root.parts) :]))

    @cached_property
    def images(self) -> dict[str, Path]:
        """The images that can be opened, by their names."""
        return {self.name(image): image for image in self.listing.images}

    @property
    def tables(self) -> list[Path]:
        """The label tables."""
        return self.annotations if self.kind == "table" else []

    @cached_property
    def ready(self) -> ReadyFeatures | None:
        """The ready features, which take the place of the images."""
        return read_features(self.features, self.reading) if self.features else None

    @cached_property
    def stored(self) -> ReadyFeatures:
        """What is stored with the features. A table has no labels among them, so it is not read for this."""
        is_array = self.features and self.features.suffix.lower() in ARRAY_SUFFIXES
        return self.ready if is_array and self.ready else ReadyFeatures(self.root, self.reading)

    @cached_property
    def row_names(self) -> set[str]:
        """What can have annotations: the rows of the features, or else the images."""
        return set(self.ready.ids if self.ready else self.images)

    def matcher(self, folder: Path) -> Matcher:
        """Finds images from the nearest folder that has any. A broken one is found too, or a namesake would be."""
        if folder not in self._matchers:
            ids = (
                self.ready.ids if self.ready else list(map(self.name, with_suffix(self.listing.files, *IMAGE_SUFFIXES)))
            )
            home = f"{self.name(folder)}/".lstrip("/")
            has_images = not home or any(name.startswith(home) for name in ids)
            self._matchers[folder] = Matcher(ids, home) if has_images else self.matcher(folder.parent)
        return self._matchers[folder]

    @cached_property
    def _other_files(self) -> Matcher:
        inside = (file for path in self.listing.left_out for file in [path, *list_folder(path).files])
        return Matcher(map(self.name, {*self.listing.files, *inside}.difference(self.images.values())))

    def locate(self, names: Mapping[str, str], source: Path) -> list[str | None]:
        """The image that the name at each place in `source` means, or None for a file that is not read."""
        written = names.values()
        found = self.matcher(source.parent).match_all(written, source, self.reading)
        missing = [name for name, matches in found.items() if not matches]
        others = self._other_files.match_all(missing, source, Reading()) if missing else {}
        check_matches(source, ((place, name, found[name]) for place, name in names.items() if not others.get(name)))

        usable = {name: match for name, matches in found.items() for match in self.row_names.intersection(matches)}
        self.reading.note_names(f"Named in {source.name}, but not read", sorted(found.keys() - usable), 5)
        return list(map(usable.get, written))


def find_sources(path: Path, reading: Reading, leave_out: Iterable[str | Path] = ()) -> Sources:
    """List a folder and give its files their roles.

    Parameters
    ----------
    path : Path
        The folder, or a file in it, which is then the one that is read for its role.
    reading : Reading
        The declared roles.
    leave_out : iterable of paths
        Files and folders that are not part of the data set.
    """
    root = path
    if path.is_file():
        root = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent

    excluded = {Path(other).expanduser().resolve() for other in leave_out} - {path}
    listing = _listed(root, reading, excluded)
    if not listing.images:  # the images to predict may be all the images
        listing = _listed(root, reading, set(filter(Path.is_file, excluded)))
    sources = Sources(root, reading, listing)
    reading.note_names("Not part of the data", map(sources.name, listing.left_out))

    formats = {
        file: kind
        for file in listing.files
        if file.suffix.lower() not in PICTURE_SUFFIXES and (kind := format_of(file))
    }
    if path not in {root, *formats}:
        raise refusal(path, None)

    by_role = _by_role(sources, formats, path)
    ignored = by_role["ignore"]
    passed_over = (name for name in map(sources.name, ignored) if name not in ANSWER_FILES)
    reading.note_names("Not label tables, by their names or by read_as", passed_over)
    sources.attributes, sources.new_labels, sources.features = (
        _single(sources, role, by_role[role]) for role in ("attributes", "new labels", "features")
    )
    if sources.stored.labels is None:
        sources.kind, sources.annotations = _annotations(sources, by_role, formats)

    used = {sources.attributes, sources.new_labels, sources.features, *ignored, *sources.annotations}
    sources.unread = [file for file in formats if file not in used]
    if not (sources.kind or sources.features or sources.attributes):
        _refuse_unread(sources, formats)
    return sources


def _listed(root: Path, reading: Reading, excluded: set[Path]) -> Listing:
    """The files, less the images to predict, VOC's masks, and what is to be ignored."""

    def leave_out(folder: Path) -> bool:
        name = f"{folder.relative_to(root).as_posix()}/"
        is_ignored = reading.role(name, ["ignore"])
        is_masks = MASKS.fullmatch(folder.name) and os.path.isdir(folder.parent / "Annotations")
        is_output = folder.name == "predict" or name == "runs/"
        return bool(is_ignored or is_masks or is_output or folder.resolve() in excluded)

    listing = list_folder(root, leave_out)
    listing.left_out += excluded.intersection(listing.images)
    listing.files = [file for file in listing.files if file not in excluded]
    return listing


def _by_role(sources: Sources, formats: dict[Path, str], given: Path) -> dict[str, list[Path]]:
    """The files under each role, and the others under their formats. A declared file displaces the others."""
    by_role: dict[str, list[Path]] = defaultdict(list)
    declared: dict[str, list[Path]] = defaultdict(list)
    for file, kind in formats.items():
        is_given = file == given
        role = _role_by_name(file, kind) if is_given or file.parent == sources.root else kind
        if said := sources.reading.role(sources.name(file), ROLE_BY_NAME):
            declared[said].append(file)
        elif is_given:
            declared[GIVEN_ROLES.get(role, "labels")].append(file)
        else:
            by_role[role].append(file)

    if not sources.images and not by_role["features"]:
        by_role["features"] = [file for file in by_role["array"] if file.parent == sources.root]
    declared["ignore"] += by_role["ignore"]
    by_role.update(declared)
    return by_role


def _role_by_name(file: Path, kind: str) -> str:
    for role, (name, kinds) in ROLE_BY_NAME.items():
        if kind in kinds and re.fullmatch(name, file.name, re.IGNORECASE):
            return role
    return kind


def _single(sources: Sources, role: str, files: list[Path]) -> Path | None:
    """The one file with this role."""
    if len(files) > 1:
        readings = {name: setting(name, role) for name in map(sources.name, files)}
        raise ambiguous(f"{sources.root} has several files that could be the {role}.", readings)
    return next(iter(files), None)


def _annotations(sources: Sources, by_role: dict[str, list[Path]], formats: dict[Path, str]) -> tuple[str, list[Path]]:
    """The one source of labels, as its format and its files: those named or declared so, or the only ones there."""
    tables, coco, voc = by_role["table"], by_role["COCO"], by_role["VOC"]
    if chosen := by_role["labels"]:  # any text is a table then, and one VOC file stands for all
        if (kind := formats[first := chosen[0]].replace("text", "table")) not in ANNOTATIONS:
            raise refusal(first, kind)
        return kind, chosen + voc if kind == "VOC" else chosen

    instances = [file for file in coco if file.name.startswith("instances")]
    roboflow = [file for file in tables if file.name in ("_classes.csv", "_annotations.csv")]
    exports = [
        ("COCO", instances or coco),
        ("VOC", voc),
        ("YOLO", by_role["boxes"] and by_role["YOLO"]),
        ("table", roboflow),
    ]
    found = [(kind, files) for kind, files in exports if files]

    top = [file for file in tables if file.parent == sources.root and file not in roboflow]
    found += [("table", [file]) for file in top if not found or _names_images(file)]
    if len(found) > 1:
        names = (list(map(sources.name, files[:1] if kind == "VOC" else files)) for kind, files in found)
        readings = {each[0]: setting(dict.fromkeys(each, "labels")) for each in names}
        raise ambiguous(f"{sources.root} has several files that could be the labels.", readings)
    return found[0] if found else ("", [])


def _names_images(file: Path) -> bool:
    return bool(re.search(rb"(?i)\.(jpe?g|png|tiff?|bmp|gif|webp|heic)", opening(file)))


def _refuse_unread(sources: Sources, formats: dict[Path, str]) -> None:
    """Before a folder is taken to have no annotations, ask about any file that looks like some."""
    for file in sources.unread:
        kind, name = formats[file], sources.name(file)
        is_label_table = _role_by_name(file, kind) == "table" and _names_images(file)
        if is_label_table or kind in LABELLING_TOOLS or ANNOTATION_NAME.match(name):
            raise refusal(file, kind, f"If it holds no labels: {setting(name, 'ignore')}")
