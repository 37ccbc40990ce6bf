"""Measure, on seen classes that were held out of a fit, how much the classifier's kinds of evidence count."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from zslcore.numerics import fit_sigmoids
from zslcore.recognition.mixture import Mixture, Weights

FALSE_ALARMS = 0.015  # the share of held-out images that each of the two limits would call unknown


@dataclass(frozen=True)
class Fold:
    """A batch of held-out images, with each one's class and its length in the whitened space."""

    mixture: Mixture
    truth: np.ndarray
    lengths: np.ndarray

    def weighted(self, weights: Weights) -> "Fold":
        """The same batch under other weights."""
        return replace(self, mixture=replace(self.mixture, weights=weights))


@dataclass(frozen=True)
class Limits:
    """An image is of no class if its `Mixture.match` is below `match`, or its whitened length is above `length`."""

    match: float = -np.inf
    length: float = np.inf


def calibrate(folds: list[Fold], start: Weights) -> tuple[Weights, Limits]:
    """The weights under which the held-out images' classes are likeliest, and the limits that few of them pass."""
    if not folds:
        return start, Limits()
    weights = _class_weights(folds, start)
    folds = [fold.weighted(weights) for fold in folds]

    # With its own class struck from the list, an image stands for one of no class.
    matches = np.concatenate([fold.mixture.match for fold in folds])
    misses = np.concatenate([_match_without_own_class(fold) for fold in folds])
    is_match = np.repeat([1.0, 0.0], len(matches))
    slope, offset = fit_sigmoids(np.append(matches, misses)[:, None].astype(float), is_match[:, None])

    lengths = np.concatenate([fold.lengths for fold in folds])
    limits = Limits(float(np.quantile(matches, FALSE_ALARMS)), float(np.quantile(lengths, 1 - FALSE_ALARMS)))
    return replace(weights, match_slope=float(slope[0]), match_offset=float(offset[0])), limits


def _class_weights(folds: list[Fold], start: Weights) -> Weights:
    """Multinomial logistic regression on three features: the density, the name's score, and being a seen class."""
    units = np.array([start.image, start.name, 1])
    losses = [_log_loss(fold, units) for fold in folds]

    def objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(loss(factors) for loss in losses), strict=True)
        # Where every held-out image is named rightly, only this keeps the weights finite.
        offset = (factors - [1, 1, 0]) * [1, 1, 0.1]
        return np.mean(values) + 0.001 * offset @ offset, np.mean(gradients, axis=0) + 0.002 * offset * [1, 1, 0.1]

    best = minimize(objective, [1, 1, 0], jac=True, bounds=[(0.02, None), (0, None), (None, None)], tol=1e-6)
    return Weights(*(best.x * units).tolist())


def _log_loss(fold: Fold, units: np.ndarray) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """The loss and its gradient. The seen and the unseen classes count equally, as do the classes of each kind."""
    mixture, truth, images = fold.mixture, fold.truth, np.arange(len(fold.truth))
    seen = mixture.prior.seen
    features = np.stack(np.broadcast_arrays(mixture.density, mixture.names, -1.0 * seen), axis=-1) * units
    features -= features[images, truth][:, None]

    counts = 1 / (np.bincount(truth)[truth] * np.where(seen, seen.sum(), (~seen).sum())[truth])
    counts /= counts.sum()

    def loss(factors: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax(features @ factors, axis=1)
        return -counts @ log_proba[images, truth], np.tensordot(counts[:, None] * np.exp(log_proba), features)

    return loss


def _match_without_own_class(fold: Fold) -> np.ndarray:
    log_proba = log_softmax(fold.mixture.alone, axis=1)
    log_proba[np.arange(len(log_proba)), fold.truth] = -np.inf
    n_classes = log_proba.shape[1]
    return fold.mixture.match + logsumexp(log_proba, axis=1) + np.log(n_classes / (n_classes - 1))
