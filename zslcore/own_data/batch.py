"""The images that predictions are asked for."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from zslcore.features.cache import cached_features
from zslcore.readers.files import (
    ARRAY_SUFFIXES,
    TABLE_SUFFIXES,
    list_images,
    printable,
    skipped_notes,
    with_suffix,
)
from zslcore.readers.matching import Matcher, path_parts
from zslcore.validation import listed


@dataclass(frozen=True, eq=False)
class Batch:
    """Named images. `X` holds ready features from the start, and those of `images` once they are encoded."""

    ids: list[str]
    images: list[Path] = field(default_factory=list)
    X: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    regions: Any = None
    notes: list[str] = field(default_factory=list)  # which files were left out, and why

    def __len__(self) -> int:
        return len(self.ids)

    def encoded(self, encoder: Any, regions: bool = True) -> Batch:
        """The images that can be read, with their features, through the cache."""
        if not self.images:
            return self
        X, found, unreadable = cached_features(encoder, self.images, regions)
        readable = [image not in unreadable for image in self.images]
        notes = [*self.notes, *skipped_notes(unreadable, len(X), None)]
        return Batch(list(compress(self.ids, readable)), list(compress(self.images, readable)), X, found, notes)

    def find(self, name: str) -> int | None:
        """The row of the one image that a name in answers.csv means.

        A name without its folders counts only if all the images are in folders. Otherwise an answer about a
        removed a.jpg would move to 2019/a.jpg.
        """
        if name in self._rows:
            return self._rows.get(name)
        match self._matcher.matches(name, whole=len(path_parts(name)) > 1 or not self._all_in_folders):
            case [image]:
                return self._rows[image]
        return None

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in [*enumerate(map(str, self.images)), *enumerate(self.ids)]}

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.ids)

    @cached_property
    def _all_in_folders(self) -> bool:
        return all("/" in name for name in self.ids)


def row_names(n: int) -> list[str]:
    """What rows of features are called when they come without names."""
    return [f"row {number}" for number in range(1, n + 1)]


def images_in(paths: list) -> Batch:
    """The images in some folders and files. Those of a single folder are named from there down."""
    named: dict[str, Path] = {}
    notes = []
    for path in map(_existing, paths):
        top, (images, skipped) = (path, list_images(path)) if path.is_dir() else (path.parent, ([path], {}))
        notes += skipped_notes(skipped, len(images), top)
        if not images:
            raise ValueError(f"{path} holds no images to predict.")
        named |= {image_id(image.relative_to(top) if len(paths) == 1 else image): image for image in images}
    return Batch(list(named), list(named.values()), notes=notes)


def image_id(path: Path) -> str:
    """What an image is called in tables."""
    return printable(path.as_posix())


def features_in(paths: list, n_features: int, names: list[str]) -> Batch:
    """The rows of one file of ready features, with its columns in the order of `names` if both have names."""
    from zslcore.readers.ready_features import read_features  # its libraries would slow every prediction of images

    files = [file for path in map(_existing, paths) for file in [path, *path.glob("[!.]*")]]
    match with_suffix(files, *ARRAY_SUFFIXES, *TABLE_SUFFIXES):
        case [file]:
            ready = read_features(file)
            X = ready.features(n_columns=n_features, like=names)
            return Batch(ready.ids or row_names(len(X)), X=X)
    raise ValueError(f"The data set is ready features, so {listed(paths)} must be one file of such features.")


def _existing(given: str | Path) -> Path:
    path = Path(given).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    return path
