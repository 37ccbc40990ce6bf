"""ESZSL (Romera-Paredes and Torr, ICML 2015): two ridge regressions in closed form."""

from collections.abc import Sequence

import numpy as np

from zslcore.numerics import group_sums, spd_solve
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.task import Task


class ESZSL(BaseLearner):
    """Scores x'V a, with Y the 0/1 class indicators and A the seen attribute rows:

        V = (X'X + gamma I)^-1 X'Y A (A'A + lam I)^-1

    The embedding is V'x, and V is `weights_`.
    """

    _tuned = ("gamma", "lam")

    def __init__(
        self,
        gamma: float | Sequence[float] = (0.1, 1, 10, 100),
        lam: float | Sequence[float] = (0.01, 0.1, 1),
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.gamma = gamma
        self.lam = lam
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _learn(self, task: Task, gamma: float, lam: float) -> None:
        A = task.seen.astype(float)
        by_attribute = spd_solve(A.T @ A + lam * np.eye(A.shape[1]), A.T).T
        self.weights_ = (task.once(_class_regressions, gamma) @ by_attribute).astype(np.float32)
        self.class_vectors_ = task.unseen

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights_


def _class_regressions(task: Task, gamma: float) -> np.ndarray:
    """(X'X + gamma I)^-1 X'Y."""
    ridged = task.gram + gamma * np.eye(len(task.gram), dtype=task.gram.dtype)
    return spd_solve(ridged, group_sums(task.X, task.codes, len(task.seen)).T)
