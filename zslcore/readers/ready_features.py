"""A user's ready features, and any labels stored with them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.readers.arrays import read_arff, read_arrays, read_mulan
from zslcore.readers.files import TABLE_SUFFIXES
from zslcore.readers.label_tables import IMAGE_HEADER
from zslcore.readers.limits import check_limit
from zslcore.readers.tables import is_number, key, read_table
from zslcore.validation import check_matrix, listed

NAMES = {
    "features": ("x", "features", "feature", "feats", "data"),
    "labels": ("y", "labels", "label", "targets"),
    "names": ("label_names", "class_names", "names", "classes"),
    "attributes": ("attributes", "att"),
    "ids": ("ids", "images", "image_files", "files"),
}


@dataclass
class ReadyFeatures:
    """A file's arrays under the keys of `NAMES`."""

    path: Path
    arrays: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[str] | None:
        """The rows' names, if the file has them."""
        return [str(name).strip() for name in np.ravel(self.arrays["ids"])] if "ids" in self.arrays else None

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
            self.notes.append(f"The {name} in {self.path.name} were stored by column, and have been transposed.")
            return values.T
        return values

    def features(self, n_rows: int | None = None, n_columns: int | None = None) -> np.ndarray:
        """The checked features, (images, d)."""
        values = self.matrix("features", n_rows, n_columns)
        for amount, what in zip(
            (*values.shape[:2], np.prod(values.shape)), ("images", "features", "feature values"), strict=False
        ):
            check_limit(self.path, amount, what)
        return np.ascontiguousarray(check_matrix(values, str(self.path)), np.float32)


def read_features(path: Path) -> ReadyFeatures:
    """Read .npy, .npz, .mat, ARFF (with Mulan's XML list of labels, if one lies beside it), CSV or xlsx."""
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        table = read_table(path)
        first, arrays = table.cells.columns[0], dict[str, Any]()
        unnamed = table.has_header and first == "column 1"
        if unnamed or IMAGE_HEADER.fullmatch(key(first)) or not table.cells[first].map(is_number).any():
            arrays["ids"] = table.cells.pop(first).to_numpy()
        return ReadyFeatures(path, arrays | {"features": table.numbers(table.cells).to_numpy()})
    if suffix == ".arff":
        check_limit(path, path.stat().st_size, "bytes of text")
        lists = [xml for xml in sorted(path.parent.glob("*.xml")) if path.stem.startswith(xml.stem)]
        if not lists:
            return ReadyFeatures(path, {"features": read_arff(path).to_numpy()})
        X, labels = read_mulan(path, lists[0])
        return ReadyFeatures(path, {"features": X, "labels": labels.to_numpy(), "names": labels.columns})
    stored = read_arrays(path)
    arrays = {role: stored[name] for role, names in NAMES.items() for name in reversed(names) if name in stored}
    if "features" not in arrays:
        raise ValueError(f"{path} holds {listed(stored)}, but no array called X or features.")
    return ReadyFeatures(path, arrays)


def stored_labels(ready: ReadyFeatures) -> pd.DataFrame:
    """The label matrix stored with the features. With -1 for no, or 0; NaN is not annotated."""
    labels = ready.arrays["labels"]
    ready.arrays["labels"] = labels = labels.toarray() if hasattr(labels, "toarray") else np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "biuf" or not np.isin(labels[labels == labels], (-1, 0, 1)).all():
        raise ValueError(f"{ready.path}: tagging needs a matrix of 0 and 1. For one class an image, add attributes.")
    if "names" in ready.arrays:
        names = [str(name).strip() for name in np.ravel(ready.arrays["names"])]
        return pd.DataFrame(ready.matrix("labels", n_columns=len(names)), columns=names, dtype=np.float32).clip(0)
    labels = labels if len(labels) >= labels.shape[1] or len(labels) == ready.arrays["features"].shape[0] else labels.T
    return pd.DataFrame(labels, columns=[f"label {j + 1}" for j in range(labels.shape[1])], dtype=np.float32).clip(0)


def stored_attributes(ready: ReadyFeatures) -> pd.DataFrame:
    """The attribute table stored with the features."""
    if "names" not in ready.arrays:
        raise ValueError(f"{ready.path} needs an array class_names, which names each row of attributes as y does.")
    names = [str(name).strip() for name in np.ravel(ready.arrays["names"])]
    return pd.DataFrame(check_matrix(ready.matrix("attributes", len(names)), f"{ready.path}: attributes"), names)
