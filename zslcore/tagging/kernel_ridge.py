"""The tagger's learner: ridge regression with a Gaussian kernel, which picks its own settings."""

from itertools import product
from typing import Self

import numpy as np

from zslcore.metrics import average_precision
from zslcore.numerics import centre_and_length, leave_one_out, signed_root, spd_inverse, unit_rows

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
        centred = (targets - targets.mean(axis=0)).astype(np.float32)
        kernel, identity = self._kernel(X[rows]), np.eye(len(rows), dtype=np.float32)
        if len(rows) == len(X):
            inverse = spd_inverse(kernel + self.ridge * identity)
            self.dual = inverse @ centred
            return rows, leave_one_out(inverse, centred)
        # Products of kernel values square the condition number, so these sums need double precision.
        normal, right = self.ridge * (kernel + 0.01 * identity).astype(float), np.zeros((len(rows), targets.shape[1]))
        for start in range(0, len(X), BLOCK):
            block = self._kernel(X[start : start + BLOCK]).astype(float)
            normal += block.T @ block
            right += block.T @ centred[start : start + BLOCK]
        inverse = spd_inverse(normal)
        self.dual = inverse @ right
        leverage = np.einsum("ij,ij->i", kernel @ inverse, kernel)[:, None]
        return rows, (kernel @ self.dual - leverage * centred[rows]) / (1 - leverage)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Scores (n, targets), centred on the training images' mean."""
        return np.vstack([self._kernel(X[start : start + BLOCK]) @ self.dual for start in range(0, len(X), BLOCK)])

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
        self.landmarks = ((viewed - self.centre) / self.length).astype(np.float32)

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        """The kernel between these images and the landmarks."""
        points = ((self._viewed(X) - self.centre) / self.length).astype(np.float32)
        products = points @ self.landmarks.T
        if self.linear:
            return products
        squares = np.vecdot(points, points)[:, None] + np.vecdot(self.landmarks, self.landmarks)
        return np.exp(np.minimum(2 * products - squares, 0) * self.width)
