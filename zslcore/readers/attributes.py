"""Read a table of attributes: a row per class, with numbers, yeses and noes, or words."""

import re
from itertools import chain
from pathlib import Path

import pandas as pd

from zslcore.readers.cells import BLANK, NO, UNKNOWN, YES, key, split_names
from zslcore.readers.columns import REMARK_HEADING, declared_roles, free_columns, is_yes_no, with_role
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.tables import Table, read_table
from zslcore.validation import check_unique, listed

CLASS_HEADING = re.compile(r"(new )?(class|label|category)(es|s)?( ?name)?|name")
ID_HEADING = re.compile(r"(class |label |category )?(id|no\.?|nr\.?|#)|column 1|unnamed: 0")
COUNT_HEADING = re.compile(r"(class |label |category )?(index|number|rank|row( .*)?)|class|label")
OTHER_COLUMN = 'If another column names the classes, say which: -p read_as "species=class".'


def read_attributes(path: Path, reading: Reading | None = None) -> pd.DataFrame:
    """A row per class, in order of name, and a numeric column per attribute."""
    table = read_table(path, reading)
    declared = declared_roles(table)
    headed, with_words = table.headed(CLASS_HEADING), filter(table.has_words, table.cells)
    name = next(chain(with_role(declared, "class"), filter(table.has_words, headed), headed, with_words, table.cells))
    names, free = table.cells[name], free_columns(table, name)
    check_limit(path, len(names), "labels or classes")
    table.check(
        name,
        (names == "") | names.map(key).duplicated(),
        f"is blank, or is a class that has a row already. {OTHER_COLUMN}",
    )

    words = [column for column in filter(table.has_words, free) if not is_yes_no(table, column)]
    ignored = {*table.headed(ID_HEADING, free), *table.headed(REMARK_HEADING, words)}
    roles = {column: "words" if column in words else "number" for column in free if column not in ignored}
    _refuse_row_numbers(table, with_role(roles, "number"))

    roles |= declared
    numeric, worded = with_role(roles, "number"), with_role(roles, "words")
    if not numeric + worded:
        raise ValueError(f"{path} needs a column of class names, and a column for each attribute.")
    others = table.cells.columns.drop([name, *numeric, *worded])
    table.reading.note_names(f"Columns of {path.name} that are not attributes, and were ignored", others, 50)

    attributes = pd.concat([_numbers(table, numeric), *(_words(table, column) for column in worded)], axis=1)
    check_limit(path, attributes.shape[1], "features")
    return attributes.set_axis(list(names)).loc[sorted(names, key=key)]


def add_classes(attributes: pd.DataFrame, path: Path, read_as: str | None = None) -> tuple[pd.DataFrame, list[str]]:
    """`attributes` with the rows of the second table at `path`, and notes on how that was read."""
    reading, spelling = Reading(read_as), {key(name): name for name in attributes}
    added = read_attributes(path, reading).rename(columns=lambda name: spelling.get(key(name), name))

    # A column of words gives attributes such as "coat: brown", and a new class may bring its own.
    ours, theirs = ({key(name.partition(": ")[0]) for name in table} for table in (attributes, added))
    if differing := sorted(ours ^ theirs):
        raise ValueError(f"{path} and the attribute table need the same columns, but differ in {listed(differing)}.")
    joined = pd.concat([attributes, added]).fillna(0.0)
    check_unique(joined.index.map(key), f"With the attribute table, {path}")
    return joined, reading.notes


def _refuse_row_numbers(table: Table, columns: list[str]) -> None:
    for column in columns:
        is_first_and_distinct = column == table.cells.columns[0] and table.cells[column].is_unique
        if is_first_and_distinct or COUNT_HEADING.fullmatch(key(column)):
            readings = {"an attribute": setting(column, "number"), "row numbers": setting(column, "ignore")}
            raise ambiguous(f"{table.path}: the column {column!r} could be an attribute or row numbers.", readings)


def _numbers(table: Table, columns: list[str]) -> pd.DataFrame:
    """As in a label table, a dash is a no among yeses and noes, and so is a blank among yeses alone."""
    for column in columns:
        if (found := set(table.meanings(column))) <= {YES, NO} or found == {YES, BLANK}:
            table.cells[column] = table.cells[column].replace(["", "-"], "0")
    return table.numbers(columns)


def _words(table: Table, column: str) -> pd.DataFrame:
    """A yes/no attribute for each word, such as "coat: brown". A cell may list several."""
    remedy = "Give a word, or leave the cell blank for none of the words."
    table.check(column, table.meanings(column) == UNKNOWN, f"is not known, and an attribute must be. {remedy}")
    lists = list(map(split_names, table.cells[column]))
    spelling = table.reading.one_spelling(word for words in lists for word in words)
    rows = [{f"{column}: {spelling[word]}": 1.0 for word in words} for words in lists]
    return pd.DataFrame(rows, table.cells.index).fillna(0.0).sort_index(axis=1)
