"""Small logistic regressions, with a Gaussian prior and any offset."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from zslcore.numerics import ridged

MOST_STEPS = 50
TOLERANCE = 1e-3


def logistic_regression(
    design: np.ndarray, y: np.ndarray, offset: np.ndarray | float = 0.0, prior_variance: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest w, where P(y = 1) = expit(offset + design @ w), by Newton's method.

    Parameters
    ----------
    design : ndarray of shape (n_images, n_weights)
    y : ndarray of shape (n_images,)
        0, 1 or a probability.
    offset : ndarray of shape (n_images,) or float, default 0
        Each image's log odds at w = 0.
    prior_variance : float, default 1
        Of each weight, around zero.

    Returns
    -------
    w : ndarray of shape (n_weights,)
    hessian : ndarray of shape (n_weights, n_weights)
        Its inverse is the covariance of w, by Laplace's approximation.
    """
    design, w = design.astype(float), np.zeros(design.shape[1])

    def loss(w: np.ndarray) -> float:
        log_odds = offset + design @ w
        return np.sum(np.logaddexp(0, log_odds) - y * log_odds) + w @ w / prior_variance / 2

    for _ in range(MOST_STEPS):
        chances = expit(offset + design @ w)
        gradient = design.T @ (chances - y) + w / prior_variance
        hessian = ridged(design.T * (chances * (1 - chances)) @ design, 1 / prior_variance)

        step, before = np.linalg.solve(hessian, gradient), loss(w)
        while loss(w - step) > before + TOLERANCE:  # far from the optimum, Newton's step overshoots
            step /= 2
        w -= step
        if step @ gradient < TOLERANCE:
            break
    return w, hessian


def fit_sigmoid(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Platt scaling: the slopes and the bias with which expit(scores @ slopes + bias) fits y best.

    `scores` is (n_images, n_scores). A weak prior keeps the slopes finite when the scores separate the images.
    """
    centre, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-6
    w, _ = logistic_regression(np.c_[(scores - centre) / spread, np.ones(len(y))], y, prior_variance=25)
    slopes = w[:-1] / spread
    return slopes, w[-1] - slopes @ centre


def shift_for(log_odds: np.ndarray, prevalence: float) -> float:
    """The number to add to the log odds so that their mean probability is the prevalence.

    >>> round(shift_for(np.zeros(3), 0.75), 3)  # log 3
    1.099
    """
    share, reach = np.clip(prevalence, 1e-9, 1 - 1e-6), np.abs(log_odds).max() + 25
    return brentq(lambda shift: expit(log_odds + shift).mean(dtype=float) - share, -reach, reach, xtol=1e-4)
