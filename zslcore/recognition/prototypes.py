"""Predict where each unseen class lies from its attributes, and how wrong that prediction may be."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from zslcore.numerics import by_blocks, group_sums, power_normalise, top_directions, unit_rows
from zslcore.recognition.task import Task

N_DIMENSIONS = 1280
SHRINKAGE = 1.5  # added to every within-class variance, as a multiple of their mean
DOUBT_FLOOR = 0.03  # the error allowed in directions where no seen class has shown any
KERNEL_WIDTH = 0.5
KERNEL_RIDGES = (0.1, 0.4, 1.6)
CLEARLY_BETTER = 0.95  # small differences in leave-one-out error do not predict accuracy


@dataclass(frozen=True)
class Prototypes:
    """A space in which one class's images have a variance near 1, and the classes' places in it."""

    centre: np.ndarray
    projection: np.ndarray  # (d, dimensions)
    scale: float
    seen: np.ndarray  # measured means
    unseen: np.ndarray  # predicted means
    doubt: np.ndarray  # the variance of a predicted mean's error, along each axis
    kinship: np.ndarray  # (unseen, unseen): how the errors of two classes go together

    def embed(self, X: np.ndarray) -> np.ndarray:
        """Images in this space."""
        return self.scale * _projected(X, self.centre, self.projection)

    @classmethod
    def learn(cls, task: Task, whiten: bool = True, seed: int = 0) -> Self:
        """Whiten, regress the class means on the attributes, and turn to the axes of the errors."""
        centre = task.X.mean(axis=0, dtype=float).astype(np.float32)
        projection = _whitening(task, centre, SHRINKAGE if whiten else 1e6, seed)
        points = _projected(task.X, centre, projection)
        means = group_sums(points, task.codes, len(task.seen)) / np.bincount(task.codes)[:, None]
        predicted, errors, kinship = _regress(task.seen, task.unseen, means)
        doubt, axes = np.linalg.eigh(errors.T @ errors / len(errors))
        # The unit of length is the scatter within classes, along the axes where the errors lie.
        erring = axes[:, -len(means) :].astype(np.float32)
        scatter = float((points @ erring - (means.astype(np.float32) @ erring)[task.codes]).std())
        scale = 1 / max(scatter, 0.1 * float(np.sqrt(doubt.mean())), 1e-6)
        doubt = 0.7 * scale**2 * np.maximum(doubt, 0) + DOUBT_FLOOR
        seen, unseen = ((scale * m @ axes).astype(np.float32) for m in (means, predicted))
        return cls(centre, projection @ axes.astype(np.float32), scale, seen, unseen, doubt.astype(np.float32), kinship)


def log_likelihood(points: np.ndarray, means: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """-|x - mean|^2 / 2 for each class, discounting the axes along which its mean is in `doubt` (classes, axes)."""
    precision = 1 / (1 + doubt)
    return points @ (means * precision).T - (points**2 @ precision.T + (means**2 * precision).sum(axis=1)) / 2


def _projected(X: np.ndarray, centre: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return by_blocks(lambda block: unit_rows((block - centre) @ projection), X, rows=2048)


def _whitening(task: Task, centre: np.ndarray, shrinkage: float, seed: int) -> np.ndarray:
    """The top principal directions, scaled so that those in which one class varies much count less."""
    total = np.zeros((task.X.shape[1],) * 2, np.float32)
    for block in np.array_split(task.X, len(task.X) // 10_000 + 1):
        centred = block - centre
        total += centred.T @ centred
    top = top_directions(total, min(N_DIMENSIONS, len(task.X)), seed)
    offsets = (task.means - centre) @ top
    inside = top.T @ total @ top
    variance, axes = np.linalg.eigh(inside - (offsets.T * np.bincount(task.codes)) @ offsets)
    variance = np.maximum(variance, 0) + 1e-4 * np.trace(inside) / len(inside) + 1e-20
    return top @ (axes / np.sqrt(variance / variance.mean() + shrinkage)).astype(np.float32)


def _regress(seen: np.ndarray, unseen: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
    """Kernel ridge regression from attributes to means. Another kernel replaces the first only if clearly better.

    Returns the unseen means, each seen class's leave-one-out error, and the unseen errors' covariance.
    """
    table, C = np.vstack([seen, unseen]), len(seen)
    # Columns in different units need a common range; otherwise their sizes carry information.
    ranged = (table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1e-300)
    distances = [cdist(t, t, "sqeuclidean") for t in (power_normalise(table), ranged)]

    def fit(distance: np.ndarray, ridge: float) -> tuple[np.ndarray, ...]:
        kernel = np.exp(-KERNEL_WIDTH * distance / (distance[:C, :C].mean() or 1))
        kernel = kernel / (1 - kernel[:C, :C].mean() or 1) + 10 + ridge * np.eye(len(kernel))  # 10: a free offset
        inverse = np.linalg.inv(kernel[:C, :C])
        weights, mix = inverse @ means, kernel[C:, :C] @ inverse
        kinship = (kernel[C:, C:] - mix @ kernel[:C, C:]) / np.mean(1 / inverse.diagonal())
        return mix @ means, weights / inverse.diagonal()[:, None], kinship

    first, *others = (fit(*settings) for settings in product(distances, KERNEL_RIDGES))
    best = min(others, key=lambda result: np.square(result[1]).sum())
    return best if np.square(best[1]).sum() < CLEARLY_BETTER * np.square(first[1]).sum() else first
