"""Read a table of attributes: a row per class, with numbers, yeses and noes, or words."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from zslcore.readers.cells import BLANK, NO, OTHER, UNKNOWN, key, split_names
from zslcore.readers.columns import REMARK_HEADING, declared_roles, free_columns, with_role
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.tables import Table, read_table
from zslcore.validation import listed

CLASS_HEADING = re.compile(r"(new )?(class|label|category)(es|s)?( ?name)?|name")
ID_HEADING = re.compile(r"(class |label |category )?(id|no\.?|nr\.?|#)|column 1|unnamed: 0")
COUNT_HEADING = re.compile(r"(class |label |category )?(index|number|rank|row( .*)?)")


def read_attributes(path: Path, reading: Reading | None = None) -> pd.DataFrame:
    """A row per class, in order of name, and a numeric column per attribute."""
    table = read_table(path, reading)
    declared = declared_roles(table)
    name = _class_column(table, declared)
    names, free = table.cells[name], free_columns(table, name)
    check_limit(path, len(names), "labels or classes")
    table.check(name, (names == "") | names.map(key).duplicated(), "is blank, or is a class that has a row already.")

    remarks = filter(table.has_words, table.headed(REMARK_HEADING, free))
    ignored = {*table.headed(ID_HEADING, free), *remarks}
    free = [column for column in free if column not in ignored]
    _ask_about(table, free)

    numeric, worded = {*free, *with_role(declared, "number")}, with_role(declared, "words")
    if not numeric and not worded:
        raise ValueError(f"{path} needs a column of class names, and a column for each attribute.")
    others = table.cells.columns.drop([name, *numeric, *worded])
    table.reading.note_names(f"Columns of {path.name} that are not attributes, and were ignored", others, 50)

    numbers = _numbers(table, [column for column in table.cells if column in numeric])
    attributes = pd.concat([numbers, *(_words(table, column) for column in worded)], axis=1)
    check_limit(path, attributes.shape[1], "features")
    return attributes.set_axis(names.tolist()).sort_index(key=lambda index: index.map(key))


def add_classes(attributes: pd.DataFrame, path: Path, read_as: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """`attributes` with the rows of the second table at `path`, and notes on how that was read."""
    reading, spelling = Reading(read_as), {key(name): name for name in attributes}
    added = read_attributes(path, reading).rename(columns=lambda name: spelling.get(key(name), name))

    # A column of words gives attributes such as "coat: brown", and a new class may bring its own.
    ours, theirs = ({key(name.partition(": ")[0]) for name in table} for table in (attributes, added))
    if differing := sorted(ours ^ theirs):
        raise ValueError(f"{path} and the attribute table need the same columns, but differ in {listed(differing)}.")
    if twice := set(map(key, added.index)).intersection(map(key, attributes.index)):
        raise ValueError(f"{path} describes {listed(sorted(twice))}, which the attribute table has already.")
    return pd.concat([attributes, added]).fillna(0.0), reading.notes


def _class_column(table: Table, declared: dict[str, str]) -> str:
    """The column that is declared; else the one headed so; else the first of words; else the first."""
    free = free_columns(table)
    found = with_role(declared, "class") or table.headed(CLASS_HEADING, free)
    if len(found) > 1:
        readings = {column: setting(column, "class") for column in found}
        raise ambiguous(f"{table.path} has the columns {listed(table.cells, 30)}. Which names the classes?", readings)
    return found[0] if found else next(filter(table.has_words, free), table.cells.columns[0])


def _ask_about(table: Table, columns: list[str]) -> None:
    """Refuse the columns that hold words, and those that may be row numbers."""
    n = len(table.cells)
    counting = [list(map(str, range(start, start + n))) for start in (0, 1) if n > 2]
    numbering = table.headed(COUNT_HEADING, columns) + [c for c in columns if table.cells[c].tolist() in counting]
    for what, role, found in [
        ("hold words", "words", list(filter(table.has_words, columns))),
        ("could be row numbers", "number", list(dict.fromkeys(numbering))),
    ]:
        if found:
            readings = {
                "attributes": setting(dict.fromkeys(found, role)),
                "not": setting(dict.fromkeys(found, "ignore")),
            }
            raise ambiguous(f"{table.path}: the columns {listed(found, 30)} {what}. Are they attributes?", readings)


def _numbers(table: Table, columns: list[str]) -> pd.DataFrame:
    """As in a label table, a dash is a no among yeses and noes, and so is a blank among yeses alone."""
    blank_is_no = []
    for column in columns:
        found = set(np.unique(table.meanings(column)))
        if found.isdisjoint([OTHER, UNKNOWN]) and not {NO, BLANK} <= found:
            table.cells[column] = table.cells[column].replace(["", "-"], "0")
            blank_is_no += [column] * (BLANK in found)
    table.reading.note_names('A blank means "no" in', blank_is_no, 50)
    return table.numbers(columns)


def _words(table: Table, column: str) -> pd.DataFrame:
    """A yes/no attribute for each word, such as "coat: brown". A cell may list several."""
    remedy = "Give a word, or leave the cell blank for none of the words."
    table.check(column, table.meanings(column) == UNKNOWN, f"is not known, and an attribute must be. {remedy}")
    lists = list(map(split_names, table.cells[column]))
    spelling = table.reading.one_spelling(word for words in lists for word in words)
    rows = [{f"{column}: {spelling[word]}": 1.0 for word in words} for words in lists]
    return pd.DataFrame(rows, table.cells.index).fillna(0.0).sort_index(axis=1)
