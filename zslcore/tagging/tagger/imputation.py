"""Guess an unseen label on the training images, from their known labels and the counts.

A logistic model of one label given the others depends on the data only through how often it
occurs with each of them. Counts say just that, so the model can be fitted with no annotation.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from zslcore.numerics import signed_root, unit_rows
from zslcore.parallel import one_blas_thread, thread_map
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.descriptions import annotated_rows, typical_prevalence
from zslcore.tagging.prevalence import FEWEST_LABELS

RIDGE = 0.01
RIDGE_PER_NOISE = 200
TUNED_PAIRS = 100  # that ridge suits about this many noisy correlations a label
TARGETS_AT_ONCE = 32  # each target is a problem of its own; solving several together only saves passes
RAREST = 1e-9


class Moments(NamedTuple):
    """What is believed about each target label in the training images.

    Attributes
    ----------
    prevalence : ndarray of shape (n_targets,)
    prevalence_noise : ndarray of shape (n_targets,)
        The variance of the error in its log odds.
    correlation : ndarray of shape (n_targets, n_known)
    noise : ndarray of shape (n_targets,)
        The variance of the correlations' errors. It is infinite where nothing is known.
    """

    prevalence: np.ndarray
    prevalence_noise: np.ndarray
    correlation: np.ndarray
    noise: np.ndarray

    def of(self, rows: np.ndarray) -> "Moments":
        """The moments of some of the targets."""
        return Moments(*(part[rows] for part in self))


def standardise(known: pd.DataFrame) -> np.ndarray:
    """Labels with mean 0 and variance 1. What is not annotated counts as average."""
    return ((known - known.mean()) / known.std(ddof=0)).fillna(0).to_numpy(np.float32)


def correlations(both: np.ndarray, rates: np.ndarray, known_rates: np.ndarray) -> np.ndarray:
    """Pearson's correlation of 0/1 labels, from the shares of images with each and with both. Zero if one is constant.

    >>> correlations(np.array([[0.5, 0.25, 0.0]]), np.array([0.5]), np.array([0.5, 0.5, 0.5]))
    array([[ 1.,  0., -1.]])
    """
    spread = np.sqrt(np.outer(rates * (1 - rates), known_rates * (1 - known_rates)))
    return (both - np.outer(rates, known_rates)) / np.where(spread > 0, spread, np.inf)


def moments_from_counts(
    counts: Cooccurrence, known: pd.DataFrame, among_known: np.ndarray, targets: pd.Index, translate: bool = True
) -> Moments:
    """Translate a source's counts into prevalences and correlations in the training images.

    Captions mention dogs and ignore walls. But for pairs of known labels both the source's figure and the truth,
    `among_known`, are at hand. So a small regression learns the translation, and its error says how far to trust
    the source. Counts from the training images themselves pass through unchanged.
    """
    k = known.shape[1]
    rates, predictors = _source_figures(counts, known.columns, targets, among_known)
    mentioned = rates[:k] > 0
    pairs = mentioned[:, None] & ~np.eye(k, dtype=bool)
    true_log_odds = logit(known.mean().to_numpy(float))

    correlation = predictors[..., 0]
    log_odds = logit(np.clip(rates, RAREST, 1 - RAREST))
    if translate and mentioned.sum() >= FEWEST_LABELS:
        correlation = predictors @ np.linalg.lstsq(predictors[:k][pairs], among_known[pairs])[0]
        line = np.c_[log_odds - log_odds[:k][mentioned].mean(), np.ones(len(rates))]
        log_odds = line @ np.linalg.lstsq(line[:k][mentioned], true_log_odds[mentioned])[0]

    def noise(errors: np.ndarray) -> np.ndarray:
        mean_square = np.sum(errors**2) / max(len(errors), 1)
        return np.where((rates[k:] > 0) & mentioned.any(), mean_square, np.inf)

    prevalence_noise = noise((log_odds[:k] - true_log_odds)[mentioned])
    return Moments(
        expit(log_odds[k:]), prevalence_noise, correlation[k:], noise((correlation[:k] - among_known)[pairs])
    )


def _source_figures(
    counts: Cooccurrence, known: pd.Index, targets: pd.Index, among_known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For the known labels and then the targets: their rates in the source, and four figures for each known label."""
    k = len(known)
    where = pd.Index(counts.labels).get_indexer(known.append(targets))
    total = counts.total or 1
    rates = np.where(where >= 0, counts.singles[where], 0) / total  # one that the counts lack is never mentioned

    both = counts.pairs[where][:, where[:k]] / total
    both = np.minimum(both, np.minimum.outer(rates, rates[:k]))  # hit counts need not add up
    different = where[:, None] != where[:k]

    correlation = different * correlations(both, rates, rates[:k])
    dice = different * both / np.maximum(rates[:, None] + rates[:k], RAREST)
    # This fills the source's gaps: a label goes with the companions of its companions.
    second_hand = dice @ (among_known - np.diag(among_known.diagonal()))
    return rates, np.stack([correlation, signed_root(correlation), unit_rows(dice), unit_rows(second_hand)], axis=-1)


def fit_logistic(
    Z: np.ndarray, moments: Moments, allowed: np.ndarray, offsets: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The logistic models whose predictions on the standardised labels Z have the given moments.

        minimise  mean_i log(1 + exp(offset_i + w.z_i + b)) - w.E[y z] - b E[y] + ridge |w|^2 / 2

    That is logistic regression's loss, in which y appears only through the two expectations. The noisier they are,
    the stronger the ridge. `allowed` (targets, known) marks the weights that may differ from zero.

    Returns the weights (targets, known) and the biases.
    """
    # Most images lack most labels, so the design is the row of an image with none, plus a sparse matrix.
    absent = np.append(Z.min(axis=0), np.float32(1))
    present = sparse.csr_array(Z - absent[:-1])
    present.resize(len(Z), len(absent))

    def fit_some(rows: np.ndarray) -> np.ndarray:
        offset = np.float32(0) if offsets is None else offsets[:, rows]
        return _match_moments(absent, present, moments.of(rows), allowed[rows], offset)

    groups = np.array_split(np.arange(len(allowed)), len(allowed) // TARGETS_AT_ONCE + 1)
    weights = np.vstack(thread_map(fit_some, groups))
    return weights[:, :-1], weights[:, -1]


def _match_moments(
    absent: np.ndarray, present: sparse.csr_array, moments: Moments, allowed: np.ndarray,
    offset: np.ndarray | np.float32,
) -> np.ndarray:  # fmt: skip
    """Solve a few targets together. The last weight of each is its bias."""
    p = moments.prevalence[:, None]
    variance = p * (1 - p)
    wanted = np.c_[moments.correlation * np.sqrt(variance), p]
    free = np.c_[allowed, np.ones(len(p))]
    ridge = np.c_[(RIDGE + RIDGE_PER_NOISE * moments.noise[:, None]) * variance * allowed, np.zeros(len(p))]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(wanted.shape)
        log_odds = offset + present @ weights.T.astype(np.float32) + (weights @ absent).astype(np.float32)
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        chances = np.exp(log_odds - softplus)

        value = softplus.mean(axis=0, dtype=float) + (weights * (ridge * weights / 2 - wanted)).sum(axis=1)
        reached = (present.T @ chances).T / len(chances) + np.outer(chances.mean(axis=0, dtype=float), absent)
        gradient = free * (reached - wanted + ridge * weights)
        return float((value / variance[:, 0]).sum()), (gradient / variance).ravel()  # so rare labels count equally

    start = np.c_[np.zeros(allowed.shape), logit(p)]
    with one_blas_thread():  # NumPy's and SciPy's threads take turns here, and would wait on each other
        found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 150, "ftol": 1e-6})
    return found.x.reshape(wanted.shape)


def complete_counts(together: pd.DataFrame, totals: pd.Series, Y: pd.DataFrame) -> Cooccurrence:
    """Full counts from a partial table. A logistic model that matches the counted pairs fills in the rest.

    Parameters
    ----------
    together : DataFrame of shape (n_new, n_known)
        How many of the images counted with each new label had each known one. NaN is a pair that was not counted.
    totals : Series of shape (n_new,)
        How many images were counted with each new label.
    Y : DataFrame of shape (n_images, n_known)
        The training images' known labels.

    Returns
    -------
    Cooccurrence
    """
    Y = Y.iloc[annotated_rows(Y)]
    Y = Y.fillna(Y.mean()).fillna(0)
    known = Y.loc[:, Y.max() > Y.min()]
    shares = together.div(totals, axis=0).reindex(columns=known.columns).to_numpy(float)
    counted = ~np.isnan(shares)

    # The table does not say out of how many images it was counted, so the label is taken as typical.
    p = np.full(len(shares), typical_prevalence(known))
    correlation = np.nan_to_num(correlations(p[:, None] * shares, p, known.mean().to_numpy(float)))
    noise = p / totals.to_numpy() * counted.sum(axis=1) / TUNED_PAIRS

    Z = standardise(known)
    weights, biases = fit_logistic(Z, Moments(p, np.full(len(p), np.inf), correlation, noise), counted)
    chances = pd.DataFrame(expit(Z @ weights.T + biases), Y.index, together.index)
    return Cooccurrence.from_chances(Y.join(chances), dict.fromkeys(together.index, "partial counts"))
