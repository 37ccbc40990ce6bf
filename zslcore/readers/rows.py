"""Tie the rows of a user's annotations to their images, or to the rows of their ready features."""

import posixpath
import re
from dataclasses import replace
from itertools import compress
from types import SimpleNamespace

import numpy as np
import pandas as pd

from zslcore.readers.columns import is_exiftool
from zslcore.readers.files import printable
from zslcore.readers.reading import setting
from zslcore.readers.ready_features import ReadyFeatures
from zslcore.readers.sources import Sources
from zslcore.readers.splits import copies_of_files, copies_of_rows
from zslcore.readers.tables import Table
from zslcore.validation import check_unique, listed


def matched_rows(sources: Sources, table: Table, image: str | None) -> tuple[Table, list[str]]:
    """The table less the rows of files that are not read, and the image that each remaining row is about."""
    ready, name = sources.ready, sources.name(table.path)
    if ready and not (ready.ids and image):
        sources.reading.note(f"Rows of {ready.path.name} and of {name} are matched by their order.")
        return table, table.cells[image].tolist() if image else ready.row_names(len(table.cells))
    if image is None:
        raise ValueError(
            f"{table.path} has the columns {listed(table.cells, 30)}. Name the one of images, as in "
            f"{setting('photo', 'image')}. If the first row is data: {setting(table.path.name, 'no header')}. "
            f"If the file holds no labels: {setting(name, 'ignore')}"
        )

    names = {f"row {row}": text for row, text in table.cells[image].items()}
    if is_exiftool(table):
        names = {place: _sidecar_image(sources, text) for place, text in names.items()}
    found = sources.locate(names, table.path)
    return replace(table, cells=table.cells[pd.notna(found)]), list(filter(None, found))


def _sidecar_image(sources: Sources, name: str) -> str:
    """A sidecar, a.xmp or a.jpg.xmp, speaks for its image if that is one that is read."""
    image = re.sub(r"(?i)\.xmp$", "", name)
    return image if sources.matcher(sources.root).matches(posixpath.basename(image)) else name


def shared_fields(sources: Sources, ids: pd.Index, find_copies: bool) -> SimpleNamespace:
    """The fields that both kinds of data set have, for the annotated `ids`. To `find_copies` may read every image."""
    reading, unlabelled = sources.reading, sorted(sources.row_names.difference(ids))
    reading.note_names("These images have no annotation, and are not trained on", unlabelled, 3)
    fields = _features(sources.ready, ids) if sources.ready else _images(sources, sorted(ids), unlabelled, find_copies)

    copies = compress(fields.ids, pd.Index(fields.groups).duplicated(keep=False))
    reading.note_names("Copies of one another, kept on one side of the split", copies, 4)
    fields.name, fields.folder, fields.new_labels = printable(sources.root.name), sources.root, sources.new_labels
    return fields


def _images(sources: Sources, ids: list[str], unlabelled: list[str], find_copies: bool) -> SimpleNamespace:
    images, others = ([sources.images[name] for name in names] for names in (ids, unlabelled))
    groups = copies_of_files(images) if find_copies else np.arange(len(images))
    return SimpleNamespace(ids=ids, images=images, unlabelled=others, groups=groups)


def _features(ready: ReadyFeatures, ids: pd.Index) -> SimpleNamespace:
    """Named rows are sorted by name. Others stay in their order."""
    stored = pd.Index(ready.ids or ids)
    check_unique(stored, str(ready.path))
    X = ready.features(len(stored))
    if ready.ids:
        ids = ids.sort_values()
        X = X[stored.get_indexer(ids)]
    text = None if ready.text is None else ready.by_name(ready.text, "text")
    return SimpleNamespace(ids=list(ids), X=X, text=text, feature_names=ready.headings, groups=copies_of_rows(X))
