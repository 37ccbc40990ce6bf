"""Linear SVMs for many labels at once: the package's only SVM solver."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from zslcore.metrics import average_precision
from zslcore.numerics import by_blocks, centre_and_length, spd_inverse
from zslcore.validation import check_batch, check_labels, check_matrix, check_positive, name_array

SHARED_STEPS = 200
NEWTON_STEPS = 1000
BLOCK_VALUES = 10_000_000  # images x labels solved together, which bounds the working memory


class LinearSVMs(BaseEstimator):
    """One squared-hinge SVM for each 0/1 column of Y, with `LinearSVC`'s objective:

        minimise  |w|^2 / 2 + C * sum_i max(0, m_i - y_i w.x_i)^2,    y_i = -1 or +1

    The bias is the weight of a constant feature of 1. The margins m are 1 unless `fit` is given
    others. From a list of `C`, two-fold cross-validation picks the one with the best mAP, for all
    labels. The objective ends within `tol` of its minimum, as a share of it. `rescale` solves
    the problem for X centred and scaled to a typical length of 1, so that C has no units; the
    weights come back in the units of X.

    Learns `classes_` (Y's column names), `coef_` (labels, d), `intercept_` (labels,), `C_` and
    `cv_scores_` (each C in increasing order, labels).

    >>> svm = LinearSVMs(C=1.0).fit([[-1.0], [1.0]], [[0], [1]])
    >>> svm.decision_function([[1.0]]).round(2)
    array([[0.8]])
    """

    def __init__(
        self, C: float | Sequence[float] = 1.0, rescale: bool = False, tol: float = 1e-4, random_state: int = 0
    ) -> None:
        self.C = C
        self.rescale = rescale
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, Y: Any, margins: Any = None) -> Self:
        """Fit on X (n, d) and Y (n, labels); `margins`, if given, has Y's shape."""
        check_positive(C=self.C, tol=self.tol)
        labels = check_labels(Y)
        X = check_matrix(X, n_rows=len(labels))
        signs = 2 * labels.to_numpy() - 1
        if margins is None:
            margins = np.broadcast_to(np.float32(1), signs.shape)
        else:
            margins = check_matrix(np.c_[margins], "margins", len(X))
            if margins.shape != signs.shape:
                raise ValueError(f"margins has shape {margins.shape}, but Y has {signs.shape}.")
        centre, length = np.zeros(X.shape[1]), 1.0
        if self.rescale:
            centre, length = centre_and_length(X)
            X = by_blocks(lambda block: ((block - centre) / length).astype(np.float32, copy=False), X)
        candidates = np.unique(np.asarray(self.C, float))
        self.cv_scores_ = self._cross_validate(X, signs, margins, candidates.tolist())
        self.C_ = float(candidates[self.cv_scores_.sum(axis=1).argmax()])
        (weights,) = svm_path(X, signs, margins, [self.C_], self.tol)
        self.coef_ = weights[:, :-1] / length
        self.intercept_ = weights[:, -1] - self.coef_ @ centre
        self.classes_ = name_array(labels.columns)
        self.n_features_in_ = X.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores (n, labels); positive means present."""
        return joint_scores([self], X)

    def predict(self, X: Any) -> np.ndarray:
        """Tags (n, labels) of 0 and 1."""
        return (self.decision_function(X) > 0).astype(int)

    def select(self, kept: np.ndarray) -> Self:
        """The same fitted SVMs, for some of the labels only.

        Parameters
        ----------
        kept : ndarray of bool, of shape (n_labels,)
        """
        some = copy(self)
        some.classes_, some.coef_, some.intercept_ = self.classes_[kept], self.coef_[kept], self.intercept_[kept]
        some.cv_scores_ = self.cv_scores_[:, kept]
        return some

    def _cross_validate(self, X: np.ndarray, signs: np.ndarray, margins: np.ndarray, Cs: list) -> np.ndarray:
        scores = np.zeros((len(Cs), signs.shape[1]))
        if len(Cs) == 1 or len(X) == 1:
            return scores
        half = np.random.default_rng(self.random_state).permutation(len(X)) < len(X) // 2
        for train in (half, ~half):
            train_X, held_X, held_Y = X[train], X[~train], signs[~train] > 0
            if 2 * len(train_X) < X.shape[1]:  # the weights lie in the images' span, so work in that smaller space
                basis, coordinates = linalg.qr(train_X.T, mode="economic", check_finite=False)
                train_X, held_X = coordinates.T, held_X @ basis
            # Comparing rankings needs less precision than the final fit.
            for row, w in enumerate(svm_path(train_X, signs[train], margins[train], Cs, 100 * self.tol)):
                held_scores = linear_scores(held_X, w[:, :-1], w[:, -1])
                scores[row] += np.nan_to_num(average_precision(held_Y, held_scores)) / 2
        return scores


def tuned_svms(random_state: int = 0) -> LinearSVMs:
    """SVMs that need no settings: rescaled features, and C chosen among five."""
    return LinearSVMs((0.03, 0.1, 0.3, 1, 3), rescale=True, random_state=random_state)


def joint_scores(models: Sequence[Any], X: Any) -> np.ndarray:
    """The `decision_function` of fitted linear models, side by side. Many cost little more than one pass over X."""
    X = check_batch(models[0], X)
    return linear_scores(X, np.vstack([m.coef_ for m in models]), np.concatenate([m.intercept_ for m in models]))


def linear_scores(X: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """X coef' + intercept, without copying single-precision features into double precision."""
    return X @ coef.T.astype(X.dtype) + intercept


def svm_path(
    X: np.ndarray, signs: np.ndarray, margins: np.ndarray, Cs: Sequence[float], tol: float
) -> Iterator[np.ndarray]:
    """Yield the weights (labels, d + 1) for each C, starting each from the last.

    A label's Hessian is I + 2C X'X over the images inside its margin. Counting every image for a
    small share instead gives one matrix that is close to all labels' Hessians. Inverted once, it
    lets conjugate gradients finish in a few dozen steps, each a matrix product for all labels.
    """
    energy = float(np.einsum("ij,ij->", X, X, dtype=float)) + len(X)
    well_conditioned = max(Cs) * energy < 1e6  # then single precision is enough, and twice as fast
    X = np.hstack([X, np.ones((len(X), 1), X.dtype)], dtype=np.float32 if well_conditioned else float)
    signs, margins = signs.astype(X.dtype, copy=False), margins.astype(X.dtype, copy=False)
    gram = cache(partial(_smaller_gram, X))
    W = np.zeros((signs.shape[1], X.shape[1]), X.dtype)
    # A guess that sets only the speed: more images lie inside the margin for common labels and small C.
    inside_share = float(1 - np.abs(signs.mean(axis=0)).mean()) + 1 / len(X)
    block = max(1, BLOCK_VALUES // len(X))
    for C in Cs:
        # A lone label cannot share the matrix, so it first gets as many plain steps as inverting would cost.
        if len(W) == 1 and not len(_descend(X, signs.T, margins.T, C, W, np.asarray, min(X.shape) // 12, tol)):
            yield W.astype(float)
            continue
        shared = _inverse_hessian(X, gram(), 2 * C * inside_share / math.sqrt(1 + C * energy / len(X) / 2))
        for start in range(0, len(W), block):
            w = W[start : start + block]
            y, m = (np.ascontiguousarray(a[:, start : start + block].T) for a in (signs, margins))
            for j in _descend(X, y, m, C, w, shared, SHARED_STEPS, tol):
                w[j] = _newton(X, y[[j]], m[[j]], C, w[[j]], tol)
        yield W.astype(float)


def _smaller_gram(X: np.ndarray) -> np.ndarray:
    return X @ X.T if len(X) < 0.9 * X.shape[1] else X.T @ X


def _inverse_hessian(X: np.ndarray, gram: np.ndarray, curvature: float) -> Callable:
    """Return the map G -> G (I + curvature X'X)^-1, by Woodbury's identity when images are few."""
    if not len(X):
        return lambda G: G
    inverse = spd_inverse(curvature * gram + np.eye(len(gram), dtype=X.dtype))
    if len(gram) < X.shape[1]:
        return lambda G: G - curvature * (G @ X.T @ inverse) @ X
    return lambda G: G @ inverse


def _dot(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.vecdot(A, B)[:, None]


def _descend(
    X: np.ndarray, y: np.ndarray, m: np.ndarray, C: float, W: np.ndarray, precondition: Callable,
    n_steps: int, tol: float,
) -> np.ndarray:  # fmt: skip
    """Improve W in place by conjugate gradients, a row per label. Return the unfinished rows."""
    rows = np.arange(len(W))
    shortfall = m - y * (W @ X.T)
    direction, last_gradient, last_size = np.zeros_like(W), np.zeros_like(W), np.ones((len(W), 1), W.dtype)
    for _ in range(n_steps):
        w, slack = W[rows], np.maximum(shortfall, 0)
        gradient = w - 2 * C * (y * slack) @ X
        scaled = precondition(gradient)
        size = _dot(gradient, scaled)
        objective = _dot(w, w) / 2 + C * _dot(slack, slack)
        # The objective curves by at least 1, so it is within |gradient|^2 / 2 of its minimum.
        going = (_dot(gradient, gradient) / 2 > tol * objective).ravel()
        carry = np.maximum((size - _dot(last_gradient, scaled)) / last_size, 0)  # Polak-Ribiere
        state = rows, w, y, shortfall, carry * direction - scaled, gradient, size
        rows, w, y, shortfall, direction, last_gradient, last_size = (a[going] for a in state)
        if not len(rows):
            break
        gain = y * (direction @ X.T)
        step = _line_search(shortfall, gain, _dot(w, direction), _dot(direction, direction), C)
        W[rows] += step * direction
        shortfall -= step * gain
    return rows


def _line_search(shortfall: np.ndarray, gain: np.ndarray, wd: np.ndarray, dd: np.ndarray, C: float) -> np.ndarray:
    """Along a line the objective is piecewise quadratic: jump to the current piece's minimum, and repeat."""
    step = np.zeros_like(wd)
    for _ in range(20):
        inside = gain * (shortfall > step * gain)
        last, step = step, (2 * C * _dot(inside, shortfall) - wd) / (2 * C * _dot(inside, gain) + dd)
        if (np.abs(step - last) <= 0.02 * np.abs(step)).all():
            break
    return step


def _newton(X: np.ndarray, y: np.ndarray, m: np.ndarray, C: float, w: np.ndarray, tol: float) -> np.ndarray:
    """Finish a label that the shared Hessian suits badly: the same descent, with its own Hessian."""
    w, near = w.astype(float), np.zeros(len(X), bool)
    for _ in range(NEWTON_STEPS):
        shortfall = (m - y * (w.astype(X.dtype) @ X.T))[0]
        near |= shortfall > -0.1  # images far outside the margin have no say, so leave them out
        inside = X[shortfall > 0].astype(float)
        own, before = _inverse_hessian(inside, _smaller_gram(inside), 2 * C), w.copy()
        _descend(X[near].astype(float), y[:, near], m[:, near], C, w, own, 8, tol)
        if np.array_equal(w, before):
            return w[0]
    warnings.warn("An SVM did not converge: scale the features or lower C.", ConvergenceWarning, stacklevel=2)
    return w[0]
