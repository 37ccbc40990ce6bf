"""The classifier's model of a batch, and the EM that fits it."""

import numpy as np
from scipy import sparse
from scipy.special import expit, gammaln, logit, softmax

from zslcore.numerics import nearest_others
from zslcore.recognition.classifier.prior import EXAMPLE_WEIGHT, Prior

N_STEPS = 6
N_SINKHORN_STEPS = 20
N_NEIGHBORS = 6
NEIGHBOR_WEIGHT = 6.0  # what a neighbour that is sure of a class adds to an image's log density under it
MOST_SEARCHED = 4000  # an image's neighbours are sought among this many, that lie near it on the first axis
OWN_PULL = 0.6  # of an image's pull on its mean is taken away. All of it would cost accuracy in thin batches
ANCHOR = 0.3  # the inductive score's part in every E step, which keeps a class from drifting to another's cluster
SIZE_WEIGHT = 0.3  # a class's images err together, so the prior on the sizes gains this weight with each of them
CONCENTRATIONS = np.geomspace(0.01, 10_000, 60)  # alpha, from "most classes are absent" to "all are of one size"
PRESUMED_SHARE = 0.05  # so much of a batch is presumed to be in a group of classes, before its images have a say


def expectation_maximisation(
    prior: Prior,
    points: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    name_scores: np.ndarray,
    image_weight: float,
) -> np.ndarray:
    """Fit a Gaussian mixture to a batch, and return each image's probabilities, of shape (n_images, n_classes).

    It seeks the class means m, the responsibilities r and the concentration alpha that maximise::

        sum_ik r_ik (a log Normal(x_i | m_k, I) + name_ik - log r_ik)       each image fits its class
          + a / w log Prior(m)                                              the means stay near their predictions
          + a c sum_(neighbours i, j) r_i . r_j                             neighbours agree
          + s log DirichletMultinomial(N | alpha)                           the class sizes are plausible

    Row i of r sums to the image's weight, and column k to the class's size N_k. Each E step mixes the inductive
    scores back in, so the objective need not rise at every step, and the number of steps is fixed.

    Parameters
    ----------
    prior : Prior
    points : ndarray of shape (n_images, n_axes)
        The images x.
    weights : ndarray of shape (n_images,)
        What each image counts for.
    scores : ndarray of shape (n_images, n_classes)
        The inductive scores, from which EM starts, and which anchor it.
    name_scores : ndarray of the same shape
    image_weight : float
        a. The other weights, w, c and s, are constants.
    """
    links = NEIGHBOR_WEIGHT * neighbour_links(points, len(prior.means))
    likelihood = _softmax(scores)
    shares = update_shares(likelihood, weights, prior.seen, np.ones_like(likelihood[0]))

    for _ in range(N_STEPS):
        responsibilities = likelihood * shares * (weights / (likelihood @ shares))[:, None]
        means, gains = update_means(prior, points, responsibilities)

        # An image has pulled its class's mean towards itself. Taking that away keeps it from confirming itself.
        closeness = points @ means.T - np.vecdot(means, means) / 2
        closeness -= responsibilities * (OWN_PULL * gains.sum(axis=1))
        adapted = image_weight * (closeness + links @ responsibilities) + name_scores
        likelihood = _softmax((1 - ANCHOR) * adapted + ANCHOR * scores)
        shares = update_shares(likelihood, weights, prior.seen, shares)
    return likelihood * shares / (likelihood @ shares)[:, None]


def update_means(prior: Prior, points: np.ndarray, responsibilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """M step: each class's mean is an average of its prediction and its images, weighted by their precisions.

    Returns the means, and the part that one image has in them. Both have the shape (n_classes, n_axes).
    """
    sizes, ratio = responsibilities.sum(axis=0)[:, None], EXAMPLE_WEIGHT * prior.variances
    gains = ratio / (1 + ratio * sizes)
    return prior.means + gains * (responsibilities.T @ points - sizes * prior.means), gains


def update_shares(likelihood: np.ndarray, weights: np.ndarray, seen: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """M step: infer alpha, and return the factor that the prior on the sizes then puts on each class.

    That is ((N + alpha) / (N + 1))^s. It evens out the sizes if alpha is large, and empties small classes if
    alpha is below 1. N depends on it in turn, and Sinkhorn's damped steps find the fixed point.
    The unseen and the seen classes each have an alpha of their own, and keep their part of the batch.
    """

    def sizes_under(shares: np.ndarray) -> np.ndarray:
        return shares * (weights / (likelihood @ shares) @ likelihood)

    group, sizes = seen.astype(int), sizes_under(shares)
    alpha = np.array([infer_concentration(sizes[group == g]) for g in np.unique(group)])[group]
    strength = SIZE_WEIGHT * sizes.mean()

    for _ in range(N_SINKHORN_STEPS):
        growth = (sizes + alpha) / (sizes + 1)
        growth *= (np.bincount(group, sizes) / np.bincount(group, sizes * growth))[group]
        shares = (shares * growth) ** (strength / (1 + strength))
        shares = np.maximum(shares / shares.max(), 1e-9).astype(np.float32)
        sizes = sizes_under(shares)
    return shares


def infer_concentration(sizes: np.ndarray) -> float:
    """The Dirichlet's alpha that explains these class sizes: its posterior mean, on a logarithmic scale.

    >>> [round(infer_concentration(np.array(sizes)), 1) for sizes in ([60, 0, 0, 0, 0], [30, 15, 8, 4, 3])]
    [0.0, 1.3]
    """
    alpha, total = CONCENTRATIONS, len(sizes) * CONCENTRATIONS
    by_class = gammaln(np.add.outer(sizes, alpha)) - gammaln(alpha)
    log_evidence = gammaln(total) - gammaln(total + sizes.sum()) + by_class.sum(axis=0)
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
    return np.maximum(membership, 1e-6).astype(np.float32)


def neighbour_links(points: np.ndarray, n_classes: int) -> sparse.csr_array:
    """Links between each image and its nearest others, of shape (n_images, n_images)."""
    n = len(points)
    k = min(N_NEIGHBORS, n // (2 * n_classes))  # in a thin batch, the nearest images are of other classes
    nearest = np.empty((n, k), int)
    for rows in np.array_split(np.argsort(points[:, -1]), n // MOST_SEARCHED + 1) if k else []:
        nearest[rows] = rows[nearest_others(points[rows], k)]

    links = sparse.csr_array((np.full(n * k, 0.5, np.float32), nearest.ravel(), k * np.arange(n + 1)), (n, n))
    links += links.T

    # An image that is among the nearest of many would rule them all, so its links count less.
    evening = np.sqrt(k / np.maximum(links.sum(axis=1), 0.5))
    return (links * evening * evening[:, None]).tocsr()


def _softmax(scores: np.ndarray) -> np.ndarray:
    """A softmax up to a factor for each image, which stops short of the tiny numbers on which processors are slow."""
    return np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
