"""Semantic similarity embedding (Zhang and Saligrama, ICCV 2015), in its ReLU form."""

from collections.abc import Sequence

import numpy as np

from zslcore.parallel import thread_map
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.simplex import convex_weights
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs

MOST_PAIRS = 3000  # each class competes with its most similar rivals, up to this many pairs in all
TEMPLATE_STEP = 0.02  # as a share of the templates' size


class SSE(BaseLearner):
    """Both classes and images become mixtures of the seen classes:

        S(x, c) = sum_s z_cs <w, max(0, x - v_s)>

    z_c is c's convex mix of seen attribute rows, smoothed by `ridge`. The template v_s starts at class
    s's mean. w is a max-margin fit in which each class's mean image must prefer its own class to each
    rival by 1 - cos(z_c, z_rival); it alternates with small steps on the templates.

    A reimplementation: the paper's constraints on single images are left out, and w may be negative.
    """

    _tuned = ("C", "ridge")

    def __init__(
        self,
        C: float | Sequence[float] = (0.01, 0.1, 1),
        ridge: float | Sequence[float] = 0.03,
        n_iter: int = 2,
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.n_iter = n_iter
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, C: float, ridge: float) -> None:
        z = convex_weights(task.seen, task.seen, ridge).astype(np.float32)
        self.class_vectors_ = convex_weights(task.unseen, task.seen, ridge)
        overlap = z @ z.T / np.outer(*2 * [np.linalg.norm(z, axis=1)])
        n_rivals = min(len(z) - 1, max(3, MOST_PAIRS // len(z)))
        rivals = np.argsort(2 * np.eye(len(z)) - task.seen @ task.seen.T, axis=1)[:, :n_rivals]
        contrasts, margins = z[:, None] - z[rivals], 1 - np.take_along_axis(overlap, rivals, axis=1)
        self.templates_ = task.means.copy()
        for step in range(self.n_iter + 1):
            leads = np.array([self._lead(c, mean) for c, mean in zip(contrasts, task.means, strict=True)])
            self.weights_ = _rank(leads.reshape(margins.size, -1), margins.ravel(), C)
            if step < self.n_iter:
                slack = np.maximum(margins - leads @ self.weights_, 0)
                blame = np.einsum("cr,crs->cs", slack, contrasts)
                gradient = self.weights_ * np.array(
                    [b[b != 0] @ (task.means[b != 0] > v) for b, v in zip(blame.T, self.templates_, strict=True)]
                )
                size = TEMPLATE_STEP * np.linalg.norm(self.templates_) / (np.linalg.norm(gradient) + 1e-12)
                self.templates_ -= size * gradient

    def _lead(self, contrasts: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """What w multiplies to give one class's lead over each rival, for that class's mean image."""
        mixed = contrasts.any(axis=0)  # a mix uses few of the seen classes
        return contrasts[:, mixed] @ np.maximum(mean - self.templates_[mixed], 0)

    def _embed(self, X: np.ndarray) -> np.ndarray:
        def embed(block: np.ndarray) -> np.ndarray:
            # max(0, x - v) = max(x, v) - v, which saves a pass over the data.
            return np.array([np.maximum(block, v) @ self.weights_ for v in self.templates_]).T

        blocks = np.array_split(X, X.size // 200_000 + 1)
        embedding = np.vstack(thread_map(embed, blocks)) - self.templates_ @ self.weights_
        # The part that all templates share changes no image's class, but would swamp the clustering.
        return embedding - embedding.mean(axis=1, keepdims=True)


def _rank(leads: np.ndarray, margins: np.ndarray, C: float) -> np.ndarray:
    """The w with w.lead >= margin, as an SVM. Flipping every other example leaves its bias no use."""
    positive = np.arange(len(leads)) % 2 == 0
    svm = LinearSVMs(C, tol=1e-3).fit(np.where(positive[:, None], leads, -leads), positive, margins)
    return svm.coef_[0].astype(np.float32)
