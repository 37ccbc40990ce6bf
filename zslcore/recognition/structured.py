"""Algorithm 1 of Zhang and Saligrama (ECCV 2016): label a batch cluster by cluster."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from zslcore.numerics import centre_and_length, group_sums
from zslcore.parallel import thread_map
from zslcore.recognition.kmeans import KMeansStarts, move, nearest
from zslcore.recognition.simplex import project_groups
from zslcore.validation import check_matrix, check_positive

WORTH_THREADS = 2e6  # images x classes x dimensions, from which a run's matrix products outweigh its Python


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

    It solves, by turns::

        minimise  |H|^2 / 2 - lambda_s sum_ci H_ci S_ci + lambda_t sum_ci H_ci |x_i - mean_c|^2        (Eq. 9)

    Each class's weights H_c lie on the simplex and give its mean, and each image has weight in one class only.
    One run depends on its k-means start, so the result is a vote over many runs. A cluster that empties keeps its last
    mean. With fewer images than clusters, each image is a cluster and some classes get none.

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
    lambdas = [(lambda_s, lambda_t)]
    shares = vote_shares(
        similarity, embedding, lambdas, n_runs, n_iter, random_state, clusters_per_class, missing_classes
    )
    return shares[0]


def vote_shares(
    similarity: Any,
    embedding: Any,
    lambdas: list[tuple[float, float]],
    n_runs: int,
    n_iter: int,
    seed: int,
    clusters_per_class: int,
    missing_classes: bool,
) -> np.ndarray:
    """`structured_prediction` for each pair of lambdas, from the same starts: (pairs, n_images, n_classes)."""
    similarity = check_matrix(similarity, "similarity")
    embedding = check_matrix(embedding, "embedding", len(similarity))
    check_positive(n_runs=n_runs, clusters_per_class=clusters_per_class)
    if not all(lambda_s >= 0 and 0 <= lambda_t < np.inf and n_iter >= 0 for lambda_s, lambda_t in lambdas):
        raise ValueError("lambda_s, lambda_t and n_iter must be zero or more, and lambda_t finite.")

    # Centred and scaled, single precision is enough. lambda_t makes up for the scale.
    centre, length = centre_and_length(embedding)
    points = ((embedding - centre) / length).astype(np.float32)
    starts = KMeansStarts(points, similarity.shape[1] * clusters_per_class, seed)

    def run(rng: np.random.Generator) -> list[np.ndarray]:
        start, outcomes = starts.draw(rng), []
        for lambda_s, lambda_t in lambdas:
            *_, (classes, _) = algorithm_1(
                similarity, points, start, lambda_s, lambda_t * length**2, n_iter, clusters_per_class, missing_classes
            )
            outcomes.append(classes)
        return outcomes

    each = thread_map if similarity.size * points.shape[1] > WORTH_THREADS else map
    votes, images = np.zeros((len(lambdas), *similarity.shape)), np.arange(len(points))
    for outcomes in each(run, np.random.default_rng(seed).spawn(n_runs)):
        for pair, classes in enumerate(outcomes):
            votes[pair, images, classes] += 1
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
    """One run of Algorithm 1, step by step.

    Parameters
    ----------
    similarity : ndarray of shape (n_images, n_classes)
    points : ndarray of shape (n_images, n_dimensions)
        The embedding.
    start : tuple of ndarray
        Each image's cluster and the clusters' means, from k-means.
    lambda_s, lambda_t, n_iter, clusters_per_class, missing_classes
        As for `structured_prediction`.

    Yields
    ------
    classes : ndarray of shape (n_images,)
        Each image's class, after the matching and then after each update.
    means : ndarray of shape (n_clusters, n_dimensions)
    """
    cluster, means = start
    class_of = _match(similarity, cluster, len(means), clusters_per_class, missing_classes)  # Eq. 8
    yield class_of[cluster], means

    for _ in range(n_iter):
        own_similarity = similarity[np.arange(len(points)), class_of[cluster]].astype(float)
        if np.isinf(lambda_s):
            weights = _all_on_the_best(own_similarity, cluster)  # Eq. 15
        else:
            distance = _distance_to_own_mean(points, means, cluster) if lambda_t else 0
            weights = project_groups(lambda_s * own_similarity - lambda_t * distance, cluster)  # Eq. 10

        means = move(means, points, cluster, weights)
        cluster = nearest(points, means)  # Eq. 11
        yield class_of[cluster], means


def _match(
    similarity: np.ndarray, cluster: np.ndarray, n_clusters: int, clusters_per_class: int, missing_classes: bool
) -> np.ndarray:
    """The class of each cluster, by their average similarity: a linear assignment."""
    sizes = np.maximum(np.bincount(cluster, minlength=n_clusters), 1)
    average = group_sums(similarity, cluster, n_clusters) / sizes[:, None]
    if missing_classes:
        return average.argmax(axis=1)

    # Each class offers a column for every cluster that it may have.
    _, columns = linear_sum_assignment(average.repeat(clusters_per_class, axis=1), maximize=True)
    return columns // clusters_per_class


def _all_on_the_best(values: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Weight 1 on each cluster's highest value, and 0 on the rest."""
    highest = np.full(cluster.max() + 1, -np.inf)
    np.maximum.at(highest, cluster, values)
    return (values == highest[cluster]).astype(float)


def _distance_to_own_mean(points: np.ndarray, means: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Each point's squared distance from its cluster's mean."""
    offset = means[cluster]
    offset -= points
    return np.vecdot(offset, offset)
