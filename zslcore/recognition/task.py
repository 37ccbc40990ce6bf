"""A recognition problem as checked arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from zslcore.numerics import group_sums, top_directions
from zslcore.validation import check_matrix, check_unique, listed, name_array, sorted_names


@dataclass(frozen=True)
class Task:
    """The images of the seen classes, and the attribute rows of all classes.

    Classes are sorted by name, so nothing depends on the order of the caller's table.

    Attributes
    ----------
    X : ndarray of shape (n_images, n_features)
    codes : ndarray of shape (n_images,)
        Each image's class, as a row of `seen`.
    seen, unseen : ndarray of shape (n_classes, n_attributes)
        The attribute rows of the classes that are trained on, and of those that are to be named.
    seen_names, unseen_names : ndarray of shape (n_classes,)
    """

    X: np.ndarray
    codes: np.ndarray
    seen: np.ndarray
    unseen: np.ndarray
    seen_names: np.ndarray
    unseen_names: np.ndarray

    @classmethod
    def checked(cls, X: Any, y: Any, attributes: Any, needs_unseen: bool = True, called: str = "attributes") -> Self:
        """Check the arguments of `fit` and match their classes by name. Messages say what the table is `called`."""
        if np.ndim(y) != 1:
            raise ValueError(f"y must name one class per image; its shape is {np.shape(y)}.")
        y = pd.Index(y)
        X = check_matrix(X, n_rows=len(y))
        names, values = _sorted_table(attributes, y, called)

        seen = names.isin(y)
        if needs_unseen and seen.all():
            raise ValueError(
                f"There is no unseen class: y names every row of {called}. "
                "To validate on seen classes, hold some out whole, with cv=HeldOutClasses()."
            )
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
        return class_means(self.X, self.codes)

    @cached_property
    def gram(self) -> np.ndarray:
        """X'X."""
        return self.X.T @ self.X

    def top_directions(self, k: int, seed: int) -> np.ndarray:
        """The images' k principal directions, from a random start."""
        shape = len(self.gram), min(k, len(self.X))
        return top_directions(self.gram, np.random.default_rng(seed).standard_normal(shape).astype(self.gram.dtype))

    @cached_property
    def _results(self) -> dict:
        return {}

    def once(self, step: Callable, *settings: Any) -> Any:
        """`step(self, *settings)`, kept so that candidates which share those settings share the work."""
        if (step, settings) not in self._results:
            self._results[step, settings] = step(self, *settings)
        return self._results[step, settings]

    def restricted(self, images: np.ndarray, held_out: np.ndarray) -> Self:
        """The smaller problem that trains on some of the images, and treats other seen classes as the unseen ones."""
        kept, codes = np.unique(self.codes[images], return_inverse=True)
        names = self.seen_names
        return type(self)(self.X[images], codes, self.seen[kept], self.seen[held_out], names[kept], names[held_out])

    def generalized(self) -> Self:
        """The same problem, with the seen classes to be named too. They follow the unseen ones."""
        names = name_array([*self.unseen_names, *self.seen_names])
        return replace(self, unseen=np.vstack([self.unseen, self.seen]), unseen_names=names)


def class_means(X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean row of each class."""
    sizes = np.bincount(codes).astype(X.dtype)
    return group_sums(X, codes, len(sizes)) / sizes[:, None]


def _sorted_table(attributes: Any, y: pd.Index, called: str) -> tuple[pd.Index, np.ndarray]:
    """The classes' names in order and their attribute rows, from a table that must describe every class of y."""
    if not isinstance(attributes, pd.DataFrame):
        raise ValueError("attributes must be a DataFrame with a row per class, indexed by class.")
    check_unique(attributes.index, "attributes")
    if len(absent := y.unique().difference(attributes.index, sort=False)):
        hint = " It looks transposed: each class is a row." if absent.isin(attributes.columns).all() else ""
        raise ValueError(f"{called} has no row for {listed(absent)}.{hint}")
    if attributes.isna().any(axis=None):
        raise ValueError(f"attributes has NaN for {listed(attributes.index[attributes.isna().any(axis=1)])}.")

    attributes = attributes.loc[pd.Index(sorted_names(attributes.index))]
    return attributes.index, check_matrix(attributes, "attributes").astype(float)
