"""Algorithm 1 of Zhang and Saligrama (ECCV 2016): label a batch cluster by cluster."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from zslcore.numerics import group_sums
from zslcore.parallel import parallel_map
from zslcore.recognition.simplex import project_groups
from zslcore.validation import check_matrix, check_positive

KMEANS_STEPS = 10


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
    """Return the share of `n_runs` runs of Algorithm 1 that give each image each class: (n, classes).

    `similarity` (n, classes) is any model's scores and `embedding` (n, d) is where images cluster.
    `lambda_s` and `lambda_t` are exactly Eq. 10's; `lambda_s=np.inf` is the simplified Eq. 15.

    Each run stops after `n_iter` updates. A cluster that empties keeps its last mean. With fewer
    images than clusters, each image is a cluster and some classes get none. `missing_classes` drops
    Eq. 8's one-to-one constraint: each cluster takes its best class, so a class may get no image.

    >>> similarity = [[2, 0], [1, 0], [0, 0.1], [0, 1], [0, 2]]  # the third image leans the wrong way
    >>> structured_prediction(similarity, [[0], [1], [2], [8], [9]], 0.1, 0.0).argmax(axis=1)
    array([0, 0, 0, 1, 1])
    """
    similarity = check_matrix(similarity, "similarity")
    embedding = check_matrix(embedding, "embedding", len(similarity))
    check_positive(n_runs=n_runs, clusters_per_class=clusters_per_class)
    if not (lambda_s >= 0 and 0 <= lambda_t < np.inf and n_iter >= 0):
        raise ValueError("lambda_s, lambda_t and n_iter must be zero or more, and lambda_t finite.")
    points = embedding - embedding.mean(axis=0)
    scale = float(np.abs(points).max()) or 1.0  # centred and scaled, single precision is enough
    points = (points / scale).astype(np.float32)

    def run(rng: np.random.Generator) -> np.ndarray:
        settings = lambda_s, lambda_t * scale**2, n_iter, clusters_per_class, missing_classes
        *_, (labels, _) = algorithm_1(similarity, points, rng, *settings)
        return labels

    votes = np.zeros(similarity.shape)
    # Threads only pay once a run's matrix products outweigh its Python.
    n_jobs = -1 if similarity.size * points.shape[1] > 2e6 else 1
    for labels in parallel_map(run, np.random.default_rng(random_state).spawn(n_runs), n_jobs):
        votes[np.arange(len(votes)), labels] += 1
    return votes / n_runs


def algorithm_1(
    similarity: np.ndarray,
    points: np.ndarray,
    rng: np.random.Generator,
    lambda_s: float,
    lambda_t: float,
    n_iter: int = 5,
    clusters_per_class: int = 1,
    missing_classes: bool = False,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One run. Yield each image's class and the clusters' means, at the start and after each update."""
    n, n_classes = similarity.shape
    cluster, means = _kmeans(points, min(n, n_classes * clusters_per_class), rng)
    class_of = _match(similarity, cluster, len(means), clusters_per_class, missing_classes)
    yield class_of[cluster], means
    for _ in range(n_iter):
        own_similarity = similarity[np.arange(n), class_of[cluster]].astype(float)
        if np.isinf(lambda_s):  # Eq. 15: all weight on the cluster's most similar image
            gain = own_similarity * 1e15 / (np.ptp(own_similarity) or 1)
        else:
            offset = points - means[cluster]
            gain = lambda_s * own_similarity - lambda_t * np.einsum("ij,ij->i", offset, offset)
        means = _move(means, points, cluster, project_groups(gain, cluster))  # Eq. 10
        cluster = _nearest(points, means)  # Eq. 11
        yield class_of[cluster], means


def _match(similarity: np.ndarray, cluster: np.ndarray, n_clusters: int, copies: int, free: bool) -> np.ndarray:
    """Eq. 8, a linear assignment: the class of each cluster, by their average similarity."""
    sizes = np.maximum(np.bincount(cluster, minlength=n_clusters), 1)
    average = group_sums(similarity, cluster, n_clusters) / sizes[:, None]
    if free:
        return average.argmax(axis=1)
    return linear_sum_assignment(average.repeat(copies, axis=1), maximize=True)[1] // copies


def _nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    closeness = points @ means.T
    closeness -= 0.5 * np.einsum("ij,ij->i", means, means)
    return closeness.argmax(axis=1)


def _move(means: np.ndarray, points: np.ndarray, cluster: np.ndarray, weights: np.ndarray) -> np.ndarray:
    mass = np.bincount(cluster, weights, len(means)).astype(means.dtype)[:, None]
    return np.divide(group_sums(points, cluster, len(means), weights), mass, out=means.copy(), where=mass > 0)


def _kmeans(points: np.ndarray, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """k-means++ and a few of Lloyd's steps. It is only a start, so it need not converge."""
    lengths = np.einsum("ij,ij->i", points, points)
    chosen, distance = [int(rng.integers(len(points)))], np.full(len(points), np.inf, points.dtype)
    for draw in rng.random(k - 1):
        distance = np.minimum(distance, lengths - points @ (2 * points[chosen[-1]]) + lengths[chosen[-1]])
        running = np.cumsum(np.maximum(distance, 0))
        chosen.append(int(running.searchsorted(running.dtype.type(draw) * running[-1])))
    means = points[chosen]
    for _ in range(KMEANS_STEPS):
        cluster = _nearest(points, means)
        means = _move(means, points, cluster, np.ones(len(points)))
    return cluster, means
