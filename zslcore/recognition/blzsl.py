"""BL-ZSL, the baseline of Zhang and Saligrama (ECCV 2016, section 2.3)."""

from collections.abc import Sequence

import numpy as np

from zslcore.recognition.base import BaseLearner
from zslcore.recognition.simplex import convex_weights
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs, linear_scores

TINY_RIDGE = 1e-6  # Eq. 13 has many solutions when seen classes outnumber attributes


class BLZSL(BaseLearner):
    """An unseen class is a mixture of seen ones, and its score is that mixture of their SVMs' scores.

        S(x, c) = phi_s(c) . W x        (Eq. 12)

    phi_s(c), in `class_vectors_`, is the convex mix of seen attribute rows nearest to c's (Eq. 13).
    W, in `weights_`, is one SVM per seen class against the rest, with C = `rho` (Eq. 14, with its lost
    "1 -" restored, the squared hinge and a bias).

    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = BLZSL().fit([[1, 0], [0, 1]], ["horse", "tiger"], attributes)
    >>> model.predict([[0.2, 0.9]]).tolist()
    ['lynx']
    """

    _tuned = ("rho",)

    def __init__(
        self,
        rho: float | Sequence[float] = (0.01, 0.1, 1),
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.rho = rho
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _learn(self, task: Task, rho: float) -> None:
        self.class_vectors_ = convex_weights(task.unseen, task.seen, TINY_RIDGE)
        svm = LinearSVMs(rho, tol=1e-3).fit(task.X, task.one_hot)
        self.weights_, self.bias_ = svm.coef_, svm.intercept_

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return linear_scores(X, self.weights_, self.bias_)
