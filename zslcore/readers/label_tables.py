"""Read label tables whose columns have their roles, and combine all that they say about each image and label."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zslcore.readers.cells import BLANK, NO, UNKNOWN, YES, meaning, one_spelling, split_names
from zslcore.readers.columns import TAG_ROLES
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, setting
from zslcore.readers.tables import Table
from zslcore.validation import listed

# What a table can say of an image and a label. The later one wins, but a yes and a no are a contradiction.
SILENT, NOT_LISTED, DOUBTED, LISTED, SAID_NO, SAID_YES = range(6)
VALUES = np.array([np.nan, 0, np.nan, 1, 0, 1], np.float32)
JSON_OBJECT = re.compile(r"""\[?\s*\{\s*["'][^"']*["']\s*:""")


@dataclass
class LabelTable:
    """A `table`, its `image` column, the `roles` of those that hold labels, and the `images` that its rows mean."""

    table: Table
    image: str | None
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
    tag_names = [tag for found in tags for tag in found.dropna()]
    headings = [column for part in tables for column in part.columns("yes/no")]
    spelling = one_spelling(tag_names + headings)
    reading.note_spellings(spelling)

    images = pd.Index([image for part in tables for image in part.images])
    repeated = images[images.duplicated()].unique()
    reading.note_names(f"{len(repeated):,} images have several rows, which add up", repeated, 3)
    images, names = images.unique(), pd.Index(sorted(set(spelling.values())))
    check_limit(tables[0].table.path, len(images), "images")
    check_limit(tables[0].table.path, len(names), "labels or classes")

    sheet = _Sheet(images, names)
    column_of = {name: names.get_loc(best) for name, best in spelling.items()}
    tag_columns = sorted({column_of[tag] for tag in set(tag_names)})
    for part, found in zip(tables, tags, strict=True):
        rows, answers = images.get_indexer(part.images), _answers(part, found)
        for heading in part.columns("yes/no"):
            sheet.add(part.table, rows, np.full(len(rows), column_of[heading]), answers[heading])

        named = found.dropna()
        if part.columns("answer"):
            said = answers[part.columns("answer")[0]][named.index]
        else:
            said = np.full(len(named), LISTED, np.int8)
            sheet.raise_to(NOT_LISTED, rows, tag_columns if part.columns(*TAG_ROLES) else [])
            sheet.raise_to(DOUBTED, rows[found.index[found.isna()]], tag_columns)
        sheet.add(part.table, rows[named.index], named.map(column_of).to_numpy(int), said)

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


def _tags(part: LabelTable) -> pd.Series:
    """Every tag in the table, indexed by the position of its row. One that says "not annotated" is NaN."""
    rows, names = list[int](), list[str]()
    for column in part.columns(*TAG_ROLES):
        cells, marks = part.table.cells[column], TAG_ROLES[part.roles[column]][0]
        if nested := next(filter(JSON_OBJECT.match, cells.unique()), None):
            cause = 'it holds JSON, as Label Studio exports it. Write the tags as "cat;dog", or export as COCO.'
            raise part.table.error((cells == nested).idxmax(), column, cause)

        split = {text: split_names(text, marks) if marks else [text] * bool(text) for text in cells.unique()}
        for row, text in enumerate(cells.tolist()):
            rows += [row] * len(split[text])
            names += split[text]
    tags = pd.Series(names, np.array(rows, int), dtype=object)

    # NA and unknown can be real names, which shows when an image has them beside another.
    in_company = set(tags[pd.Index(part.images)[tags.index].duplicated(keep=False)])
    doubts = [tag for tag in tags.unique() if meaning(tag) == UNKNOWN]
    doubts = [tag for tag in doubts if tag.casefold() not in ("na", "unknown") or tag not in in_company]
    part.table.reading.note_names("Not tags, but marks that an image's other labels are not annotated", doubts)
    return tags.mask(tags.isin(doubts))


def _answers(part: LabelTable, tags: pd.Series) -> dict[str, np.ndarray]:
    """What each yes/no column says of each row. A blank is a no, unless its column holds a no."""
    table, columns = part.table, part.columns("yes/no", "answer")
    gappy = [column for column in columns if BLANK in table.meanings(column)]

    # Among ones and blanks, a row of zeros says no more than a blank row does.
    counted = sum((table.meanings(column) == NO for column in gappy), np.zeros(len(part.images))) < 2
    counted[tags.index] = True
    for column in columns:
        table.yes_no(column)  # refuses any other cell
        counted |= table.meanings(column) == YES

    said = {}
    partial = [column for column in gappy if NO in table.meanings(column)[counted]]
    for column in columns:
        blank = SILENT if column in partial else NOT_LISTED
        said[column] = np.array([SAID_YES, SAID_NO, DOUBTED, blank], np.int8)[table.meanings(column)]

    table.reading.note_blanks("no", [column for column in gappy if column not in partial])
    table.reading.note_blanks("not annotated", partial)
    return said


def _describe(part: LabelTable, reading: Reading) -> None:
    """Say how each column is read, and refuse a table that has no labels."""
    table, name = part.table, part.table.path.name
    ignored = [column for column in table.cells if column not in part.roles and column != part.image]
    if not part.roles:
        raise ValueError(
            f'{table.path} has no yes/no columns and no column called "tags": found {listed(ignored)}. Name the '
            f"column of tags, as in {setting('keywords', 'tags')}, or leave the file out: {setting(name, 'ignore')}"
        )

    unlisted = "is not annotated" if part.columns("answer") else "means no"
    for column in part.columns(*TAG_ROLES):
        how = TAG_ROLES[part.roles[column]][1]
        reading.note(f"In {name}, {column!r} holds {how}. A label that is not listed {unlisted}.")
    reading.note_names(f"In {name}, this says whether a row's label is present", part.columns("answer")[:1])
    reading.note_names(f"In {name}, these yes/no columns are labels", part.columns("yes/no"), 10)
    ignored += part.columns("answer")[1:]
    reading.note_names(f"Columns of {name} that are not labels, and were ignored", ignored, 50)
