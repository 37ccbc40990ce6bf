"""Small logistic regressions with a Gaussian prior, which the tagger's steps share."""

import numpy as np
from scipy.special import expit, logit

from zslcore.numerics import spd_inverse, spd_solve

MOST_STEPS = 50
TOLERANCE = 1e-3


def logistic_posterior(
    design: np.ndarray, y: np.ndarray, prior_variance: np.ndarray, offset: np.ndarray | float = 0.0,
    sample_weight: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Laplace's approximation to the posterior of w, where P(y = 1) = expit(offset + design @ w).

    Parameters
    ----------
    design : ndarray of shape (n_images, n_weights)
        There may be no rows, which leaves the prior.
    y : ndarray of shape (n_images,)
        0, 1 or a probability.
    prior_variance : ndarray of shape (n_weights,)
        The prior's mean is zero.
    offset, sample_weight : ndarray of shape (n_images,) or float
        Each image's log odds at w = 0, and how many images it stands for.

    Returns
    -------
    mode : ndarray of shape (n_weights,)
    covariance : ndarray of shape (n_weights, n_weights)
    """
    mode = np.zeros(design.shape[1])
    if not len(design):
        return mode, np.diag(prior_variance)

    def loss(w: np.ndarray) -> float:
        log_odds = offset + design @ w
        return np.sum(sample_weight * (np.logaddexp(0, log_odds) - y * log_odds)) + w @ (w / prior_variance) / 2

    for _ in range(MOST_STEPS):
        chances = expit(offset + design @ mode)
        gradient = design.T @ (sample_weight * (chances - y)) + mode / prior_variance
        scaled = design * np.sqrt(sample_weight * chances * (1 - chances))[:, None]
        hessian = scaled.T @ scaled + np.diag(1 / prior_variance)

        step, before = spd_solve(hessian, gradient), loss(mode)
        while loss(mode - step) > before + TOLERANCE:  # far from the mode, Newton's step overshoots
            step /= 2
        mode -= step
        if step @ gradient < TOLERANCE:
            break
    return mode, spd_inverse(hessian)


def shift_to(log_odds: np.ndarray, prevalence: np.ndarray | float) -> np.ndarray:
    """Add to each column the one number that makes its mean probability the given prevalence.

    >>> expit(shift_to(np.array([-1.0, 0.0, 4.0]), 0.2)).mean().round(3)
    np.float64(0.2)
    """
    shifted = log_odds - log_odds.mean(axis=0) + logit(prevalence).astype(log_odds.dtype)
    for _ in range(MOST_STEPS):
        chances = expit(shifted)
        slope = np.maximum((chances * (1 - chances)).mean(axis=0), np.finfo(np.float32).tiny)
        step = np.clip((prevalence - chances.mean(axis=0)) / slope, -1, 1)
        shifted += step
        if np.abs(step).max(initial=0) < TOLERANCE:
            break
    return shifted
