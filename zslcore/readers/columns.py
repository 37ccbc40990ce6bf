"""Give each column of a label table one role by its heading, or ask (docs/files.md)."""

import re
from itertools import chain

from zslcore.readers.cells import BRACKETED, COMMAS, OTHER, SEMICOLONS, SEPARATORS, UNKNOWN, YES, key
from zslcore.readers.reading import ambiguous, setting
from zslcore.readers.tables import IMAGE_HEADING, TAG_HEADING, Table, names_image
from zslcore.validation import listed

# The roles of a column that lists tags, with what parts them and how a note says so.
TAG_ROLES = {
    "tags": (SEPARATORS, "tags parted by commas, semicolons or bars"),
    "semicolons": (SEMICOLONS, "tags parted by semicolons or bars, with their commas kept"),
    "spaces": (SEPARATORS + " \u3000", "tags parted by spaces"),
    "label": ("", "one whole label a cell"),
}
LABEL_ROLES = [*TAG_ROLES, "yes/no", "answer"]
COLUMN_ROLES = ["image", *LABEL_ROLES, "class", "number", "words", "ignore"]

PLURAL_HEADING = re.compile(r".*(labels|tags|keywords|objects|classes|categories|names|list|ids)")
SINGULAR_HEADING = re.compile(r"(label|tag|keyword|object|class|category)( ?name| ?\d+)?|species")
PRINTED_LIST = re.compile(rf"{BRACKETED.pattern}|\[?\s*\{{.*", re.DOTALL)
CLASS_HEADING = re.compile(r"class( ?name)?")
NUMBERS = re.compile(r"[\d ]+")
ANSWER_HEADING = re.compile("present|value|confidence|answer")
REMARK_HEADING = re.compile(r"(remark|comment|note|description|caption|title)s?|.*\b(date|time)\b.*|split")
COORDINATE_HEADING = re.compile(
    r"(b?box )?(c?[xy] ?(min|max|[012]|cent(er|re))?|left|top|right|bottom|w|h|width|height)"
)
EXIFTOOL_KEYWORDS = re.compile(r"(.*:)?(subject|keywords)")


def declared_roles(table: Table) -> dict[str, str]:
    """The roles that `read_as` gives to this table's columns."""
    return {column: role for column in table.cells if (role := table.reading.role(column, COLUMN_ROLES))}


def with_role(roles: dict[str, str], *wanted: str) -> list[str]:
    """The columns that have one of these roles."""
    return [column for column, role in roles.items() if role in wanted]


def free_columns(table: Table, image: str | None = None) -> list[str]:
    """The columns that hold something and have no declared role, less the `image` one."""
    taken = {image, *declared_roles(table)}
    return [column for column, cells in table.cells.items() if column not in taken and any(cells)]


def image_column(table: Table) -> str | None:
    """The column that is declared; else that of file names; else one headed so; else a first that has no heading."""
    free, first_row = free_columns(table), table.cells.iloc[0]
    headed = [column for column in table.headed(IMAGE_HEADING, free) if not is_yes_no(table, column)]
    of_files = [column for column in [*headed, *free] if column == "SourceFile" or names_image(first_row[column])]
    declared, unnamed = with_role(declared_roles(table), "image"), {"column 1"}.intersection(free)
    return next(chain(declared, of_files, filter(table.has_words, headed), headed, unnamed), None)


def class_column(table: Table, image: str | None) -> str | None:
    """The column that is declared; else one headed "class"; else one headed "label" or the like, or the only other."""
    others = [] if is_exiftool(table) else free_columns(table, image)
    alone = others if len(others) == 1 and not table.headed(PLURAL_HEADING, others) else []
    headed = chain(table.headed(CLASS_HEADING, others), table.headed(SINGULAR_HEADING, others), alone)
    return next(chain(with_role(declared_roles(table), "class"), headed), None)


def is_exiftool(table: Table) -> bool:
    """Whether `exiftool -csv` wrote this table."""
    return "SourceFile" in table.cells


def is_yes_no(table: Table, column: str) -> bool:
    """Whether it has answers alone; or a yes and mostly answers, without being distinct as row numbers are."""
    meanings = table.meanings(column)
    answers, others = (meanings <= UNKNOWN).sum(), (meanings == OTHER).sum()
    return not others or (answers >= others and YES in meanings and not table.cells[column].is_unique)


def label_roles(table: Table, image: str | None, has_attributes: bool) -> dict[str, str]:
    """The columns that hold labels, with their roles: those declared, or one column of tags, or yes/no columns."""
    free = free_columns(table, image)
    if has_attributes and len(free) > 1:
        free = [column for column in free if not CLASS_HEADING.fullmatch(key(column))]  # it is the other task's
    flags = [column for column in free if table.has_header and is_yes_no(table, column)]
    answering = table.headed(ANSWER_HEADING, flags)
    answers = dict.fromkeys(answering, "answer")

    if declared := {column: role for column, role in declared_roles(table).items() if role in LABEL_ROLES}:
        return declared | (answers if with_role(declared, "label") else {})
    if is_exiftool(table):  # its other fields are titles, ratings, colours and the camera's settings
        return dict.fromkeys(table.headed(EXIFTOOL_KEYWORDS), "tags")

    has_boxes = len(table.headed(COORDINATE_HEADING, set(free).difference(flags))) >= 4 or "bbox" in free
    if has_boxes:  # its flags describe a box, not the image
        flags = answering
    others = [column for column in free if column not in flags]
    worded = (column for column in filter(table.has_words, others) if not REMARK_HEADING.fullmatch(key(column)))
    tags = table.headed(TAG_HEADING, others) or list(worded) or ([] if flags else others)

    as_flags = dict.fromkeys(flags, "yes/no")
    if flags and not tags:
        return as_flags
    if len(tags) == 1 and flags == answering:
        return {tags[0]: "label" if has_boxes or answers else _tag_role(table, *tags)} | answers

    everything = dict.fromkeys(tags, "tags") | as_flags
    readings = {f"{column!r} alone": setting(column, "tags") for column in tags}
    if flags:
        readings["the yes/no columns alone"] = setting(dict.fromkeys(tags, "ignore"))
    readings |= {"all of these": setting(everything), "the file holds no labels": setting(table.path.name, "ignore")}
    raise ambiguous(f"{table.path} has the columns {listed(table.cells, 30)}. Which hold the labels?", readings)


def _tag_role(table: Table, column: str) -> str:
    """Does a cell hold one label or a list? Ask, unless the separators and the heading agree."""
    texts = set(table.cells[column])
    has_commas, has_semicolons = (re.search(f"[{marks}]", "".join(texts)) for marks in (COMMAS, SEMICOLONS))
    is_singular = SINGULAR_HEADING.fullmatch(key(column))
    if any(map(PRINTED_LIST.fullmatch, texts)):
        return "tags"

    if has_commas and (has_semicolons or is_singular):
        mark, roles = "a comma", ["label", "semicolons", "tags"]
    elif has_commas or has_semicolons:
        return "tags"
    elif any(
        " " in text and (not is_singular or texts.issuperset(text.split()) or NUMBERS.fullmatch(text)) for text in texts
    ):
        mark, roles = "a space", ["label", "spaces"]
    else:
        return "label"
    readings = {TAG_ROLES[role][1]: setting(column, role) for role in roles}
    raise ambiguous(f"{table.path}, column {column!r}: {mark} could be part of a label, or part two labels.", readings)
