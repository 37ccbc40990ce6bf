"""Read label tables whose columns have their roles, and combine all that they say about each image and label."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zslcore.readers.cells import BLANK, one_spelling, split_names
from zslcore.readers.columns import TAG_ROLES, YES_NO_ROLES
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, setting
from zslcore.readers.tables import Table
from zslcore.validation import listed

# What a table can say of an image and a label. The later one wins, but a yes and a no are a contradiction.
SILENT, NOT_LISTED, DOUBTED, LISTED, SAID_NO, SAID_YES = range(6)
VALUES = np.array([np.nan, 0, np.nan, 1, 0, 1], np.float32)


@dataclass
class LabelTable:
    """A `table`, the `roles` of its columns, and the `images` that its rows are about."""

    table: Table
    roles: dict[str, str]
    images: list[str]

    def columns(self, *roles: str) -> list[str]:
        """The columns that have one of these roles."""
        return [column for column, role in self.roles.items() if role in roles]


def read_labels(tables: list[LabelTable], reading: Reading) -> pd.DataFrame:
    """A row per image and a column per label, with 1, 0, or NaN for not annotated."""
    for part in tables:
        _describe(part, reading)
    tags = [_tags(part) for part in tables]
    tag_names = [tag for found in tags for tag in found if tag != "?"]
    headings = [column for part in tables for column in part.columns(*YES_NO_ROLES)]
    spelling = one_spelling(tag_names + headings)
    reading.note_spellings(spelling)

    images = pd.Index([image for part in tables for image in part.images])
    if images.has_duplicates:
        reading.note(f"{images[images.duplicated()].nunique():,} images have several rows, which add up.")
    images, names = images.unique(), pd.Index(sorted(set(spelling.values())))
    check_limit(tables[0].table.path, len(images), "images")
    check_limit(tables[0].table.path, len(names), "labels or classes")

    sheet = _Sheet(images, names)
    column_of = {name: names.get_loc(best) for name, best in spelling.items()}
    tag_columns = sorted({column_of[tag] for tag in set(tag_names)})
    for part, found in zip(tables, tags, strict=True):
        rows = images.get_indexer(part.images)
        if part.columns(*TAG_ROLES):
            _add_tags(sheet, part, rows, found, column_of, tag_columns)
        for heading in part.columns(*YES_NO_ROLES):
            said = _said(part.table, heading, NOT_LISTED if part.roles[heading] == "complete" else SILENT)
            sheet.add(part.table, rows, np.full(len(rows), column_of[heading]), said)

    corrected = sorted({spelling[heading] for heading in headings} & set(names[tag_columns]))
    reading.note_names("Both a tag and a yes/no column, whose answers come first", corrected)
    return pd.DataFrame(VALUES[sheet.said], images, names)


class _Sheet:
    """The strongest thing said of each image and label."""

    def __init__(self, images: pd.Index, names: pd.Index) -> None:
        self.images, self.names = images, names
        self.said = np.full((len(images), len(names)), SILENT, np.int8)

    def raise_to(self, least: int, rows: np.ndarray, columns: list[int]) -> None:
        block = np.ix_(np.unique(rows), np.array(columns, int))
        self.said[block] = np.maximum(self.said[block], least)

    def add(self, table: Table, rows: np.ndarray, columns: np.ndarray, said: np.ndarray) -> None:
        was_no = self.said[rows, columns] == SAID_NO
        np.maximum.at(self.said, (rows, columns), said)
        torn = (was_no | (said == SAID_NO)) & (self.said[rows, columns] == SAID_YES)
        if torn.any():
            images, names = self.images[rows[torn]].unique(), self.names[columns[torn]].unique()
            remedy = f"Mend them, or leave out a column that is no label, as in {setting(names[0], 'ignore')}"
            raise ValueError(f"{table.path} has rows that disagree about {listed(images)}: {listed(names)}. {remedy}")


def _said(table: Table, column: str, blank: int) -> np.ndarray:
    table.yes_no(column)  # refuses any other cell
    return np.array([SAID_YES, SAID_NO, DOUBTED, blank], np.int8)[table.meanings(column)]


def _tags(part: LabelTable) -> pd.Series:
    """Every tag in the table, indexed by the position of its row."""
    rows, tags = list[int](), list[str]()
    for column in part.columns(*TAG_ROLES):
        cells, marks = part.table.cells[column], TAG_ROLES[part.roles[column]][0]
        split = {text: split_names(text, marks) if marks else [text] * bool(text) for text in cells.unique()}
        if nested := next((text for text in split if re.match(r"""\[?\s*\{\s*["'][^"']*["']\s*:""", text)), None):
            cause = 'it holds JSON, as Label Studio exports it. Write the tags as "cat;dog", or export as COCO.'
            raise part.table.error((cells == nested).idxmax(), column, cause)
        for row, text in enumerate(cells.tolist()):
            rows += [row] * len(split[text])
            tags += split[text]
    return pd.Series(tags, np.array(rows, int), dtype=object)


def _add_tags(
    sheet: _Sheet, part: LabelTable, rows: np.ndarray, tags: pd.Series, column_of: dict, tag_columns: list[int]
) -> None:
    """A tag that is not listed is absent, unless a column answers for each row, or the image has the tag "?"."""
    doubts, tags = tags.index[tags == "?"], tags[tags != "?"]
    if answers := part.columns("answer"):
        said = _said(part.table, answers[0], NOT_LISTED if _only_yeses(part.table, answers[0]) else SILENT)[tags.index]
    else:
        said = np.full(len(tags), LISTED, np.int8)
        sheet.raise_to(NOT_LISTED, rows, tag_columns)
        sheet.raise_to(DOUBTED, rows[doubts], tag_columns)
    sheet.add(part.table, rows[tags.index], tags.map(column_of).to_numpy(int), said)


def _only_yeses(table: Table, column: str) -> bool:
    return not (table.yes_no(column) == 0).any()


def _describe(part: LabelTable, reading: Reading) -> None:
    """Say how each column is read, and refuse a table that has no labels."""
    table, name = part.table, part.table.path.name
    if not part.columns(*TAG_ROLES, *YES_NO_ROLES):
        raise ValueError(
            f'{table.path} has no yes/no columns and no column called "tags": found {listed(part.roles)}. Name the '
            f"column of tags, as in {setting('keywords', 'tags')}, or leave the file out: {setting(name, 'ignore')}"
        )

    unlisted = "is not annotated" if part.columns("answer") else "means no"
    for column in part.columns(*TAG_ROLES):
        how = TAG_ROLES[part.roles[column]][1]
        reading.note(f"In {name}, {column!r} holds {how}. A label that is not listed {unlisted}.")
    reading.note_names(f"In {name}, this says whether a row's label is present", part.columns("answer"))
    reading.note_names(f"In {name}, these yes/no columns are labels", part.columns(*YES_NO_ROLES), 10)
    for role, sense in zip(YES_NO_ROLES, ("no", "not annotated"), strict=True):
        if gappy := [column for column in part.columns(role) if BLANK in table.meanings(column)]:
            reading.note(f'A blank means "{sense}" in {listed(gappy, 50)}.')
    reading.note_names(f"Columns of {name} that are not labels, and were ignored", part.columns("ignore"), 50)
