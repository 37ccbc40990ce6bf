"""What makes `LinearSVMs` fast: conjugate gradients on all labels at once. No method needs to know of it."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from zslcore.numerics import ridged, spd_inverse
from zslcore.parallel import n_threads, thread_map

SHARED_STEPS = 200
NEWTON_STEPS = 1000
BLOCK_VALUES = 10_000_000  # images x labels solved together, which bounds the working memory


def svm_path(
    X: np.ndarray, signs: np.ndarray, margins: np.ndarray, Cs: Sequence[float], tol: float
) -> Iterator[np.ndarray]:
    """Yield the weights (labels, d + 1) for each C, starting each from the last.

    A label's Hessian is I + 2C X'X over the images inside its margin. Counting every image for a
    small share instead gives one matrix that is close to all labels' Hessians. Inverted once, it
    lets conjugate gradients finish in a few dozen steps, each a matrix product for all labels.
    """
    n_images, n_labels = signs.shape
    energy = float(np.einsum("ij,ij->", X, X, dtype=float)) + n_images
    well_conditioned = max(Cs) * energy < 1e6  # then single precision is enough, and twice as fast
    X = np.hstack([X, np.ones((n_images, 1), X.dtype)], dtype=np.float32 if well_conditioned else float)
    signs, margins = signs.astype(X.dtype, copy=False), margins.astype(X.dtype, copy=False)
    gram = _smaller_gram(X)
    W = np.zeros((n_labels, X.shape[1]), X.dtype)
    # A guess that sets only the speed: more images lie inside the margin for common labels and small C.
    inside_share = float(1 - np.abs(signs.mean(axis=0)).mean()) + 1 / n_images
    block_size = math.ceil(min(n_labels, BLOCK_VALUES / n_images) / n_threads())

    def finish(C: float, shared: Callable, block: slice) -> None:
        w = W[block]
        y, m = (np.ascontiguousarray(a[:, block].T) for a in (signs, margins))
        for j in _descend(X, y, m, C, w, shared, SHARED_STEPS, tol):
            w[j] = _newton(X, y[[j]], m[[j]], C, w[[j]], tol)

    for C in Cs:
        shared = _inverse_hessian(X, gram, 2 * C * inside_share / math.sqrt(1 + C * energy / n_images / 2))
        thread_map(partial(finish, C, shared), gen_batches(n_labels, block_size))
        yield W.astype(float)


def _smaller_gram(X: np.ndarray) -> np.ndarray:
    n_images, n_features = X.shape
    return X @ X.T if n_images < 0.9 * n_features else X.T @ X


def _inverse_hessian(X: np.ndarray, gram: np.ndarray, curvature: float) -> Callable:
    """Return the map G -> G (I + curvature X'X)^-1, by Woodbury's identity when images are few."""
    n_images, n_features = X.shape
    if not n_images:
        return lambda G: G
    inverse = spd_inverse(ridged(curvature * gram, 1))
    if len(gram) < n_features:
        return lambda G: G - curvature * (G @ X.T @ inverse) @ X
    return lambda G: G @ inverse


def _dot(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.vecdot(A, B)[:, None]


def _descend(
    X: np.ndarray, y: np.ndarray, m: np.ndarray, C: float, W: np.ndarray, precondition: Callable,
    n_steps: int, tol: float,
) -> np.ndarray:  # fmt: skip
    """Improve W in place by conjugate gradients, a row per label. Return the unfinished rows."""
    n_labels = len(W)
    rows = np.arange(n_labels)
    shortfall = m - y * (W @ X.T)
    direction, last_gradient, last_size = np.zeros_like(W), np.zeros_like(W), np.ones((n_labels, 1), W.dtype)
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
        if not rows.size:
            break
        gain = y * (direction @ X.T)
        step = _line_search(shortfall, gain, _dot(w, direction), _dot(direction, direction), C)
        W[rows] += step * direction
        shortfall -= step * gain
    return rows


def _line_search(shortfall: np.ndarray, gain: np.ndarray, wd: np.ndarray, dd: np.ndarray, C: float) -> np.ndarray:
    """Along a line the objective is piecewise quadratic: jump to the current piece's minimum, and repeat."""
    step, weight = np.zeros_like(wd), 2 * C
    for _ in range(20):
        inside = gain * (shortfall > step * gain)
        last, step = step, (weight * _dot(inside, shortfall) - wd) / (weight * _dot(inside, gain) + dd)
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
            break
    else:
        warnings.warn("An SVM did not converge: scale the features or lower C.", ConvergenceWarning, stacklevel=2)
    return w[0]
