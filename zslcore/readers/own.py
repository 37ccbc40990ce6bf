"""Turn a user's files into a data set. Rows and columns are sorted by name, so their order never matters."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.dataset import RecognitionData, TaggingData, indicator_table, training_rows
from zslcore.readers.annotations import read_coco, read_voc, read_yolo
from zslcore.readers.files import locate
from zslcore.readers.label_tables import read_classes, read_labels
from zslcore.readers.layout import Layout, find_layout
from zslcore.readers.limits import check_limit
from zslcore.readers.ready_features import ReadyFeatures, read_features, stored_attributes, stored_labels
from zslcore.readers.tables import key, one_spelling, read_attributes, read_table
from zslcore.validation import listed


def read_own(path: Path, task: str, seed: int, split: str) -> TaggingData | RecognitionData:
    """Read a folder, or a file in it, for "tagging" or "recognition"."""
    layout = find_layout(path)
    ready = None if layout.features is None else read_features(layout.features)
    if ready is None and not layout.images:
        raise ValueError(f"{layout.root} holds no images and no file of features.")
    if task == "tagging":
        return _tagging(layout, ready, seed)
    return _recognition(layout, ready, seed, split)


def own_tasks(path: Path) -> tuple[str, ...]:
    """The tasks that the files allow, the likelier first. Attributes mean recognition."""
    layout = find_layout(path)
    if layout.attributes is None:
        in_arrays = layout.features and layout.labels is None and "attributes" in read_features(layout.features).arrays
        return ("recognition",) if in_arrays else ("tagging",)
    both = layout.labels is not None and read_table(layout.labels).cells.shape[1] > 3
    if both and layout.new_labels and layout.new_labels.suffix == ".txt":
        return "tagging", "recognition"
    return ("recognition", "tagging") if both else ("recognition",)


def _tagging(layout: Layout, ready: ReadyFeatures | None, seed: int) -> TaggingData:
    if ready is not None and "labels" in ready.arrays:
        labels, notes = stored_labels(ready), [f"The labels are those in {ready.path.name}."]
        labels.index = _row_ids(layout, ready, None, len(labels), notes)
    elif layout.labels is not None:
        found = read_labels(read_table(layout.labels))
        labels, notes = found.labels, found.notes
        labels.index = _row_ids(layout, ready, found.images, len(labels), notes, found.one_row_each)
        labels = _merge_rows(labels, layout.labels, found.one_row_each)
    else:
        labels, notes = _annotated(layout)
    if len(unused := labels.columns[~(labels == 1).any()]):
        notes.append(f"Left out, since no image has them: {listed(unused, 100)}.")
    labels = labels.drop(columns=unused).sort_index(axis=1, key=lambda names: names.map(key))
    if labels.shape[1] < 2:
        raise ValueError(f"{layout.root}: at least two labels need an image that has them. {' '.join(notes)}")
    check_limit(layout.root, labels.shape[1], "labels or classes")
    rows = _rows(layout, ready, labels.index, notes)
    train = ~_stable_share(rows["ids"], 0.3, seed, 1)
    return TaggingData(**rows, labels=labels.loc[rows["ids"]].reset_index(drop=True), train=train)


def _annotated(layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    for name, reader in {"COCO": read_coco, "VOC": read_voc, "YOLO": read_yolo}.items():
        if tags := reader(layout.files):
            spelling = one_spelling(tag.strip() for found in tags.values() for tag in found)
            labels = indicator_table([{spelling[tag.strip()] for tag in found} - {""} for found in tags.values()])
            ids = [image.relative_to(layout.root).as_posix() for image in tags]
            return labels.set_axis(ids), [f"Read as {name} annotations. An object that is not marked means no."]
    raise ValueError(
        f"{layout.root} has no label table (CSV or xlsx) and no COCO, VOC or YOLO annotations. "
        "With a folder per class, add attributes.csv."
    )


def _merge_rows(labels: pd.DataFrame, source: Path, must_agree: bool) -> pd.DataFrame:
    if labels.index.is_unique:
        return labels
    by_image = labels.groupby(level=0, sort=False)
    if must_agree and (torn := (by_image.max() > by_image.min()).any(axis=1)).any():
        raise ValueError(f"{source} has rows that disagree about {listed(torn.index[torn])}.")
    return by_image.max()


def _recognition(layout: Layout, ready: ReadyFeatures | None, seed: int, split: str) -> RecognitionData:
    notes: list[str] = []
    in_arrays = ready is not None and "labels" in ready.arrays
    if layout.attributes is not None:
        attributes, source = read_attributes(layout.attributes), layout.attributes
    elif ready is not None and in_arrays and "attributes" in ready.arrays:
        attributes, source = stored_attributes(ready), ready.path
    else:
        raise ValueError(f"{layout.root} needs attributes.csv or attributes.xlsx, with a row per class.")
    row_of = {key(name): name for name in attributes.index}
    ids = [image.relative_to(layout.root).as_posix() for image in layout.images]
    in_folders = [next((f for f in reversed(i.split("/")[:-1]) if key(f) in row_of), None) for i in ids]
    if ready is not None and in_arrays:
        classes = pd.Series(np.ravel(ready.arrays["labels"]))
        classes.index = _row_ids(layout, ready, None, len(classes), notes)
    elif layout.labels is not None and not (ready is None and any(in_folders)):
        images, classes = read_classes(read_table(layout.labels))
        classes.index = _row_ids(layout, ready, images, len(classes), notes)
        notes.append(f"Each image's class comes from the column {classes.name!r} of {layout.labels.name}.")
    elif ready is None:
        classes = pd.Series([f or str(Path(i).parent) for f, i in zip(in_folders, ids, strict=True)], ids)
        classes = classes[classes != "."]
        notes.append("Each image's class is the folder that it lies in.")
    else:
        raise ValueError(f"{layout.root} needs labels.csv, with each row's class.")
    if absent := sorted({str(name) for name in classes.unique() if key(name) not in row_of}):
        hint = " It looks transposed." if set(map(key, absent)) <= set(map(key, attributes.columns)) else ""
        raise ValueError(f"{source} has no row for the classes {listed(absent)}.{hint}")
    by_image = classes.map({name: row_of[key(name)] for name in classes.unique()}).groupby(level=0, sort=False)
    if (torn := by_image.nunique() > 1).any():
        raise ValueError(f"{layout.labels} gives more than one class to {listed(torn.index[torn])}.")
    if len(classes) < 2:
        raise ValueError(f"{layout.root} has no folder of images for any class in {source.name}.")
    rows = _rows(layout, ready, by_image.first().index, notes)
    y = by_image.first()[rows["ids"]].to_numpy(object)
    names = np.unique(y)
    if (twins := attributes.duplicated(keep=False)).any():
        notes.append(f"Classes that share a row of attributes with another: {listed(attributes.index[twins])}.")
    names = names[~attributes.loc[names].duplicated().to_numpy()]  # held-out twins could not be told apart
    held_out = names[_stable_share(names, 0.25, seed, 2)] if len(names) >= 4 else []
    train = training_rows(y, split, seed, {"random": list(held_out)})
    return RecognitionData(**rows, y=y, attributes=attributes, train=train, split=Path(split).name)


def _row_ids(
    layout: Layout,
    ready: ReadyFeatures | None,
    names: pd.Series | None,
    n: int,
    notes: list[str],
    one_row_each: bool = True,
) -> list[str]:
    """The image that each row of annotations is about."""
    source = layout.labels or layout.root
    if ready is not None and (ready.ids is None or names is None):
        notes.append(f"Rows of {ready.path.name} and of the labels are matched by their order.")
        ids = (ready.ids or [f"row {i + 1}" for i in range(n)]) if names is None else names.tolist()
        if len(ids) != n or (one_row_each and len(set(ids)) < n):
            raise ValueError(f"{source} has {n} rows, but there are {len(set(ids))} different row names.")
        return ids
    if names is None:
        raise ValueError(f'{source} needs a column called "image", with the images\' file names.')
    places = [(f"row {row}", name) for row, name in names.items()]
    if ready is not None:
        return locate(places, ready.ids or [], source)
    return [image.relative_to(layout.root).as_posix() for image in locate(places, layout.images, source)]


def _rows(layout: Layout, ready: ReadyFeatures | None, ids: pd.Index, notes: list[str]) -> dict[str, Any]:
    """The fields that both kinds of data set share."""
    if len(ids) < 4:
        raise ValueError(f"{layout.root} has {len(ids)} annotated images, which is too few to learn from.")
    ordered, available = sorted(ids), len(layout.images)
    if ready is None:
        content: dict[str, Any] = {"images": [layout.root / name for name in ordered]}
    else:
        by_name = ready.ids is not None and ids.isin(ready.ids).all()
        stored = pd.Index(ready.ids if by_name else ids)
        if stored.has_duplicates:
            raise ValueError(f"{ready.path} has more than one row for {listed(stored[stored.duplicated()])}.")
        X, available = ready.features(len(stored)), len(stored)
        ordered = ordered if by_name else list(ids)
        content = {"X": X[stored.get_indexer(ordered)] if by_name else X}
        notes += ready.notes
    if available > len(ids):
        notes.append(f"{available - len(ids)} images have no annotation, and were left out.")
    return {"name": layout.root.name, "ids": ordered, "notes": notes, "folder": layout.root, **content}


def _stable_share(names: Sequence[str] | np.ndarray, share: float, seed: int, at_least: int) -> np.ndarray:
    """Mark about `share` of the names by their hash, so that adding a name moves no other across."""
    draws = np.array([int.from_bytes(hashlib.sha256(f"{seed} {key(n)}".encode()).digest()[:6]) / 2**48 for n in names])
    ranked = np.sort(draws)
    return draws <= np.clip(share, ranked[at_least - 1], ranked[-at_least - 1])
