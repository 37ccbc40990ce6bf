"""The images that predictions are asked for."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from zslcore.features.cache import cached_transform
from zslcore.readers.files import ARRAY_SUFFIXES, IMAGE_SUFFIXES, TABLE_SUFFIXES, is_run, visible_files, with_suffix


@dataclass(frozen=True, eq=False)
class Batch:
    """Named images. `X` holds ready features from the start, and those of `images` once they are encoded."""

    ids: list[str]
    images: list[Path] = field(default_factory=list)
    X: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def __len__(self) -> int:
        return len(self.ids)

    def encoded(self, encoder: Any) -> Self:
        """The same batch with its images' features, through the cache."""
        return replace(self, X=cached_transform(encoder, self.images)) if self.images else self

    def select(self, marked: np.ndarray) -> Self:
        """The rows that a boolean array marks."""
        rows = np.flatnonzero(marked)
        images = [self.images[row] for row in rows] if self.images else []
        return replace(
            self, ids=[self.ids[row] for row in rows], images=images, X=self.X[rows] if self.X.size else self.X
        )


def row_names(n: int) -> list[str]:
    """What rows of features are called when they come without names."""
    return [f"row {number}" for number in range(1, n + 1)]


def images_in(paths: Iterable[str | Path]) -> Batch:
    """The images in some folders and files. Those of a single folder are named from there down."""
    paths = [Path(path).expanduser() for path in paths]
    named: dict[str, Path] = {}
    for path in paths:
        images = with_suffix(_files(path), *IMAGE_SUFFIXES)
        if not images:
            raise ValueError(f"{path} holds no images to predict.")

        top = path if path.is_dir() else path.parent
        named |= {(image.relative_to(top) if len(paths) == 1 else image).as_posix(): image for image in images}
    return Batch(list(named), list(named.values()))


def features_in(paths: Iterable[str | Path], n_features: int, names: list[str]) -> Batch:
    """The rows of one file of ready features, with its columns in the order of `names` if both have names."""
    from zslcore.readers.ready_features import read_features  # its libraries would slow every prediction of images

    paths = [Path(path).expanduser() for path in paths]
    files = [file for path in paths for file in with_suffix(_files(path), *ARRAY_SUFFIXES, *TABLE_SUFFIXES)]
    if len(files) != 1:
        raise ValueError(
            f"The data set is ready features, so {paths[0]} must be one file of features of the same kind."
        )

    ready = read_features(files[0])
    X = ready.features(n_columns=n_features, like=names)
    return Batch(ready.ids or row_names(len(X)), X=X)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    return visible_files(path, is_run) if path.is_dir() else [path]
