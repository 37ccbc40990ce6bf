"""The prior on the class means: where its description puts each class, and how wrong that may be."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from zslcore.numerics import group_sums, unit_rows

SHRINKAGE = 0.2  # added to the within-class variance in every direction, as a share of its mean,
THIN_SHRINKAGE = 3.0  # and this much more for each dimension per training image
ATTRIBUTE_POWER = 0.7  # below 1, so that "sometimes" differs more from "never" than "always" does from "mostly"
RELEVANCE_POWER = 0.4  # how strongly an attribute is weighted by how much the class means change with it
KERNEL_SCALE = 0.5  # two classes at the average distance have a kernel of exp(-0.5)
KERNEL_NOISE = 0.03  # the variance of a class's mean that no description explains, relative to the rest
KERNEL_OFFSET = 10.0  # the variance of what all classes share: large, so that the data decide it
ERROR_SHARE = 0.4  # the prior's covariance is this much of that of the left-out classes' errors,
SPREAD_SHARE = 0.05  # plus this much of the images' own covariance,
LEAST_VARIANCE = 0.02  # plus this in every direction
EXAMPLE_WEIGHT = 0.25  # images of one class are alike in more than their class, so four count as one

# With no training images, a batch's own covariance stands in for both the classes' and the prior's.
BATCH_SHRINKAGE = 1.0
BATCH_SPREAD_SHARE = 0.25
BATCH_VARIANCE = 1.2  # along the batch's main axes, where that within a class is 1


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the class means, in a space where the images of one class have a variance near 1.

    Along axis d, the classes' means are Normal(means[:, d], variance[d] * covariance). The axes are independent.

    Attributes
    ----------
    means : ndarray of shape (n_classes, n_axes)
    variance : ndarray of shape (n_axes,)
        How far a mean that is predicted from a description may be off.
    covariance : ndarray of shape (n_classes, n_classes)
        How the classes' errors go together. The diagonal is 1 for an unseen class, and less for a seen one.
    seen : ndarray of shape (n_classes,)
        True for the classes with training images.
    other_mean, other_variance : ndarray of shape (n_axes,)
        The same prior for a class of which nothing is known.
    """

    means: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray
    seen: np.ndarray
    other_mean: np.ndarray
    other_variance: np.ndarray


@dataclass(frozen=True)
class Prototypes:
    """A whitened space, and the prior on the class means in it.

    Attributes
    ----------
    centre : ndarray of shape (n_components,)
    projection : ndarray of shape (n_components, n_axes)
    radius : float
        The length that every image is given.
    prior : Prior
    """

    centre: np.ndarray
    projection: np.ndarray
    radius: float
    prior: Prior

    def embed(self, X: np.ndarray) -> np.ndarray:
        """The images as points of this space."""
        return self.radius * unit_rows((X - self.centre) @ self.projection)

    def distance(self, X: np.ndarray) -> np.ndarray:
        """Each image's whitened distance from the centre. It is below 1 for 99% of the training images."""
        return np.linalg.norm((X - self.centre) @ self.projection, axis=1)

    @classmethod
    def learn(
        cls, X: np.ndarray, codes: np.ndarray, attributes: np.ndarray | None, text: np.ndarray | None, generalized: bool
    ) -> Self:
        """Learn from images X of the seen classes, which `codes` numbers and the descriptions list first.

        The prior lists the unseen classes, and then, if `generalized`, the seen ones.
        """
        centre = X.mean(axis=0, dtype=float).astype(np.float32)
        whitening = cls.whitening(X - class_means(X, codes)[codes], SHRINKAGE + THIN_SHRINKAGE * X.shape[1] / len(X))
        whitened = (X - centre) @ whitening
        points = unit_rows(whitened)
        measured = class_means(points, codes)
        deviations = points - measured[codes]

        kernel = class_kernel(attributes, text, measured)
        predicted, covariance, errors = regress(kernel, measured, sampling_noise(deviations, measured, codes))

        # On the axes of the prior's own covariance, the directions are independent.
        spread = points.T @ points / len(points)
        variance, axes = np.linalg.eigh(ERROR_SHARE * errors.T @ errors / len(errors) + SPREAD_SHARE * spread)

        # The unit of length is the scatter within a class, along the axes on which the classes differ.
        scatter = (deviations @ axes[:, -len(measured) :]).std()
        radius = 1 / max(float(scatter), 0.1 * float(measured.std()), 1e-6)
        variance = radius**2 * np.maximum(variance, 0) + LEAST_VARIANCE
        means = radius * np.vstack([predicted, measured]) @ axes

        covariance = linalg.block_diag(covariance, np.diag(1 / (1 + EXAMPLE_WEIGHT * np.bincount(codes))))
        seen = np.arange(len(means)) >= len(predicted)
        named = slice(None if generalized else len(predicted))
        covariance = covariance[named, named].astype(np.float32)
        prior = Prior(means[named], variance, covariance, seen[named], means.mean(axis=0), variance + means.var(axis=0))
        reach = float(np.quantile(np.linalg.norm(whitened, axis=1), 0.99)) or 1.0
        return cls(centre, whitening @ axes / reach, radius, prior)

    @classmethod
    def from_batch(cls, X: np.ndarray, text: np.ndarray) -> Self:
        """With no training images, whiten by the batch X itself, and expect every class at its centre."""
        centre = X.mean(axis=0)
        whitening = cls.whitening(X - centre, BATCH_SHRINKAGE)
        points = unit_rows((X - centre) @ whitening)

        # The spreads sum to 1, so the sum of their squares is the variance along a typical main axis.
        spread, axes = np.linalg.eigh(points.T @ points / len(points))
        radius = BATCH_VARIANCE**0.5 / max(float(np.linalg.norm(spread)), 1e-6)
        variance = BATCH_SPREAD_SHARE * radius**2 * np.maximum(spread, 0)

        # What all the classes share has gone with the centre.
        centring = np.eye(len(text)) - 1 / len(text)
        kernel = centring @ np.exp(-KERNEL_SCALE * _relative_distances(text)) @ centring
        covariance = _correlation(kernel / (kernel.diagonal().mean() or 1) + KERNEL_NOISE * np.eye(len(text)))

        means = np.zeros((len(text), len(variance)), np.float32)
        prior = Prior(means, variance, covariance, np.zeros(len(text), bool), means[0], variance)
        return cls(centre, whitening @ axes, radius, prior)

    @staticmethod
    def whitening(deviations: np.ndarray, shrinkage: float) -> np.ndarray:
        """The map that evens out the variance of the `deviations`, so that what varies within a class counts less."""
        scatter = deviations.T @ deviations
        scatter = scatter / (scatter.diagonal().mean() or 1) + np.float32(shrinkage) * np.eye(len(scatter), dtype="f")
        return np.linalg.inv(np.linalg.cholesky(scatter)).T


def class_means(X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The mean row of each class."""
    sizes = np.bincount(codes)
    return group_sums(X, codes, len(sizes)) / sizes[:, None].astype(X.dtype)


def class_kernel(attributes: np.ndarray | None, text: np.ndarray | None, means: np.ndarray) -> np.ndarray:
    """How alike every two classes are, by their attributes, their names or both. `means` are the first classes'."""
    descriptions = [] if text is None else [text]
    if attributes is not None:
        descriptions.append(_weighted_attributes(attributes, means))
    return np.exp(-KERNEL_SCALE * np.mean([_relative_distances(rows) for rows in descriptions], axis=0))


def sampling_noise(deviations: np.ndarray, means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The variance with which its images measure each class's mean, relative to the variance between the means."""
    within, between = np.square(deviations).mean(), means.var(axis=0).mean()
    return within / np.bincount(codes) / (between or 1)


def regress(kernel: np.ndarray, means: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gaussian process regression from the first classes, whose `means` are known up to `noise`, to the others.

    Returns the others' predicted means, the correlation between their errors,
    and the error of each known mean when it is predicted from the rest.
    """
    known, new = slice(len(means)), slice(len(means), None)
    kernel = kernel / (1 - kernel.mean() or 1) + KERNEL_OFFSET + KERNEL_NOISE * np.eye(len(kernel))
    inverse = np.linalg.inv(kernel[known, known] + np.diag(noise))

    weights = kernel[new, known] @ inverse
    covariance = kernel[new, new] - weights @ kernel[known, new]
    errors = inverse @ means / inverse.diagonal()[:, None]
    return (weights @ means).astype(np.float32), _correlation(covariance), errors.astype(np.float32)


def _weighted_attributes(attributes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Attribute rows of length 1, which depend on no column's unit or origin."""
    attributes = attributes[:, np.ptp(attributes, axis=0) > 0]
    scaled = ((attributes - attributes.min(axis=0)) / np.ptp(attributes, axis=0)) ** ATTRIBUTE_POWER

    # An attribute's relevance is the variance of the class means that a straight line in it explains.
    directions = unit_rows((scaled[: len(means)] - scaled[: len(means)].mean(axis=0)).T)
    relevance = np.square(directions @ means).sum(axis=1)
    return unit_rows((scaled - scaled.mean(axis=0)) * relevance**RELEVANCE_POWER)


def _relative_distances(rows: np.ndarray) -> np.ndarray:
    distances = cdist(rows, rows, "sqeuclidean")
    return distances / (distances.mean() or 1)


def _correlation(covariance: np.ndarray) -> np.ndarray:
    deviation = np.sqrt(covariance.diagonal())
    return (covariance / np.outer(deviation, deviation)).astype(np.float32)
