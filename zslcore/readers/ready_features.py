"""A user's ready features, and any labels stored with them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.readers.arrays import read_arff, read_arrays, read_mulan
from zslcore.readers.cells import key
from zslcore.readers.feature_tables import read_feature_table
from zslcore.readers.files import ARRAY_SUFFIXES, opening
from zslcore.readers.formats import refusal
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading
from zslcore.validation import check_matrix, check_unique, listed

NAMES = {
    "features": ("x", "features", "feature", "feats", "data"),
    "labels": ("y", "labels", "label", "targets"),
    "names": ("label_names", "class_names", "names", "classes"),
    "attributes": ("attributes", "att"),
    "ids": ("ids", "images", "image_files", "files"),
}


@dataclass
class ReadyFeatures:
    """A file's arrays under the keys of `NAMES` and "headings", and the `reading` that gets the notes."""

    path: Path
    arrays: dict[str, Any]
    reading: Reading

    @cached_property
    def ids(self) -> list[str] | None:
        """The rows' names, if the file has them."""
        return _texts(self.arrays["ids"]) if "ids" in self.arrays else None

    @property
    def headings(self) -> list[str]:
        """The features' names, if the file has them."""
        return list(self.arrays.get("headings", []))

    def row_names(self, n_rows: int) -> list[str]:
        """The `ids`, or else numbers, for `n_rows` rows of labels that are in the features' order."""
        ids = self.ids or [f"row {i + 1}" for i in range(n_rows)]
        if not len(ids) == len(set(ids)) == n_rows:
            raise ValueError(f"{self.path} has {len(set(ids))} different row names, but there are labels for {n_rows}.")
        return ids

    def matrix(self, name: str, n_rows: int | None = None, n_columns: int | None = None) -> Any:
        """The named matrix, transposed when only that gives it the expected size."""
        values = self.arrays[name]
        axis, size = (0, n_rows) if n_columns is None else (1, n_columns)
        if np.ndim(values) == 2 and size is not None and values.shape[axis] != size:
            if values.shape[1 - axis] != size:
                raise ValueError(
                    f"{self.path}: the {name} have shape {values.shape}, "
                    f"but {size} {['rows', 'columns'][axis]} are needed."
                )
            self.reading.note(f"The {name} in {self.path.name} were stored by column, and have been transposed.")
            return values.T
        return values

    def features(self, n_rows: int | None = None, n_columns: int | None = None, like: Sequence[str] = ()) -> np.ndarray:
        """The checked features, (images, d). Columns go by name if they share any with the headings `like`."""
        values = self.matrix("features", n_rows, n_columns)
        sizes = (*values.shape[:2], np.prod(values.shape))
        for amount, what in zip(sizes, ("images", "features", "feature values"), strict=False):
            check_limit(self.path, amount, what)

        place = {key(heading): j for j, heading in enumerate(self.headings)}
        if not place.keys().isdisjoint(map(key, like)):
            if missing := [heading for heading in like if key(heading) not in place]:
                raise ValueError(f"{self.path} lacks the columns {listed(missing)}, which the training features have.")
            values = values[:, [place[key(heading)] for heading in like]]
        return np.ascontiguousarray(check_matrix(values, str(self.path)), np.float32)


def read_features(path: Path, reading: Reading | None = None) -> ReadyFeatures:
    """Read .npy, .npz, .mat, ARFF (with Mulan's XML list of labels, if one lies beside it), or a table."""
    reading, suffix = reading or Reading(), path.suffix.lower()
    if suffix not in ARRAY_SUFFIXES:
        return ReadyFeatures(path, read_feature_table(path, reading), reading)
    if suffix == ".arff":
        return ReadyFeatures(path, _arff_arrays(path), reading)

    stored = read_arrays(path)
    chosen = {role: name for role, names in NAMES.items() for name in reversed(names) if name in stored}
    if "features" not in chosen:
        raise ValueError(f"{path} holds {listed(stored)}, but no array called X or features.")
    reading.note_names(f"Arrays in {path.name} that were not read", sorted(stored.keys() - chosen.values()))
    return ReadyFeatures(path, {role: stored[name] for role, name in chosen.items()}, reading)


def _arff_arrays(path: Path) -> dict[str, Any]:
    check_limit(path, path.stat().st_size, "bytes of text")
    lists = [xml for xml in sorted(path.parent.glob("*.xml")) if path.stem.startswith(xml.stem)]
    if not lists:
        if re.search(rb"(?im)^\s*@relation.*[:\s]-C\s+-?\d", opening(path)):
            raise refusal(path, "MEKA")
        table = read_arff(path)
        return {"features": table.to_numpy(), "headings": table.columns}
    X, labels = read_mulan(path, lists[0])
    return {"features": X, "labels": labels.to_numpy(), "names": labels.columns}


def stored_labels(ready: ReadyFeatures) -> pd.DataFrame:
    """The label matrix stored with the features. With -1 for no, or 0; NaN is not annotated."""
    labels = ready.arrays["labels"]
    ready.arrays["labels"] = labels = labels.toarray() if hasattr(labels, "toarray") else np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "biuf" or not np.isin(labels[labels == labels], (-1, 0, 1)).all():
        raise ValueError(f"{ready.path}: tagging needs a matrix of 0 and 1. For one class an image, add attributes.")

    if "names" in ready.arrays:
        names = _names(ready)
        labels = ready.matrix("labels", n_columns=len(names))
    else:
        is_upright = len(labels) >= labels.shape[1] or len(labels) == ready.arrays["features"].shape[0]
        labels = labels if is_upright else labels.T
        names = [f"label {j + 1}" for j in range(labels.shape[1])]
    ready.reading.note(f"The labels are those in {ready.path.name}.")
    return pd.DataFrame(labels, ready.row_names(len(labels)), names, dtype=np.float32).clip(0)


def stored_classes(ready: ReadyFeatures) -> pd.Series:
    """The class of each row, as stored with the features."""
    classes = ready.arrays["labels"]
    if np.size(classes) not in classes.shape:
        raise ValueError(f"{ready.path} has a matrix of labels, but recognition needs one class an image.")
    ready.reading.note(f"The classes are those in {ready.path.name}.")
    return pd.Series(_texts(classes), ready.row_names(np.size(classes)), dtype=object)


def stored_attributes(ready: ReadyFeatures) -> pd.DataFrame:
    """The attribute table stored with the features."""
    if "names" not in ready.arrays:
        raise ValueError(f"{ready.path} needs an array class_names, which names each row of attributes as y does.")
    names = _names(ready)
    return pd.DataFrame(check_matrix(ready.matrix("attributes", len(names)), f"{ready.path}: attributes"), names)


def _names(ready: ReadyFeatures) -> list[str]:
    names = _texts(ready.arrays["names"])
    check_unique(pd.Index(names), str(ready.path))
    return names


def _texts(array: Any) -> list[str]:
    return [str(name).strip() for name in np.ravel(array)]
