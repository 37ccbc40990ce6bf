"""Give each column of a label table one role, by the rules in docs/files.md."""

import re

import numpy as np
import pandas as pd

from zslcore.readers.cells import (
    BLANK,
    BRACKETED,
    COMMAS,
    NO,
    OTHER,
    SEMICOLONS,
    UNKNOWN,
    YES,
    is_number,
    key,
    split_names,
)
from zslcore.readers.reading import ambiguous, setting
from zslcore.readers.tables import IMAGE_HEADING, REMARK_HEADING, TAG_HEADING, Table, names_image

# The roles of a column that lists tags, with what parts them and how a note says so.
TAG_ROLES = {
    "tags": (COMMAS + SEMICOLONS, "tags parted by commas, semicolons or bars"),
    "semicolons": (SEMICOLONS, "tags parted by semicolons or bars, with their commas kept"),
    "spaces": (COMMAS + SEMICOLONS + " \u3000", "tags parted by spaces"),
    "label": ("", "one whole label a cell"),
}
# A blank is a no in a complete column, and not annotated in a partial one.
YES_NO_ROLES = ("complete", "partial")
LABEL_ROLES = [*TAG_ROLES, "yes/no", *YES_NO_ROLES, "answer"]
COLUMN_ROLES = ["image", *LABEL_ROLES, "class", "number", "words", "ignore"]

COORDINATE_HEADING = re.compile(
    r"(b?box )?(c?[xy] ?(min|max|[012]|cent(er|re))?|left|top|right|bottom|w|h|width|height)"
)
ANSWER_HEADINGS = ("present", "value", "confidence", "answer")


def declared_roles(table: Table) -> dict[str, str]:
    """The roles that `read_as` gives to this table's columns."""
    return {column: role for column in table.cells if (role := table.reading.role(column, COLUMN_ROLES))}


def image_column(table: Table) -> str | None:
    """The column of file names; else one headed so; else the first, unless it holds labels."""
    cells, declared = table.cells, declared_roles(table)
    if chosen := [column for column, role in declared.items() if role == "image"]:
        return chosen[0]

    free = [column for column in cells if column not in declared]
    headed = [column for column in free if IMAGE_HEADING.fullmatch(key(column)) and not _is_yes_no(table, column)]
    headed.sort(key=lambda column: key(column) == "id")
    top = cells.head(20)
    of_files = [column for column in [*headed, *free] if 2 * sum(map(names_image, top[column])) > len(top)]
    first = [column for column in free[:1] if not _is_yes_no(table, column) and not TAG_HEADING.fullmatch(key(column))]
    return next(iter(of_files + headed + first * (cells.shape[1] > 1)), None)


def _is_yes_no(table: Table, column: str) -> bool:
    """Whether most of its filled cells are a yes, a no or ?. Row numbers begin as if they were."""
    meanings = table.meanings(column)
    answers, others = (meanings <= UNKNOWN).sum(), (meanings == OTHER).sum()
    return answers >= max(others, 1) and not (others and table.cells[column].is_unique)


def class_column(table: Table, image: str | None) -> str | None:
    """The column headed "class"; else one headed as tags are, or the only other. Names come before numbers."""
    declared = declared_roles(table)
    if chosen := [column for column, role in declared.items() if role == "class"]:
        return chosen[0]
    others = [column for column in table.cells if column != image and column not in declared]
    headed = [column for column in others if TAG_HEADING.fullmatch(key(column))] or others * (len(others) == 1)
    headed.sort(key=lambda column: ("class" not in key(column), _is_numbers(table.cells[column])))
    return next(iter(headed), None)


def _is_numbers(cells: pd.Series) -> bool:
    return all(map(is_number, filter(None, cells.unique())))


def label_roles(table: Table, image: str | None, has_attributes: bool) -> dict[str, str]:
    """The role of every column but the `image` one. With attributes, a column "class" is the other task's."""
    cells, declared = table.cells, declared_roles(table)
    free = [column for column in cells if column != image and column not in declared]
    filled = [column for column in free if any(cells[column])]
    yes_no = [column for column in filled if _is_yes_no(table, column) and not _is_remarks(table, column)]
    tags = [column for column in filled if TAG_HEADING.fullmatch(key(column))]
    if yes_no and not table.header_row and len(yes_no) == len(filled) > 1:
        raise ValueError(f'{table.path} needs a header row that names its labels, such as "image,cat,dog".')

    coordinates = {column for column in filled if COORDINATE_HEADING.fullmatch(key(column))}
    is_boxes = (len(coordinates) >= 4 and not coordinates <= set(yes_no)) or "bbox" in map(key, filled)
    if not table.header_row or (len(filled) == 1 and not yes_no and set(declared.values()).isdisjoint(LABEL_ROLES)):
        tags, yes_no = filled, []
    elif is_boxes:  # the flags describe a box, not the image
        yes_no = [column for column in yes_no if key(column) in ANSWER_HEADINGS]
        tags += [column for column in filled if key(column) == "name"]
    elif len({*yes_no, *tags}) > 1:
        of_other_task = [column for column in tags if has_attributes and key(column) == "class"]
        tags = [column for column in tags if column not in yes_no + of_other_task or _is_id(column)]
    yes_no = [column for column in yes_no if column not in tags]
    tags = [column for column in tags if not _is_numbers(cells[column])] or tags  # names, not their ids

    roles = dict.fromkeys(free, "ignore") | dict.fromkeys(yes_no, "yes/no")
    roles |= {column: "label" if is_boxes else _tag_role(table, column, image) for column in tags}
    roles |= {column: role if role in LABEL_ROLES else "ignore" for column, role in declared.items() if column != image}
    if "label" in roles.values():
        roles |= dict.fromkeys([column for column in yes_no if key(column) in ANSWER_HEADINGS][:1], "answer")
    return roles | _blank_roles(table, roles)


def is_tagging_table(table: Table, image: str | None) -> bool:
    """Whether a table gives an image more than its one class: yes/no columns, lists of tags, or several rows."""
    column, others = class_column(table, image), [column for column in table.cells if column != image]
    if sum(_is_yes_no(table, other) for other in others if other != column) > 1:
        return True
    if any(TAG_HEADING.fullmatch(key(other)) and not _is_singular(other) for other in others if other != column):
        return True
    if column is None or key(column) == "class":
        return False
    has_lists = any(len(split_names(text)) > 1 for text in table.cells[column].unique())
    return has_lists or _has_several_rows(table, image, column)


def _has_several_rows(table: Table, image: str | None, column: str) -> bool:
    """Whether some image has rows that differ in this column."""
    return image is not None and table.cells[[image, column]].drop_duplicates()[image].duplicated().any()


def _is_singular(column: str) -> bool:
    heading = TAG_HEADING.fullmatch(key(column))
    return heading is not None and not heading["plural"] and not heading["list"]


def _is_id(column: str) -> bool:
    return key(column).endswith("id")


def _is_remarks(table: Table, column: str) -> bool:
    return bool(REMARK_HEADING.fullmatch(key(column))) and (table.meanings(column) == OTHER).any()


def _blank_roles(table: Table, roles: dict) -> dict[str, str]:
    """A blank is a no, unless its column holds a no. A row of nothing but noes says no more than a blank row."""
    columns = [column for column, role in roles.items() if role == "yes/no"]
    if not columns:
        return {}
    meanings = np.column_stack([table.meanings(column) for column in columns])
    has_blanks, noes = (meanings == BLANK).any(axis=0), meanings == NO

    tagged = (table.cells[[column for column, role in roles.items() if role in TAG_ROLES]] != "").any(axis=1)
    mostly_noes = noes[:, has_blanks].sum(axis=1) > max(1, has_blanks.sum() / 2)
    empty_rows = mostly_noes & ~(meanings == YES).any(axis=1) & ~tagged.to_numpy()
    partial = noes[~empty_rows].any(axis=0)
    return {column: YES_NO_ROLES[int(is_partial)] for column, is_partial in zip(columns, partial, strict=True)}


def _tag_role(table: Table, column: str, image: str | None) -> str:
    """Is a cell one label or a list? The heading and the rows each suggest one, and the cells settle a doubt."""
    texts = [text for text in table.cells[column].unique() if text]
    if any(map(BRACKETED.fullmatch, texts)):
        return "tags"

    # Several rows for an image, or a singular heading, speak for whole labels.
    repeats = _has_several_rows(table, image, column)
    singular = _is_singular(column) if TAG_HEADING.fullmatch(key(column)) else repeats

    pieces = {key(piece): piece for text in texts for piece in split_names(text, SEMICOLONS)}
    with_commas = [piece for piece in pieces.values() if len(split_names(piece, COMMAS)) > 1]
    with_semicolons = [text for text in texts if len(split_names(text, SEMICOLONS)) > 1]
    if not with_commas and not with_semicolons:
        return "label" if repeats else _spaces_role(table, column, texts, singular)

    if singular and repeats:
        whole = set(map(key, texts))
        lists = [text for text in with_semicolons + with_commas if set(map(key, split_names(text))) <= whole]
        if lists:
            raise _one_or_several(table, column, lists[0], "commas or semicolons", "tags")
        return "label"
    if not with_commas or any(key(part) in pieces for piece in with_commas for part in split_names(piece)):
        return "tags"
    if with_semicolons:
        return "semicolons"
    if singular or repeats:
        raise _one_or_several(table, column, with_commas[0], "commas", "tags")
    return "tags"


def _spaces_role(table: Table, column: str, texts: list[str], singular: bool) -> str:
    """Words are tags when each also stands alone, or all are ids, or they recur in lists of any order and length."""
    cells = {tuple(text.casefold().split()): text for text in texts}
    phrases = [words for words in cells if len(words) > 1]
    in_phrases = {word for words in phrases for word in words}
    alone = {word for word in in_phrases if (word,) in cells}
    moving = {words[0] for words in phrases} & {word for words in phrases for word in words[1:]}
    if not alone and not moving:
        return "label"

    recur = sum(map(len, phrases)) >= 1.5 * len(in_phrases) and len(set(map(len, phrases))) > 1
    is_list = alone == in_phrases or all(map(str.isdecimal, in_phrases)) or (bool(moving) and recur)
    if is_list == singular:  # the heading says otherwise
        example = next(cells[words] for words in phrases if (alone | moving) & set(words))
        raise _one_or_several(table, column, example, "spaces", "spaces")
    return "spaces" if is_list else "label"


def _one_or_several(table: Table, column: str, example: str, marks: str, role: str) -> ValueError:
    readings = {"one label a cell": setting(column, "label"), f"tags parted by {marks}": setting(column, role)}
    return ambiguous(f"{table.path}, column {column!r}: {example!r} could be one label or several.", readings)
