"""Turn a user's files into a data set. Rows and labels are sorted by name, so their order never matters."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from zslcore.readers.annotations import READERS
from zslcore.readers.cells import key
from zslcore.readers.classes import read_classes
from zslcore.readers.columns import declared_roles, image_column, label_roles
from zslcore.readers.dataset import RecognitionData, TaggingData, indicator_table, training_rows
from zslcore.readers.files import skipped_notes
from zslcore.readers.label_tables import read_labels
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading
from zslcore.readers.rows import matched_rows, shared_fields
from zslcore.readers.sources import Sources, find_sources
from zslcore.readers.splits import held_out_images, stable_share
from zslcore.readers.tables import read_table
from zslcore.validation import check_unique, listed

HELD_OUT_IMAGES = 0.3
HELD_OUT_CLASSES = 0.25
FEWEST_IMAGES = 4
# These may be meant for a file about new labels, which lies anywhere and is read later.
LATER_PAIRS = re.compile(r"decimal=(point|comma)|folders=ignore|.+=(captions|lines|header|no header)")


def read_own(
    path: Path, task: str, seed: int, split: str, read_as: str | None = None, leave_out: Iterable[str | Path] = ()
) -> TaggingData | RecognitionData:
    """Read a folder, or a file in it, for "tagging" or "recognition". The arguments are those of `catalogue.read`."""
    reading, excluded = Reading(read_as), tuple(map(Path, leave_out))
    sources = find_sources(path, reading, excluded)
    skipped = {} if sources.features else sources.listing.skipped
    reading.notes += skipped_notes(skipped, len(sources.images), sources.root)
    if not sources.features and not sources.images:
        raise ValueError(f"{sources.root} holds no images and no file of features. {' '.join(reading.notes)}")

    data = _tagging(sources, seed) if task == "tagging" else _recognition(sources, seed, split)
    _check_declared(sources)
    reading.note_names("Files that were not read", map(sources.name, sources.unread), 5)
    return replace(data, notes=data.notes + reading.notes, skipped=skipped, read_as=read_as, leave_out=excluded)


def _check_declared(sources: Sources) -> None:
    """Refuse a pair in `read_as` that means nothing. It may be meant for the other task's table."""
    reading = sources.reading
    for path in filter(None, [sources.attributes, *sources.tables]):
        if reading.unused:
            declared_roles(read_table(path, reading))
    if unused := sorted(pair for pair in reading.unused if not LATER_PAIRS.fullmatch(pair)):
        raise ValueError(
            f"read_as has {listed(unused)}, but no column, file or folder can take that role. It takes pairs such as "
            '"checked=ignore, tags=spaces, old/=ignore". docs/files.md lists the roles.'
        )


def _tagging(sources: Sources, seed: int) -> TaggingData:
    labels, found = _labels(sources), "No annotations were found."
    if labels.empty:
        labels = pd.DataFrame(index=list(sources.images), columns=[], dtype=np.float32)
    else:
        used = (labels == 1).any()
        sources.reading.note_names("Left out, since no image has them", labels.columns[~used], 100)
        labels = labels[sorted(labels.columns[used], key=lambda name: (key(name), name))]
        n_images, n_labels = labels.shape
        _check_enough(sources, n_labels, 2, "labels that some image has")
        _check_enough(sources, n_images, FEWEST_IMAGES, "annotated images")
        check_limit(sources.root, n_labels, "labels or classes")
        found = f"{n_labels:,} labels: {listed(labels, 50)}."

    rows = shared_fields(sources, labels.index, find_copies=not labels.empty)
    train = ~held_out_images(rows.ids, rows.groups, HELD_OUT_IMAGES, seed)
    return TaggingData(**vars(rows), labels=labels.loc[rows.ids].reset_index(drop=True), train=train, notes=[found])


def _labels(sources: Sources) -> pd.DataFrame:
    """The labels by image. Without annotations, the table is empty."""
    if sources.stored.labels is not None:
        return sources.stored.label_table()
    if sources.tables:
        return _read_tables(sources)
    if sources.ready:
        raise ValueError(
            f"{sources.root} has features, but no label table (CSV or xlsx). If an ARFF file holds the labels, as "
            "MEKA's do, put Mulan's XML list of them beside it, under the same name."
        )
    if not sources.kind:
        return pd.DataFrame()

    tags = READERS[sources.kind](sources)
    tags.pop(None, None)
    sources.reading.note(f"Read as {sources.kind} annotations. An object that is not marked means no.")
    return indicator_table(list(tags.values())).set_axis(list(tags))


def _read_tables(sources: Sources) -> pd.DataFrame:
    """Tables add up. A label that one lacks is a no there if it lists tags, and otherwise is not annotated."""
    parts, unlisted = [], []
    for path in sources.tables:
        table = read_table(path, sources.reading)
        table, images = matched_rows(sources, table, image := image_column(table))
        roles = label_roles(table, image, sources.attributes is not None)
        ignored = (column for column in table.cells if column not in roles and column != image)
        sources.reading.note_names(f"Columns of {path.name} that are not labels, and were ignored", ignored)
        parts.append(read_labels(table, roles, images))
        unlisted.append(np.nan if {"yes/no", "answer"} & set(roles.values()) else 0)

    spelling = sources.reading.one_spelling(chain(*parts))
    names = list(dict.fromkeys(spelling.values()))
    parts = [
        part.rename(columns=spelling).reindex(columns=names, fill_value=fill)
        for part, fill in zip(parts, unlisted, strict=True)
    ]
    labels = pd.concat(parts).astype(np.float32)
    remedy = 'An image may be in one table only. Choose one, as in -p read_as "labels.csv=labels".'
    check_unique(labels.index, f"{remedy} In its tables, {sources.root}")
    return labels


def _recognition(sources: Sources, seed: int, split: str) -> RecognitionData:
    classes, attributes = read_classes(sources)
    if len(attributes):
        _check_enough(sources, len(classes), FEWEST_IMAGES, "annotated images")
    rows = shared_fields(sources, classes.index, find_copies=any(classes))
    y = classes[rows.ids].to_numpy(object)

    names = np.unique(y)
    if attributes.shape[1]:
        names = names[~attributes.loc[names].duplicated().to_numpy()]  # held-out twins could not be told apart
    held_out = names[stable_share(names, HELD_OUT_CLASSES, seed, 2)]
    train = training_rows(y, split, seed, {"random": held_out}) & (y != "")
    train &= ~np.isin(rows.groups, rows.groups[~train])  # nor is a copy of a held-out image trained on

    named = {"classes": attributes.index, "attributes": attributes.columns}
    found = [f"{len(names):,} {what}: {listed(names, 50)}." for what, names in named.items() if len(names)]
    return RecognitionData(**vars(rows), y=y, attributes=attributes, train=train, split=Path(split).name, notes=found)


def _check_enough(sources: Sources, n: int, fewest: int, what: str) -> None:
    if n < fewest:
        how = " ".join(sources.reading.notes)
        raise ValueError(f"{sources.root} has {n} {what}, too few to learn from: it takes {fewest}. {how}")
