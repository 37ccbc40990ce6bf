"""From the learner's scores to probabilities, and from probabilities to tags."""

import numpy as np
from scipy.special import logit

from zslcore.tagging.logistic import logistic_posterior, shift_to

SLOPE_VARIANCE = 25.0  # wide, but it keeps the slopes finite when the scores separate the images
LEAST_SLOPE = 1e-3
F1_DISCOUNT = 0.75  # guesses are easier to predict than the truth, so the F1 expected of them is too high
MOST_TAGS = 1.8  # as a multiple of the number of images that are believed to have the label


def calibrate(learnt: np.ndarray, name: np.ndarray, truth: np.ndarray, prevalence: float) -> np.ndarray:
    """Platt scaling on two scores: the (a, b, c) with which expit(a learnt + b name + c) best fits the truth.

    Parameters
    ----------
    learnt, name : ndarray of shape (n_images,)
        The kernel regression's scores, each with its image left out, and the name's, which are zero if there is none.
    truth : ndarray of shape (n_images,)
        The answer where there is one, and the guess elsewhere.
    prevalence : float
        The mean probability to reach.
    """
    scores = np.c_[learnt, name].astype(float)
    spread = np.where(np.ptp(scores, axis=0) > 0, scores.std(axis=0), np.inf)
    design = np.c_[(scores - scores.mean(axis=0)) / spread, np.ones(len(scores))]
    slopes = logistic_posterior(design, truth, np.full(3, SLOPE_VARIANCE), logit(prevalence))[0][:2]

    # With too few positives the fit can slope downwards, which would reverse the ranking.
    slopes = np.maximum(slopes, [LEAST_SLOPE, 0]) / spread
    log_odds = scores @ slopes
    return np.append(slopes, np.mean(shift_to(log_odds, prevalence) - log_odds))


def threshold(chances: np.ndarray, n_present: float) -> float:
    """The probability from which to tag: the best for expected F1, short of tagging far more images than have it.

    For calibrated probabilities, the best threshold is half of the best F1 (Lipton, Elkan and Naryanaswamy, 2014).
    Where the scores tell little, that alone would tag every image, so `n_present` sets a limit.

    >>> round(threshold(np.array([0.9, 0.9, 0.1, 0.1]), 2), 2), threshold(np.full(100, 0.1), 10) > 0.1
    (0.34, True)
    """
    ranked = np.sort(chances)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    best = F1_DISCOUNT * expected_f1.max() / 2

    most = min(round(MOST_TAGS * n_present), len(ranked) + 1)
    limits = np.r_[1, np.nextafter(ranked.astype(np.float32), 1), 0]  # just above, so that ties stay untagged
    return float(max(best, limits[most]))
