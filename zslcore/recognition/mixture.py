"""Move the predicted class means onto the batch: EM on a mixture that is anchored to the predictions.

The constants were chosen on held-out seen classes and synthetic data (docs/methods.md).
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel

from zslcore.numerics import by_blocks, centre_and_length, leave_one_out, nearest_others, spd_inverse
from zslcore.parallel import thread_map
from zslcore.recognition.prototypes import log_likelihood

N_DIMENSIONS = 200
N_STEPS = 10
N_FOLDS = 4
N_NEIGHBOURS = 6
NEIGHBOUR_PULL = 7.0
IMAGE_WEIGHT = 0.1  # real classes are not Gaussian, so an image counts for a tenth of what theory says
TEMPERATURE = 2.5
KERNEL_IMAGES = 4000  # a larger batch gets its second opinion in parts of this size
SOME_UNNAMED = 0.92  # when the lone answers name a smaller share of the classes, some may be absent
FEW_SURVIVE = 0.56  # when a smaller share of the classes outlives the "few" run, most were absent
EVEN_SIZES = 0.085  # the sizes' squared coefficient of variation, beyond chance, that errors alone cause


class Belief(NamedTuple):
    """What EM assumes about the class sizes."""

    freedom: float = 1  # scales how far the means may move
    follow: float = 0  # the share of the batch's own spread by which they may move further
    occam: float = 0  # the reward for a class whose mean many images have pinned down
    growth: float = 0  # during EM, a class's prior is its size to this power
    verdict: float = 0  # the same power in the final scores: below zero it protects small classes
    balance: bool = False  # whether to push the sizes towards equal
    second_opinion: float = 0  # the weight of `_left_out_votes` in the final scores


BELIEFS = {
    "even": Belief(follow=0.02, balance=True, second_opinion=30),
    "uneven": Belief(occam=0.5, verdict=-1),
    "few": Belief(freedom=0.5, occam=1, growth=2, verdict=4),
}


class Mixture:
    """A batch of `points`, and the prior on the class means: `anchors`, give or take `doubt` on each axis.

    `kinship` is the covariance between the classes' errors. `n_examples` is each class's number of
    training images: 0 for an unseen class.
    """

    def __init__(
        self, points: np.ndarray, anchors: np.ndarray, doubt: np.ndarray, kinship: np.ndarray,
        n_examples: np.ndarray, n_neighbors: int = N_NEIGHBOURS,
    ) -> None:  # fmt: skip
        n, self.kinship, self.n_examples = len(points), kinship, n_examples[:, None]
        self.all_dimensions = points
        # Keep the directions in which the means are in doubt or the batch varies.
        centred = points - points.mean(axis=0)
        spread, kept = np.linalg.eigh(np.diag(doubt) + centred.T @ centred / (n + 100))
        spread, kept = spread[-N_DIMENSIONS:], kept[:, -N_DIMENSIONS:]
        # Among equally doubtful directions any axes would do, so let the batch's own break the tie.
        axes = kept @ np.linalg.eigh(kept.T * doubt @ kept + 1e-3 * np.diag(spread))[1]
        self.doubt = doubt @ axes**2
        points, self.anchors = ((a - anchors.mean(axis=0)) @ axes for a in (points, anchors))
        length = np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
        self.points = points * (length.mean() / length)
        k = min(n_neighbors, n // (2 * len(anchors)))  # in a thin batch, neighbours are of other classes
        others = nearest_others(self.points, k).ravel() if k else np.zeros(0, int)
        graph = sparse.csr_array((np.ones(n * k), others, k * np.arange(n + 1)), (n, n))
        self.neighbours = ((graph + graph.T) / (2 * N_NEIGHBOURS)).astype(np.float32)
        # Folds follow the images' places, not their order. An eigenvector's sign is arbitrary, so the skew sets it.
        along = self.points[:, -1] - self.points[:, -1].mean()
        self.order = np.argsort(along * np.copysign(1, (along**3).sum()))

    def infer(self, alone: np.ndarray) -> np.ndarray:
        """Scores under the belief that suits the batch. `alone` is each image's scores before adapting."""
        (n, K), named = alone.shape, alone.argmax(axis=1)
        present_by_chance = K * (1 - (1 - 1 / K) ** n)
        # The "few" run can kill classes that are present, so the lone answers must have raised the suspicion.
        # Seen classes are pinned down already, and would lose that run whether present or not.
        if len(np.unique(named)) < SOME_UNNAMED * present_by_chance and not self.n_examples.any():
            scores = self.scores("few")
            survivors = np.unique(scores.argmax(axis=1))
            if len(survivors) < max(FEW_SURVIVE * present_by_chance - 1, 1.5):
                return scores if np.isin(named, survivors).mean() >= 0.5 else alone  # else it has run away
        scores = self.scores("uneven")
        sizes = np.bincount(scores.argmax(axis=1), minlength=K)
        if (sizes.var() - sizes.mean()) / sizes.mean() ** 2 > EVEN_SIZES:
            return scores
        del scores  # a large batch's take hundreds of megabytes
        return self.scores("even")

    def scores(self, belief: str) -> np.ndarray:
        """Run EM under one of the `BELIEFS`, and return log scores (n, classes)."""
        if len(self.order) > KERNEL_IMAGES:
            return self._run(BELIEFS[belief], self.order)
        # In a small batch it matters which fold goes first, so average a run each way.
        return np.mean(thread_map(partial(self._run, BELIEFS[belief]), [self.order, self.order[::-1]]), axis=0)

    def _run(self, belief: Belief, order: np.ndarray) -> np.ndarray:
        freedom, follow, occam, growth, verdict, balance, second_opinion = belief
        folds = [order[start::N_FOLDS] for start in range(min(N_FOLDS, len(order)))]
        n, K = len(self.points), len(self.anchors)
        doubt = remaining_doubt(freedom * self.doubt + follow * self.points.var(axis=0), self.n_examples)
        shares, scores, bias = np.zeros((n, K), np.float32), np.zeros((n, K), np.float32), np.zeros(K, np.float32)
        sizes = np.zeros((len(folds), K, 1), np.float32)
        sums = np.zeros((len(folds), *self.anchors.shape), np.float32)
        for _ in range(N_STEPS):
            anchors = self._corrected_anchors(sizes.sum(axis=0), sums.sum(axis=0))
            agreement = NEIGHBOUR_PULL * self.neighbours @ shares
            for f, rows in enumerate(folds):
                # Each fold is scored by means made from the others, so no image confirms itself.
                sizes[f], sums[f] = 0, 0
                size = sizes.sum(axis=0)
                left = remaining_doubt(doubt, size)
                means = anchors + IMAGE_WEIGHT * left * (sums.sum(axis=0) - size * anchors)
                sharpness = np.log((1 + doubt) / (1 + left)).sum(axis=1) / 2
                fit = log_likelihood(self.points[rows], means, left) + occam * sharpness
                scores[rows] = fit / TEMPERATURE + agreement[rows]
                shares[rows] = softmax(scores[rows] + bias + growth * np.log(size[:, 0] + 3), axis=1)
                sizes[f, :, 0], sums[f] = shares[rows].sum(axis=0), shares[rows].T @ self.points[rows]
            if balance:
                bias = _even_out(scores, bias, strength=n / (n + 2 * K))
        if second_opinion:
            for rows, votes in _left_out_votes(self.all_dimensions, shares, np.concatenate(folds)):
                scores[rows] += second_opinion * votes
        scores += bias + verdict * np.log(shares.sum(axis=0) + 3)
        return scores

    def _corrected_anchors(self, sizes: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Classes with like attributes err alike, so correct each anchor by how far the others moved."""
        sizes = sizes + 1e-6
        inverse = np.linalg.inv(self.kinship + np.diag(0.15 + 8 / sizes[:, 0]))
        return (self.anchors + leave_one_out(inverse, sums / sizes - self.anchors)).astype(np.float32)


def remaining_doubt(doubt: np.ndarray, n_images: np.ndarray) -> np.ndarray:
    """The variance left in each class's mean once it has been seen in `n_images` (classes, 1)."""
    return (doubt / (1 + IMAGE_WEIGHT * n_images * doubt)).astype(np.float32)


def _left_out_votes(points: np.ndarray, shares: np.ndarray, order: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """A second opinion that does not take classes to be round: kernel ridge regression on the others' shares."""
    typical, n_parts = shares.mean(axis=0), len(points) // KERNEL_IMAGES + 1
    for rows in (order[start::n_parts] for start in range(n_parts)):
        centre, length = centre_and_length(points[rows])
        kernel = rbf_kernel((points[rows] - centre) / length, gamma=1)
        inverse = spd_inverse(kernel + np.eye(len(rows), dtype=kernel.dtype))
        yield rows, leave_one_out(inverse, shares[rows] - typical)


def _even_out(scores: np.ndarray, bias: np.ndarray, strength: float) -> np.ndarray:
    """Sinkhorn's steps: the class biases that bring the sizes towards equal, fully at strength 1."""
    shares, factor = by_blocks(lambda block: softmax(block + bias, axis=1), scores), np.ones_like(bias)
    for _ in range(10):
        sizes = (1 / (shares @ factor + 1e-30)) @ shares + 1e-3
        factor = (len(scores) / len(bias) / sizes) ** strength * np.exp((strength - 1) * bias)
    bias = bias + np.log(factor)
    return bias - bias.mean()
