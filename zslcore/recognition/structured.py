"""Algorithm 1 of Zhang and Saligrama (ECCV 2016): label a batch cluster by cluster."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from zslcore.numerics import group_sums
from zslcore.parallel import thread_map
from zslcore.recognition.kmeans import KMeansStarts, move, nearest
from zslcore.recognition.simplex import project_groups
from zslcore.validation import check_matrix, check_positive


def structured_prediction(
    similarity: Any,
    embedding: Any,
    lambda_s: float,
    lambda_t: float,
    n_runs: int = 100,
    n_iter: int = 5,
    random_state: int = 0,
    clusters_per_class: int = 1,
    missing_classes: bool = False,
) -> np.ndarray:
    """Label a batch cluster by cluster, from any model's scores.

        minimise  |H|^2 / 2 - lambda_s sum_ci H_ci S_ci + lambda_t sum_ci H_ci |x_i - mean_c|^2        (Eq. 9)

    Each class's weights H_c lie on the simplex and give its mean, and each image has weight in one class only.
    One run depends on its k-means start, so many vote. A cluster that empties keeps its last mean. With fewer
    images than clusters, each image is a cluster and some classes get none.

    Parameters
    ----------
    similarity : array of shape (n_images, n_classes)
        S: any model's scores.
    embedding : array of shape (n_images, n_dimensions)
        Where the images cluster.
    lambda_s, lambda_t : float
        Exactly as in Eq. 10. `lambda_s=np.inf` is the simplified Eq. 15.
    n_runs : int, default 100
        How many runs vote.
    n_iter : int, default 5
        The updates in each run.
    random_state : int, default 0
        Draws the starts of k-means.
    clusters_per_class : int, default 1
        More than one suits classes that fall into several clumps.
    missing_classes : bool, default False
        Drop Eq. 8's one-to-one constraint: each cluster takes its best class, so a class may get no image.

    Returns
    -------
    ndarray of shape (n_images, n_classes)
        The share of the runs that give each image each class.

    References
    ----------
    Zhang and Saligrama, "Zero-shot recognition via structured prediction", ECCV 2016, Algorithm 1.

    Examples
    --------
    >>> similarity = [[2, 0], [1, 0], [0, 0.1], [0, 1], [0, 2]]  # the third image leans the wrong way
    >>> structured_prediction(similarity, [[0], [1], [2], [8], [9]], 0.1, 0.0).argmax(axis=1)
    array([0, 0, 0, 1, 1])
    """
    others = n_runs, n_iter, random_state, clusters_per_class, missing_classes
    return vote_shares(similarity, embedding, [(lambda_s, lambda_t)], *others)[0]


def vote_shares(
    similarity: Any, embedding: Any, lambdas: list[tuple[float, float]], n_runs: int, n_iter: int, seed: int,
    clusters_per_class: int, missing_classes: bool,
) -> np.ndarray:  # fmt: skip
    """`structured_prediction` for each pair of lambdas, from the same starts: (pairs, n, classes)."""
    similarity = check_matrix(similarity, "similarity")
    embedding = check_matrix(embedding, "embedding", len(similarity))
    check_positive(n_runs=n_runs, clusters_per_class=clusters_per_class)
    if not all(lambda_s >= 0 and 0 <= lambda_t < np.inf and n_iter >= 0 for lambda_s, lambda_t in lambdas):
        raise ValueError("lambda_s, lambda_t and n_iter must be zero or more, and lambda_t finite.")
    points = embedding - embedding.mean(axis=0)
    scale = float(np.abs(points).max()) or 1.0  # centred and scaled, single precision is enough
    points = (points / scale).astype(np.float32)
    starts = KMeansStarts(points, similarity.shape[1] * clusters_per_class, seed)

    def run(rng: np.random.Generator) -> list[np.ndarray]:
        start, others = starts.draw(rng), (n_iter, clusters_per_class, missing_classes)
        return [list(algorithm_1(similarity, points, start, s, t * scale**2, *others))[-1][0] for s, t in lambdas]

    votes = np.zeros((len(lambdas), *similarity.shape))
    # Threads only pay once a run's matrix products outweigh its Python.
    each = thread_map if similarity.size * points.shape[1] > 2e6 else map
    for labels in each(run, np.random.default_rng(seed).spawn(n_runs)):
        votes[np.arange(len(lambdas))[:, None], np.arange(len(points)), labels] += 1
    votes /= n_runs
    return votes


def algorithm_1(
    similarity: np.ndarray,
    points: np.ndarray,
    start: tuple[np.ndarray, np.ndarray],
    lambda_s: float,
    lambda_t: float,
    n_iter: int = 5,
    clusters_per_class: int = 1,
    missing_classes: bool = False,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One run from a k-means `start`. Yield each image's class and the means, then again after each update."""
    cluster, means = start
    class_of = _match(similarity, cluster, len(means), clusters_per_class, missing_classes)
    yield class_of[cluster], means
    for _ in range(n_iter):
        own_similarity = similarity[np.arange(len(points)), class_of[cluster]].astype(float)
        if np.isinf(lambda_s):  # Eq. 15: all weight on the cluster's most similar image
            gain = own_similarity * 1e15 / (np.ptp(own_similarity) or 1)
        else:
            offset = means[cluster]
            offset -= points
            gain = lambda_s * own_similarity - lambda_t * np.vecdot(offset, offset)
        means = move(means, points, cluster, project_groups(gain, cluster))  # Eq. 10
        cluster = nearest(points, means)  # Eq. 11
        yield class_of[cluster], means


def _match(similarity: np.ndarray, cluster: np.ndarray, n_clusters: int, copies: int, free: bool) -> np.ndarray:
    """Eq. 8, a linear assignment: the class of each cluster, by their average similarity."""
    sizes = np.maximum(np.bincount(cluster, minlength=n_clusters), 1)
    average = group_sums(similarity, cluster, n_clusters) / sizes[:, None]
    if free:
        return average.argmax(axis=1)
    return linear_sum_assignment(average.repeat(copies, axis=1), maximize=True)[1] // copies
