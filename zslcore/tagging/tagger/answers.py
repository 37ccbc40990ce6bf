"""What yes and no say about a label: a Gaussian process whose mean is the guess.

    log odds(x) = guess(x) + b + DEVIATION w.(features(x) - their mean),    with b and w from N(0, 1)

An answer moves the images that look like its own, and all the images a little. With no answer, the guess stands.
"""

import numpy as np
from scipy.special import expit

from zslcore.logistic import logistic_regression, shift_for
from zslcore.tagging.tagger.kernel import KernelFeatures

DEVIATION = 4.0  # in log odds: how wrong the guess may be about one kind of image
N_CANDIDATES = 300  # the most uncertain images, among which the questions are chosen


class Posterior:
    """The belief about one label after its answers, by Laplace's approximation.

    Parameters
    ----------
    features : KernelFeatures
    guess : ndarray of shape (n_images,)
        The log odds before any answer.
    rows, answers : ndarray of shape (n_answers,)
        The answered images, and their 1 or 0.
    prevalence : float
        The mean probability, before the answers and after them, if the user stated it. Otherwise NaN.

    Attributes
    ----------
    weights, bias
        The answers add `features.values @ weights + bias` to the guess.
    log_odds : ndarray of shape (n_images,)
    left_out : ndarray of shape (n_images,)
        The same, with each answered image scored as if its own answer had not been given.
    """

    def __init__(
        self, features: KernelFeatures, guess: np.ndarray, rows: np.ndarray, answers: np.ndarray, prevalence: float
    ) -> None:
        self.features, self.answers = features, answers

        # (b, w) can move only within the span of the answered images, so the regression is solved there.
        self.span, triangle = np.linalg.qr(self._design(rows).T)
        mode, hessian = logistic_regression(triangle.T, answers, guess[rows] + _shift(guess, prevalence))
        self.covariance = np.linalg.inv(hessian)

        b_and_w = self.span @ mode
        self.weights = (DEVIATION * b_and_w[1:]).astype(np.float32)
        self.bias = b_and_w[0] - features.mean @ self.weights
        self.log_odds = guess + self.bias + (features.values @ self.weights if len(rows) else 0)

        shift = _shift(self.log_odds, prevalence)
        self.bias += shift
        self.log_odds += shift

        chances, variance = expit(self.log_odds[rows]), np.vecdot(triangle.T @ self.covariance, triangle.T)
        self.left_out = self.log_odds.copy()
        self.left_out[rows] -= variance * (answers - chances) / np.maximum(1 - variance * chances * (1 - chances), 1e-3)

    def most_informative(self, rows: np.ndarray, log_odds: np.ndarray, n: int) -> np.ndarray:
        """Pick n of these images. Each in turn is the one whose answer would most reduce the variance of the rest."""
        rows = rows[np.argsort(np.abs(log_odds[rows]), kind="stable")[: n + N_CANDIDATES]]
        information = np.maximum(expit(log_odds[rows]) * expit(-log_odds[rows]), 1e-9)

        design = self._design(rows)
        within = design @ self.span
        covariance = design @ design.T - within @ within.T + within @ self.covariance @ within.T

        picked: list[int] = []
        for _ in rows[:n]:
            answer_variance = covariance.diagonal() + 1 / information
            reduction = covariance**2 @ information / answer_variance
            reduction[picked] = -np.inf
            best = int(reduction.argmax())
            picked.append(best)
            covariance -= np.outer(covariance[best], covariance[best]) / answer_variance[best]
        return rows[picked]

    def _design(self, rows: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(rows)), DEVIATION * (self.features.values[rows] - self.features.mean)]


def _shift(log_odds: np.ndarray, prevalence: float) -> float:
    return 0.0 if np.isnan(prevalence) else shift_for(log_odds, prevalence)
