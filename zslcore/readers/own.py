"""Turn a user's files into a data set. Rows and labels are sorted by name, so their order never matters."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from zslcore.readers.annotations import READERS
from zslcore.readers.cells import key
from zslcore.readers.classes import read_classes
from zslcore.readers.columns import declared_roles, label_roles
from zslcore.readers.dataset import RecognitionData, TaggingData, training_rows
from zslcore.readers.label_tables import LabelTable, read_labels
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading, ambiguous, setting
from zslcore.readers.ready_features import stored_labels
from zslcore.readers.rows import matched_rows, open_table, shared_fields
from zslcore.readers.sources import Sources, find_sources
from zslcore.readers.splits import held_out_images, stable_share
from zslcore.readers.tables import DECIMAL_MARKS, read_table
from zslcore.validation import listed

HELD_OUT_IMAGES = 0.3
HELD_OUT_CLASSES = 0.25
FEWEST_IMAGES = 4


def read_own(
    path: Path, task: str, seed: int, split: str, read_as: str | None = None, leave_out: Iterable[str | Path] = ()
) -> TaggingData | RecognitionData:
    """Read a folder, or a file in it, for "tagging" or "recognition". The arguments are those of `catalogue.read`."""
    reading, excluded = Reading(read_as), tuple(map(Path, leave_out))
    sources = find_sources(path, reading, excluded)
    if not sources.features and not sources.images:
        raise ValueError(f"{sources.root} holds no images and no file of features. {' '.join(reading.notes)}")

    data = _tagging(sources, seed) if task == "tagging" else _recognition(sources, seed, split)
    _check_declared(sources)
    reading.note_names("Files that were not read", map(sources.name, sources.unread), 5)
    return replace(data, notes=data.notes + reading.notes, read_as=read_as, leave_out=excluded)


def _check_declared(sources: Sources) -> None:
    """Refuse a name in `read_as` that means nothing. It may be meant for the other task's table."""
    reading = sources.reading
    reading.role("decimal", DECIMAL_MARKS)  # these two hold for every file, read or not
    reading.role("folders", ["ignore"])
    for path in filter(None, [sources.attributes, *sources.annotations.get("table", [])]):
        if reading.unused():
            declared_roles(read_table(path, reading))
    # A file about new labels may lie anywhere, and is read later.
    if unused := reading.unused(but=["captions", "lines"]):
        raise ValueError("\n".join(unused))


def _tagging(sources: Sources, seed: int) -> TaggingData:
    labels = _labels(sources)
    if labels.shape[1]:
        used = (labels == 1).any()
        sources.reading.note_names("Left out, since no image has them", labels.columns[~used], 100)
        labels = labels[sorted(labels.columns[used], key=lambda name: (key(name), name))]
        if labels.shape[1] < 2:
            how = " ".join(sources.reading.notes)
            raise ValueError(f"{sources.root}: at least two labels need an image that has them. {how}")
        check_limit(sources.root, labels.shape[1], "labels or classes")
        _check_enough(sources, len(labels))

    rows = shared_fields(sources, labels.index)
    train = ~held_out_images(rows["ids"], rows["groups"], HELD_OUT_IMAGES, seed)

    found = f"{labels.shape[1]:,} labels: {listed(labels, 50)}." if labels.shape[1] else "No annotations were found."
    return TaggingData(**rows, labels=labels.loc[rows["ids"]].reset_index(drop=True), train=train, notes=[found])


def _labels(sources: Sources) -> pd.DataFrame:
    """The labels by image. Annotations in several formats must agree; without any, there are no columns."""
    if sources.ready and "labels" in sources.stored:
        return stored_labels(sources.ready)
    if sources.ready and "table" not in sources.annotations:
        raise ValueError(f"{sources.root} has features, but no label table (CSV or xlsx).")

    readers = {"table": _read_tables} | READERS
    kinds = ["table"] if sources.ready else sources.annotations
    found = {kind: labels for kind in kinds if len(labels := readers[kind](sources, sources.annotations[kind]))}
    for kind in sorted(found.keys() & READERS):
        sources.reading.note(f"Read as {kind} annotations. An object that is not marked means no.")
    if not found:
        return pd.DataFrame(index=pd.Index(sources.images), columns=pd.Index([], dtype=object), dtype=np.float32)

    def positives(labels: pd.DataFrame) -> set:
        rows, columns = np.nonzero(labels.to_numpy() == 1)
        return set(zip(labels.index[rows], labels.columns[columns], strict=True))

    first, *others = found.values()
    if any(positives(other) != positives(first) for other in others):
        names = {kind: list(map(sources.name, sources.annotations[kind])) for kind in found}
        readings = {kind: setting(names[kind][:1] if kind == "VOC" else names[kind], "labels") for kind in found}
        raise ambiguous(f"{sources.root} has annotations in several formats, and they differ.", readings)
    return first


def _read_tables(sources: Sources, files: list[Path]) -> pd.DataFrame:
    parts = []
    for path in files:
        table, image = open_table(sources, path)
        roles = label_roles(table, image, sources.attributes is not None)
        table, images = matched_rows(sources, table, image)
        parts.append(LabelTable(table, image, roles, images))
    return read_labels(parts, sources.reading)


def _recognition(sources: Sources, seed: int, split: str) -> RecognitionData:
    classes, attributes = read_classes(sources)
    if len(attributes):
        _check_enough(sources, len(classes))
    rows = shared_fields(sources, classes.index)
    y = classes[rows["ids"]].to_numpy(object)

    names = np.unique(y)
    if attributes.shape[1]:
        twins = attributes.index[attributes.duplicated(keep=False)]
        sources.reading.note_names("Classes that share a row of attributes with another", twins)
        names = names[~attributes.loc[names].duplicated().to_numpy()]  # held-out twins could not be told apart
    held_out = names[stable_share(names, HELD_OUT_CLASSES, seed, 2)]
    train = training_rows(y, split, seed, {"random": list(held_out)}) & (y != "")
    train &= ~np.isin(rows["groups"], rows["groups"][~train])  # nor is a copy of a held-out image trained on

    found = [f"{len(attributes):,} classes: {listed(attributes.index, 50)}." if len(attributes) else "No classes."]
    found += [f"{attributes.shape[1]:,} attributes: {listed(attributes, 20)}."] * bool(attributes.shape[1])
    return RecognitionData(**rows, y=y, attributes=attributes, train=train, split=Path(split).name, notes=found)


def _check_enough(sources: Sources, n_images: int) -> None:
    if n_images < FEWEST_IMAGES:
        how = " ".join(sources.reading.notes)
        raise ValueError(f"{sources.root} has {n_images} annotated images, which is too few to learn from. {how}")
