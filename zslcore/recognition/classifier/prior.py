"""The prior on the class means: where its description puts each class, and how wrong that may be."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from zslcore.numerics import unit_rows
from zslcore.recognition.classifier.components import whitening
from zslcore.recognition.task import class_means

SHRINKAGE = 0.2  # added to the within-class variance in every direction, as a share of its mean,
THIN_SHRINKAGE = 3.0  # and this much more for each dimension per training image
ATTRIBUTE_POWER = 0.7  # below 1, so that "sometimes" differs more from "never" than "always" does from "mostly"
RELEVANCE_POWER = 0.4  # how strongly an attribute is weighted by how much the class means change with it
KERNEL_SCALE = 0.5  # two classes at the average distance have a kernel of exp(-0.5)
KERNEL_NOISE = 0.03  # the variance of a class's mean that no description explains, relative to the rest
KERNEL_OFFSET = 10.0  # the variance of what all classes share: large, so that the data decide it
ERROR_SHARE = 0.4  # the prior's covariance is this much of that of the left-out classes' errors,
SPREAD_SHARE = 0.05  # plus this much of the images' own covariance,
LEAST_VARIANCE = 0.08  # plus this in every direction
EXAMPLE_WEIGHT = 0.25  # images of one class are alike in more than their class, so four count as one

# With no training images, a batch's own covariance stands in for both the classes' and the prior's.
BATCH_SHRINKAGE = 1.0
BATCH_SPREAD_SHARE = 0.25
BATCH_VARIANCE = 1.2  # along the batch's main axes, where that within a class is 1


@dataclass(frozen=True)
class Prior:
    """A whitened space, and a Gaussian prior on each class's mean in it.

    Whitened images are scaled to the length `radius`. Those of one class then have a variance near 1.

    Attributes
    ----------
    projection, offset : ndarray of shapes (n_features, n_axes) and (n_axes,)
        What `whiten` applies.
    radius : float
    means, variances : ndarray of shape (n_classes, n_axes)
        Where each class's mean is expected, and how far off that may be. The axes are independent.
    seen : ndarray of shape (n_classes,)
        True for the classes with training images.
    other_mean, other_variance : ndarray of shape (1, n_axes)
        The same prior for a class of which nothing is known.
    """

    projection: np.ndarray
    offset: np.ndarray
    radius: float
    means: np.ndarray
    variances: np.ndarray
    seen: np.ndarray
    other_mean: np.ndarray
    other_variance: np.ndarray

    def whiten(self, X: np.ndarray) -> np.ndarray:
        """The images in this space. 99% of the training images have a length below 1."""
        return X @ self.projection - self.offset

    def points(self, whitened: np.ndarray) -> np.ndarray:
        """Whitened images at the length that the means are measured in."""
        return self.radius * unit_rows(whitened)

    @classmethod
    def learn(
        cls, X: np.ndarray, codes: np.ndarray, attributes: np.ndarray | None, text: np.ndarray | None, generalized: bool
    ) -> Self:
        """Learn from images X of the seen classes, which `codes` numbers and the descriptions list first.

        The prior lists the unseen classes, and then, if `generalized`, the seen ones.
        """
        # What varies within a class should count less.
        centre, within = X.mean(axis=0), X - class_means(X, codes)[codes]
        evening = whitening(within.T @ within, SHRINKAGE + THIN_SHRINKAGE * X.shape[1] / len(X))
        whitened = (X - centre) @ evening
        reach = float(np.quantile(np.linalg.norm(whitened, axis=1), 0.99)) or 1.0

        points, sizes = unit_rows(whitened), np.bincount(codes)
        measured = class_means(points, codes)
        deviations = points - measured[codes]

        # A mean of few images is noisy, so the regression leans on it less.
        noise = deviations.var() / sizes / (measured.var(axis=0).mean() or 1)
        predicted, errors = regress(class_kernel(attributes, text, measured), measured, noise)

        # On the axes of the prior's own covariance, the directions are independent.
        spread = points.T @ points / len(points)
        variance, axes = np.linalg.eigh(ERROR_SHARE * errors.T @ errors / len(errors) + SPREAD_SHARE * spread)

        # The unit of length is the scatter within a class, along the axes on which the classes differ.
        scatter = (deviations @ axes[:, -len(measured) :]).std()
        radius = 1 / float(max(scatter, 0.1 * measured.std(), 1e-6))
        variance = radius**2 * np.maximum(variance, 0) + LEAST_VARIANCE
        means = radius * np.vstack([predicted, measured]) @ axes

        n_images = np.append(np.zeros(len(predicted)), sizes).astype(np.float32)
        variances = variance / (1 + EXAMPLE_WEIGHT * n_images[:, None])
        other = means.mean(axis=0, keepdims=True), variance + means.var(axis=0, keepdims=True)
        named, projection = (n_images == 0) | generalized, evening @ axes / reach
        return cls(projection, centre @ projection, radius, means[named], variances[named], n_images[named] > 0, *other)

    @classmethod
    def from_batch(cls, X: np.ndarray, n_classes: int) -> Self:
        """With no training images, whiten by the batch X itself, and expect every class at its centre."""
        centre = X.mean(axis=0)
        centred = X - centre
        evening = whitening(centred.T @ centred, BATCH_SHRINKAGE)
        points = unit_rows(centred @ evening)

        # The spreads sum to 1, so the sum of their squares is the variance along a typical main axis.
        spread, axes = np.linalg.eigh(points.T @ points / len(points))
        radius = BATCH_VARIANCE**0.5 / float(np.linalg.norm(spread))
        variances = np.tile(BATCH_SPREAD_SHARE * radius**2 * np.maximum(spread, 0), (n_classes, 1))

        projection, means, seen = evening @ axes, np.zeros_like(variances), np.zeros(n_classes, bool)
        return cls(projection, centre @ projection, radius, means, variances, seen, means[:1], variances[:1])


def class_kernel(attributes: np.ndarray | None, text: np.ndarray | None, means: np.ndarray) -> np.ndarray:
    """How alike every two classes are, by their attributes, their names or both. `means` are the first classes'."""
    distances = [] if text is None else [_relative_distances(text)]
    if attributes is not None:
        distances.append(_relative_distances(_weighted_attributes(attributes, means)))
    return np.exp(-KERNEL_SCALE * np.mean(distances, axis=0))


def regress(kernel: np.ndarray, means: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian process regression from the first classes, whose `means` are known up to `noise`, to the others.

    Returns the others' predicted means, and the error of each known mean when it is predicted from the rest.
    """
    n_known = len(means)
    kernel = kernel / (1 - kernel.mean() or 1) + KERNEL_OFFSET
    inverse = np.linalg.inv(kernel[:n_known, :n_known] + np.diag(KERNEL_NOISE + noise))

    predicted = kernel[n_known:, :n_known] @ inverse @ means
    errors = inverse @ means / inverse.diagonal()[:, None]
    return predicted.astype(np.float32), errors.astype(np.float32)


def _weighted_attributes(attributes: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Attribute rows of length 1, which depend on no column's unit or origin."""
    scaled = minmax_scale(attributes).clip(0) ** ATTRIBUTE_POWER

    # An attribute's relevance is the variance of the class means that a straight line in it explains.
    seen = scaled[: len(means)]
    relevance = np.square(unit_rows((seen - seen.mean(axis=0)).T) @ means).sum(axis=1)
    return unit_rows((scaled - scaled.mean(axis=0)) * relevance**RELEVANCE_POWER)


def _relative_distances(rows: np.ndarray) -> np.ndarray:
    distances = cdist(rows, rows, "sqeuclidean")
    return distances / (distances.mean() or 1)
