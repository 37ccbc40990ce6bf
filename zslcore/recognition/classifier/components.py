"""From features in any units to their principal components, and which images are copies of one another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zslcore.numerics import by_blocks, feature_units, power_normalise, top_directions

FEWEST_COMPONENTS, MOST_COMPONENTS = 512, 1024
IMAGES_PER_COMPONENT = 4  # fewer cannot measure the scatter along it
N_SKETCHES = 64  # so many random directions tell a copy from another image


@dataclass(frozen=True)
class Components:
    """The principal components of features that have had their square root taken and been scaled to length 1.

    Attributes
    ----------
    units : ndarray of shape (n_features,)
        What each feature is divided by first. It is infinite for a constant one, which so counts for nothing.
    centre : ndarray of shape (n_features,)
    axes : ndarray of shape (n_features, n_components)
    """

    units: np.ndarray
    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def learn(cls, X: np.ndarray, seed: int) -> Self:
        """Find the components of the images X."""
        units = np.where(X.max(axis=0) > X.min(axis=0), feature_units(X), np.float32(np.inf))
        blocks = np.array_split(X, len(X) // 5000 + 1)

        centre = sum(power_normalise(block / units).sum(axis=0, dtype=float) for block in blocks) / len(X)
        centre = np.asarray(centre, np.float32)

        scatter = np.zeros((X.shape[1], X.shape[1]), np.float32)
        for block in blocks:
            centred = power_normalise(block / units) - centre
            scatter += centred.T @ centred

        # The search starts from random numbers, so it gets the features in an order that is not the caller's.
        order = np.argsort(-scatter.diagonal())[: max(1, np.isfinite(units).sum())]
        n_components = np.clip(len(X) // IMAGES_PER_COMPONENT, FEWEST_COMPONENTS, MOST_COMPONENTS)
        found = top_directions(scatter[order][:, order], n_components, seed)
        axes = np.zeros((X.shape[1], found.shape[1]), np.float32)
        axes[order] = found
        return cls(units, centre, axes)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The images' coordinates, of shape (n_images, n_components)."""
        return by_blocks(lambda block: (power_normalise(block / self.units) - self.centre) @ self.axes, X, rows=2048)


def distinct_images(X: np.ndarray, radius: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge the rows of X that lie within `radius` of each other.

    Returns the rows that are kept, in an order that does not depend on X's, and each row's place among them.

    >>> distinct_images(np.array([[1.0, 0], [0, 1], [1, 0.001]]), radius=0.1, seed=0)[1].tolist()
    [0, 1, 0]
    """
    directions = np.random.default_rng(seed).standard_normal((X.shape[1], N_SKETCHES)) / np.sqrt(N_SKETCHES)
    sketch = (X - X.mean(axis=0)) @ directions.astype(np.float32)
    order = np.argsort(sketch[:, 0])
    sketch = sketch[order]
    squares = np.vecdot(sketch, sketch)

    def first_copy(rows: np.ndarray) -> np.ndarray:
        near = squares[rows, None] - 2 * sketch[rows] @ sketch.T + squares <= radius**2
        near[np.arange(len(rows)), rows] = True
        return near.argmax(axis=1)

    kept, place = np.unique(by_blocks(first_copy, np.arange(len(X))), return_inverse=True)
    return order[kept], place[np.argsort(order)]
