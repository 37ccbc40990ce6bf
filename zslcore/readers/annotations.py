"""COCO, VOC and YOLO annotations. Boxes are dropped: each image keeps the set of its objects' names."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import yaml

from zslcore.readers.cells import number, one_spelling
from zslcore.readers.dataset import indicator_table
from zslcore.readers.files import read_json, read_text, with_suffix
from zslcore.readers.formats import refusal
from zslcore.readers.limits import check_limit
from zslcore.readers.matching import check_matches, path_parts
from zslcore.readers.reading import ambiguous, setting
from zslcore.readers.sources import Sources

Tags = dict[str, set[str]]  # by each image's path within the folder


def _table(sources: Sources, tags: Tags, declared: Iterable[str] = ()) -> pd.DataFrame:
    """A row per image, and a column for each name that is used or `declared`."""
    names = sorted(set(declared).union(*tags.values()))
    check_limit(sources.root, len(set().union(*tags.values())), "labels or classes")
    return indicator_table(list(tags.values()), names).set_axis(list(tags))


def _distinct(names: Mapping[str, str], used: set[str], sources: Sources) -> dict[str, str]:
    """The name of each class id. Ids that are in use and share a name stay apart."""
    counts = Counter(names[i].strip() for i in used)
    shared = [name for name, count in counts.items() if count > 1]
    sources.reading.note_names("Names of more than one class, each now followed by its id", sorted(shared))
    return {i: f"{name.strip()} ({i})" if name.strip() in shared else name.strip() for i, name in names.items()}


def read_coco(sources: Sources, files: list[Path]) -> pd.DataFrame:
    """The labels in every one of these JSON files that has images, annotations and categories."""
    tags: Tags = defaultdict(set)
    declared: set[str] = set()
    for path in files:
        coco = read_json(path)
        if not isinstance(coco, dict) or not {"images", "annotations", "categories"} <= coco.keys():
            if path.name.startswith("instances"):
                raise ValueError(f"{path} needs COCO's three lists: images, annotations and categories.")
            sources.reading.note(f"{path.name} lacks images, annotations or categories, and is not read.")
            continue
        try:
            if any("neg_category_ids" in image for image in coco["images"]):
                raise refusal(path, "LVIS")
            pairs = {(str(entry["image_id"]), str(entry["category_id"])) for entry in coco["annotations"]}
            names = {str(category["id"]): _category_name(path, category) for category in coco["categories"]}
            names = _distinct(names, {category for _, category in pairs}, sources)

            places = [(str(image["id"]), str(image["file_name"])) for image in coco["images"]]
            found = sources.locate([(f"image {i}", name) for i, name in places], path)
            of_image = {i: tags[image] if image else set() for (i, _), image in zip(places, found, strict=True)}
            if len(of_image) < len(places) or len(names) < len(coco["categories"]):
                raise ValueError(f"{path}: two images, or two categories, have the same id.")
            for image, category in pairs:
                of_image[image].add(names[category])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path}: an entry lacks a field, or uses an id that is not listed: {error}") from None
        declared.update(names.values())
    return _table(sources, tags, declared)


def _category_name(path: Path, category: dict) -> str:
    if category["name"] is None or not str(category["name"]).strip():
        raise ValueError(f"{path}: the category {category['id']} has no name.")
    return str(category["name"])


def read_voc(sources: Sources, files: list[Path]) -> pd.DataFrame:
    """The labels in an XML file per image. The names of an object's parts, such as a person's hand, are not labels."""
    written, objects, n_difficult = {}, {}, 0
    for path in files:
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise ValueError(f"{path} is not valid XML: {error}") from None
        written[path] = root.findtext("filename", "").strip()
        objects[path] = [name for thing in root.iterfind("object") if (name := thing.findtext("name", "").strip())]
        n_difficult += len(root.findall("object[difficult='1']"))
    if n_difficult:
        sources.reading.note(f"{n_difficult:,} objects are marked difficult, and count as present.")

    spelling = one_spelling(name for names in objects.values() for name in names)
    sources.reading.note_spellings(spelling)
    tags: Tags = defaultdict(set)
    for path, image in _voc_images(sources, written).items():
        tags[image] |= {spelling[name] for name in objects[path]}
    return _table(sources, tags)


def _voc_images(sources: Sources, written: dict[Path, str]) -> dict[Path, str]:
    """Each file's image: the one that its <filename> alone names, or else the one that shares the file's name."""
    named = {path: sources.matcher.matches(name, path) for path, name in written.items()}
    claims = Counter(image for images in named.values() for image in images)

    found = {}
    for path, images in named.items():
        is_trusted = len(images) == 1 and claims[images[0]] == 1
        matches = images if is_trusted else sources.matcher.matches(path.stem, path) or images
        if matches or not sources.left_out_matcher.matches(written[path] or path.stem, path):
            found[path] = matches
    check_matches(sources.root, [(path.name, written[path] or path.stem, found[path]) for path in found])

    stale = [path.name for path in found if found[path] != named[path]]
    sources.reading.note_names("Matched to an image by their own names, not by <filename>", stale, 5)
    return {path: image for path, (image,) in found.items()}


def read_yolo(sources: Sources, files: list[Path]) -> pd.DataFrame:
    """The labels of the splits that have any. There, an image without a label file shows nothing."""
    path, config = _yolo_config(sources, files)
    label_file = _yolo_label_files(sources)
    splits = _yolo_splits(sources, path, config) or _by_folder(sources.images)

    unlabelled = [name for name, images in splits.items() if label_file.keys().isdisjoint(images)]
    sources.reading.note_names("Splits or folders without label files, left out", unlabelled)
    images = dict.fromkeys(image for name in splits if name not in unlabelled for image in splits[name])
    if not images:
        raise ValueError(f"{path} names YOLO's classes, but no split has label files that match its images.")
    bare = [image for image in images if image not in label_file]
    sources.reading.note_names(f"{len(bare):,} images have no label file, so they show none of the labels", bare, 3)

    ids = {image: _yolo_ids(label_file[image], config["names"]) if image in label_file else set() for image in images}
    names = _distinct(config["names"], set().union(*ids.values()), sources)
    return _table(sources, {image: {names[i] for i in found} for image, found in ids.items()}, names.values())


def _by_folder(images: list[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for image in images:
        folders[posixpath.dirname(image) or "."].append(image)
    return folders


def _yolo_config(sources: Sources, files: list[Path]) -> tuple[Path, dict]:
    """The yaml, or else the list of classes, with its names by id."""
    configs = {}
    for path in with_suffix(files, ".yaml", ".yml") or files:
        try:  # BaseLoader reads all as text, so a class "no" stays "no"
            is_yaml = path.suffix.lower() in (".yaml", ".yml")
            config = yaml.load(read_text(path), yaml.BaseLoader) if is_yaml else {"names": read_text(path).splitlines()}
        except yaml.YAMLError as error:
            raise ValueError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(config, dict) or not isinstance(names := config.get("names"), dict | list):
            raise ValueError(f"{path} does not list its classes. If it is not YOLO's: {setting(path.name, 'ignore')}")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        configs[path] = config | {"names": {str(i): str(name) for i, name in pairs if str(name).strip()}}

    first, *others = configs
    if any(configs[other] != configs[first] for other in others):
        readings = {sources.name(path): setting(sources.name(path), "labels") for path in configs}
        raise ambiguous(f"{sources.root} has several files that name YOLO's classes, and they differ.", readings)
    return first, configs[first]


def _yolo_label_files(sources: Sources) -> dict[str, Path]:
    """Each image's text file: beside it, or where `labels` stands for `images`, or under `labels` by its name."""
    by_stem = defaultdict(list)
    for image in sources.images:
        by_stem[path_parts(posixpath.splitext(image)[0])].append(image)

    found, orphans = dict[str, Path](), list[str]()
    for file in with_suffix(sources.unread, ".txt"):
        parts = path_parts(sources.name(file)[: -len(".txt")])
        images = by_stem.get(parts)
        if not images and "labels" in parts[:-1] and file.name != "classes.txt":
            at = max(i for i, folder in enumerate(parts[:-1]) if folder == "labels")
            images = by_stem.get((*parts[:at], "images", *parts[at + 1 :]))
            if not images and (*parts[:at], "images") not in sources.matcher.folders:
                images = sources.matcher.matches("/".join(parts[at + 1 :]), file)
                check_matches(file, [("its name", file.stem, images)] if images else [])
            orphans += [sources.name(file)] * (not images)
        found |= dict.fromkeys(images or [], file)

    sources.reading.note_names("Label files without an image, left out", orphans, 5)
    read = set(found.values())
    sources.unread = [file for file in sources.unread if file not in read]
    return found


def _yolo_splits(sources: Sources, path: Path, config: dict) -> dict[str, list[str]]:
    """The images of each split that the yaml names and that is there: a folder, or a file that lists images."""
    home, splits = path_parts(sources.name(path.parent)), {}
    lists = {path_parts(sources.name(file)): file for file in with_suffix(sources.files, ".txt")}
    named = [config.get(name) or [] for name in ("train", "val", "valid", "test")]
    for entry in (str(one) for paths in named for one in (paths if isinstance(paths, list) else [paths])):
        # The paths are often another machine's, so the longest ending that exists here counts.
        parts = path_parts(f"{config.get('path', '')}/{entry}")
        endings = [base + parts[i:] for i in range(len(parts) + (not path_parts(entry))) for base in (home, ())]
        place = next((ending for ending in endings if ending in sources.matcher.folders or ending in lists), None)
        if place in lists:
            lines = enumerate(read_text(lists[place]).splitlines(), 1)
            found = sources.locate([(f"line {n}", line.strip()) for n, line in lines if line.strip()], lists[place])
            splits[entry] = [image for image in found if image]
            sources.unread = [file for file in sources.unread if file != lists[place]]
        elif place is not None:
            splits[entry] = [image for image in sources.images if path_parts(image)[: len(place)] == place]
        else:
            sources.reading.note(f"{path.name} names the split {entry!r}, which is not there.")
    return splits


def _yolo_ids(path: Path, names: Mapping[str, str]) -> set[str]:
    found = set()
    for n, line in enumerate(read_text(path).splitlines(), 1):
        for written in line.split()[:1]:
            index = written if written in names else f"{number(written):.12g}"
            if index not in names:
                raise ValueError(f"{path}, line {n}: {written!r} is not one of the {len(names)} class numbers.")
            found.add(index)
    return found


READERS = {"COCO": read_coco, "VOC": read_voc, "YOLO": read_yolo}
