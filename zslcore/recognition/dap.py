"""Direct attribute prediction (Lampert, Nickisch and Harmeling, PAMI 2014)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from zslcore.numerics import fit_sigmoids
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs, linear_scores


class DAP(BaseLearner):
    """Predict each attribute, then rank classes by the product of posterior-to-prior ratios:

        S(x, c) = sum_m log p(a_m = a_cm | x) - log p(a_m = a_cm)

    An attribute is present where it exceeds its mean over the seen classes. Each gets an SVM, which
    is calibrated on a fifth of the images. The embedding is the attributes' probabilities.
    """

    _tuned = ("C",)

    def __init__(
        self, C: float | Sequence[float] = (0.1, 1), n_validation_classes: int | None = None, random_state: int = 0
    ) -> None:
        self.C = C
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _learn(self, task: Task, C: float) -> None:
        threshold = task.seen.mean(axis=0)
        present = task.seen > threshold
        varies = present.any(axis=0) & ~present.all(axis=0)
        if not varies.any():
            raise ValueError("No attribute differs between the seen classes.")
        present, self.class_vectors_ = present[:, varies], (task.unseen > threshold)[:, varies].astype(float)
        self.prior_ = present.mean(axis=0)
        calibrating = np.random.default_rng(self.random_state).permutation(len(task.X)) % 5 == 0
        svm = LinearSVMs(C, tol=1e-3).fit(task.X[~calibrating], present[task.codes[~calibrating]])
        slope, bias = fit_sigmoids(svm.decision_function(task.X[calibrating]), present[task.codes[calibrating]])
        self.weights_, self.bias_ = slope[:, None] * svm.coef_, slope * svm.intercept_ + bias

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return expit(linear_scores(X, self.weights_, self.bias_))

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        p, has = np.clip(embedding, 1e-6, 1 - 1e-6), self.class_vectors_
        return np.log(p / self.prior_) @ has.T + np.log((1 - p) / (1 - self.prior_)) @ (1 - has).T
