"""k-means, as Algorithm 1 needs it: many quick, different clusterings of one batch."""

import numpy as np

from zslcore.numerics import by_blocks, group_sums, subsample

POOL = 4000  # a larger batch's first means are found among this many of its images
POOL_STEPS, FULL_STEPS = 6, 2
CANDIDATES = 4  # for each first mean. More suit classes of even size, and fewer suit skewed ones


class KMeansStarts:
    """Greedy k-means++ and eight of Lloyd's steps. It is only a start, so it need not converge.

    Parameters
    ----------
    points : ndarray of shape (n_images, n_dimensions)
    k : int
        The number of clusters, if there are that many points.
    seed : int, default 0
        Draws the pool of a large batch.
    """

    def __init__(self, points: np.ndarray, k: int, seed: int = 0) -> None:
        self.points, self.k = points, min(k, len(points))
        self.pool = points[subsample(len(points), max(POOL, 2 * k), seed)]
        self.distances = _squared_distances(self.pool)  # all draws share them

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One clustering: each image's cluster, and the clusters' means."""
        means = self.pool[self._spread_out(rng)]
        for points in [self.pool] * POOL_STEPS + [self.points] * FULL_STEPS:
            cluster = nearest(points, means)
            means = move(means, points, cluster, np.ones(len(points)))
        return cluster, means

    def _spread_out(self, rng: np.random.Generator) -> list[np.int64]:
        """Draw a few images by their distance from those chosen, and add the one that brings the pool nearest."""
        chosen = [rng.integers(len(self.pool))]
        distance = self.distances[chosen[0]]
        for draws in rng.random((self.k - 1, CANDIDATES)).astype(distance.dtype):
            running = distance.cumsum()
            candidates = running.searchsorted(draws * running[-1])

            distance_if_added = np.minimum(distance, self.distances[candidates])
            best = distance_if_added.sum(axis=1).argmin()
            chosen.append(candidates[best])
            distance = distance_if_added[best]
        return chosen


def _squared_distances(points: np.ndarray) -> np.ndarray:
    squares = np.vecdot(points, points)
    distances = points @ (-2 * points.T)
    distances += squares
    distances += squares[:, None]
    return np.maximum(distances, 0, out=distances)


def nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The number of each point's nearest mean."""
    half_squares = np.vecdot(means, means) / 2

    def best(block: np.ndarray) -> np.ndarray:
        closeness = block @ means.T
        closeness -= half_squares
        return closeness.argmax(axis=1)

    return by_blocks(best, points, rows=200_000 // len(means) + 1)  # a block's scores stay in the processor's cache


def move(means: np.ndarray, points: np.ndarray, cluster: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cluster's weighted mean. An empty one keeps its place."""
    mass = np.bincount(cluster, weights, len(means)).astype(means.dtype)[:, None]
    sums = group_sums(points, cluster, len(means), weights)
    return np.where(mass > 0, sums / np.where(mass > 0, mass, 1), means)
