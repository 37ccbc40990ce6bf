"""The zero-shot guess: each target's log odds on each training image, from names, counts and known labels."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from zslcore.numerics import by_blocks
from zslcore.tagging import prevalence
from zslcore.tagging.prevalence import Belief
from zslcore.tagging.tagger.calibration import calibrate
from zslcore.tagging.tagger.evidence import NOT_ANNOTATED, Evidence
from zslcore.tagging.tagger.imputation import Moments, fit_logistic, moments_from_counts
from zslcore.tagging.tagger.kernel_ridge import KernelRidge
from zslcore.tagging.tagger.names import NameEvidence


class Context(NamedTuple):
    """What the known labels say of the targets.

    Attributes
    ----------
    weights : ndarray of shape (n_targets, n_known)
        The log odds that each standardised known label adds.
    prevalence : dict of str to Belief
        What the counts, and the company that a label keeps, say of how common it is.
    """

    weights: np.ndarray
    prevalence: dict[str, Belief]


def weigh_context(evidence: Evidence, Z: np.ndarray, names: NameEvidence, translate: bool) -> Context:
    """Fit a logistic model of each target given its name and the known labels Z, by matching its correlations."""
    known, targets = evidence.known, evidence.targets
    weights = np.zeros((len(targets), known.shape[1]))
    if known.empty:
        return Context(weights, {})

    among_known = (Z.T @ Z).astype(float) / len(Z)
    own = known.columns.get_indexer(targets)
    moments = _own_moments(evidence, among_known, own)
    beliefs = {}
    if evidence.counts is not None:
        counted = moments_from_counts(evidence.counts, known, among_known, targets, translate)
        better = counted.noise < moments.noise
        for part, counted_part in zip(moments, counted, strict=True):
            part[better] = counted_part[better]
        beliefs = _prevalence_from_counts(evidence, counted, among_known)

    described = np.flatnonzero(np.isfinite(moments.noise))
    if len(described):
        allowed = own[described, None] != np.arange(known.shape[1])  # a label must not predict itself
        offsets = None if names.model is None else names.left_out[np.ix_(evidence.annotated, described)]
        weights[described] = fit_logistic(Z, moments.of(described), allowed, offsets)[0]
    return Context(weights, beliefs)


def _own_moments(evidence: Evidence, among_known: np.ndarray, own: np.ndarray) -> Moments:
    """A target that is a known label is its own source of counts. `own` is its column, or -1."""
    known = evidence.known
    share = known.notna().mean().to_numpy()[own]
    noise = np.where(own >= 0, (1 / share - 1) / len(known), np.inf)  # that of a sample from a finite population
    return Moments(known.mean().to_numpy(float)[own], noise.copy(), among_known[own] / share[:, None], noise)


def _prevalence_from_counts(evidence: Evidence, counted: Moments, among_known: np.ndarray) -> dict[str, Belief]:
    """Real counts say how common a label is. Those imagined from a typed line only say what company it keeps."""
    assert evidence.counts is not None
    imagined = evidence.targets.isin(list(evidence.counts.imagined))
    log_odds = logit(evidence.known.mean().to_numpy(float))
    among_others = np.where(np.eye(len(log_odds)), np.nan, among_known)
    company = prevalence.companions(among_others, log_odds), prevalence.companions(counted.correlation, log_odds)
    return {
        "counts": Belief(logit(counted.prevalence), counted.prevalence_noise).only(~imagined),
        "the labels that go with it": prevalence.by_regression(company[0], log_odds, company[1]).only(imagined),
    }


def assumed_prevalence(evidence: Evidence, context: Context, names: NameEvidence) -> tuple[Belief, list[str]]:
    """Each target's prevalence before its answers, from the most precise source, and that source's name."""
    known, targets = evidence.known, evidence.targets
    return prevalence.most_precise(
        {
            "stated": prevalence.as_stated(evidence.stated),
            "annotations": prevalence.from_annotations(known, targets, len(evidence.Y)),
            **context.prevalence,
            "names like it": names.prevalence,
            "a default" if known.empty else "the known labels": prevalence.like_known_labels(known, len(targets)),
        }
    )


def learning_targets(guesses: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the learner is trained on, and the best account of the truth, which is the answer where there is one.

    A lone answer is noisier to learn from than a smooth guess, so it moves its target halfway. Where most images
    have answers, the guesses have little to add, and it moves it nearly all the way.
    """
    answered = answers != NOT_ANNOTATED
    truth = np.where(answered, answers, guesses)
    weight = (1 + answered.mean(axis=0, dtype=np.float32)) / 2
    return guesses + weight * (truth - guesses), truth


def extend(
    log_odds: np.ndarray, answers: np.ndarray, X: np.ndarray, name: np.ndarray, annotated: np.ndarray,
    learner: KernelRidge,
) -> np.ndarray:  # fmt: skip
    """Carry log odds from the annotated images, which `learner` has, to all of X. The others have no known labels."""
    targets, truth = learning_targets(expit(log_odds), answers)
    dual, left_out = learner.fit(targets)
    scalings = [
        calibrate(left_out[:, j], name[annotated, j], truth[:, j], truth[:, j].mean()) for j in range(truth.shape[1])
    ]
    slopes, name_slopes, biases = np.transpose(scalings)

    everywhere = slopes * by_blocks(lambda block: learner.kernel(block) @ dual, X) + name_slopes * name + biases
    everywhere[annotated] = log_odds
    return everywhere
