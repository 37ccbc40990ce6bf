"""Give each column of a label table one role, by the rules in docs/files.md."""

import re
from collections import Counter

import pandas as pd

from zslcore.readers.cells import BRACKETED, COMMAS, OTHER, SEMICOLONS, UNKNOWN, YES, is_number, key, split_names
from zslcore.readers.reading import ambiguous, setting
from zslcore.readers.tables import IMAGE_HEADING, TAG_HEADING, Table, names_image

# The roles of a column that lists tags, with what parts them and how a note says so.
TAG_ROLES = {
    "tags": (COMMAS + SEMICOLONS, "tags parted by commas, semicolons or bars"),
    "semicolons": (SEMICOLONS, "tags parted by semicolons or bars, with their commas kept"),
    "spaces": (COMMAS + SEMICOLONS + " \u3000", "tags parted by spaces"),
    "label": ("", "one whole label a cell"),
}
COLUMN_ROLES = ["image", *TAG_ROLES, "class", "number", "words", "ignore"]

COORDINATE_HEADING = re.compile(
    r"(b?box )?(c?[xy] ?(min|max|[012]|cent(er|re))?|left|top|right|bottom|w|h|width|height)"
)
ANSWER_HEADINGS = ("present", "value", "confidence", "answer")


def declared_roles(table: Table) -> dict[str, str]:
    """The roles that `read_as` gives to this table's columns."""
    return {column: role for column in table.cells if (role := table.reading.role(column, COLUMN_ROLES))}


def declared_as(table: Table, role: str) -> list[str]:
    """The columns to which `read_as` gives this role."""
    return [column for column, declared in declared_roles(table).items() if declared == role]


def free_columns(table: Table, image: str | None = None) -> list[str]:
    """The columns whose roles are left to the rules, less the `image` one."""
    taken = {image, *declared_roles(table)}
    return [column for column in table.cells if column not in taken]


def image_column(table: Table) -> str | None:
    """The column of file names; else one headed so; else the first, unless it holds labels."""
    free = free_columns(table)
    headed = [column for column in free if IMAGE_HEADING.fullmatch(key(column)) and not is_yes_no(table, column)]
    headed.sort(key=lambda column: key(column) == "id")
    of_files = [column for column in headed + free if names_image(table.cells[column].iloc[0])]
    first = [column for column in free[:-1][:1] if not (is_yes_no(table, column) or _heads_tags(column))]
    return next(iter(declared_as(table, "image") + of_files + headed + first), None)


def class_column(table: Table, image: str | None) -> str | None:
    """The column headed "class"; else one headed as tags are, or the only other. Names come before numbers."""
    others = free_columns(table, image)
    headed = [column for column in others if _heads_tags(column) or len(others) == 1]
    headed.sort(key=lambda column: ("class" not in key(column), _is_numbers(table.cells[column])))
    return next(iter(declared_as(table, "class") + headed), None)


def is_yes_no(table: Table, column: str) -> bool:
    """Whether it has answers alone; or a yes and mostly answers, without being distinct as row numbers are."""
    meanings = table.meanings(column)
    answers, others = (meanings <= UNKNOWN).sum(), (meanings == OTHER).sum()
    return answers >= max(others, 1) and (not others or (YES in meanings and not table.cells[column].is_unique))


def has_several_rows(table: Table, image: str | None, column: str | None) -> bool:
    """Whether some image has rows that differ in this column."""
    return bool(image and column and table.cells[[image, column]].drop_duplicates()[image].duplicated().any())


def has_plural_heading(column: str) -> bool:
    """Whether a heading such as "tags" or "label_names" promises lists."""
    heading = TAG_HEADING.fullmatch(key(column))
    return heading is not None and bool(heading["plural"] or heading["list"])


def label_roles(table: Table, image: str | None, has_attributes: bool) -> dict[str, str]:
    """The role of each column that holds labels: one of `TAG_ROLES`, "yes/no" or "answer"."""
    cells = table.cells
    roles = {column: role for column, role in declared_roles(table).items() if role in TAG_ROLES}
    filled = [column for column in free_columns(table, image) if any(cells[column])]
    is_alone = len(filled) + len(roles) == 1

    tags = [column for column in filled if _is_tags(table, column, is_alone)]
    if has_attributes and not is_alone:
        tags = [column for column in tags if key(column) != "class"]  # it is the other task's
    yes_no = [column for column in filled if column not in tags and is_yes_no(table, column)]
    if yes_no and not table.header_row:
        raise ValueError(f'{table.path} needs a header row that names its labels, such as "image,cat,dog".')

    coordinates = {column for column in filled if COORDINATE_HEADING.fullmatch(key(column))}
    is_boxes = (len(coordinates) >= 4 and not coordinates <= set(yes_no)) or "bbox" in map(key, filled)
    if is_boxes:  # its flags describe a box, not the image
        yes_no = [column for column in yes_no if key(column) in ANSWER_HEADINGS]
        tags = [column for column in filled if column in tags or key(column) == "name"]

    names = [column for column in tags if not _is_numbers(cells[column])]
    for column in names or tags:  # ids beside names are not read
        roles[column] = "label" if is_boxes else _tag_role(table, column, image)
    for column in yes_no:
        roles[column] = "answer" if key(column) in ANSWER_HEADINGS and "label" in roles.values() else "yes/no"
    return roles


def _heads_tags(column: str) -> bool:
    return TAG_HEADING.fullmatch(key(column)) is not None


def _is_numbers(cells: pd.Series) -> bool:
    return all(map(is_number, filter(None, cells.unique())))


def _is_tags(table: Table, column: str, is_alone: bool) -> bool:
    """By its heading, unless it is one yes/no column among others, as "object" can be. Else, if nothing else could."""
    if _heads_tags(column) or not table.header_row:
        return is_alone or OTHER in table.meanings(column) or key(column).endswith("id")
    return is_alone and not is_yes_no(table, column)


def _tag_role(table: Table, column: str, image: str | None) -> str:
    """Is a cell one label or a list? Where the cells say otherwise than the heading and the rows, it is a doubt."""
    texts = [text for text in table.cells[column].unique() if text]
    repeats = has_several_rows(table, image, column)
    is_singular = not has_plural_heading(column) and (_heads_tags(column) or repeats)
    lists = [text for text in texts if split_names(text) != [text]]

    if any(map(BRACKETED.fullmatch, texts)):
        return "tags"
    if not lists:
        return "label" if repeats else _spaces_role(table, column, texts, is_singular)

    if is_singular and repeats:
        alone = set(map(key, texts))
        if doubtful := [text for text in lists if alone >= set(map(key, split_names(text)))]:
            raise _one_or_several(table, column, doubtful[0], "label", "tags")
        return "label"

    # A comma may belong to a name, if the heading is singular or semicolons do the parting.
    pieces = {key(piece): piece for text in texts for piece in split_names(text, SEMICOLONS)}
    with_commas = [piece for piece in pieces.values() if len(split_names(piece)) > 1]
    has_semicolons = not set(SEMICOLONS).isdisjoint("".join(texts))
    stands_alone = any(key(part) in pieces for piece in with_commas for part in split_names(piece))
    if with_commas and (is_singular or has_semicolons) and not stands_alone:
        raise _one_or_several(table, column, with_commas[0], "semicolons", "tags")
    return "tags"


def _spaces_role(table: Table, column: str, texts: list[str], is_singular: bool) -> str:
    """Words that combine freely are tags, if they also recur and the heading is not singular."""
    cells = {tuple(text.casefold().split()): text for text in texts}
    phrases = [words for words in cells if len(words) > 1]
    later = {word for words in phrases for word in words[1:]}
    free = [
        words for words in phrases if words[0] in later or all((word,) in cells or word.isdecimal() for word in words)
    ]
    if not free:
        return "label"

    uses, in_phrases = Counter(word for words in cells for word in words), set().union(*phrases)
    recur = sum(uses[word] for word in in_phrases) >= 2 * len(in_phrases) or all(map(str.isdecimal, in_phrases))
    if recur == is_singular:
        raise _one_or_several(table, column, cells[free[0]], "label", "spaces")
    return "spaces" if recur else "label"


def _one_or_several(table: Table, column: str, example: str, *roles: str) -> ValueError:
    readings = {TAG_ROLES[role][1]: setting(column, role) for role in roles}
    return ambiguous(f"{table.path}, column {column!r}: {example!r} could be one label or several.", readings)
