"""Read the labels in a table whose columns have their roles."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from zslcore.readers.cells import BLANK, NO, UNKNOWN, YES, key, meaning, split_names
from zslcore.readers.columns import TAG_ROLES, with_role
from zslcore.readers.limits import check_limit
from zslcore.readers.tables import Table
from zslcore.validation import check_unique, listed

JSON_OBJECT = r"""\[?\s*\{\s*["'][^"']*["']\s*:"""


def read_labels(table: Table, roles: dict[str, str], images: list[str]) -> pd.DataFrame:
    """A row per image and a column per label, with 1, 0, or NaN for not annotated. `images` has each row's image."""
    rows = pd.Index(images, dtype=object)
    labels = pd.concat([_flags(table, with_role(roles, "yes/no"), rows), _tags(table, roles, rows)], axis=1)
    check_unique(labels.columns.map(key), f"Corrections belong in answers.csv. As a tag and as a column, {table.path}")
    return labels


def _flags(table: Table, columns: list[str], rows: pd.Index) -> pd.DataFrame:
    """The yes/no columns. A blank is a no, unless its column holds a no too."""
    meanings = pd.DataFrame({column: table.meanings(column) for column in columns})
    noes = meanings == NO
    says_nothing = (noes.sum(axis=1) > 1) & (meanings != YES).all(axis=1)  # a row of zeros among ones and blanks
    is_partial = noes[~says_nothing].any() & (meanings == BLANK).any()

    table.reading.note_names(f"In {table.path.name}, these yes/no columns are labels", columns, 10)
    table.reading.note_names('A blank means "no", but "not annotated" in', meanings.columns[is_partial], 50)
    values = {column: table.yes_no(column, np.nan if is_partial[column] else 0) for column in columns}
    by_image = pd.DataFrame(values, rows).groupby(level=0, sort=False)
    flags = by_image.max()
    _check_agreement(table, flags.index[(by_image.min() < flags).any(axis=1)])
    return flags


def _check_agreement(table: Table, torn: Iterable[str]) -> None:
    if names := listed(dict.fromkeys(torn)):
        raise ValueError(f"{table.path} has rows that disagree about {names}.")


def _tags(table: Table, roles: dict[str, str], rows: pd.Index) -> pd.DataFrame:
    """The tags columns. A tag that is not listed is a no, unless a column says yes or no to each row."""
    values: np.ndarray | float = 1.0
    unlisted = 0.0
    for column in with_role(roles, "answer"):
        values, unlisted = table.yes_no(column, np.nan if NO in table.meanings(column) else 0), np.nan
        table.reading.note(f"{column!r} says yes or no to each row. A label that is not listed is not annotated.")

    lists = [pd.DataFrame(columns=["image", "tag", "value"])]
    for column in with_role(roles, *TAG_ROLES):
        cells, (marks, how) = table.cells[column], TAG_ROLES[roles[column]]
        table.reading.note(f"In {table.path.name}, {column!r} holds {how}.")
        table.check(column, cells.str.match(JSON_OBJECT), 'is JSON, as Label Studio exports. Write tags as "cat;dog".')
        split = {text: split_names(text, marks) if marks else text or None for text in cells.unique()}
        lists.append(pd.DataFrame({"image": rows, "tag": cells.map(split).array, "value": values}))
    said = pd.concat(lists).explode("tag").dropna(subset="tag")

    # NA and unknown can be real names, which shows when an image has them beside another.
    real = {"NA", "unknown", "Unknown"}.intersection(said.tag[said.image.duplicated(keep=False)])
    unknown = [tag for tag in said.tag.unique() if meaning(tag) == UNKNOWN and tag not in real]
    table.reading.note_names("Not tags, but marks that an image's other labels are not annotated", unknown)
    is_mark = said.tag.isin(unknown)
    unfinished, said = said.image[is_mark], said[~is_mark]

    codes, names = pd.factorize(said.tag.map(table.reading.one_spelling(said.tag)))
    check_limit(table.path, len(names), "labels or classes")
    images = rows.unique()
    labels = np.full((len(images), len(names)), unlisted, np.float32)
    labels[images.get_indexer(unfinished)] = np.nan

    places, values = (images.get_indexer(said.image), codes), said.value.to_numpy(np.float32)
    labels[places] = values
    _check_agreement(table, said.image[labels[places] == 1 - values])
    return pd.DataFrame(labels, images, names)
