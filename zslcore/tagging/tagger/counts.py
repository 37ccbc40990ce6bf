"""Guess a new label on the training images, from their known labels and the counts.

A regression of one label on the others needs only their correlations, and counts give just those. So it can be fitted
with no annotation of the new label.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from zslcore.logistic import fit_sigmoid
from zslcore.tagging.cooccurrence import Cooccurrence


class CountsModel(NamedTuple):
    """What the counts say of some labels.

    Attributes
    ----------
    weights : ndarray of shape (n_known, n_labels)
        The log odds that each standardised known label adds.
    prevalence : ndarray of shape (n_labels,)
    """

    weights: np.ndarray
    prevalence: np.ndarray


def weigh_counts(counts: Cooccurrence, Z: pd.DataFrame, known_prevalence: pd.Series, labels: pd.Index) -> CountsModel:
    """Regress each label on the standardised known labels Z, from its correlations with them in the counts.

    Captions mention dogs and ignore walls. For the known labels, both the counts and the truth are at hand. So they
    choose the ridge, and show how a share of the counts becomes a share of the images.
    """
    counts, Z, k = counts.select([*Z.columns, *labels]), Z.to_numpy(), Z.shape[1]
    counted, true = counts.correlations()[:k], Z.T @ Z / len(Z)
    among_known, with_new = counted[:, :k], counted[:, k:]

    inverses = (np.linalg.inv(true + ridge * np.eye(k)) for ridge in np.logspace(-1, 2, 4))
    directions = max(inverses, key=lambda inverse: _quality(inverse, among_known, true)) @ with_new

    log_odds = logit(np.clip(counts.singles / counts.total, 1e-9, 1 - 1e-9))[:, None]
    correction = Ridge().fit(log_odds[:k], logit(known_prevalence) - log_odds[:k, 0])
    prevalence = expit(log_odds[k:, 0] + correction.predict(log_odds[k:]))

    # A logistic regression on one score sees the label only through its mean and its covariance with that score.
    # So the straight line that has the same two can stand in for the annotations.
    scores = Z @ directions
    covariance = np.sqrt(prevalence * (1 - prevalence)) * np.vecdot(directions.T, with_new.T)
    stand_ins = prevalence + scores * covariance / (scores.var(axis=0) + 1e-12)
    slopes = [fit_sigmoid(score[:, None], y)[0].item() for score, y in zip(scores.T, stand_ins.T, strict=True)]
    return CountsModel(directions * slopes, prevalence)


def _quality(inverse: np.ndarray, counted: np.ndarray, true: np.ndarray) -> float:
    """How well each known label correlates with its own guess, made from its counts with the other known labels."""
    weights = inverse @ counted
    weights -= inverse * weights.diagonal() / inverse.diagonal()  # the same regression, without the label itself
    spread = np.sqrt(np.abs(np.vecdot(weights.T, weights.T @ true)))
    return np.sum(np.vecdot(weights.T, true) / (spread + 1e-6))
