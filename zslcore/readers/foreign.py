"""Formats that are not read. Each is refused by name, with an export that is."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from zslcore.readers.files import opening
from zslcore.readers.reading import setting

OTHER_SPREADSHEETS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
UNREAD_SUFFIXES = (*OTHER_SPREADSHEETS, ".pkl", ".pickle", ".pt", ".zip", ".tar", ".gz")
YOLO_LINE = re.compile(rb"\W*\d[\d.e+-]*([ \t]+[\d.e+-]+){4}")

# What shows in a file's opening, by its suffix.
SIGNS = {
    "Label Studio": (".json .csv .tsv", rb"lead_time|\"(from_name|annotation_id|completed_by)\""),
    "CVAT": (".xml", rb"<annotations[\s>]"),
    "MEKA": (".arff", rb"(?im)^\s*@relation.*[:\s]-C\s+-?\d"),
}
EXPORTS = {
    "Label Studio": "Export boxes as COCO, YOLO or Pascal VOC XML, and choices as a table of image and tags.",
    "CVAT": "Export the task as COCO 1.0, PASCAL VOC 1.1 or YOLO 1.1.",
    "LVIS": "It does not list every object, so it cannot be read as COCO. Save a table of image, label and present.",
    "MEKA": "Put Mulan's XML list of the labels beside it, under the same name.",
}


def refusal(path: Path, name: str) -> ValueError:
    """The error for a file in the format `name`."""
    return ValueError(f"{path} is in {name}'s format, which is not read. {EXPORTS[name]}")


def refuse_foreign(files: Iterable[Path]) -> None:
    """Refuse the first of these files that is in a known foreign format."""
    for file in files:
        for name, (suffixes, sign) in SIGNS.items():
            if file.suffix.lower() in suffixes.split() and re.search(sign, opening(file)):
                raise refusal(file, name)


def refuse_unread(files: list[Path], name: Callable[[Path], str]) -> None:
    """Before a folder is taken to have no annotations, refuse any of these unread `files` that look like some."""
    refuse_foreign(files)
    for file in files:
        remedy = f"If it holds no labels, say so: {setting(name(file), 'ignore')}"
        if file.suffix.lower() == ".txt" and YOLO_LINE.match(opening(file)):
            raise ValueError(f"{file} looks like YOLO's labels, but no .yaml or classes.txt names them. {remedy}")
        if re.match("(?i)label|annotation|instances", file.name) or file.suffix.lower() in OTHER_SPREADSHEETS:
            raise ValueError(f"{file} is not a CSV or xlsx table, nor COCO, VOC or YOLO annotations. {remedy}")
