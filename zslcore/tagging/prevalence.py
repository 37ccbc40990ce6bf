"""How common is a label that nobody has counted? Each source gives a Gaussian belief about its log odds.

A source's variance is its error on the known labels, where the truth is at hand. The most precise source is the prior,
which `answers.py` then updates.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

DEFAULT_PREVALENCE = 0.1  # with no known label to go by
DEFAULT_VARIANCE = 1.5**2  # which puts two labels in three between 2% and 33%
FEWEST_LABELS = 8  # for a regression over the known labels
TRAITS_RIDGE = 4.0
N_COMPANIONS = 3


class Belief(NamedTuple):
    """For each target, the mean and the variance of its prevalence's log odds. Infinite variance says nothing."""

    log_odds: np.ndarray
    variance: np.ndarray

    def only(self, labels: np.ndarray) -> "Belief":
        """The same belief about the marked labels, and none about the others."""
        return Belief(self.log_odds, np.where(labels, self.variance, np.inf))


def most_precise(beliefs: Mapping[str, Belief]) -> tuple[Belief, list[str]]:
    """For each target, the belief with the least variance and its name. Ties go to the first."""
    log_odds, variance = np.array(list(beliefs.values())).transpose(1, 0, 2)
    best, each = variance.argmin(axis=0), np.arange(variance.shape[1])
    return Belief(log_odds[best, each], variance[best, each]), np.array(list(beliefs))[best].tolist()


def as_stated(shares: np.ndarray) -> Belief:
    """The user is believed. NaN is a label that they said nothing of."""
    return Belief(logit(shares), np.zeros(len(shares))).only(~np.isnan(shares))


def like_known_labels(known: pd.DataFrame, n_targets: int) -> Belief:
    """A label is as common as the known ones are, with the default counted as one of them."""
    log_odds = np.append(logit(known.mean().to_numpy(float)), logit(DEFAULT_PREVALENCE))
    variance = (len(log_odds) * log_odds.var() + DEFAULT_VARIANCE) / len(log_odds)
    return Belief(np.full(n_targets, log_odds.mean()), np.full(n_targets, variance * (1 + 1 / len(log_odds))))


def from_annotations(known: pd.DataFrame, targets: pd.Index, n_images: int) -> Belief:
    """A known label's annotations are a sample of the images, and leave no doubt if they cover them all."""
    yes, size = known.sum().reindex(targets).to_numpy(float), known.count().reindex(targets).to_numpy(float)
    variance = (1 / yes + 1 / (size - yes)) * (1 - size / n_images)
    return Belief(logit(yes / size), variance).only(targets.isin(known.columns))


def companions(correlation: np.ndarray, known_log_odds: np.ndarray) -> np.ndarray:
    """How common each label's companions are: the known labels that go most with it, and the one that goes least.

    `correlation` is (labels, known), with NaN where a label meets itself. Common labels keep common company.
    """
    closest = np.argsort(-correlation, axis=1, kind="stable")[:, :N_COMPANIONS]
    farthest = np.argsort(correlation, axis=1, kind="stable")[:, :1]
    return np.hstack([np.sort(known_log_odds[closest], axis=1), known_log_odds[farthest]])


def by_regression(known_traits: np.ndarray, known_log_odds: np.ndarray, traits: np.ndarray) -> Belief:
    """Learn on the known labels how prevalence follows from a label's traits, and apply it to the targets'."""
    if len(known_log_odds) < FEWEST_LABELS:
        return Belief(np.zeros(len(traits)), np.full(len(traits), np.inf))

    regression = RidgeCV([TRAITS_RIDGE], store_cv_results=True)
    model = make_pipeline(StandardScaler(), regression).fit(known_traits, known_log_odds)
    log_odds = np.clip(model.predict(traits), known_log_odds.min(), known_log_odds.max())
    return Belief(log_odds, np.full(len(traits), regression.cv_results_.mean()))  # the leave-one-out error
