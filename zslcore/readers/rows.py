"""Tie the rows of a user's annotations to their images, or to the rows of their ready features."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from zslcore.readers.cells import key
from zslcore.readers.columns import image_column
from zslcore.readers.matching import Matcher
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
        image = image_column(table)
    return table, image


def matched_rows(
    sources: Sources, ready: ReadyFeatures | None, table: Table, image: str | None
) -> tuple[Table, list[str]]:
    """The table less the rows of images that are left out, and the image that each remaining row is about."""
    if image is None and ready is None:
        remedy = f"If it holds no labels, say so: {setting(sources.name(table.path), 'ignore')}"
        raise ValueError(f'{table.path} needs a column called "image", with the images\' file names. {remedy}')
    if ready is not None and (ready.ids is None or image is None):
        sources.reading.note(f"Rows of {ready.path.name} and of {table.path.name} are matched by their order.")
        return table, _numbered_rows(ready, len(table.cells)) if image is None else table.cells[image].tolist()

    matcher = None if ready is None else Matcher(ready.ids or [], sources.root, sources.reading)
    found = sources.locate([(f"row {row}", name) for row, name in table.cells[image].items()], table.path, matcher)
    return replace(table, cells=table.cells[pd.notna(found)]), [name for name in found if name is not None]


def stored_rows(sources: Sources, ready: ReadyFeatures, n_rows: int) -> list[str]:
    """The rows' names, when the labels are stored with the features. Label tables are then not read."""
    sources.reading.note(f"The labels are those in {ready.path.name}.")
    sources.unread = [file for file in sources.unread if file.suffix != ".xml"] + sources.annotations.get("table", [])
    return _numbered_rows(ready, n_rows)


def _numbered_rows(ready: ReadyFeatures, n_rows: int) -> list[str]:
    ids = ready.ids or [f"row {i + 1}" for i in range(n_rows)]
    if len(ids) != n_rows or len(set(ids)) < n_rows:
        raise ValueError(f"{ready.path} has {len(set(ids))} different row names, but there are labels for {n_rows}.")
    return ids


def shared_fields(sources: Sources, ready: ReadyFeatures | None, ids: pd.Index) -> dict[str, Any]:
    """The fields that both kinds of data set have, for the annotated `ids`: by name, or in the features' order."""
    ordered, content = sorted(ids), dict[str, Any]()
    if ready is None:
        unlabelled = sorted(set(sources.images) - set(ids))
        content["images"] = [sources.root / name for name in ordered]
        content["unlabelled"] = [sources.root / name for name in unlabelled]
        content["groups"] = copies_of_files(content["images"])
    else:
        by_name = ready.ids is not None and ids.isin(ready.ids).all()
        stored = pd.Index(ready.ids if by_name else ids)
        if stored.has_duplicates:
            raise ValueError(f"{ready.path} has more than one row for {listed(stored[stored.duplicated()])}.")
        X, unlabelled = ready.features(len(stored)), stored.difference(ids).tolist()
        ordered = ordered if by_name else list(ids)
        content["X"] = X[stored.get_indexer(ordered)] if by_name else X
        content["feature_names"] = ready.headings
        content["groups"] = copies_of_rows(content["X"])

    groups = pd.Series(content["groups"], ordered)
    copies = groups[groups.duplicated(keep=False)].sort_values(kind="stable").index
    sources.reading.note_names(f"{len(copies):,} images are copies, kept on one side of the split", copies, 4)
    sources.reading.note_names(f"{len(unlabelled):,} images have no annotation, and are not trained on", unlabelled, 3)
    root = sources.root
    return {"name": root.name, "ids": ordered, "folder": root, "new_labels": sources.new_labels, **content}
