"""A user's ready features, and any labels stored with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from zslcore.readers.arrays import read_arff, read_arrays, read_mulan
from zslcore.readers.cells import key
from zslcore.readers.columns import declared_roles, image_column, with_role
from zslcore.readers.files import ARRAY_SUFFIXES
from zslcore.readers.limits import check_limit
from zslcore.readers.reading import Reading
from zslcore.readers.tables import IMAGE_HEADING, TAG_HEADING, read_table
from zslcore.validation import check_matrix, check_unique, listed, positions

# What each array may be called.
NAMES = {
    "X": ("x", "features", "feature", "feats", "data"),
    "labels": ("y", "labels", "label", "targets"),
    "attributes": ("attributes", "att"),
    "text": ("text",),
    "names": ("label_names", "class_names", "names", "classes"),
    "ids": ("ids", "images", "image_files", "files"),
}


@dataclass
class ReadyFeatures:
    """A file's arrays, as they are stored. `names` are the labels' or classes', `ids` the rows', `headings` X's."""

    path: Path
    reading: Reading
    X: Any = None
    labels: Any = None
    attributes: Any = None
    text: Any = None
    names: Any = ()  # these three become lists of str
    ids: Any = ()
    headings: Any = ()

    def __post_init__(self) -> None:
        self.names, self.ids, self.headings = map(_texts, (self.names, self.ids, self.headings))
        check_unique(pd.Index(self.names), str(self.path))

    def row_names(self, n_rows: int) -> list[str]:
        """The `ids`, or else numbers, for `n_rows` rows of labels that are in the features' order."""
        ids = self.ids or [f"row {i + 1}" for i in range(n_rows)]
        if (n_names := len(ids)) != n_rows:
            raise ValueError(f"{self.path} has {n_names} row names, but there are labels for {n_rows}.")
        return ids

    def features(self, n_rows: int | None = None, n_columns: int | None = None, like: Sequence[str] = ()) -> np.ndarray:
        """The checked features, (images, d). Columns go by name if they share any with the headings `like`."""
        X = self._turned(self.X.T, n_columns, "features").T if n_columns else self._turned(self.X, n_rows, "features")
        check_limit(self.path, np.prod(X.shape), "feature values")
        for amount, what in zip(X.shape, ("images", "features"), strict=False):
            check_limit(self.path, amount, what)

        places = positions(map(key, self.headings), map(key, like))
        if (found := places >= 0).any():
            if not found.all():
                missing = listed(np.extract(~found, like))
                raise ValueError(f"{self.path} lacks the columns {missing}, which the training features have.")
            X = X[:, places]
        return np.ascontiguousarray(check_matrix(X, str(self.path)), np.float32)

    def label_table(self) -> pd.DataFrame:
        """The stored matrix of labels. With -1 for no, or 0; NaN is not annotated."""
        labels = self.labels.toarray() if sparse.issparse(self.labels) else self.labels
        if labels.ndim != 2 or labels.dtype.kind not in "biuf" or not np.isin(np.nan_to_num(labels), (-1, 0, 1)).all():
            raise ValueError(
                f"{self.path}: tagging needs a matrix of 0 and 1. For one class per image, add attributes."
            )
        names = self.names or [f"label {j + 1}" for j in range(min(labels.shape))]
        labels = self._turned(labels.T, len(names), "labels").T
        self.reading.note(f"The labels are those in {self.path.name}.")
        return pd.DataFrame(labels, self.row_names(len(labels)), names, dtype=np.float32).clip(0)

    def classes(self) -> dict[str, str]:
        """The stored class of each row."""
        if self.labels.size not in self.labels.shape:
            raise ValueError(f"{self.path} has a matrix of labels, but recognition needs one class per image.")
        self.reading.note(f"The classes are those in {self.path.name}.")
        return dict(zip(self.row_names(self.labels.size), _texts(self.labels), strict=True))

    def by_name(self, values: Any, what: str) -> pd.DataFrame:
        """The stored attributes or text vectors, with a row for each label or class."""
        if not self.names:
            raise ValueError(f"{self.path} needs an array class_names or label_names, for the rows of {what}.")
        values = self._turned(values, len(self.names), what)
        return pd.DataFrame(check_matrix(values, f"{self.path}: {what}"), self.names)

    def _turned(self, values: Any, n_rows: int | None, what: str) -> Any:
        """The matrix, transposed if only that gives it `n_rows` rows."""
        if n_rows in (None, *values.shape[:1]):
            return values
        if n_rows not in values.shape:
            raise ValueError(f"{self.path}: the {what} have shape {values.shape}, but {n_rows} rows are needed.")
        self.reading.note(f"The {what} in {self.path.name} were stored by column, and have been transposed.")
        return values.T


def read_features(path: Path, reading: Reading | None = None) -> ReadyFeatures:
    """Read .npy, .npz, .mat, ARFF (with Mulan's XML list of labels, if one lies beside it), or a table."""
    reading, suffix = reading or Reading(), path.suffix.lower()
    if suffix not in ARRAY_SUFFIXES:
        return _from_table(path, reading)
    if suffix == ".arff":
        return _from_arff(path, reading)

    stored = read_arrays(path)
    chosen = {role: name for role, names in NAMES.items() for name in reversed(names) if name in stored}
    if "X" not in chosen:
        raise ValueError(f"{path} holds {listed(stored)}, but no array called X or features.")
    arrays = {role: stored.pop(name) for role, name in chosen.items()}
    reading.note_names(f"Arrays in {path.name} that were not read", stored)
    return ReadyFeatures(path, reading, **arrays)


def _from_table(path: Path, reading: Reading) -> ReadyFeatures:
    """Every column is a feature, but for those of names, of labels and of words."""
    table = read_table(path, reading)
    declared, words = declared_roles(table), list(filter(table.has_words, table.cells))
    labels = table.headed(TAG_HEADING)
    image, unnamed = (image_column(table), "column 1") if table.has_header else (None, None)
    image = image or next((column for column in words if column not in labels), None)
    named = [image, unnamed, *words, *labels, *table.headed(IMAGE_HEADING), *declared]
    ignored = table.cells.columns.intersection(named).drop(with_role(declared, "number"))
    reading.note_names(f"Columns of {path.name} that are not features", ignored)
    X = table.numbers(table.cells.columns.drop(ignored))
    return ReadyFeatures(
        path, reading, X.to_numpy(), ids=table.cells.get(image, []), headings=X.columns if table.has_header else []
    )


def _from_arff(path: Path, reading: Reading) -> ReadyFeatures:
    for xml in sorted(path.parent.glob("*.xml")):
        if path.stem.startswith(xml.stem):
            X, labels = read_mulan(path, xml)
            return ReadyFeatures(path, reading, X, labels.to_numpy(), names=labels.columns)
    table = read_arff(path)
    return ReadyFeatures(path, reading, table.to_numpy(), headings=table.columns)


def _texts(array: Any) -> list[str]:
    return [str(name).strip() for name in np.ravel(array)]
