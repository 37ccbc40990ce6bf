"""SSE's three sums over images, templates and features. Compiled loops need no array with all three axes."""

import numpy as np
from numba import njit

compiled = njit(cache=True, fastmath=True, nogil=True)


@compiled
def excess_sums(X: np.ndarray, templates: np.ndarray) -> np.ndarray:
    """For each template v, the sum over the images of max(0, x - v): (n_templates, n_features)."""
    sums = np.zeros(templates.shape, np.float32)
    for s in range(len(templates)):
        for i in range(len(X)):
            for j in range(X.shape[1]):
                sums[s, j] += max(X[i, j] - templates[s, j], np.float32(0))
    return sums


@compiled
def excess_scores(X: np.ndarray, templates: np.ndarray, w: np.ndarray) -> np.ndarray:
    """<w, max(0, x - v)> for each image and template: (n_images, n_templates)."""
    scores = np.empty((len(X), len(templates)), np.float32)
    for i in range(len(X)):
        for s in range(len(templates)):
            total = np.float32(0)
            for j in range(X.shape[1]):
                total += w[j] * max(X[i, j] - templates[s, j], np.float32(0))
            scores[i, s] = total
    return scores


@compiled
def count_above(X: np.ndarray, templates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each template and feature, the images that exceed it, counted with `weights` (n_images, n_templates)."""
    counts = np.zeros(templates.shape, np.float32)
    for i in range(len(X)):
        for s in range(len(templates)):
            weight = weights[i, s]
            if weight != 0:
                for j in range(X.shape[1]):
                    counts[s, j] += weight * (X[i, j] > templates[s, j])
    return counts
