"""How alike two images are: a Gaussian kernel, as features on which any regression is linear."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from zslcore.numerics import by_blocks, centre_and_length, feature_units, ridged, spd_inverse

RIDGE = 0.7
JITTER = 0.01  # against rounding only: copies of an image would make the landmarks' kernel singular
BLOCK = 4096  # images at a time, which bounds the memory


class Kernel(NamedTuple):
    """k(x, landmark) = exp(-|x - landmark|^2 / 2), on features that are centred and of length 1 on average.

    For points of length 1, that is exp(cosine - 1).
    """

    centre: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def on(cls, X: np.ndarray) -> Self:
        """The kernel that has these images as its landmarks."""
        units = feature_units(X)
        centre, length = centre_and_length(X / units)
        centre, scale = centre * units, length * units
        return cls(centre, scale, ((X - centre) / scale).astype(np.float32))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The kernel between these images and the landmarks."""
        return gaussian((X - self.centre) / self.scale, self.landmarks)


def gaussian(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """exp(-|point - landmark|^2 / 2) for each pair. It works in place, since the matrix is large."""
    points = points.astype(np.float32, copy=False)
    kernel = points @ landmarks.T
    kernel -= np.vecdot(points, points)[:, None] / 2
    kernel -= np.vecdot(landmarks, landmarks) / 2
    return np.exp(kernel, out=kernel)


class KernelFeatures:
    """A vector for each image, such that the product of two is their kernel (Nystrom's method).

    It is exact when every image is a landmark. With fewer, memory grows with the number of images, not with its square.

    Attributes
    ----------
    kernel : Kernel
    values : ndarray of shape (n_images, n_landmarks)
    mean : ndarray of shape (n_landmarks,)
    """

    def __init__(self, X: np.ndarray, landmarks: np.ndarray) -> None:
        self.kernel = Kernel.on(X[landmarks])
        among_landmarks = ridged(gaussian(self.kernel.landmarks, self.kernel.landmarks), JITTER)
        self.factor = linalg.cholesky(among_landmarks.T, lower=True, check_finite=False)
        self.values = by_blocks(lambda block: self._solve(self.kernel(block).T, "N").T, X, BLOCK)
        self.mean = self.values.mean(axis=0)

    def dual(self, weights: np.ndarray) -> np.ndarray:
        """The weights on the kernel that give the same scores as these weights on the features."""
        return self._solve(weights.astype(np.float32), "T")

    def _solve(self, right: np.ndarray, transposed: str) -> np.ndarray:
        return linalg.solve_triangular(self.factor, right, transposed, lower=True, check_finite=False)


class Ridge:
    """Minimise |features @ w - targets|^2 + RIDGE |w|^2. It is factorised once, so any targets are quick to fit."""

    def __init__(self, features: np.ndarray) -> None:
        self.features = features
        self.inverse = spd_inverse(ridged(features.T @ features, RIDGE))

    def weights(self, targets: np.ndarray) -> np.ndarray:
        """w, for each column of the targets."""
        return self.inverse @ (self.features.T @ targets.astype(np.float32))

    def leverage(self) -> np.ndarray:
        """How much each image's fitted value owes to its own target."""
        return by_blocks(lambda block: np.vecdot(block @ self.inverse, block), self.features, BLOCK)
