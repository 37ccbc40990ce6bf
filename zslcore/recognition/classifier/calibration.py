"""Measure, on seen classes that were held out of a fit, how much the classifier's kinds of evidence count."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, ndtri, stdtrit

from zslcore.metrics import class_accuracy, harmonic_mean
from zslcore.numerics import fit_sigmoids
from zslcore.recognition.classifier.mixture import Line, Mixture, Weights, unseen_lead
from zslcore.recognition.classifier.prototypes import class_means

PULL = 0.2  # towards the weights that a fit starts from, on a logarithmic scale
PENALTIES = np.linspace(0, 3, 13)
FALSE_ALARMS = 0.005  # the share of held-out images that each of the two limits would call unknown


@dataclass(frozen=True)
class Fold:
    """A batch of held-out images, with each one's class and its `Prototypes.distance`."""

    mixture: Mixture
    truth: np.ndarray
    distances: np.ndarray

    @property
    def is_seen(self) -> np.ndarray:
        """True for the images whose class was trained on."""
        return self.mixture.prior.seen[self.truth]

    def weighted(self, weights: Weights) -> "Fold":
        """The same batch under other weights."""
        return replace(self, mixture=replace(self.mixture, weights=weights))


@dataclass(frozen=True)
class Limits:
    """An image is of no class if its `Mixture.match` is below `match`, or its distance is above `distance`."""

    match: float = -np.inf
    distance: float = np.inf


def calibrate(folds: list[Fold], start: Weights, n_seen: int) -> tuple[Weights, Limits]:
    """The weights under which the held-out images' classes are likeliest, and the limits that few of them pass."""
    if not folds:
        return start, Limits()
    noise = max(1.0, float(np.mean([_within_variance(fold) for fold in folds])))
    weights = replace(_class_weights(folds, start), example=start.example / noise)
    folds = [fold.weighted(weights) for fold in folds]

    # With its own class struck from the list, an image stands for one of no class.
    matches = np.concatenate([fold.mixture.match for fold in folds])
    misses = np.concatenate([_match_without_own_class(fold) for fold in folds])
    weights = replace(weights, described=_platt_scaling(matches, misses))

    is_seen = np.concatenate([fold.is_seen for fold in folds])
    if is_seen.any():
        leads = np.concatenate([unseen_lead(fold.mixture.evidence, fold.mixture.prior.seen) for fold in folds])
        weights = replace(weights, unseen=_platt_scaling(leads[~is_seen], leads[is_seen]))
        weights = replace(weights, seen_penalty=_seen_penalty([fold.weighted(weights) for fold in folds]))

    # The limit on the distance is never inside the training images' own, which is 1.
    distances = np.concatenate([fold.distances for fold in folds])
    distance = max(1.0, float(np.quantile(distances, 1 - FALSE_ALARMS)))
    return weights, Limits(_lower_limit(matches, n_seen), distance)


def _class_weights(folds: list[Fold], start: Weights) -> Weights:
    """Logistic regression among the held-out classes, on the image's density and the name's score."""
    n_held_out = np.sum(~folds[0].mixture.prior.seen)

    def loss(log_factors: np.ndarray) -> float:
        image, name = np.exp(log_factors) * [start.image, start.name]
        losses = []
        for fold in folds:
            rows, columns = ~fold.is_seen, ~fold.mixture.prior.seen
            scores = (image * fold.mixture.density[rows] + name * fold.mixture.names[rows])[:, columns]
            log_proba = log_softmax(scores, axis=1)[np.arange(len(scores)), fold.truth[rows]]
            losses.append(-np.average(log_proba, weights=1 / np.bincount(fold.truth)[fold.truth[rows]]))

        # Where every held-out image is named rightly, only the second term keeps the weights finite.
        return float(np.mean(losses) + PULL / n_held_out * log_factors @ log_factors)

    image, name = np.exp(minimize(loss, [0, 0], tol=1e-4).x) * [start.image, start.name]
    return replace(start, image=float(image), name=float(name))


def _lower_limit(matches: np.ndarray, n_seen: int) -> float:
    """The match that few images of a new class fall below.

    A class's images stand or fall together, so few classes say little. The margin widens as Student's t does,
    with a degree of freedom for each seen class beyond the fewest that allow a fold.
    """
    lowest, median = np.quantile(matches, [FALSE_ALARMS, 0.5])
    widening = stdtrit(n_seen - 3, FALSE_ALARMS) / ndtri(FALSE_ALARMS)
    return float(median - widening * (median - lowest))


def _seen_penalty(folds: list[Fold]) -> float:
    """The penalty, in log odds, with the best harmonic mean of the seen and the held-out classes' accuracies."""

    def quality(fold: Fold, penalty: float) -> float:
        predicted = (fold.mixture.alone - penalty * fold.mixture.prior.seen).argmax(axis=1)
        return harmonic_mean(
            *(class_accuracy(fold.truth[rows], predicted[rows]) for rows in (fold.is_seen, ~fold.is_seen))
        )

    mixed = [fold for fold in folds if fold.is_seen.any()]
    return float(max(PENALTIES, key=lambda penalty: sum(quality(fold, penalty) for fold in mixed)))


def _within_variance(fold: Fold) -> float:
    """The variance within the held-out classes, along the axes on which their means are in doubt."""
    points, codes = fold.mixture.points[~fold.is_seen], np.unique(fold.truth[~fold.is_seen], return_inverse=True)[1]
    within = np.var(points - class_means(points, codes)[codes], axis=0)
    return float(np.average(within, weights=fold.mixture.prior.variance))


def _platt_scaling(positives: np.ndarray, negatives: np.ndarray) -> Line:
    """The line from a score to the log odds of a positive, were there as many positives as negatives."""
    scores = np.append(positives, negatives).astype(float)[:, None]
    slope, offset = fit_sigmoids(scores, np.arange(len(scores))[:, None] < len(positives))
    return Line(float(slope[0]), float(offset[0] - np.log(len(positives) / len(negatives))))


def _match_without_own_class(fold: Fold) -> np.ndarray:
    """What `Mixture.match` would be if each image's class were not described."""
    log_proba = log_softmax(fold.mixture.evidence, axis=1)
    log_proba[np.arange(len(log_proba)), fold.truth] = -np.inf
    n_classes = log_proba.shape[1]
    return fold.mixture.match + logsumexp(log_proba, axis=1) + np.log(n_classes / (n_classes - 1))
