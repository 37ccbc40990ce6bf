"""The classifier's model of a batch, and the EM that fits it. docs/classifier.md says how the constants were chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, logit, logsumexp, softmax

from zslcore.numerics import by_blocks, nearest_others
from zslcore.recognition.classifier.prototypes import EXAMPLE_WEIGHT, Prior

N_STEPS = 6
N_SINKHORN_STEPS = 20
N_NEIGHBORS = 6
NEIGHBOR_WEIGHT = 3.0  # what a neighbour that is sure of a class adds to an image's log density under it
SIZE_WEIGHT = 0.3  # a class's images err together, so the prior on the sizes gains this weight with each of them
CONCENTRATIONS = np.geomspace(0.01, 10_000, 60)  # alpha, from "most classes are absent" to "all are of one size"
PRESUMED_SHARE = 0.05  # so much of a batch is presumed to be of a group of classes, before its images have a say
MOST_TRUST = 0.85  # the largest part that EM's answer can have in the final one


@dataclass(frozen=True)
class Line:
    """The function slope * score + offset."""

    slope: float
    offset: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The line's value at each score."""
        return self.slope * scores + self.offset


@dataclass(frozen=True)
class Weights:
    """How much each kind of evidence counts. `calibrate` measures them on held-out seen classes.

    Attributes
    ----------
    image : float
        The factor on an image's log density. It is usually below 1, since real classes are not Gaussian.
    name : float
        The factor on an image's cosine with a class's name.
    example : float
        The precision with which one image measures its class's mean.
    described : Line
        From `Mixture.match` to the log odds that an image is of a described class.
    unseen : Line
        From `unseen_lead` to the log odds that it is of an unseen class and not of a seen one.
    seen_penalty : float
        What is then taken off the seen classes' scores, for the best harmonic mean of the two accuracies.
    """

    image: float = 0.3
    name: float = 0.0
    example: float = EXAMPLE_WEIGHT
    described: Line = Line(0.0, 10.0)
    unseen: Line = Line(1.0, 0.0)
    seen_penalty: float = 0.0


@dataclass(frozen=True)
class Mixture:
    """A batch of images, as a mixture of the described classes and of everything else.

    `adapted` seeks the class means m, the responsibilities r and the concentration alpha that maximise::

        sum_ik r_ik (a log Normal(x_i | m_k, I) + b name_ik - log r_ik)     each image fits its class
          + a / w log Prior(m)                                              the means stay near their predictions
          + a c sum_(neighbours i, j) r_i . r_j                             neighbours agree
          + s log DirichletMultinomial(N | alpha)                           the class sizes are plausible

    Column k of r sums to the size N_k. Row i sums to the image's weight, which is small if it seems to be of no class.
    Each image is scored by means made from the other images, so that it cannot confirm itself. The objective
    therefore need not rise at every step, and the number of steps is fixed.

    Attributes
    ----------
    prior : Prior
    weights : Weights
        a is `weights.image`, b is `weights.name` and w is `weights.example`.
    points : ndarray of shape (n_images, n_axes)
    names : ndarray of shape (n_images, n_classes)
        Each image's cosine with each class's name, or zeros.
    inliers : ndarray of shape (n_images,)
        False for the images that are unlike anything described. They get an answer, and have no say in any other's.
    """

    prior: Prior
    weights: Weights
    points: np.ndarray
    names: np.ndarray
    inliers: np.ndarray

    def probabilities(self) -> np.ndarray:
        """The final answer, of shape (n_images, n_classes): an average of the adapted and the lone one."""
        return self.trust * softmax(self.adapted(), axis=1) + (1 - self.trust) * softmax(self.alone, axis=1)

    def adapted(self) -> np.ndarray:
        """Run EM, and return each image's scores, of shape (n_images, n_classes)."""
        scores = self.alone
        size_bias = self.update_sizes(scores, np.zeros(len(self.prior.means), np.float32))
        for _ in range(N_STEPS):
            responsibilities = self.assign(scores + size_bias)
            means, variances = self.update_means(responsibilities)
            scores = self.score_left_out(means, variances, responsibilities) + self.neighbors @ responsibilities
            size_bias = self.update_sizes(scores, size_bias)
        return scores + size_bias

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
        precision_root = np.sqrt(self.weights.example * sizes)
        values, vectors = np.linalg.eigh(precision_root * prior.covariance * precision_root.T)
        gains = prior.variance / (1 + np.outer(np.maximum(values, 0), prior.variance))
        loadings = prior.covariance @ (precision_root * vectors)

        means = prior.means + loadings @ (gains * (vectors.T @ (precision_root * residuals)))
        variances = prior.variance * (prior.covariance.diagonal()[:, None] - loadings**2 @ gains)
        return means, np.maximum(variances, 0)

    def score_left_out(self, means: np.ndarray, variances: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
        """Each image's scores, with its own pull on the means taken away."""
        as_outsider = log_normal(self.points, means, 1 + variances)

        # Without one full member, a mean would be 1 / kept times as far from it, and have 1 / kept times the variance.
        kept = np.maximum(1 - self.weights.example * variances, 0.5)
        as_member = log_normal(self.points, means, kept**2 * (1 + variances / kept)) + np.log(kept).sum(axis=1)

        density = as_outsider + responsibilities * (as_member - as_outsider)
        return self.weights.image * density + self.weights.name * self.names

    def update_sizes(self, scores: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """M step: infer alpha, and return what the prior on the sizes then adds to each class's scores.

        That is s log((N + alpha) / (N + 1)). It evens out the sizes if alpha is large, and empties small classes if
        alpha is below 1. N depends on it in turn, and Sinkhorn's damped steps find the fixed point.
        The unseen and the seen classes each have an alpha of their own, and keep their share of the batch.
        """
        group, sizes = self.prior.seen.astype(int), self.assign(scores + bias).sum(axis=0)
        alpha = np.array([infer_concentration(sizes[group == g]) for g in np.unique(group)])[group]
        strength = SIZE_WEIGHT * sizes.mean()
        likelihood = _softmax(scores).astype(float)

        for _ in range(N_SINKHORN_STEPS):
            factor = np.exp(bias, dtype=float)
            sizes = factor * (self.image_weights / (likelihood @ factor) @ likelihood)
            growth = (sizes + alpha) / (sizes + 1)
            growth *= (np.bincount(group, sizes) / np.bincount(group, sizes * growth))[group]

            bias = strength / (1 + strength) * (bias + np.log(growth))
            bias = np.maximum(bias - bias.max(), -20)
        return bias.astype(np.float32)

    # What the priors say of each image on its own.

    @cached_property
    def density(self) -> np.ndarray:
        """Each image's log density under each class, whose mean is as uncertain as the prior leaves it."""
        variances = np.outer(self.prior.covariance.diagonal(), self.prior.variance)
        return log_normal(self.points, self.prior.means, 1 + variances)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The density and the name's score, each with its weight."""
        return self.weights.image * self.density + self.weights.name * self.names

    @cached_property
    def alone(self) -> np.ndarray:
        """Each image's scores without the batch, of shape (n_images, n_classes)."""
        seen = self.prior.seen
        if seen.all() or not seen.any():
            return self.evidence

        # Calibrated stacking: a measured mean has an unfair start on a predicted one, until EM has moved that.
        lead = unseen_lead(self.evidence, seen)
        return self.evidence + np.outer(lead - self.weights.unseen(lead) - self.weights.seen_penalty, seen)

    @cached_property
    def match(self) -> np.ndarray:
        """How much better the described classes explain each image than a class of which nothing is known."""
        other = log_normal(self.points, self.prior.other_mean[None], 1 + self.prior.other_variance[None])
        return logsumexp(self.evidence - self.weights.image * other, axis=1) - np.log(len(self.prior.means))

    # What is settled about the batch before EM starts.

    @cached_property
    def described(self) -> np.ndarray:
        """The probability that each inlier is of a described class."""
        return infer_membership(self.weights.described(self.match[self.inliers]))

    @cached_property
    def image_weights(self) -> np.ndarray:
        """What each image counts for. Where few images are described, even a likely one is often a lookalike."""
        weights = np.zeros(len(self.points), np.float32)
        weights[self.inliers] = self.described * self.described.mean()
        return weights

    @cached_property
    def trust(self) -> float:
        """The adapted answer's part in the final one.

        EM is as sure of a class that it has put on the wrong cluster as of any other. That happens more often if it
        starts from weak answers, if the images are few, and if most are of undescribed classes or of seen ones.
        """
        alone, seen = self.alone[self.inliers], self.prior.seen
        confidence = softmax(alone, axis=1).max(axis=1).mean()
        fullness = len(alone) / (len(alone) + np.sum(~seen))
        trust = MOST_TRUST * confidence * fullness * self.image_weights[self.inliers].mean()

        if seen.any():
            unseen_share = infer_membership(unseen_lead(alone, seen) - self.weights.seen_penalty).mean()
            trust *= min(1, unseen_share / (1 - unseen_share)) ** 2
        return float(trust)

    @cached_property
    def neighbors(self) -> sparse.csr_array:
        """Weighted links between each image and its nearest others, of shape (n_images, n_images)."""
        n, n_classes = self.names.shape
        k = min(N_NEIGHBORS, n // (2 * n_classes))  # in a thin batch, the nearest images are of other classes
        nearest = nearest_others(self.points, k).ravel() if k else np.zeros(0, int)
        links = sparse.csr_array((np.ones(n * k, np.float32), nearest, k * np.arange(n + 1)), (n, n))
        return NEIGHBOR_WEIGHT * self.weights.image * (links + links.T) / 2


def log_normal(points: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each point's log density, up to a constant, under Gaussians whose `means` and `variances` have a row each."""
    quadratic, linear = -0.5 / variances, means / variances
    constant = -0.5 * (means * linear + np.log(variances)).sum(axis=1)
    return by_blocks(lambda block: block**2 @ quadratic.T + block @ linear.T + constant, points, rows=2048)


def unseen_lead(scores: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The log odds, by these scores, that each image is of an unseen class and not of a `seen` one."""
    return logsumexp(scores[:, ~seen], axis=1) - logsumexp(scores[:, seen], axis=1)


def infer_concentration(sizes: np.ndarray) -> float:
    """The Dirichlet's alpha that explains these class sizes: its posterior mean, on a logarithmic scale.

    >>> [round(infer_concentration(np.array(sizes)), 1) for sizes in ([60, 0, 0, 0, 0], [30, 15, 8, 4, 3])]
    [0.0, 1.3]
    """
    alpha, total = CONCENTRATIONS, len(sizes) * CONCENTRATIONS
    by_class = gammaln(sizes + alpha[:, None]) - gammaln(alpha[:, None])
    log_evidence = gammaln(total) - gammaln(total + sizes.sum()) + by_class.sum(axis=1)
    return float(np.exp(softmax(log_evidence) @ np.log(alpha)))


def infer_membership(log_odds: np.ndarray) -> np.ndarray:
    """The probability that each image is in a group whose share of the batch is unknown, by EM on that share.

    `log_odds` are for a share of one half. A few made-up images keep the share from reaching 0 or 1.
    """
    inside, outside = 4 + PRESUMED_SHARE * len(log_odds), 1
    share = 0.5
    for _ in range(100):
        membership = expit(log_odds + logit(share))
        share = (membership.sum() + inside) / (len(log_odds) + inside + outside)
    return np.maximum(membership, 1e-6)


def _softmax(scores: np.ndarray) -> np.ndarray:
    """A softmax over classes that stops short of the tiny numbers on which processors are slow."""
    return softmax(np.maximum(scores, scores.max(axis=1, keepdims=True) - 30), axis=1)
