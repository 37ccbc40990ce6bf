"""The two problems on the probability simplex that the methods meet. Neither needs a QP solver."""

import numpy as np
from scipy.optimize import nnls

POINTS_AT_ONCE = 48


def convex_weights(targets: np.ndarray, points: np.ndarray, ridge: float) -> np.ndarray:
    """For each target t, the mix a that minimises |t - a.points|^2 + ridge |a|^2, with a >= 0 and sum a = 1.

    As a sums to 1, the error is a.(points - t), which only scales with a. So a non-negative least
    squares fit that merely prefers a sum of 1 has the right direction, and rescaling it is exact.

    >>> convex_weights(np.array([[0.25]]), np.array([[0.0], [1.0]]), ridge=0).round(2)
    array([[0.75, 0.25]])
    """
    points = points.astype(float)
    return np.array([_nearest_mix(points - target, ridge) for target in targets])


def _nearest_mix(offsets: np.ndarray, ridge: float) -> np.ndarray:
    """A mix uses few points. So start with the nearest, and add others only while one would lower the error."""
    weights, tried = np.zeros(len(offsets)), np.argsort(np.vecdot(offsets, offsets))[:POINTS_AT_ONCE]
    while True:
        k = len(tried)
        design = np.vstack([offsets[tried].T, np.sqrt(ridge) * np.eye(k), np.ones(k)])
        weights[tried] = nnls(design, np.append(np.zeros(len(design) - 1), 1), maxiter=50 * k)[0]
        weights /= weights.sum()
        error = weights @ offsets
        gain = error @ error + ridge * weights @ weights - offsets @ error
        gain[tried] = 0
        if gain.max() <= 0:
            return weights
        tried = np.append(tried, np.argsort(-gain)[: min(POINTS_AT_ONCE, (gain > 0).sum())])


def project_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Project each group's values onto the simplex: the nearest weights that are >= 0 and sum to 1.

    The answer is max(0, value - threshold). Setting the threshold from the values that still
    exceed it, again and again, reaches it exactly (Michelot's algorithm).

    >>> project_groups(np.array([0.5, 0.3, -2.0, 7.0]), np.array([0, 0, 0, 1])).round(2)
    array([0.6, 0.4, 0. , 1. ])
    """
    top = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(top, groups, values)
    values = np.maximum(values - top[groups], -2)  # all that matters is within 1 of the group's top
    kept = values > -1
    while True:
        threshold = (np.bincount(groups, values * kept) - 1) / np.maximum(np.bincount(groups, kept), 1)
        weights = values - threshold[groups]
        if (weights[kept] > 0).all():
            return np.where(kept, weights, 0)
        kept &= weights > 0
