"""What answers say about a label: a Bayesian logistic regression that starts from the zero-shot guess.

    log odds(x) = (1 + a) prior(x) + b + w.basis(x)

The prior on (a, b, w) is centred on zero, so with no answer the guess stands, as in COSTA's few-shot SVM. The
likelihood is of each answer given its image. It therefore holds however the images were picked, provided that they
were picked before their answers were seen.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from zslcore.numerics import subsample, top_directions, unit_rows
from zslcore.tagging.logistic import logistic_posterior, shift_to
from zslcore.tagging.tagger.evidence import NOT_ANNOTATED
from zslcore.tagging.tagger.kernel_ridge import KernelRidge

# Prior standard deviations. All but the first are in log odds.
SLOPE_DEVIATION = 0.3
BIAS_DEVIATION = 2.0
LOOKS_DEVIATION = 6.0  # times the skill with which looks predict the known labels
LEAST_SKILL = 0.1
LABELS_DEVIATION = 0.17  # for each standardised known label
UNDESCRIBED_WIDTH = 2.0  # multiplies them all for a label that has no guess to start from

N_COMPONENTS = 128  # of the kernel, and at most as many of the known labels
COMPONENT_IMAGES = 1000
MOST_ANSWERS = 500  # of each kind; past that, a sample stands for them all
N_CANDIDATES = 200
EXPLORATION = 2.5
NO_NEGATIVE = 0.01  # the number of noes that stands in for none
RANGE = ndtri(0.95)  # standard deviations either way that hold 90%


def answer_basis(learner: KernelRidge, skill: float, Z: np.ndarray, annotated: np.ndarray, seed: int) -> np.ndarray:
    """What an answer can spread along: a constant, how images look, and their standardised known labels Z."""
    some = subsample(len(learner.rows), COMPONENT_IMAGES, seed)
    kernel = learner.gram[np.ix_(learner.rows[some], some)].astype(float)
    column_mean = kernel.mean(axis=0)
    centred = kernel - column_mean - (kernel - column_mean).mean(axis=1, keepdims=True)

    # Kernel principal components, for all the images.
    variances, axes = (part[..., -N_COMPONENTS:] for part in np.linalg.eigh(centred))
    kept = variances > 1e-4 * variances.max(initial=0) + 1e-6
    axes = (axes[:, kept] / np.sqrt(variances[kept])).astype(np.float32)
    looks = unit_rows(learner.gram[:, some] @ axes - column_mean.astype(np.float32) @ axes)

    labels = np.zeros((len(looks), min(Z.shape[1], N_COMPONENTS)), np.float32)
    labels[annotated] = Z @ top_directions(Z.T @ Z, N_COMPONENTS, seed)
    looks *= LOOKS_DEVIATION * max(skill, LEAST_SKILL)
    constant = np.ones((len(looks), 1), np.float32)
    return np.hstack([BIAS_DEVIATION * constant, looks, LABELS_DEVIATION * labels])


class Quality(NamedTuple):
    """The expected precision of some tags, with a 90% range, and their expected recall."""

    precision: float
    precision_low: float
    precision_high: float
    recall: float


class Posterior:
    """The belief about one label on the training images, after its answers.

    Parameters
    ----------
    prior : ndarray of shape (n_images,)
        The log odds before any answer, whose mean probability is the assumed prevalence.
    prevalence_variance : float
        How unsure the log odds of that prevalence are.
    basis : ndarray of shape (n_images, n_components)
        From `answer_basis`.
    answers : ndarray of shape (n_images,)
        1, 0 or NOT_ANNOTATED.

    Attributes
    ----------
    log_odds : ndarray of shape (n_images,)
    prevalence : float
    answers_weight : float
        The share of the prevalence's log odds that the answers decided.
    covariance : ndarray
        Of the weights: the prior's slope, then the basis.
    """

    def __init__(self, prior: np.ndarray, prevalence_variance: float, basis: np.ndarray, answers: np.ndarray) -> None:
        self.basis, self.slope = basis, SLOPE_DEVIATION * (prior - prior.mean(dtype=float))
        rows, sample_weight = _sampled(answers)
        variances = np.full(basis.shape[1] + 1, 1 if np.ptp(prior) else UNDESCRIBED_WIDTH**2, float)
        mode, self.covariance = logistic_posterior(
            self._design(rows), answers[rows], variances, prior[rows], sample_weight
        )
        self.log_odds = prior + self._change(mode)

        # Someone who only points out examples shows what the label looks like, not how common it is.
        # So the bias is as unsure as the noes are few.
        unanswered, noes = np.mean(answers == NOT_ANNOTATED), np.sum(answers == 0)
        self.covariance[1, 1] += unanswered / max(noes, NO_NEGATIVE) / BIAS_DEVIATION**2
        self._weigh_prevalence(expit(prior).mean(dtype=float), prevalence_variance)

    def _weigh_prevalence(self, assumed: float, variance: float) -> None:
        """Treat the assumed prevalence as one more observation, with Gaussian noise in its log odds."""
        found, gradient = self._mean_log_odds(slice(None))
        direction = self.covariance @ gradient
        gap, answers_variance = logit(assumed) - found, gradient @ direction

        # Heavy tails: a source that the answers contradict by z deviations was z times as unsure as it claimed.
        variance *= max(1, gap**2 / (answers_variance + variance))
        total_variance = answers_variance + variance

        self.answers_weight = variance / total_variance
        self.prevalence = float(expit(logit(assumed) - self.answers_weight * gap))
        self.log_odds = shift_to(self.log_odds + self._change(direction * gap / total_variance), self.prevalence)
        self.covariance -= np.outer(direction, direction) / total_variance

    def quality(self, tagged: np.ndarray, unanswered: np.ndarray) -> Quality:
        """How right the tags on the unanswered images are likely to be. Both arguments mark images."""
        rows, chances = np.flatnonzero(tagged & unanswered), expit(self.log_odds)
        if not len(rows):
            return Quality(np.nan, np.nan, np.nan, 0.0 if unanswered.any() else np.nan)

        log_odds, gradient = self._mean_log_odds(rows)
        precision = expit(log_odds)
        by_chance = 1 / (len(rows) * precision * (1 - precision) + 1)  # even known chances leave the outcome open
        margin = RANGE * np.sqrt(max(gradient @ self.covariance @ gradient, 0) + by_chance)
        recall = chances[rows].sum() / chances[unanswered].sum()
        return Quality(precision, expit(log_odds - margin), expit(log_odds + margin), recall)

    def most_informative(self, answers: np.ndarray, n: int) -> np.ndarray:
        """Pick n unanswered images, each in turn the one whose answer would most reduce the variance of the rest.

        While the answers are all yes or all no, the boundary lies somewhere else. The more of them there are, the
        more the posterior's variance flattens the chances, and the further afield the questions go.
        """
        rows = np.flatnonzero(answers == NOT_ANNOTATED)
        yes, no = np.sum(answers == 1), np.sum(answers == 0)
        exploration = 0 if yes and no else EXPLORATION * (yes + no)

        design = self._design(rows)
        variance = np.maximum(np.vecdot(design @ self.covariance, design), 0)
        chances = expit(self.log_odds[rows] / np.sqrt(1 + exploration * variance))
        information = np.maximum(chances * (1 - chances), np.finfo(np.float32).eps)

        # Only images that are both in doubt and likely enough to have the label are considered.
        candidates = np.argsort(-chances * information * variance, kind="stable")[: n + N_CANDIDATES]
        covariance = design[candidates] @ self.covariance @ design[candidates].T
        information = information[candidates]

        picked: list[int] = []
        for _ in range(min(n, len(candidates))):
            answer_variance = covariance.diagonal() + 1 / information
            reduction = covariance**2 @ information / answer_variance
            reduction[picked] = -np.inf
            best = int(reduction.argmax())
            picked.append(best)
            covariance -= np.outer(covariance[best], covariance[best]) / answer_variance[best]
        return rows[candidates[picked]]

    def _design(self, rows: np.ndarray) -> np.ndarray:
        return np.c_[self.slope[rows], self.basis[rows]].astype(float)

    def _change(self, weights: np.ndarray) -> np.ndarray:
        return weights[0] * self.slope + self.basis @ weights[1:].astype(np.float32)

    def _mean_log_odds(self, rows: np.ndarray | slice) -> tuple[float, np.ndarray]:
        """The log odds of these images' mean probability, and its gradient in the weights."""
        yes, no = expit(self.log_odds[rows]), expit(-self.log_odds[rows])
        pull = yes * no / (len(yes) * yes.mean() * no.mean())
        gradient = np.append(pull @ self.slope[rows], pull.astype(np.float32) @ self.basis[rows])
        return float(np.log(yes.mean() / no.mean())), gradient


def _sampled(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the answers, or of an even sample of them, and how many each stands for."""
    rows, weights = [], []
    for answer in (0, 1):
        given = np.flatnonzero(answers == answer)
        kept = given[subsample(len(given), MOST_ANSWERS, seed=0)]
        rows.append(kept)
        weights.append(np.full(len(kept), len(given) / max(len(kept), 1)))
    return np.concatenate(rows), np.concatenate(weights)
