"""SSE's three sums over images, templates and features. Compiled loops need no array with all three axes."""

import numpy as np
from numba import njit

ZERO = np.float32(0)  # a plain 0 would turn the sums to double precision

compiled = njit(cache=True, fastmath=True, nogil=True)


@compiled
def excess_sums(X: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """For each template v, the sum over the images of max(0, x - v): (n_templates, n_features)."""
    n_images, n_features = X.shape
    n_templates, _ = templates.shape
    sums = np.zeros(templates.shape, np.float32)
    for s in range(n_templates):
        for i in range(n_images):
            for j in range(n_features):
                sums[s, j] += max(X[i, j] - templates[s, j], ZERO)
    return sums


@compiled
def excess_scores(X: np.ndarray, templates: np.ndarray, w: np.ndarray) -> np.ndarray:
    """<w, max(0, x - v)> for each image and template: (n_images, n_templates)."""
    n_images, n_features = X.shape
    n_templates, _ = templates.shape
    scores = np.empty((n_images, n_templates), np.float32)
    for i in range(n_images):
        for s in range(n_templates):
            total = ZERO
            for j in range(n_features):
                total += w[j] * max(X[i, j] - templates[s, j], ZERO)
            scores[i, s] = total
    return scores


@compiled
def count_above(X: np.ndarray, templates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each template and feature, the images that exceed it, counted with `weights` (n_images, n_templates)."""
    n_images, n_features = X.shape
    n_templates, _ = templates.shape
    counts = np.zeros(templates.shape, np.float32)
    for i in range(n_images):
        for s in range(n_templates):
            weight = weights[i, s]
            if weight != 0:
                for j in range(n_features):
                    counts[s, j] += weight * (X[i, j] > templates[s, j])
    return counts
