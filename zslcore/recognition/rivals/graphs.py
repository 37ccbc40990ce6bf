"""Label propagation over a graph of the test batch, which three of the methods use."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from zslcore.parallel import thread_map

PRECISION = 1e-4  # of the propagated scores, as a share of their size
CLASSES_AT_ONCE = 32  # few enough that their scores stay in the processor's cache


def graph(neighbours: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The square matrix whose row i has `weights[i]` in the columns `neighbours[i]`."""
    n, k = neighbours.shape
    return sparse.csr_array((weights.ravel(), neighbours.ravel(), k * np.arange(n + 1)), (n, n), np.float32)


def neighbour_graph(points: np.ndarray, others: np.ndarray, k: int) -> sparse.csr_array:
    """Link each of `points` to its k nearest of `others`, by a Gaussian whose width is the median link."""
    distances, neighbours = NearestNeighbors(n_neighbors=min(k, len(others))).fit(others).kneighbors(points)
    squares = distances**2
    return graph(neighbours, np.exp(-squares / (np.median(squares) or 1)))


def normalised(links: sparse.csr_array) -> sparse.csr_array:
    """The graph made symmetric, as D^-1/2 W D^-1/2, where D holds each node's total weight."""
    W = links + links.T
    scale = sparse.diags_array(1 / np.sqrt(W.sum(axis=1)))
    return (scale @ W @ scale).tocsr()


def standardised(scores: np.ndarray) -> np.ndarray:
    """Each class's scores with mean 0 and variance 1 over the batch, so that no class floods a graph."""
    spread = scores.std(axis=0)
    return (scores - scores.mean(axis=0)) / np.where(spread > 0, spread, 1)


def propagate(W: sparse.csr_array, scores: np.ndarray, alpha: float) -> np.ndarray:
    """Solve F = alpha W F + (1 - alpha) scores.

    Parameters
    ----------
    W : sparse array of shape (n, n)
        The graph, normalised so that no eigenvalue exceeds 1.
    scores : ndarray of shape (n, n_classes)
    alpha : float
        The share of a score that comes from the neighbours.

    Examples
    --------
    >>> each_other = graph(np.array([[1], [0]]), np.ones((2, 1)))
    >>> propagate(each_other, np.array([[3.0], [0.0]]), alpha=0.5).round(2)
    array([[2.],
           [1.]])
    """
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha}.")

    some_classes = np.array_split(scores, scores.shape[1] // CLASSES_AT_ONCE + 1, axis=1)
    return np.hstack(thread_map(partial(_iterate, W, alpha), some_classes), dtype=float)


def _iterate(W: sparse.csr_array, alpha: float, scores: np.ndarray) -> np.ndarray:
    F = scores = np.ascontiguousarray(scores, np.float32)
    step, kept = (alpha * W).astype(np.float32), np.float32(1 - alpha) * scores
    for _ in range(int(np.log(PRECISION) / np.log(alpha)) + 1):  # the error shrinks by alpha each time
        F = step @ F + kept
    return F
