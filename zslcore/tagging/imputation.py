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

from zslcore.numerics import by_blocks, signed_root, unit_rows
from zslcore.parallel import one_blas_thread, thread_map
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.descriptions import typical_prevalence

RIDGE = 0.01
RIDGE_PER_NOISE = 200
TARGETS_AT_ONCE = 32  # each target is a problem of its own; solving several together only saves passes
TRANSLATION_LABELS = 8  # fewer known labels in the source are too few to learn a translation from


class Moments(NamedTuple):
    """What is believed about each target label in the training images."""

    prevalence: np.ndarray  # (targets,)
    correlation: np.ndarray  # (targets, known)
    noise: np.ndarray  # (targets,): the variance of the correlations' errors


def standardise(known: pd.DataFrame) -> np.ndarray:
    """Labels with mean 0 and variance 1. What is not annotated counts as average."""
    return ((known - known.mean()) / known.std(ddof=0)).fillna(0).to_numpy(np.float32)


def moments_from_counts(counts: Cooccurrence, known: pd.DataFrame, targets: list, translate: bool = True) -> Moments:
    """Translate a source's counts into correlations in the training images.

    Captions mention dogs and ignore walls. But for pairs of known labels both the source's figure and
    the truth are at hand, so a small regression learns the translation, and its error says how far to
    trust the source. Counts from the training images themselves pass through unchanged.
    """
    k, Z = known.shape[1], standardise(known)
    truth, true_rate = (Z.T @ Z).astype(float) / len(Z), known.mean().to_numpy(float)
    # A label that the counts lack is treated as one that they never mention.
    where = pd.Index(counts.labels).get_indexer(pd.Index([*known.columns, *targets]))
    total = counts.total or 1
    rate = np.where(where >= 0, counts.singles[where], 0) / total
    both = np.minimum(counts.pairs[where][:, where[:k]] / total, np.minimum.outer(rate, rate[:k]))
    usable = np.outer(rate > 0, rate[:k] > 0) & (where[:, None] != where[:k])
    spread = np.sqrt(np.maximum(rate * (1 - rate), 1e-12))
    phi = usable * (both - np.outer(rate, rate[:k])) / np.outer(spread, spread[:k])
    dice = usable * both / np.maximum(rate[:, None] + rate[:k], 1e-300)
    others = truth - np.diag(truth.diagonal())
    # The last clue fills the source's gaps: a label goes with the companions of its companions.
    clues = np.stack([phi, signed_root(phi), unit_rows(dice), unit_rows(dice @ others)], axis=-1)
    pairs, mentioned = (rate[:k, None] > 0) & ~np.eye(k, dtype=bool), rate[:k] > 0
    log_odds = logit(np.clip(rate, 1e-9, 1 - 1e-9))
    correlation, prevalence = phi, log_odds
    if translate and mentioned.sum() >= TRANSLATION_LABELS:
        correlation = clues @ np.linalg.lstsq(clues[:k][pairs], truth[pairs])[0]
        line = np.c_[log_odds - log_odds[:k][mentioned].mean(), np.ones(len(rate))]
        prevalence = line @ np.linalg.lstsq(line[:k][mentioned], logit(true_rate[mentioned]))[0]
    error = np.mean((correlation[:k] - truth)[pairs] ** 2) if pairs.any() else 0.0
    unknown = np.mean(others**2) + 1e-3 if k else 1.0
    noise = np.where(rate[k:] > 0, error, unknown)
    return Moments(np.where(rate[k:] > 0, expit(prevalence[k:]), np.nan), correlation[k:], noise)


def add_examples(moments: Moments, known: pd.DataFrame, examples: np.ndarray) -> Moments:
    """Average the counts' correlations with those of the annotated positives, each by its reliability."""
    Z, n = standardise(known), len(known)
    positives = (examples == 1) & known.notna().any(axis=1).to_numpy()[:, None]
    n_positive, n_annotated = (examples == 1).sum(axis=0), (~np.isnan(examples)).sum(axis=0)
    # A few examples are picked, not sampled, so they say little about how common a label is.
    guess = np.where(np.isnan(moments.prevalence), typical_prevalence(known), moments.prevalence)
    coverage = (n_annotated / n) ** 2
    prevalence = coverage * n_positive / np.maximum(n_annotated, 1) + (1 - coverage) * guess
    prevalence = np.clip(prevalence, np.maximum(n_positive, 0.5) / (n + 1), 1 - 0.5 / n)
    odds, count = prevalence / (1 - prevalence), positives.sum(axis=0)
    observed = np.sqrt(odds)[:, None] * (positives.T @ Z) / np.maximum(count, 1)[:, None]
    trust = moments.noise * count / (moments.noise * count + odds)
    correlation = moments.correlation + trust[:, None] * (observed - moments.correlation)
    return Moments(prevalence, correlation, moments.noise * (1 - trust))


def fit_logistic(Z: np.ndarray, moments: Moments, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logistic models whose predictions on Z have the given moments: weights (targets, known), biases.

    The noisier the moments, the stronger the ridge. `allowed` keeps a label from predicting itself.
    """
    # Most images lack most labels, so the design is the row of an image with none, plus a sparse matrix.
    absent = np.append(Z.min(axis=0), np.float32(1))
    present = sparse.csr_array(Z - absent[:-1])
    present.resize(len(Z), len(absent))

    def fit_some(rows: np.ndarray) -> np.ndarray:
        return _match_moments(absent, present, Moments(*(part[rows] for part in moments)), allowed[rows])

    groups = np.array_split(np.arange(len(allowed)), len(allowed) // TARGETS_AT_ONCE + 1)
    weights = np.vstack(thread_map(fit_some, groups))
    return weights[:, :-1], weights[:, -1]


def logistic_chances(Z: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """What those models give each image: (n, targets)."""
    return by_blocks(lambda block: expit(block @ weights.T + biases).astype(np.float32), Z)


def _match_moments(absent: np.ndarray, present: sparse.csr_array, moments: Moments, allowed: np.ndarray) -> np.ndarray:
    p = moments.prevalence[:, None]
    variance = p * (1 - p)
    wanted = np.c_[moments.correlation * np.sqrt(variance), p]
    free = np.c_[allowed, np.ones(len(p))]
    ridge = np.c_[(RIDGE + RIDGE_PER_NOISE * moments.noise[:, None]) * variance * allowed, np.zeros(len(p))]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(wanted.shape)
        scores = present @ weights.T.astype(np.float32) + (weights @ absent).astype(np.float32)
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        chances, partition = np.exp(scores - softplus), softplus.mean(axis=0, dtype=float)[:, None]
        value = partition + (weights * (ridge * weights / 2 - wanted)).sum(axis=1, keepdims=True)
        reached = (present.T @ chances).T / len(scores) + np.outer(chances.mean(axis=0, dtype=float), absent)
        gradient = reached - wanted + ridge * weights
        return float((value / variance).sum()), (free * gradient / variance).ravel()  # rare labels count equally

    start = np.c_[np.zeros(allowed.shape), logit(p)]
    with one_blas_thread():  # NumPy's and SciPy's threads take turns here, and would wait on each other
        found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 150, "ftol": 1e-6})
    return found.x.reshape(wanted.shape)


def complete_counts(together: pd.DataFrame, totals: pd.Series, Y: pd.DataFrame) -> Cooccurrence:
    """Full counts from a partial table: of `totals[u]` images with new label u, `together[u, k]` had known k.

    NaN is a pair that was not counted. A logistic model that matches the counted pairs fills in the rest.
    """
    Y = Y.fillna(Y.mean()).fillna(0)
    known = Y.loc[:, Y.max() > Y.min()]
    share = together.div(totals, axis=0).reindex(columns=known.columns)
    # The table does not say out of how many images it was counted, so the label is taken as typical.
    p = np.full(len(share), typical_prevalence(known))
    correlation = np.sqrt(p / (1 - p))[:, None] * ((share - known.mean()) / known.std(ddof=0)).fillna(0).to_numpy()
    # The ridge is tuned for about a hundred noisy pairs a label, and fewer pairs bring less noise.
    Z, noise = standardise(known), p / totals.to_numpy() * share.count(axis=1).to_numpy() / 100
    weights, biases = fit_logistic(Z, Moments(p, correlation, noise), share.notna().to_numpy())
    return Cooccurrence.from_chances(
        Y.join(pd.DataFrame(logistic_chances(Z, weights, biases), Y.index, together.index))
    )
