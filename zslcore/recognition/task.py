"""A recognition problem as checked arrays, and the rehearsals of it that choose every setting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from zslcore.numerics import group_sums
from zslcore.validation import check_matrix, check_unique, listed, name_array, sorted_names

REHEARSAL_IMAGES = 1500  # splits are repeated, up to five times, until this many images were held out
MOST_REHEARSAL_IMAGES = 6000  # and of one split's held-out images, at most this many are scored


@dataclass(frozen=True)
class Task:
    """Images X of the seen classes, numbered by `codes`, and the attribute rows of all classes.

    Classes are sorted by name, so nothing depends on the order of the caller's table.
    """

    X: np.ndarray
    codes: np.ndarray
    seen: np.ndarray
    unseen: np.ndarray
    seen_names: np.ndarray
    unseen_names: np.ndarray

    @classmethod
    def checked(cls, X: Any, y: Any, attributes: Any) -> Self:
        """Check the arguments of `fit` and match their classes by name."""
        if np.ndim(y) != 1:
            raise ValueError(f"y must name one class per image; its shape is {np.shape(y)}.")
        y = pd.Index(y)
        X = check_matrix(X, n_rows=len(y))
        if not isinstance(attributes, pd.DataFrame):
            raise ValueError("attributes must be a DataFrame with a row per class, indexed by class.")
        check_unique(attributes.index, "attributes")
        if len(absent := y.unique().difference(attributes.index, sort=False)):
            hint = " It looks transposed: each class is a row." if absent.isin(attributes.columns).all() else ""
            raise ValueError(f"attributes has no row for {listed(absent)}.{hint}")
        if attributes.isna().any(axis=None):
            raise ValueError(f"attributes has NaN for {listed(attributes.index[attributes.isna().any(axis=1)])}.")
        attributes = attributes.loc[pd.Index(sorted_names(attributes.index))]
        names, values = attributes.index, check_matrix(attributes, "attributes").astype(float)
        seen = names.isin(y)
        if seen.all():
            raise ValueError("There is no unseen class: y names every row of attributes.")
        if seen.sum() < 2:
            raise ValueError("At least two seen classes are needed.")
        twins = pd.DataFrame(values[~seen]).duplicated(keep=False).to_numpy()
        if twins.any():
            raise ValueError(f"Identical attributes cannot tell apart the unseen {listed(names[~seen][twins])}.")
        codes = names[seen].get_indexer(y)
        return cls(X, codes, values[seen], values[~seen], name_array(names[seen]), name_array(names[~seen]))

    @cached_property
    def one_hot(self) -> np.ndarray:
        """(n, seen classes), true where the image has that class."""
        return self.codes[:, None] == np.arange(len(self.seen))

    @cached_property
    def means(self) -> np.ndarray:
        """Each seen class's mean image."""
        return group_sums(self.X, self.codes, len(self.seen)) / np.bincount(self.codes).astype(self.X.dtype)[:, None]

    @cached_property
    def gram(self) -> np.ndarray:
        """X'X."""
        return self.X.T @ self.X

    @cached_property
    def _results(self) -> dict:
        return {}

    def once(self, step: Callable, *settings: Any) -> Any:
        """`step(self, *settings)`, kept so that candidates which share those settings share the work."""
        if (step, settings) not in self._results:
            self._results[step, settings] = step(self, *settings)
        return self._results[step, settings]

    def arguments(self) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """X, y and attributes, as `fit` takes them."""
        table = pd.DataFrame(np.vstack([self.seen, self.unseen]), [*self.seen_names, *self.unseen_names])
        return self.X, self.seen_names[self.codes], table

    def rehearsals(self, n_held_out: int | None, seed: int) -> Iterator[tuple[Self, np.ndarray, np.ndarray]]:
        """Pretend that some seen classes are unseen. Yield that task, their images and their names.

        By default as many are held out as are really unseen, within five and a third of the seen ones.
        Fewer than four seen classes allow no rehearsal.
        """
        n_seen = len(self.seen)
        if n_seen < 4:
            return
        size = max(2, min(max(5, len(self.unseen)), n_seen // 3)) if n_held_out is None else n_held_out
        if not 2 <= size <= n_seen - 2:
            raise ValueError(f"n_validation_classes must be from 2 to {n_seen - 2}, not {size}.")
        rng = np.random.default_rng(seed)
        distinct = ~pd.DataFrame(self.seen).duplicated().to_numpy()  # twins cannot be told apart when unseen
        for _ in range(min(5, int(np.ceil(REHEARSAL_IMAGES * n_seen / (size * len(self.X)))))):
            held = (rng.permutation(n_seen) < size) & distinct
            if not held.any():
                continue
            rows, renumber = held[self.codes], np.cumsum(~held) - 1
            parts = self.seen[~held], self.seen[held], self.seen_names[~held], self.seen_names[held]
            task = type(self)(self.X[~rows], renumber[self.codes[~rows]], *parts)
            some = np.flatnonzero(rows)
            if len(some) > MOST_REHEARSAL_IMAGES:
                some = rng.choice(some, MOST_REHEARSAL_IMAGES, replace=False)
            yield task, self.X[some], self.seen_names[self.codes[some]]
