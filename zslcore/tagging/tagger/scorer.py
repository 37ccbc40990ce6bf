"""All that a fitted tagger needs to score new images, and all that a saved model holds of it."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from zslcore.tagging.tagger.kernel import BLOCK, Kernel
from zslcore.tagging.tagger.names import Names


class Scorer(NamedTuple):
    """With name = names(x), and k = kernel(x) for the landmarks::

        log odds = name_coef name + k.dual_coef + intercept - smoothing expit(name) k.coverage

    docs/formats.md gives each array's shape.
    """

    names: Names
    kernel: Kernel
    name_coef: np.ndarray
    dual_coef: np.ndarray
    intercept: np.ndarray
    smoothing: np.ndarray
    coverage: np.ndarray

    def __call__(self, X: np.ndarray, regions: Any) -> np.ndarray:
        """The log odds (n_images, n_labels)."""
        log_odds = np.empty((len(X), len(self.intercept)), np.float32)
        for start in range(0, len(X), BLOCK):
            rows = slice(start, start + BLOCK)
            name, kernel = self.names(X[rows], None if regions is None else regions[rows]), self.kernel(X[rows])
            own_share = self.smoothing * expit(name) * (kernel @ self.coverage)[:, None]
            log_odds[rows] = self.name_coef * name + kernel @ self.dual_coef + self.intercept - own_share
        return log_odds

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Every array, by its field's name."""
        arrays = self._asdict()
        return arrays.pop("names")._asdict() | arrays.pop("kernel")._asdict() | arrays

    @classmethod
    def from_arrays(cls, arrays: Any) -> Self:
        """The inverse of `to_arrays`."""
        names, kernel = Names(*map(arrays.__getitem__, Names._fields)), Kernel(*map(arrays.__getitem__, Kernel._fields))
        return cls(names, kernel, *map(arrays.__getitem__, cls._fields[2:]))
