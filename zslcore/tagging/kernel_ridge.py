"""The tagger's learner: ridge regression with a Gaussian kernel, which picks its own settings."""

from itertools import product
from typing import Self

import numpy as np
from scipy import linalg

from zslcore.metrics import average_precision
from zslcore.numerics import by_blocks, centre_and_length, leave_one_out, signed_root, spd_inverse, unit_rows

VIEWS = ("unit length", "signed root", "standardised")
WIDTHS = (0.3, 1.0)
RIDGES = (0.5, 2.0)
TRIAL_IMAGES = 1200
BLOCK = 4096


class KernelRidge:
    """Exact up to `n_landmarks` images. Past that, it is built on that many of them (Nystrom's method),
    so memory grows with the number of images and not with its square.
    """

    def __init__(self, n_landmarks: int, linear: bool, seed: int) -> None:
        self.n_landmarks, self.linear, self.seed = n_landmarks, linear, seed

    def choose(self, X: np.ndarray, known: np.ndarray) -> Self:
        """Pick the view of the features, the width and the ridge by leave-one-out mAP on known labels."""
        rows = self._sample(len(X), TRIAL_IMAGES)
        X, known = X[rows], known[rows]
        centred = np.nan_to_num(known - np.nanmean(np.vstack([known, np.zeros(known.shape[1])]), axis=0))
        quality = {}
        for view, width in product(VIEWS, WIDTHS):
            self.view, self.width = view, width
            self._set_landmarks(X)
            kernel = self._kernel(X)
            for ridge in RIDGES:
                inverse = spd_inverse(kernel + ridge * np.eye(len(X), dtype=np.float32))
                left_out = leave_one_out(inverse, centred)
                quality[view, width, ridge] = np.nansum(average_precision(known, left_out))
        self.view, self.width, self.ridge = max(quality, key=quality.__getitem__)
        return self

    def fit_left_out(self, X: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit. Return the landmarks' rows, and what each would score had it been left out."""
        rows = self._sample(len(X), self.n_landmarks)
        self._set_landmarks(X[rows])
        mean = targets.mean(axis=0, dtype=float).astype(np.float32)
        kernel = self._kernel(X[rows])
        centred = (targets[rows] - mean).astype(np.float32)
        if len(rows) < len(X):
            fitted, leverage = self._fit_nystrom(X, targets, mean, kernel)
            return rows, (fitted - leverage * centred) / (1 - leverage)
        inverse = spd_inverse(kernel + self.ridge * np.eye(len(rows), dtype=np.float32))
        self.dual = inverse @ centred
        return rows, leave_one_out(inverse, centred)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Scores (n, targets), centred on the training images' mean."""
        return by_blocks(lambda block: self._kernel(block) @ self.dual, X, BLOCK)

    def _fit_nystrom(self, X: np.ndarray, targets: np.ndarray, mean: np.ndarray, kernel: np.ndarray) -> tuple:
        """Ridge regression on each image's likeness to the landmarks, with their own kernel as the penalty.

        Returns the landmarks' fitted scores, and how much each owes to its own target.
        """
        penalty = kernel + 0.01 * np.eye(len(kernel), dtype=np.float32)
        # Products of kernel values square the condition number. Single precision, twice as fast, is enough
        # when the part that all images share is taken off, and a typical landmark is unlike all the others.
        novelty = linalg.cholesky(penalty, check_finite=False).diagonal() ** 2
        precision = np.dtype("float32" if np.median(novelty) > 0.1 else "float64")
        self.offset = kernel.mean(axis=0)
        normal, right = np.zeros(kernel.shape, precision), np.zeros((len(kernel), len(mean)))
        for start in range(0, len(X), BLOCK):
            block = self._kernel(X[start : start + BLOCK]).astype(precision, copy=False)
            normal += block.T @ block
            right += block.T @ (targets[start : start + BLOCK] - mean)
        rounding = 10 * np.finfo(precision).eps * len(kernel) ** 0.5 * normal.diagonal().mean()
        normal = np.add(normal, self.ridge * penalty, dtype=float)
        normal[np.diag_indices_from(normal)] += rounding
        lower = linalg.cholesky(normal.T, lower=True, overwrite_a=True, check_finite=False)
        self.dual = linalg.cho_solve((lower, True), right, check_finite=False).astype(np.float32)
        kernel -= self.offset
        whitened = linalg.solve_triangular(lower.astype(np.float32), kernel.T, lower=True, check_finite=False)
        return kernel @ self.dual, np.vecdot(whitened.T, whitened.T)[:, None]

    def _sample(self, n: int, size: int) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(n)[:size])

    def _viewed(self, X: np.ndarray) -> np.ndarray:
        if self.view == "standardised":
            return X / self.spread
        return unit_rows(X) if self.view == "unit length" else signed_root(X)

    def _set_landmarks(self, X: np.ndarray) -> None:
        self.spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf).astype(X.dtype)
        viewed = self._viewed(X)
        self.centre, self.length = centre_and_length(viewed)
        self.offset = np.zeros(len(X), np.float32)
        self.landmarks = ((viewed - self.centre) / self.length).astype(np.float32)

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        """The kernel between these images and the landmarks, less `offset`."""
        points = by_blocks(lambda block: ((self._viewed(block) - self.centre) / self.length).astype(np.float32), X)
        kernel = points @ self.landmarks.T
        if not self.linear:  # exp(-width |x - landmark|^2), in place since the matrix is large
            kernel -= np.vecdot(points, points)[:, None] / 2
            kernel -= np.vecdot(self.landmarks, self.landmarks) / 2
            kernel *= 2 * self.width
            np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
        kernel -= self.offset
        return kernel
