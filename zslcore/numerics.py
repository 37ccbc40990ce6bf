"""Small numerical steps that several methods share."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, sparse

from zslcore.parallel import one_blas_thread, thread_map


def by_blocks(function: Callable[[np.ndarray], np.ndarray], X: np.ndarray, rows: int = 256) -> np.ndarray:
    """`function(X)` for a function that treats each row alone, without its temporary arrays growing with X."""
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])


def subsample(n: int, size: int, seed: int) -> np.ndarray:
    """A seeded choice of at most `size` of the numbers below n, in increasing order."""
    return np.sort(np.random.default_rng(seed).permutation(n)[:size])


def unit_rows(X: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in single precision. Zero rows stay zero."""
    length = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float))[:, None]
    return np.divide(X, np.where(length > 0, length, 1), out=np.empty(X.shape, np.float32), casting="same_kind")


def centre_and_length(X: np.ndarray) -> tuple[np.ndarray, float]:
    """The rows' mean, and their root-mean-square distance from it (1 if they are all the same)."""
    centre = X.mean(axis=0, dtype=float).astype(X.dtype)
    blocks = (block - centre for block in np.array_split(X, X.size // 1_000_000 + 1))
    return centre, (sum(float(np.einsum("ij,ij->", b, b, dtype=float)) for b in blocks) / len(X)) ** 0.5 or 1.0


def feature_units(X: np.ndarray) -> np.ndarray:
    """Divisors for the columns: 1, unless one varies ten times more than the median and would drown the rest."""
    spread = X[:: len(X) // 2000 + 1].std(axis=0, dtype=float)
    typical = np.median(spread[spread > 0]) if spread.any() else 1
    return np.where(spread > 10 * typical, spread / typical, 1).astype(np.float32)


def signed_root(X: np.ndarray) -> np.ndarray:
    """The square root with the sign kept, which stops a few large values from ruling."""
    root = np.abs(X)
    return np.copysign(np.sqrt(root, out=root), X, out=root)


def power_normalise(X: np.ndarray) -> np.ndarray:
    """The signed square root, and then unit length."""
    return unit_rows(signed_root(X))


def group_sums(X: np.ndarray, groups: np.ndarray, n_groups: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The weighted sum of each group's rows: (n_groups, d)."""
    n = len(X)
    weights = np.ones(n, X.dtype) if weights is None else weights.astype(X.dtype)
    return sparse.csc_array((weights, groups, np.arange(n + 1)), (n_groups, n)) @ X


def nearest_others(points: np.ndarray, k: int) -> np.ndarray:
    """The rows of each point's k nearest other points, (n, k). In single precision, so give it centred points.

    That makes it faster than scikit-learn's search, which multiplies in double precision.
    """
    points = points.astype(np.float32, copy=False)
    half_squares = np.vecdot(points, points) / 2

    def search(rows: np.ndarray) -> np.ndarray:
        closeness, each = points[rows] @ points.T, np.arange(len(rows))
        closeness -= half_squares
        closeness[each, rows] = -np.inf
        return closeness.argpartition(-k)[:, -k:].copy()

    n = len(points)
    n_blocks = n**2 // 8_000_000 + 1
    return np.vstack(thread_map(search, np.array_split(np.arange(n), n_blocks)))


def top_directions(gram: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Turn the k columns of `basis` towards the top k eigenvectors of a symmetric matrix, by subspace iteration."""
    n, k = basis.shape
    if k >= n:
        return np.eye(n, dtype=gram.dtype)
    by_lu, by_qr = partial(linalg.lu, permute_l=True), partial(linalg.qr, mode="economic")
    for factorise in (by_lu, by_lu, by_lu, by_qr):  # until the last step, the cheaper LU keeps the columns apart
        product = gram @ basis
        with one_blas_thread():
            basis = factorise(product, check_finite=False)[0]
    return basis


def ridged(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """matrix + ridge I, in the matrix's own precision."""
    return matrix + ridge * np.eye(len(matrix), dtype=matrix.dtype)


def spd_solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """matrix^-1 right, for a symmetric positive definite matrix."""
    with one_blas_thread():  # the transpose is the same matrix, in the order that LAPACK reads
        return linalg.cho_solve(linalg.cho_factor(matrix.T, lower=True, check_finite=False), right, check_finite=False)


def spd_inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric positive definite matrix."""
    with one_blas_thread():
        factor = linalg.cholesky(matrix.T, lower=True, check_finite=False)
        lower = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
