"""Linear neighbourhood propagation (Wang and Zhang, TKDE 2008), SP-ZSR's transductive rival."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from zslcore.numerics import nearest_others
from zslcore.parallel import thread_map
from zslcore.recognition.adapter import BatchAdapter
from zslcore.recognition.simplex import convex_weights

CLASSES_AT_ONCE = 32  # few enough that their scores stay in the processor's cache


class NeighborhoodPropagation(BatchAdapter):
    """Rebuild each test image as a convex mix W of its neighbours, and spread the scores along it:

        F = alpha W F + (1 - alpha) S

    Neighbours are found in the embedding of `base`; None is `BLZSL`. A list of `alpha` is chosen
    among on held-out seen classes. As is usual in label propagation, each class's scores are first
    standardised over the batch, so that no class floods the graph. That step brings most of the gain:
    a score that is linear in the embedding is almost unchanged by a mix that rebuilds the embedding.
    """

    _tuned = ("alpha",)

    def __init__(
        self,
        base: Any = None,
        n_neighbors: int = 10,
        alpha: float | Sequence[float] = (0.3, 0.6, 0.9),
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.base = base
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _adapt(self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        alphas = [settings["alpha"] for settings in candidates]
        if wrong := [alpha for alpha in alphas if not 0 < alpha < 1]:
            raise ValueError(f"alpha must lie between 0 and 1, not {wrong[0]}.")
        n, k = len(embedding), min(self.n_neighbors, len(embedding) - 1)
        if k == 0:
            return [similarity for _ in alphas]
        points = (embedding - embedding.mean(axis=0)) / (np.sqrt(embedding.var(axis=0).sum()) or 1)
        neighbours = nearest_others(points, k)
        weights = [convex_weights(points[[i]], points[near], 1e-3) for i, near in enumerate(neighbours)]
        W = sparse.csr_array((np.ravel(weights), neighbours.ravel(), k * np.arange(n + 1)), (n, n), np.float32)
        standard = (similarity - similarity.mean(axis=0)) / (similarity.std(axis=0) + 1e-30)
        some_classes = np.array_split(standard, standard.shape[1] // CLASSES_AT_ONCE + 1, axis=1)
        return [np.hstack(thread_map(partial(_spread, W, alpha), some_classes), dtype=float) for alpha in alphas]


def _spread(W: sparse.csr_array, alpha: float, scores: np.ndarray) -> np.ndarray:
    spread = scores = np.ascontiguousarray(scores, np.float32)
    step, kept = np.float32(alpha) * W, np.float32(1 - alpha) * scores
    for _ in range(int(np.log(1e-4) / np.log(alpha)) + 1):  # the error shrinks by alpha each time
        spread = step @ spread + kept
    return spread
