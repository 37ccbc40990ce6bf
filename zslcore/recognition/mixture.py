"""The classifier's model of a batch, and the EM that fits it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, logit, logsumexp, softmax

from zslcore.numerics import by_blocks, nearest_others
from zslcore.recognition.prototypes import EXAMPLE_WEIGHT, Prior

N_STEPS = 15
N_NEIGHBORS = 10
NEIGHBOR_WEIGHT = 1.2  # what a neighbour that is sure of a class adds to that class's score
SIZE_WEIGHT = 0.4  # a class's images err together, so the prior on sizes gains this weight for each of them
CONCENTRATIONS = np.geomspace(0.01, 10_000, 60)  # from "most classes are absent" to "all are of one size"
TRUST = 0.6  # the adapted answer's part in the final one, when all the images are of unseen classes
SHARE_PRIOR = 0.05  # this much of a batch is presumed to be of the described classes
SHARP = 1.0
LEAST = 0.0
TB = 1.0
BW = 1.0
PW = 1.0
LAM = 1.0


@dataclass(frozen=True)
class Weights:
    """How much each kind of evidence counts. `calibrate` measures them on held-out seen classes.

    Attributes
    ----------
    image : float
        The factor on an image's log density. It is below 1, since real classes are not Gaussian.
    name : float
        The factor on an image's product with a class's name.
    seen_penalty : float
        What is taken off the seen classes' scores.
    match_slope, match_offset : float
        They turn `Mixture.match` into the log odds that an image is of a described class.
    """

    image: float
    name: float
    seen_penalty: float = 0.0
    match_slope: float = 0.0
    match_offset: float = 0.0


@dataclass(frozen=True)
class Mixture:
    """A batch of images, as a mixture of the described classes and of everything else.

    `adapted` finds the class means m and the responsibilities r, whose column sums are the class sizes N, that raise::

        sum_ik r_ik (a log Normal(x_i | m_k, I) + b name_ik - log r_ik)     each image fits its class
          + a / w log Prior(m)                                              the means stay near their predictions
          + c sum_(i,j neighbours) r_i . r_j                                neighbours agree
          + s log DirichletMultinomial(N | alpha)                           the sizes are plausible

    Row i of r sums to the weight of image i, which is small if it seems to be of no described class.
    An image is scored by means made from the other images, so that it cannot confirm itself. The objective
    therefore need not rise at every step, and the number of steps is fixed.

    Attributes
    ----------
    prior : Prior
    weights : Weights
        a is `weights.image`, and b is `weights.name`.
    points : ndarray of shape (n_images, n_axes)
    names : ndarray of shape (n_images, n_classes)
        Each image's product with each class's name, or zeros.
    """

    prior: Prior
    weights: Weights
    points: np.ndarray
    names: np.ndarray

    def probabilities(self) -> np.ndarray:
        """The final answer, of shape (n_images, n_classes): an average of the adapted and the lone one.

        EM is as sure of a class that it has put on the wrong cluster as of any other. The lone answer doubts there.
        """
        trust = TRUST * self.shares[0] ** PW
        return trust * softmax(self.adapted(), axis=1) + (1 - trust) * softmax(self.alone, axis=1)

    def adapted(self) -> np.ndarray:
        """Run EM, and return each image's scores, of shape (n_images, n_classes)."""
        scores, size_bias = self.alone, np.zeros(len(self.prior.means), np.float32)
        for _ in range(N_STEPS):
            responsibilities = self.assign(scores + size_bias)
            means, variances = self.update_means(responsibilities)
            scores = self.score_left_out(means, variances, responsibilities) + self.neighbors @ responsibilities
            size_bias = self.update_sizes(scores, size_bias, responsibilities.sum(axis=0))
        return scores + size_bias

    # Before EM: what each image says on its own.

    @cached_property
    def density(self) -> np.ndarray:
        """Each image's log density under each class, with the mean as uncertain as the prior leaves it."""
        variances = np.outer(self.prior.covariance.diagonal(), self.prior.variance)
        return log_normal(self.points, self.prior.means, 1 + variances)

    @cached_property
    def alone(self) -> np.ndarray:
        """Each image's scores without the batch, of shape (n_images, n_classes)."""
        return self._with_names(self.weights.image * self.density)

    @cached_property
    def match(self) -> np.ndarray:
        """How much better the described classes explain each image than a class of which nothing is known."""
        other = log_normal(self.points, self.prior.other_mean[None], 1 + self.prior.other_variance[None])
        return logsumexp(self.alone - self.weights.image * other, axis=1, b=1 / self.alone.shape[1])

    @cached_property
    def described(self) -> np.ndarray:
        """The probability that each image is of a described class."""
        return infer_membership(self.weights.match_slope * self.match + self.weights.match_offset, SHARE_PRIOR, 0)

    @cached_property
    def shares(self) -> np.ndarray:
        """The shares of the batch that are of the unseen classes and of the seen ones. The rest is of no class."""
        seen = self.prior.seen
        if not seen.any():
            return np.array([self.described.mean(), 0], np.float32)
        lead = logsumexp(self.alone[:, ~seen], axis=1) - logsumexp(self.alone[:, seen], axis=1)
        unseen = infer_membership(lead, 0.02, 0.02)
        return np.array([np.mean(self.described * unseen), np.mean(self.described * (1 - unseen))])

    @cached_property
    def image_weights(self) -> np.ndarray:
        """What each image counts for. Where few images are described, even a likely one is mostly a lookalike."""
        return self.described * self.described.mean() ** BW

    @cached_property
    def neighbors(self) -> sparse.csr_array:
        """Links between images that are each among the other's nearest, of shape (n_images, n_images)."""
        n, n_classes = self.names.shape
        k = min(N_NEIGHBORS, n // (2 * n_classes))  # in a thin batch, the nearest images are of other classes
        nearest = nearest_others(self.points, k).ravel() if k else np.zeros(0, int)
        links = sparse.csr_array((np.ones(n * k, np.float32), nearest, k * np.arange(n + 1)), (n, n))
        return NEIGHBOR_WEIGHT * links.multiply(links.T)

    # The steps of EM.

    def assign(self, scores: np.ndarray) -> np.ndarray:
        """E step: share each image's weight among the classes."""
        return self.image_weights[:, None] * _softmax(scores)

    def update_means(self, responsibilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """M step: the posterior mean and variance of every class's mean, each of shape (n_classes, n_axes).

        This is Gaussian process regression, so a class also learns from how far the classes like it have moved.
        """
        prior = self.prior
        sizes = responsibilities.sum(axis=0)[:, None] + 1e-6
        residuals = responsibilities.T @ self.points / sizes - prior.means

        # One eigendecomposition over the classes solves the regression on every axis.
        precision_root = np.sqrt(EXAMPLE_WEIGHT * sizes)
        values, vectors = np.linalg.eigh(precision_root * prior.covariance * precision_root.T)
        gains = prior.variance / (1 + np.outer(np.maximum(values, 0), prior.variance))
        loadings = prior.covariance @ (precision_root * vectors)

        means = prior.means + loadings @ (gains * (vectors.T @ (precision_root * residuals)))
        variances = prior.variance * (prior.covariance.diagonal()[:, None] - loadings**2 @ gains)
        return means, np.maximum(variances, 0)

    def score_left_out(self, means: np.ndarray, variances: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
        """Each image's scores, with its own pull on the means taken away."""
        outsider = log_normal(self.points, means, 1 + variances)

        # Without a full member, the mean would be 1 / kept times as far from it, and that much less certain.
        kept = np.maximum(1 - EXAMPLE_WEIGHT * variances, 0.5)
        member = log_normal(self.points, means, kept**2 * (1 + variances / kept)) + np.log(kept).sum(axis=1)

        density = outsider + responsibilities * (member - outsider)
        return self._with_names(max(SHARP * self.weights.image, LEAST) * density, TB)

    def update_sizes(self, scores: np.ndarray, bias: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """M step: what the prior on the class sizes adds to each class's scores.

        That is s log((N + alpha) / (N + 1)). It evens out the sizes if alpha is large, and empties small classes if
        alpha is below 1. N depends on it in turn, and Sinkhorn's damped steps find the fixed point.
        The unseen and the seen classes each have their own alpha and their own share of the batch.
        """
        group = self.prior.seen.astype(int)
        alpha = np.array([infer_concentration(sizes[group == g]) for g in np.unique(group)])[group]
        strength = LAM + SIZE_WEIGHT * sizes.mean()
        likelihood = _softmax(scores)

        for _ in range(10):
            factor = np.exp(bias)
            sizes = factor * (self.image_weights / (likelihood @ factor) @ likelihood)
            wanted = (sizes + alpha) / (sizes + 1)
            wanted *= self.shares[group] / np.bincount(group, sizes * wanted)[group]

            bias = strength / (1 + strength) * (bias + np.log(wanted))
            bias = np.maximum(bias - bias.max(), -20).astype(np.float32)
        return bias

    def _with_names(self, scores: np.ndarray, t: float = 1.0) -> np.ndarray:
        return scores + t * self.weights.name * self.names - np.float32(self.weights.seen_penalty) * self.prior.seen


def log_normal(points: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each point's log density, up to a constant, under Gaussians whose `means` and `variances` have a row each."""
    quadratic, linear = -0.5 / variances, means / variances
    constant = -0.5 * (means * linear + np.log(variances)).sum(axis=1)
    return by_blocks(lambda block: block**2 @ quadratic.T + block @ linear.T + constant, points, rows=2048)


def infer_concentration(sizes: np.ndarray) -> float:
    """The Dirichlet's alpha that explains these class sizes: its posterior mean, on a logarithmic scale.

    >>> [round(infer_concentration(np.array(sizes)), 1) for sizes in ([60, 0, 0, 0, 0], [30, 15, 8, 4, 3])]
    [0.0, 1.3]
    """
    alpha, total = CONCENTRATIONS, len(sizes) * CONCENTRATIONS
    by_class = gammaln(sizes + alpha[:, None]) - gammaln(alpha[:, None])
    evidence = gammaln(total) - gammaln(total + sizes.sum()) + by_class.sum(axis=1)
    return float(np.exp(softmax(evidence) @ np.log(alpha)))


def infer_membership(log_odds: np.ndarray, presumed_in: float, presumed_out: float) -> np.ndarray:
    """The probability that each image is in a group whose share of the batch is unknown, by EM on that share.

    `log_odds` are for a share of one half. The presumed shares of the batch, and a few images, are added as a prior.
    """
    n, share = len(log_odds), 0.5
    inside, outside = 4 + presumed_in * n, 1 + presumed_out * n
    for _ in range(100):
        membership = expit(log_odds + logit(share))
        share = (membership.sum() + inside) / (n + inside + outside)
    return np.maximum(membership, 1e-6).astype(np.float32)


def _softmax(scores: np.ndarray) -> np.ndarray:
    """A softmax over classes that stops short of the tiny numbers on which processors are slow."""
    return softmax(np.maximum(scores, scores.max(axis=1, keepdims=True) - 30), axis=1)
