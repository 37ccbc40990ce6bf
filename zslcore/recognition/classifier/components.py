"""From features in any units to their principal components, and which images are copies of one another."""

import numpy as np

from zslcore.numerics import feature_units, power_normalise, ridged, subsample, top_directions

FEWEST_COMPONENTS, MOST_COMPONENTS = 512, 1024
IMAGES_PER_COMPONENT = 4  # fewer cannot measure the scatter along it
MOST_IMAGES = 20_000  # that the components are found from
RIDGE = 1e-3  # of the mean variance. Where the images leave a direction open, this decides it, and not rounding
N_SKETCHES = 64  # so many random directions tell a copy from another image
WINDOW = 2000  # of the images sorted along one direction, a copy is among this many before it


def units_of(X: np.ndarray) -> np.ndarray:
    """What each feature is divided by. It is infinite for a constant one, which so counts for nothing."""
    return np.where(X.max(axis=0) > X.min(axis=0), feature_units(X), np.float32(np.inf))


def principal_axes(X: np.ndarray, units: np.ndarray, seed: int) -> np.ndarray:
    """Equally long axes along which the normalised images vary most, of shape (n_features, n_components)."""
    n_components = np.clip(len(X) // IMAGES_PER_COMPONENT, FEWEST_COMPONENTS, MOST_COMPONENTS)
    if X.shape[1] <= n_components:
        return np.eye(X.shape[1], dtype=np.float32)[:, np.isfinite(units) | np.isinf(units).all()]

    Z = power_normalise(X[subsample(len(X), MOST_IMAGES, seed)] / units)
    Z -= Z.mean(axis=0)
    if len(Z) >= Z.shape[1]:
        return _top_eigenvectors(Z.T @ Z, n_components)

    # With fewer images than features, the directions are mixtures of the images, which is a smaller problem.
    mixtures = Z.T @ _top_eigenvectors(Z @ Z.T, n_components)
    return mixtures @ whitening(mixtures.T @ mixtures, RIDGE)


def whitening(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    """The map that evens out this scatter, once `shrinkage` times its mean variance is added in every direction."""
    return np.linalg.inv(np.linalg.cholesky(_shrunk(scatter, shrinkage))).T


def _shrunk(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    return ridged(scatter / (scatter.diagonal().mean() or 1), float(shrinkage))


def _top_eigenvectors(gram: np.ndarray, k: int) -> np.ndarray:
    """The search starts from the longest columns, so neither a seed nor their order has a say."""
    gram = _shrunk(gram, RIDGE)
    return top_directions(gram, gram[:, np.argsort(-gram.diagonal())[:k]])


def distinct_images(X: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Merge the rows of X that lie within `radius` of each other.

    Returns the rows that are kept, in an order that does not depend on X's, and each row's place among them.

    >>> kept, place = distinct_images(np.array([[1.0, 0], [0, 1], [1, 0.001]]), radius=0.1)
    >>> len(kept), bool(place[0] == place[2])
    (2, True)
    """
    directions = np.random.default_rng(0).standard_normal((X.shape[1], N_SKETCHES), np.float32) / N_SKETCHES**0.5
    sketch = X @ directions
    order = np.argsort(sketch[:, 0])
    sketch = sketch[order]
    squares = np.vecdot(sketch, sketch)

    first_copies = []
    for start in range(0, len(X), WINDOW):
        rows, others = slice(start, start + WINDOW), slice(max(0, start - WINDOW), start + WINDOW)
        near = squares[rows, None] - 2 * sketch[rows] @ sketch[others].T + squares[others] <= radius**2
        first_copies.append(others.start + near.argmax(axis=1))

    kept, place = np.unique(np.concatenate(first_copies), return_inverse=True)
    return order[kept], place[np.argsort(order)]
