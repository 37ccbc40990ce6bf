"""Guess a new label on the training images, from their known labels and the counts.

A logistic regression of one label on the others sees that label only through how often it occurs with each of them.
Counts say just that, so it can be fitted with no annotation of the new label.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from zslcore.numerics import ridged
from zslcore.tagging.cooccurrence import Cooccurrence


def weigh_counts(
    counts: Cooccurrence, Z: pd.DataFrame, known_prevalence: pd.Series, labels: pd.Index, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log odds (n_known, n_labels) that each standardised known label in Z adds, and each label's prevalence.

    They are added to `offset`, the centred log odds that names give, and so count only what a name has not said.

    Captions mention dogs and ignore walls. For the known labels, both the counts and the truth are at hand. So they
    choose the ridge, and show how a share of the counts becomes a share of the images.
    """
    counts, Z, k = counts.select([*Z.columns, *labels]), Z.to_numpy(), Z.shape[1]
    among_known, with_new = np.hsplit(counts.correlations()[:k], [k])
    true = Z.T @ Z / len(Z)
    ridge = max(np.logspace(-2, 2, 5), key=lambda ridge: _quality(ridge, among_known, true))

    of_known, of_new = np.split(logit(np.clip(counts.singles / counts.total, 1e-9, 1 - 1e-9)), [k])
    correction = Ridge().fit(of_known[:, None], logit(known_prevalence) - of_known)
    prevalence = expit(of_new + correction.predict(of_new[:, None]))
    return logistic_from_moments(Z, with_new, prevalence, ridge, offset), prevalence


def logistic_from_moments(
    Z: np.ndarray, correlation: np.ndarray, prevalence: np.ndarray, ridge: float, offset: np.ndarray
) -> np.ndarray:
    """The weights w (n_known, n_labels) that minimise, with a bias b for each label y::

    mean log(1 + exp(w.z + b + offset)) - w.E[y z] - b E[y] + ridge var(y) |w|^2 / 2
    """
    variance, design = prevalence * (1 - prevalence), np.c_[Z, np.ones(len(Z))]
    moments = np.vstack([correlation * np.sqrt(variance), prevalence])
    penalty = ridge * variance * (np.arange(len(moments)) < len(correlation))[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(moments.shape)
        log_odds = design @ weights + offset
        value = np.logaddexp(0, log_odds).mean(axis=0) + np.sum(weights * (penalty * weights / 2 - moments), axis=0)
        gradient = design.T @ expit(log_odds) / len(design) + penalty * weights - moments
        return np.sum(value / variance), np.ravel(gradient / variance)  # so that rare labels count equally

    start = np.vstack([0 * correlation, logit(prevalence)])
    return minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", tol=1e-7).x.reshape(moments.shape)[:-1]


def _quality(ridge: float, counted: np.ndarray, true: np.ndarray) -> float:
    """How well each known label correlates with a linear guess, made from its counts with the other known labels."""
    inverse = np.linalg.inv(ridged(true, ridge))
    weights = inverse @ counted
    weights -= inverse * weights.diagonal() / inverse.diagonal()  # the same regression, without the label itself
    variance = np.sum(weights * (true @ weights), axis=0)
    return np.sum(np.sum(weights * true, axis=0) / np.sqrt(variance + 1e-9))
