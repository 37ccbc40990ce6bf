"""The tagger's learner: ridge regression with a Gaussian kernel, which picks its own settings."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from zslcore.metrics import average_precision
from zslcore.numerics import by_blocks, centre_and_length, leave_one_out, signed_root, spd_inverse, subsample, unit_rows

SCALINGS = ("unit length", "signed root", "standardised")
GAMMAS = (0.3, 1.0)
RIDGES = (0.5, 2.0)
TRIAL_IMAGES = 1200
DEFAULT_SKILL = 0.6  # with no labels the features are likely an image-text model's, which are good
BLOCK = 4096
JITTER = 0.01  # keeps the landmarks' kernel invertible when some are alike


class Settings(NamedTuple):
    """How features are scaled, the kernel's gamma (None for a linear kernel), and the ridge."""

    scaling: str
    gamma: float | None
    ridge: float


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma |x - landmark|^2) - offset, on features that are scaled, centred, and of length 1 on average."""

    scaling: str
    gamma: float | None
    spread: np.ndarray
    centre: np.ndarray
    length: float
    landmarks: np.ndarray
    offset: np.ndarray

    @classmethod
    def on(cls, X: np.ndarray, scaling: str, gamma: float | None) -> Self:
        """The kernel with these images as its landmarks."""
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf).astype(X.dtype)
        scaled = _scaled(X, scaling, spread)
        centre, length = centre_and_length(scaled)
        landmarks = ((scaled - centre) / length).astype(np.float32)
        return cls(scaling, gamma, spread, centre, length, landmarks, np.zeros(len(X), np.float32))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The kernel between these images and the landmarks."""
        points = ((_scaled(X, self.scaling, self.spread) - self.centre) / self.length).astype(np.float32)
        return self.from_products(points @ self.landmarks.T, points)

    def among_landmarks(self) -> np.ndarray:
        """The kernel of the landmarks themselves, whose symmetry halves the work."""
        return self.from_products(self.landmarks @ self.landmarks.T, self.landmarks)

    def from_products(self, kernel: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Turn the points' products with the landmarks into the kernel. In place, since the matrix is large."""
        if self.gamma is not None:
            kernel -= np.vecdot(points, points)[:, None] / 2
            kernel -= np.vecdot(self.landmarks, self.landmarks) / 2
            kernel *= 2 * self.gamma
            np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
        kernel -= self.offset
        return kernel


def _scaled(X: np.ndarray, scaling: str, spread: np.ndarray) -> np.ndarray:
    if scaling == "standardised":
        return X / spread
    return unit_rows(X) if scaling == "unit length" else signed_root(X)


class KernelRidge:
    """Kernel ridge regression on fixed images, factorised once so that any targets are quick to fit::

        minimise  sum_i (f(x_i) - t_i)^2 + ridge |f|^2,   where f(x) = kernel(x) @ dual

    It is exact up to `n_landmarks` images. Past that, f is built on that many of them (Nystrom's method), so memory
    grows with the number of images and not with its square.

    Parameters
    ----------
    X : ndarray of shape (n_images, n_features)
    settings : Settings
    n_landmarks : int
    seed : int
        Draws the landmarks.

    Attributes
    ----------
    kernel : Kernel
    rows : ndarray of shape (n_landmarks,)
        Which images are the landmarks.
    gram : ndarray of shape (n_images, n_landmarks)
        The kernel of each image.
    leverage : ndarray of shape (n_images,)
        How much each image's fitted value owes to its own target.
    """

    def __init__(self, X: np.ndarray, settings: Settings, n_landmarks: int, seed: int) -> None:
        self.rows = subsample(len(X), n_landmarks, seed)
        self.kernel = Kernel.on(X[self.rows], settings.scaling, settings.gamma)
        self.exact = len(self.rows) == len(X)
        if self.exact:
            self.gram = self.kernel.among_landmarks()
            self.inverse = spd_inverse(self.gram + settings.ridge * np.eye(len(X), dtype=np.float32))
            self.leverage = 1 - settings.ridge * self.inverse.diagonal()
        else:
            self.gram = by_blocks(self.kernel, X, BLOCK)
            self._factorise_nystrom(settings.ridge)

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit the targets (n_images, n_targets), less their means.

        Returns the dual weights, and what each image would score had it been left out.
        """
        centred = (targets - targets.mean(axis=0, dtype=float)).astype(np.float32)
        if self.exact:
            dual = self.inverse @ centred
        else:
            right = sum((self.gram[rows].T @ centred[rows]).astype(float) for rows in self._blocks())
            dual = linalg.cho_solve((self.lower, True), right, check_finite=False).astype(np.float32)
        leverage = self.leverage[:, None]
        return dual, (self.gram @ dual - leverage * centred) / (1 - leverage)

    def _blocks(self) -> list[slice]:
        return [slice(start, start + BLOCK) for start in range(0, len(self.gram), BLOCK)]

    def _factorise_nystrom(self, ridge: float) -> None:
        """Ridge regression on each image's likeness to the landmarks, with their own kernel as the penalty."""
        among_landmarks = self.gram[self.rows]
        penalty = among_landmarks + JITTER * np.eye(len(self.rows), dtype=np.float32)

        # Products of kernel values square the condition number. Single precision, twice as fast, is enough
        # when the part that all images share is taken off, and a typical landmark is unlike all the others.
        self.kernel = replace(self.kernel, offset=among_landmarks.mean(axis=0))
        self.gram -= self.kernel.offset
        novelty = linalg.cholesky(penalty, check_finite=False).diagonal() ** 2
        precision = np.dtype("float32" if np.median(novelty) > 10 * JITTER else "float64")

        normal = np.zeros(penalty.shape)
        for rows in self._blocks():
            block = self.gram[rows].astype(precision, copy=False)
            normal += block.T @ block
        rounding = 10 * np.finfo(precision).eps * len(normal) ** 0.5 * normal.diagonal().mean()
        normal += ridge * penalty
        normal[np.diag_indices_from(normal)] += rounding
        self.lower = linalg.cholesky(normal.T, lower=True, overwrite_a=True, check_finite=False)

        # Every image's leverage would cost as much again, so those that are not landmarks share a sample's mean.
        others = np.setdiff1d(np.arange(len(self.gram)), self.rows)[:TRIAL_IMAGES]
        self.leverage = np.full(len(self.gram), self._leverage(others).mean())
        self.leverage[self.rows] = self._leverage(self.rows)

    def _leverage(self, rows: np.ndarray) -> np.ndarray:
        lower = self.lower.astype(np.float32)
        whitened = linalg.solve_triangular(lower, self.gram[rows].T, lower=True, check_finite=False).T
        return np.vecdot(whitened, whitened)


def choose_settings(X: np.ndarray, Y: np.ndarray, linear: bool, seed: int) -> tuple[Settings, float]:
    """The settings with the best leave-one-out mAP on the labels Y, where NaN is not annotated.

    Also returns that mAP as a skill, from 0 for chance to 1 for perfect. With no labels, both are defaults.
    """
    gammas = [None] if linear else GAMMAS
    annotated = np.flatnonzero(~np.isnan(Y).all(axis=1))
    rows = annotated[subsample(len(annotated), TRIAL_IMAGES, seed)]
    Y = Y[rows][:, (Y[rows] == 1).any(axis=0) & (Y[rows] == 0).any(axis=0)]
    if not Y.size:
        return Settings(SCALINGS[0], gammas[0], RIDGES[0]), DEFAULT_SKILL

    X, chance = X[rows], np.nanmean(Y, axis=0)
    targets = np.nan_to_num(Y - chance)

    skills = {}
    for scaling in SCALINGS:
        kernel = Kernel.on(X, scaling, None)
        products = kernel.among_landmarks()
        for gamma, ridge in product(gammas, RIDGES):
            gram = replace(kernel, gamma=gamma).from_products(products.copy(), kernel.landmarks)
            inverse = spd_inverse(gram + ridge * np.eye(len(X), dtype=np.float32))
            mean_ap = average_precision(Y, leave_one_out(inverse, targets)).mean()
            skills[Settings(scaling, gamma, ridge)] = float((mean_ap - chance.mean()) / (1 - chance.mean()))
    return max(skills.items(), key=lambda item: item[1])
