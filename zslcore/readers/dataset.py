"""What a reader returns: images or ready features, with the annotations for one task."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer

from zslcore.readers.files import read_text, skipped_notes
from zslcore.validation import listed


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Dataset:
    """A row per image. `train` marks the rows that anything, a vocabulary included, may be fitted on."""

    name: str
    train: np.ndarray
    images: list[Path] = field(default_factory=list)
    X: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    ids: list[str] = field(default_factory=list)
    features: str = "given"
    text: pd.DataFrame | None = None  # from an image-text model: a row per label or class, in the space of X
    regions: np.ndarray | None = None  # from an image-text model: an item per image, indexed like the rows of X
    source: str | Path | None = None  # what `load` was given, so that other splits can be read
    encoder: Any = None  # what turned the images into X
    notes: list[str] = field(default_factory=list)  # how the files were read
    skipped: dict[Path, str] = field(default_factory=dict)  # the pictures that cannot be read, and why
    groups: np.ndarray | None = None  # a number per row, the same for copies of one image

    # For data in the layout of a user's own:
    folder: Path | None = None
    new_labels: Path | None = None  # the file about new labels that lies beside it
    unlabelled: list[Path] = field(default_factory=list)  # its images that have no annotation, and so no row
    feature_names: list[str] = field(default_factory=list)  # the headings of its ready features, if any
    read_as: str | None = None  # with leave_out, what `read` needs to read it again
    leave_out: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.train):,} images, {self.train.sum():,} for training>"

    def without(self, reasons: dict[Path, str]) -> Self:
        """The same data, not yet encoded, less the images that cannot be read. It is an error if that is most."""
        if not reasons:
            return self
        kept = np.array([image not in reasons for image in self.images], bool)
        unlabelled = [image for image in self.unlabelled if image not in reasons]
        notes = skipped_notes(reasons, kept.sum() + len(unlabelled), self.folder)
        return replace(
            self, images=list(compress(self.images, kept)), ids=list(compress(self.ids, kept)), train=self.train[kept],
            groups=None if self.groups is None else self.groups[kept], unlabelled=unlabelled,
            skipped=self.skipped | reasons, notes=self.notes + notes, **self._annotations_of(kept),
        )  # fmt: skip

    def _annotations_of(self, rows: np.ndarray) -> dict[str, Any]:
        return {}

    def _annotations(self) -> list:
        return []

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the images (or the given features) and their annotations."""
        digest = hashlib.sha256(repr(self._annotations()).encode())
        for image in self.images:
            digest.update(image.read_bytes())
        if not self.images:
            digest.update(np.ascontiguousarray(self.X, np.float32).data)
        return digest.hexdigest()[:12]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TaggingData(Dataset):
    """Many labels per image: `labels` has a 0/1 column for each, with NaN for "not annotated"."""

    labels: pd.DataFrame
    detectors: bool = False  # feature j is a trained detector of label j, so it leaks that label

    def _annotations_of(self, rows: np.ndarray) -> dict[str, Any]:
        return {"labels": self.labels[rows].reset_index(drop=True)}

    def _annotations(self) -> list:
        return [list(self.labels.columns), hashlib.sha256(self.labels.to_numpy("f4").tobytes()).hexdigest()]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RecognitionData(Dataset):
    """One class per image, `y`, and a row of `attributes` per class. Unseen classes have no training row."""

    y: np.ndarray
    attributes: pd.DataFrame
    split: str = "random"

    @property
    def unseen(self) -> np.ndarray:
        """Marks the images of the unseen classes: the test batch."""
        return ~pd.Index(self.y).isin(self.y[self.train])

    def _annotations_of(self, rows: np.ndarray) -> dict[str, Any]:
        return {"y": self.y[rows]}

    def _annotations(self) -> list:
        return [self.y.tolist(), self.attributes.round(6).to_csv(lineterminator="\n")]


def random_half(n: int, seed: int) -> np.ndarray:
    """Mark a seeded half of `n` rows."""
    return np.random.default_rng(seed).permutation(n) < n // 2


def training_rows(y: np.ndarray, split: str, seed: int, named: dict[str, Any] | None = None) -> np.ndarray:
    """Mark the seen classes' rows under a `named` split, a `random` one, or a file of unseen classes."""
    classes, named = np.unique(y), named or {}
    if split in named:
        unseen = named[split]
    elif split == "random":
        unseen = np.random.default_rng(seed).permutation(classes)[: max(2, len(classes) // 4)]
    elif (file := Path(split)).is_file():
        unseen = [name for line in read_text(file).splitlines() if (name := line.strip())]
    else:
        raise ValueError(f"split must be {listed([*named, 'random'])} or a file of unseen classes, not {split!r}.")
    if absent := set(unseen).difference(classes):
        raise ValueError(f"The {split} split names classes that have no images: {listed(sorted(absent))}.")
    seen = ~pd.Index(y).isin(unseen)
    return seen & ~random_fifth(y, seed) if split == "proposed" else seen


def random_fifth(y: np.ndarray, seed: int) -> np.ndarray:
    """Mark a seeded fifth of each class: the seen images that Xian et al.'s proposed split keeps for testing."""
    return place_in_class(y, seed) % 5 == 4


def place_in_class(y: np.ndarray, seed: int) -> np.ndarray:
    """Number the images of each class from 0, in a seeded order."""
    shuffled = pd.Series(y).sample(frac=1, random_state=seed)
    return shuffled.groupby(shuffled).cumcount().sort_index().to_numpy()


def indicator_table(tags: list, names: list | None = None) -> pd.DataFrame:
    """Turn a collection of labels per image into a 0/1 table.

    >>> indicator_table([{"sky"}, {"sea", "sky"}]).to_dict("list")
    {'sea': [0, 1], 'sky': [1, 1]}
    """
    binarizer = MultiLabelBinarizer(classes=names, sparse_output=True)
    table = binarizer.fit_transform(tags).astype(np.int8).toarray()
    return pd.DataFrame(table, columns=list(binarizer.classes_))
