"""k-means, as Algorithm 1 needs it: many quick, different clusterings of one batch."""

import numpy as np

from zslcore.numerics import by_blocks, group_sums

POOL = 4000  # a larger batch's first means are found among this many of its images
POOL_STEPS, FULL_STEPS = 6, 4


class KMeansStarts:
    """k-means++ and ten of Lloyd's steps. It is only a start, so it need not converge."""

    def __init__(self, points: np.ndarray, k: int, seed: int = 0) -> None:
        self.points, self.k = points, min(k, len(points))
        self.pool = points[np.sort(np.random.default_rng(seed).permutation(len(points))[: max(POOL, 2 * k)])]
        # All runs draw from the same distances.
        self.distances = self.pool @ (-2 * self.pool.T)
        lengths = -self.distances.diagonal() / 2
        self.distances += lengths
        self.distances += lengths[:, None]
        np.maximum(self.distances, 0, out=self.distances)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each image's cluster, and the clusters' means."""
        chosen = [rng.integers(len(self.pool))]
        distance = self.distances[chosen[0]]  # from each image to the nearest one chosen
        for draw in rng.random(self.k - 1).astype(distance.dtype):
            running = distance.cumsum()
            chosen.append(running.searchsorted(draw * running[-1]))
            distance = np.minimum(distance, self.distances[chosen[-1]])
        means = self.pool[chosen]
        for points in [self.pool] * POOL_STEPS + [self.points] * FULL_STEPS:
            cluster = nearest(points, means)
            means = move(means, points, cluster, np.ones(len(points)))
        return cluster, means


def nearest(points: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The number of each point's nearest mean."""
    half_squares = np.vecdot(means, means) / 2

    def best(block: np.ndarray) -> np.ndarray:
        closeness = block @ means.T
        closeness -= half_squares
        return closeness.argmax(axis=1)

    return by_blocks(best, points, rows=4096)


def move(means: np.ndarray, points: np.ndarray, cluster: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each cluster's weighted mean. An empty one keeps its place."""
    mass = np.bincount(cluster, weights, len(means)).astype(means.dtype)[:, None]
    return np.divide(group_sums(points, cluster, len(means), weights), mass, out=means.copy(), where=mass > 0)
