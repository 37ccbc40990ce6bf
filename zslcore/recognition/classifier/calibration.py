"""Score each image on its own, and measure on held-out seen classes how much each kind of evidence counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, ndtri, stdtrit

from zslcore.logistic import fit_sigmoid
from zslcore.recognition.classifier.prior import Prior
from zslcore.recognition.tuning import balancing_weights, best_penalty

PULL = 0.2  # towards the weights that a fit starts from, on a logarithmic scale
FALSE_ALARMS = 0.005  # the share of held-out images that each of the two limits would call unknown


@dataclass(frozen=True)
class Calibration:
    """The numbers that `calibrate` measures. The defaults serve where no class can be held out.

    Attributes
    ----------
    image_weight : float
        The factor on an image's log density. It is usually below 1, since real classes are not Gaussian.
    name_weight : float
        The factor on an image's cosine with a class's name.
    seen_penalty : float
        What calibrated stacking takes off the seen classes' scores, since
        a measured mean has an unfair start on a predicted one.
    described_slope, described_offset : float
        The line from an image's match to the log odds that it is of a described class.
    lowest_match, largest_distance : float
        Beyond either, an image is of no class.
    """

    image_weight: float = 0.3
    name_weight: float = 0.0
    seen_penalty: float = 0.0
    described_slope: float = 0.0
    described_offset: float = 10.0
    lowest_match: float = -np.inf
    largest_distance: float = np.inf


@dataclass(frozen=True)
class Measurements:
    """What the prior and the names say of each image, before they are weighted.

    Attributes
    ----------
    densities : ndarray of shape (n_images, n_classes)
        The log density under each class, less that under a class of which nothing is known.
    cosines : ndarray of the same shape
        With each class's name, or zeros.
    distances : ndarray of shape (n_images,)
        From the training images' centre.
    seen : ndarray of shape (n_classes,)
    """

    densities: np.ndarray
    cosines: np.ndarray
    distances: np.ndarray
    seen: np.ndarray

    @classmethod
    def of(cls, prior: Prior, whitened: np.ndarray, cosines: np.ndarray) -> Self:
        """Measure whitened images. A class's variance is 1, plus the prior's variance of its mean."""
        points = prior.points(whitened)
        other = log_normal(points, prior.other_mean, 1 + prior.other_variance)
        densities = log_normal(points, prior.means, 1 + prior.variances) - other
        return cls(densities, cosines, np.linalg.norm(whitened, axis=1), prior.seen)

    def evidence(self, calibration: Calibration) -> np.ndarray:
        """The weighted sum of the two, of shape (n_images, n_classes)."""
        return calibration.image_weight * self.densities + calibration.name_weight * self.cosines

    def scores(self, calibration: Calibration) -> np.ndarray:
        """The inductive scores, whose softmax is each image's answer without the batch."""
        return self.evidence(calibration) - calibration.seen_penalty * self.seen.astype(np.float32)


def log_normal(points: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each point's log density, up to a constant, under Gaussians whose `means` and `variances` have a row each."""
    quadratic, linear = -0.5 / variances, means / variances
    constant = -0.5 * (means * linear + np.log(variances)).sum(axis=1)
    return points**2 @ quadratic.T + points @ linear.T + constant


def match(evidence: np.ndarray) -> np.ndarray:
    """How much better the described classes, on average, explain each image than a class of which nothing is known."""
    return logsumexp(evidence, axis=1) - np.log(evidence.shape[1])


def calibrate(folds: list[tuple[Measurements, np.ndarray]], start: Calibration, n_seen: int) -> Calibration:
    """Measure the weights and limits on folds of held-out images, each with the columns of their true classes."""
    if not folds:
        return start
    calibration = _likeliest_weights(folds, start)
    scored = [(fold.evidence(calibration), truth, fold.seen) for fold, truth in folds]

    # With its own class struck from the list, an image stands for one of no class.
    matches = np.concatenate([match(evidence) for evidence, _, _ in scored])
    misses = np.concatenate([match(_without(evidence, truth)) for evidence, truth, _ in scored])
    slope, offset = fit_sigmoid(np.append(matches, misses)[:, None], np.repeat([1, 0], len(matches)))

    # A class's images stand or fall together, so few classes say little. The margin widens as Student's t does,
    # with a degree of freedom for each seen class beyond the fewest that allow a fold.
    lowest, median = np.quantile(matches, [FALSE_ALARMS, 0.5])
    widening = stdtrit(n_seen - 3, FALSE_ALARMS) / ndtri(FALSE_ALARMS)
    distance = np.quantile(np.concatenate([fold.distances for fold, _ in folds]), 1 - FALSE_ALARMS)

    return Calibration(
        image_weight=float(calibration.image_weight),
        name_weight=float(calibration.name_weight),
        seen_penalty=best_penalty(scored) or 0.0,
        described_slope=slope.item(),
        described_offset=float(offset),
        lowest_match=float(median - widening * (median - lowest)),
        largest_distance=max(1.0, distance.item()),  # never inside the training images' own
    )


def _likeliest_weights(folds: list[tuple[Measurements, np.ndarray]], start: Calibration) -> Calibration:
    """Logistic regression on the image's density, the name's cosine, and whether the class is seen."""

    def weighted(change: np.ndarray) -> Calibration:
        image_weight, name_weight = np.exp(change[:2]) * [start.image_weight, start.name_weight]
        return Calibration(image_weight, name_weight, seen_penalty=change[2])

    def loss(change: np.ndarray) -> float:
        total = 0.0
        for fold, truth in folds:
            log_proba = log_softmax(fold.scores(weighted(change)), axis=1)[np.arange(len(truth)), truth]
            total -= log_proba @ balancing_weights(truth, fold.seen)

        # Where every held-out image is named rightly, only the second term keeps the weights finite.
        return total / len(folds) + PULL / np.sum(~fold.seen) * change @ change

    return weighted(minimize(loss, np.zeros(3), tol=1e-4).x)


def _without(evidence: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each row without one of its columns."""
    return evidence[np.arange(evidence.shape[1]) != columns[:, None]].reshape(len(evidence), -1)
