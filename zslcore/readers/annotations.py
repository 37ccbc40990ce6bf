"""COCO, VOC and YOLO annotations. Boxes are dropped: each image keeps the set of its objects' names."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from zslcore.readers.files import IMAGE_SUFFIXES, locate, with_suffix
from zslcore.readers.tables import read_text

Tags = dict[Path, set[str]]


def read_json(path: Path) -> Any:
    """A JSON file, with an error that names the place. Objects' outlines, most of a COCO file, are dropped."""

    def slimmed(entry: dict) -> dict:
        entry.pop("segmentation", None)
        return entry

    try:
        return json.loads(read_text(path, "bytes of JSON"), object_hook=slimmed)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from None


def read_coco(files: list[Path]) -> Tags:
    """Every JSON file with images, annotations and categories. Ids may have gaps."""
    tags: Tags = defaultdict(set)
    paths = with_suffix(files, ".json")
    for path in [path for path in paths if path.name.startswith("instances")] or paths:
        coco = read_json(path)
        if not isinstance(coco, dict) or not {"images", "annotations", "categories"} <= coco.keys():
            continue
        try:
            names = {str(category["id"]): str(category["name"]) for category in coco["categories"]}
            listed = [(f"image {image['id']}", image["file_name"]) for image in coco["images"]]
            found = locate(listed, with_suffix(files, *IMAGE_SUFFIXES), path)
            of_image = {str(image["id"]): tags[file] for image, file in zip(coco["images"], found, strict=True)}
            for annotation in coco["annotations"]:
                of_image[str(annotation["image_id"])].add(names[str(annotation["category_id"])])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path}: an entry lacks a field, or uses an id that is not listed: {error}") from None
    return dict(tags)


def read_voc(files: list[Path]) -> Tags:
    """An XML file per image. The names of an object's parts, such as a person's hand, are not labels."""
    objects = {}
    for path in with_suffix(files, ".xml"):
        try:
            root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise ValueError(f"{path} is not valid XML: {error}") from None
        if root.tag == "annotation":
            objects[path] = root.findtext("filename", "").strip(), {n.text or "" for n in root.iterfind("object/name")}
    if not objects:
        return {}
    images = with_suffix(files, *IMAGE_SUFFIXES)
    stems = {image.stem for image in images}
    # After a renaming, <filename> is often stale while the two files still share a name.
    names = [(path.name, path.stem if path.stem in stems else name or path.stem) for path, (name, _) in objects.items()]
    return dict(
        zip(locate(names, images, next(iter(objects)).parent), (tags for _, tags in objects.values()), strict=True)
    )


def read_yolo(files: list[Path]) -> Tags:
    """A text file per image, in `labels` or beside it, and the names. An image without one is empty."""
    names, tags, present = _yolo_names(files), dict[Path, set[str]](), set(files)
    for image in with_suffix(files, *IMAGE_SUFFIXES) if names else ():
        head, found, tail = image.with_suffix(".txt").as_posix().rpartition("/images/")
        path = next((p for p in (Path(f"{head}/labels/{tail}"), image.with_suffix(".txt")) if p in present), None)
        tags[image] = set()
        for number, line in enumerate(read_text(path).splitlines() if path else (), 1):
            index = (line.split() or [""])[0].removesuffix(".0")
            if index and index not in names:
                raise ValueError(f"{path}, line {number}: {index!r} is not one of the {len(names)} class numbers.")
            tags[image] |= {names[index]} if index else set()
    return tags if any(tags.values()) else {}


def _yolo_names(files: list[Path]) -> dict[str, str]:
    for path in with_suffix(files, ".yaml", ".yml"):
        try:
            config = yaml.load(read_text(path), yaml.BaseLoader)  # all text, so a class "no" stays "no"
        except yaml.YAMLError as error:
            raise ValueError(f"{path} is not valid YAML: {error}") from None
        if isinstance(config, dict) and isinstance(names := config.get("names"), dict | list):
            return {str(i): name for i, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    for path in with_suffix(files, "classes.txt", ".names"):
        return {str(i): name for i, name in enumerate(read_text(path).splitlines())}
    return {}
