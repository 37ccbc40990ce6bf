"""Tell a file's format from its name and its opening. One that is not read is refused, with an export that is."""

import re
from pathlib import Path

from zslcore.readers.files import opening

# The first row that fits gives the format.
FORMATS = [
    ("Label Studio", r".*\.json", rb'(?s)^[^{]*\[.*"(from_name|annotation_id|completed_by)"'),
    ("Label Studio", r".*\.[ct]sv", rb"annotat.*lead_time"),
    ("CVAT", r".*\.xml", rb"<annotations[\s>]"),
    (None, r".*\.xml", rb"<labels[\s>]"),  # Mulan's list, which is part of an ARFF file
    ("spreadsheet", r".*\.(xls|xlsm|xlsb|ods|numbers)", rb""),
    ("package", r".*\.(pkl|pickle|pt|zip|tar|gz)", rb""),
    ("array", r".*\.(npy|npz|mat|arff)", rb""),
    ("COCO", r"instances.*\.json", rb""),
    ("COCO", r".*\.json", rb'(?s)^[^[{]*\{.*"(images|annotations|categories)"\s*:\s*\['),
    ("VOC", r".*\.xml", rb"<annotation[\s>]"),
    ("YOLO", r".*\.ya?ml", rb"\bnames\W? *:"),
    ("YOLO", r".*(classes\.txt|\.names)", rb""),
    ("table", r".*\.(csv|tsv|xlsx)", rb""),
    ("table", r"(labels|attributes|features)\.txt", rb"[\t,;].*\n.*[\t,;]|^.{1000}"),
    ("boxes", r".*\.txt", rb"^\W*\d[\d.e+-]*([ \t]+[\d.e+-]+){4}"),
    ("table", r".*\.txt", rb"(?m)^\S.*\t.*\n\S.*\t"),
    ("text", r".*\.txt", rb""),
    ("other", r".*\.(jsonl?|xml|parquet)", rb""),
]
REFUSALS = {
    "Label Studio": "is in Label Studio's format. Export boxes as COCO, YOLO or VOC, and choices as a table of tags.",
    "CVAT": "is in CVAT's format. Export the task as COCO 1.0, PASCAL VOC 1.1 or YOLO 1.1.",
    "LVIS": "is in LVIS's format, which does not list every object. Save a table of image, label and present.",
    "spreadsheet": 'is not a CSV or xlsx table. Save it as xlsx or "CSV UTF-8".',
    "table": 'lies in a subfolder. Name each table of labels, as in -p read_as "a/x.csv=labels, b/x.csv=labels".',
    "boxes": "looks like YOLO's labels, but no .yaml or classes.txt names them.",
}
UNKNOWN_FORMAT = "is not a CSV or xlsx table, an array file, or COCO, VOC or YOLO annotations."


def format_of(file: Path) -> str | None:
    """The first of `FORMATS` that fits the file."""
    for name, pattern, sign in FORMATS:
        if re.fullmatch(pattern, file.name.lower()) and re.search(sign, opening(file)):
            return name
    return None


def refusal(file: Path, format_name: str | None, remedy: str = "") -> ValueError:
    """The error for a file in a format that is not read."""
    return ValueError(f"{file} {REFUSALS.get(format_name or '', UNKNOWN_FORMAT)} {remedy}".strip())
