"""Tie the rows of a user's annotations to their images, or to the rows of their ready features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from zslcore.readers.cells import key
from zslcore.readers.columns import image_column
from zslcore.readers.reading import setting
from zslcore.readers.ready_features import ReadyFeatures
from zslcore.readers.sources import Sources
from zslcore.readers.splits import copies_of_files, copies_of_rows
from zslcore.readers.tables import IMAGE_HEADING, Table, read_table
from zslcore.validation import listed


def open_table(sources: Sources, path: Path) -> tuple[Table, str | None]:
    """A label table and its column of images. A header that names one of the images is a row."""
    table = read_table(path, sources.reading)
    image = image_column(table)
    if table.header_row and image and not IMAGE_HEADING.fullmatch(key(image)) and sources.matcher.matches(image, path):
        table = table.without_header()
    return table, image_column(table)


def matched_rows(sources: Sources, table: Table, image: str | None) -> tuple[Table, list[str]]:
    """The table less the rows of images that are left out, and the image that each remaining row is about."""
    ready = sources.ready
    if ready and not (ready.ids and image):
        sources.reading.note(f"Rows of {ready.path.name} and of {table.path.name} are matched by their order.")
        return table, table.cells[image].tolist() if image else ready.row_names(len(table.cells))
    if image is None:
        remedy = f"If it holds no labels, say so: {setting(sources.name(table.path), 'ignore')}"
        raise ValueError(f'{table.path} needs a column called "image", with the images\' file names. {remedy}')

    found = sources.locate([(f"row {row}", name) for row, name in table.cells[image].items()], table.path)
    return replace(table, cells=table.cells[pd.notna(found)]), list(filter(None, found))


def shared_fields(sources: Sources, ids: pd.Index) -> dict[str, Any]:
    """The fields that both kinds of data set have, for the annotated `ids`."""
    unlabelled = sorted(set(sources.row_names) - set(ids))
    sources.reading.note_names(f"{len(unlabelled):,} images have no annotation, and are not trained on", unlabelled, 3)
    fields = _features(sources.ready, ids) if sources.ready else _images(sources.root, sorted(ids), unlabelled)

    groups = pd.Series(fields["groups"], fields["ids"])
    copies = groups[groups.duplicated(keep=False)].sort_values(kind="stable").index
    sources.reading.note_names(f"{len(copies):,} images are copies, kept on one side of the split", copies, 4)
    return {"name": sources.root.name, "folder": sources.root, "new_labels": sources.new_labels, **fields}


def _images(root: Path, ids: list[str], unlabelled: list[str]) -> dict[str, Any]:
    images, others = [root / name for name in ids], [root / name for name in unlabelled]
    return {"ids": ids, "images": images, "unlabelled": others, "groups": copies_of_files(images)}


def _features(ready: ReadyFeatures, ids: pd.Index) -> dict[str, Any]:
    """Named rows are sorted by name. Others stay in their order."""
    stored = pd.Index(ready.ids or ids)
    if stored.has_duplicates:
        raise ValueError(f"{ready.path} has more than one row for {listed(stored[stored.duplicated()])}.")

    X = ready.features(len(stored))
    if ready.ids:
        ids = ids.sort_values()
        X = X[stored.get_indexer(ids)]
    return {"ids": list(ids), "X": X, "feature_names": ready.headings, "groups": copies_of_rows(X)}
