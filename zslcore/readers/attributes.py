"""Read a table of attributes: a row per class, with numbers, yeses and noes, or words."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from zslcore.readers.cells import BLANK, NO, OTHER, UNKNOWN, is_number, key, one_spelling, split_names, value
from zslcore.readers.columns import declared_roles
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.tables import Table, read_table
from zslcore.validation import listed

CLASS_HEADING = re.compile(r"(new )?(class|label|category)(es|s)?( ?name)?|name")
REMARK_HEADING = re.compile(r"(remark|comment|note|description|caption)s?")
ID_HEADING = re.compile(r"(class |label |category )?(id|no\.?|nr\.?|#)|column 1|unnamed: 0")
COUNT_HEADING = re.compile(r"(class |label |category )?(index|number|row( .*)?)|label")


def read_attributes(path: Path, reading: Reading | None = None, classes: Collection[str] = ()) -> pd.DataFrame:
    """A row per class, in order of name, and a numeric column per attribute.

    Parameters
    ----------
    path : Path
        The table.
    reading : Reading, optional
        The declared roles, and the notes.
    classes : collection of str
        Names that the images go by, which show the column of classes.
    """
    table, known = read_table(path, reading), set(map(key, classes))
    if not table.header_row and key(table.cells.iat[0, 0]) not in known:
        raise ValueError(f'{path}: the first row could be a header or a class. Head its first column "class".')
    return _read(table, declared_roles(table), known)


def add_classes(attributes: pd.DataFrame, path: Path, read_as: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """`attributes` with the rows of the second table at `path`, and notes on how that was read."""
    table = read_table(path, Reading(read_as))
    spelling = {key(name): name for name in attributes}
    worded = {key(name.split(": ")[0]): name.split(": ")[0] for name in attributes if ": " in name}
    worded = {name: worded[name] for name in map(key, table.cells) if name in worded and name not in spelling}

    known = dict.fromkeys(spelling, "number") | dict.fromkeys(worded, "words")
    roles = {column: known[key(column)] for column in table.cells if key(column) in known} | declared_roles(table)
    table.cells = table.cells.rename(columns=lambda column: worded.get(key(column), column))
    roles = {worded.get(key(column), column): role for column, role in roles.items()}
    added = _read(table, roles, set()).rename(columns=lambda name: spelling.get(key(name), name))

    differing = [name for name in set(added) ^ set(attributes) if key(name.split(": ")[0]) not in worded]
    if differing:
        raise ValueError(
            f"{path} and the attribute table must have the same columns, but differ in {listed(sorted(differing))}."
        )
    if twice := set(map(key, added.index)) & set(map(key, attributes.index)):
        raise ValueError(f"{path} describes {listed(sorted(twice))}, which the attribute table has already.")
    check_limit(path, len(attributes) + len(added), "labels or classes")
    return pd.concat([attributes, added]).fillna(0.0), table.reading.notes


def _read(table: Table, declared: dict[str, str], classes: set[str]) -> pd.DataFrame:
    name = _class_column(table, declared, classes)
    names = table.cells[name]
    check_limit(table.path, len(names), "labels or classes")
    for wrong, cause in [(names == "", "has no name"), (names.map(key).duplicated(), "has a row already")]:
        if wrong.any():
            raise table.error(wrong.idxmax(), name, f"this class {cause}.")

    roles = {column: declared.get(column) or _role(table, column) for column in table.cells if column != name}
    ignored = [column for column, role in roles.items() if role == "ignore"]
    worded = [column for column, role in roles.items() if role == "words"]
    if len(ignored) == len(roles):
        raise ValueError(f"{table.path} needs a column of class names, and a column for each attribute.")
    table.reading.note_names(f"Columns of {table.path.name} that are not attributes, and were ignored", ignored, 50)
    table.reading.note_names("Columns of words, with a yes/no attribute for each word", worded, 50)

    numbers = _numbers(table, [column for column in roles if column not in {*ignored, *worded}])
    attributes = pd.concat([numbers, *(_words(table, column) for column in worded)], axis=1)
    check_limit(table.path, attributes.shape[1], "features")
    return attributes.set_axis(names.tolist()).sort_index(key=lambda index: index.map(key))


def _class_column(table: Table, declared: dict[str, str], classes: set[str]) -> str:
    """The column that names most of the images' classes; else one headed so; else the first of words."""

    def fitness(column: str) -> tuple:
        cells = table.cells[column]
        is_headed, is_words = bool(CLASS_HEADING.fullmatch(key(column))), not any(map(is_number, cells))
        named = len(classes & set(map(key, cells)))
        return declared.get(column) == "class", column not in declared, named, is_headed, is_words

    return max(table.cells, key=fitness)


def _role(table: Table, column: str) -> str:
    """One of "ignore", "number" and "words"."""
    cells, meanings = table.cells[column], table.meanings(column)
    values = np.fromiter(map(value, cells), float)
    is_words = (meanings == OTHER) & np.isnan(values)
    if (meanings == BLANK).all() or (REMARK_HEADING.fullmatch(key(column)) and is_words.any()):
        return "ignore"

    row_numbers = [list(range(start, start + len(cells))) for start in (0, 1) if len(cells) > 2]
    is_count = COUNT_HEADING.fullmatch(key(column))
    is_id = ID_HEADING.fullmatch(key(column)) or (key(column) == "class" and not is_words.any())
    if (is_id and cells.is_unique) or (is_count and list(values) in row_numbers):
        return "ignore"
    if sorted(values) in row_numbers and (is_count or column == table.cells.columns[0]):
        readings = {"row numbers": setting(column, "ignore"), "an attribute": setting(column, "number")}
        raise ambiguous(f"{table.path}: the column {column!r} could be row numbers or an attribute.", readings)

    if not is_words.any():
        return "number"
    if any(map(is_number, cells)) or (meanings <= NO).sum() > is_words.sum():
        row = cells.index[is_words.argmax()]
        remedy = f"Mend it, or read the whole column as words: {setting(column, 'words')}"
        raise table.error(row, column, f"{cells[row]!r} is not a number, a yes or a no, as the others are. {remedy}")
    return "words"


def _numbers(table: Table, columns: list[str]) -> pd.DataFrame:
    """As in a label table, a dash is a no among yeses and noes, and so is a blank among yeses alone."""
    blank_is_no = []
    for column in columns:
        found = set(table.meanings(column))
        if found.isdisjoint([OTHER, UNKNOWN]) and not {NO, BLANK} <= found:
            table.cells[column] = table.cells[column].replace(["", "-"], "0")
            blank_is_no += [column] * (BLANK in found)
    table.reading.note_blanks("no", blank_is_no)
    return table.numbers(columns)


def _words(table: Table, column: str) -> pd.DataFrame:
    """A yes/no attribute for each word, such as "coat: brown". A cell may list several."""
    if (unknown := table.meanings(column) == UNKNOWN).any():
        cause = "an attribute cannot be unknown. Give a word, or leave the cell blank for none of the words."
        raise table.error(table.cells.index[unknown.argmax()], column, cause)

    lists = [split_names(text) for text in table.cells[column]]
    spelling = one_spelling(word for words in lists for word in words)
    table.reading.note_spellings(spelling)
    rows = [{f"{column}: {spelling[word]}": 1.0 for word in words} for words in lists]
    return pd.DataFrame(rows, table.cells.index).fillna(0.0).sort_index(axis=1)
