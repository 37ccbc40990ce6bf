"""COCO, VOC and YOLO annotations. Boxes are dropped: each image keeps the set of its objects' names."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import yaml

from zslcore.readers.cells import number
from zslcore.readers.files import printable, read_json, read_text, with_suffix
from zslcore.readers.formats import refusal
from zslcore.readers.matching import check_matches
from zslcore.readers.reading import ambiguous, setting
from zslcore.readers.sources import Sources

Tags = dict[str | None, set[str]]  # by each image's name; None gathers those of files that are not read


def _distinct(names: Mapping[str, str], used: set[str], sources: Sources) -> dict[str, str]:
    """The name of each class id. Where ids in use share a name, each is followed by its id."""
    counts = Counter(names[i] for i in used)
    sources.reading.note_names("Left out, since no image has them", sorted({*names.values()} - {*counts}), 100)
    return {i: f"{name} ({i})" if counts[name] > 1 else name for i, name in names.items()}


def read_coco(sources: Sources) -> Tags:
    """The labels in the JSON files."""
    tags: Tags = defaultdict(set)
    for path in sources.annotations:
        coco = read_json(path)
        try:
            images, categories = coco["images"], coco["categories"]
            if any("neg_category_ids" in image for image in images):
                raise refusal(path, "LVIS")
            files = {f"image {image['id']}": str(image["file_name"]) for image in images}
            names = {str(category["id"]): str(category["name"] or "").strip() for category in categories}
            if len(files) < len(images) or len(names) < len(categories) or "" in names.values():
                raise ValueError(f"{path}: two images or two categories have the same id, or a category has no name.")

            pairs = {(f"image {entry['image_id']}", str(entry["category_id"])) for entry in coco["annotations"]}
            names = _distinct(names, {category for _, category in pairs}, sources)
            of_image = {i: tags[image] for i, image in zip(files, sources.locate(files, path), strict=True)}
            for image, category in pairs:
                of_image[image].add(names[category])
        except (KeyError, TypeError) as error:
            raise ValueError(
                f"{path} needs COCO's three lists, images, annotations and categories, but lacks the list, field or "
                f"id {error}. If it is not COCO: {setting(sources.name(path), 'ignore')}"
            ) from None
    return tags


def read_voc(sources: Sources) -> Tags:
    """The labels in an XML file per image. The names of an object's parts, such as a person's hand, are not labels."""
    files = list(map(_voc_file, sources.annotations))
    sources.reading.note("An object that is marked difficult counts as present.")
    spelling = sources.reading.one_spelling(name for file in files for name in file.objects)

    tags: Tags = defaultdict(set)
    for folder, group in groupby(files, lambda file: file.path.parent):
        in_folder, matches, names = list(group), sources.matcher(folder).matches, {}
        claims = Counter(file.image for file in in_folder)
        for path, image, _ in in_folder:  # <filename> is often stale. Then the file's own name gives the image.
            is_sound = claims[image] == 1 and len(matches(image)) == 1
            names[path.name] = image if is_sound else printable(path.stem)
        for file, found in zip(in_folder, sources.locate(names, folder / "*.xml"), strict=True):
            tags[found].update(spelling[name] for name in file.objects)
    return tags


class VocFile(NamedTuple):
    """What one XML file says."""

    path: Path
    image: str
    objects: list[str]


def _voc_file(path: Path) -> VocFile:
    try:
        root = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise ValueError(f"{path} is not valid XML: {error}") from None
    objects = [name for found in root.iterfind("object") if (name := found.findtext("name", "").strip())]
    return VocFile(path, root.findtext("filename", "").strip(), objects)


def read_yolo(sources: Sources) -> Tags:
    """The labels of each folder of images that has label files. There, an image without one shows nothing."""
    names, label_file = _yolo_names(sources), _yolo_label_files(sources)
    folders = set(map(posixpath.dirname, label_file))
    images = [image for image in sources.images if posixpath.dirname(image) in folders]
    ids = {image: _yolo_ids(file, names) for image, file in label_file.items()}
    sources.reading.note_names(
        "These have no label file, so they show none of the labels", sorted(images - ids.keys()), 3
    )
    names = _distinct(names, set(chain(*ids.values())), sources)
    return {image: {names[i] for i in ids.get(image, ())} for image in images}


def _yolo_names(sources: Sources) -> dict[str, str]:
    """The classes' names by id, from the yaml, or else from the list of classes."""
    yamls, found = with_suffix(sources.annotations, ".yaml", ".yml"), {}
    for path in yamls or sources.annotations:
        file, text = sources.name(path), read_text(path)
        try:  # BaseLoader reads all as text, so a class "no" stays "no"
            names = yaml.load(text, yaml.BaseLoader)["names"] if yamls else text.splitlines()
            pairs = enumerate(names) if isinstance(names, list) else names.items()
            found[file] = {str(i): name for i, written in pairs if (name := written.strip())}
        except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
            remedy = f"If it is not YOLO's: {setting(file, 'ignore')}"
            raise ValueError(f"{path} does not list classes under names ({error}). {remedy}") from None

    first, *others = found.values()
    if any(other != first for other in others):
        readings = {name: setting(name, "labels") for name in found}
        raise ambiguous(f"{sources.root} has several files that name YOLO's classes, and they differ.", readings)
    return first


def _yolo_label_files(sources: Sources) -> dict[str, Path]:
    """Each image's text file: beside it or where `labels` stands for `images`; else under `labels` by its name."""
    texts = {sources.name(file)[:-4]: file for file in with_suffix(sources.unread, ".txt")}
    for in_place, is_whole in [(r"\1images/", True), ("", False)]:
        found = {}
        for stem, file in texts.items():
            matcher = sources.matcher(sources.root if is_whole else file.parent)
            if images := matcher.matches(re.sub(r"(?i)^(.*/|)labels/", in_place, stem), whole=is_whole):
                found[file] = images
        if found:
            check_matches(sources.root, ((file.name, file.stem, images) for file, images in found.items()))
            sources.unread = [file for file in sources.unread if file not in found]
            return {image: file for file, (image,) in found.items()}
    raise ValueError(f"{sources.annotations[0]} names YOLO's classes, but no label file matches an image.")


def _yolo_ids(path: Path, names: Mapping[str, str]) -> set[str]:
    found = set()
    for n, line in enumerate(read_text(path).splitlines(), 1):
        for written in line.split()[:1]:
            if (index := f"{number(written):.12g}") not in names:
                raise ValueError(f"{path}, line {n}: {written!r} is not one of the {len(names)} class numbers.")
            found.add(index)
    return found


READERS = {"COCO": read_coco, "VOC": read_voc, "YOLO": read_yolo}
