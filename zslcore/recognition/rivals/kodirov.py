"""Unsupervised domain adaptation by regularised sparse coding (Kodirov et al., ICCV 2015)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from zslcore.numerics import ridged, spd_solve, unit_rows
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.rivals.centred import centred_space
from zslcore.recognition.rivals.graphs import neighbour_graph, normalised, propagate
from zslcore.recognition.task import Task
from zslcore.validation import check_positive

SOURCE_RIDGE = 1e-3  # on D_s
TEMPERATURE = 0.05  # of the first guess, whose scores are cosines
CODING_STEPS = 20  # each turn goes on from the last one's codes, so it need not converge
NEIGHBOURS_SHARE = 0.6  # of a propagated score


class KodirovUDA(BaseLearner):
    """Takes the whole batch: a dictionary learnt on the seen classes adapts to it, and codes it as attributes.

    It solves::

        minimise  mean_i ( |x_i - y_i D|^2 + similarity_weight sum_c w_ic |y_i - a_c|^2 + sparsity |y_i|_1 )
                  + adaptation |D - D_s|^2

    D_s rebuilds the seen images from their attribute rows, and w_ic is a first guess at the probability of class c.
    The codes y and the dictionary D take turns. Each code's cosines with the classes' rows are then spread over
    a graph of the codes. The embedding is y.

    A reimplementation from a summary. Its differences: the first guess is a softmax over a ridge regression's
    cosines; a ridge stands in for the bound on the atoms' length; and images and attributes are centred.

    Parameters
    ----------
    adaptation : float or list of float, default 0.03
        How firmly D is held to D_s. Held-out seen classes choose from a list.
    similarity_weight : float or list of float, default (0.003, 0.03, 0.3)
        How firmly a code is held to the classes of the first guess.
    sparsity : float, default 1e-4
        The weight of the codes' L1 norm.
    n_iter : int, default 10
        How often the codes and the dictionary are updated.
    n_neighbors : int, default 10
        Of each code in the graph.
    n_components : int, default 512
        How many of the training images' principal directions are kept.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes.
    best_params_ : dict
        The settings that were chosen from lists.
    dictionary_ : ndarray of shape (n_attributes, n_components)
        D_s.

    References
    ----------
    Kodirov, Xiang, Fu and Gong, "Unsupervised domain adaptation for zero-shot learning", ICCV 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = KodirovUDA().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("adaptation", "similarity_weight")
    transductive = True

    def __init__(
        self,
        adaptation: float | Sequence[float] = 0.03,
        similarity_weight: float | Sequence[float] = (0.003, 0.03, 0.3),
        sparsity: float = 1e-4,
        n_iter: int = 10,
        n_neighbors: int = 10,
        n_components: int = 512,
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.adaptation = adaptation
        self.similarity_weight = similarity_weight
        self.sparsity = sparsity
        self.n_iter = n_iter
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _learn(self, task: Task, adaptation: float, similarity_weight: float) -> None:
        check_positive(sparsity=self.sparsity, n_iter=self.n_iter, n_neighbors=self.n_neighbors)
        self.adaptation_, self.similarity_weight_ = adaptation, similarity_weight
        self.space_ = space = task.once(centred_space, self.n_components, self.random_state)
        self.class_vectors_ = space.unseen
        self.regression_ = space.regression()

        # The seen images' codes are their attribute rows, so their dictionary is a ridge regression.
        shares = task.one_hot.mean(axis=0)
        code_gram = ridged((space.seen.T * shares) @ space.seen, SOURCE_RIDGE)
        self.dictionary_ = spd_solve(code_gram, space.cross.T).astype(np.float32)

    def _embed(self, X: np.ndarray) -> np.ndarray:
        X = self.space_.embed(X)

        # As the probabilities sum to 1, their pulls add up to one pull towards the expected attribute row.
        probabilities = softmax(unit_rows(X @ self.regression_) @ self.class_vectors_.T / TEMPERATURE, axis=1)
        expected = probabilities @ self.class_vectors_

        D, codes = self.dictionary_, expected
        for _ in range(self.n_iter):
            codes = sparse_codes(X, D, expected, self.similarity_weight_, self.sparsity, start=codes)
            D = adapted_dictionary(X, codes, self.dictionary_, self.adaptation_)
        return codes

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        codes = unit_rows(embedding)
        W = normalised(neighbour_graph(codes, codes, self.n_neighbors + 1))  # each code finds itself too
        return propagate(W, codes @ self.class_vectors_.T, NEIGHBOURS_SHARE)


def sparse_codes(
    X: np.ndarray,
    D: np.ndarray,
    expected: np.ndarray,
    weight: float,
    sparsity: float,
    start: np.ndarray,
    n_steps: int = CODING_STEPS,
) -> np.ndarray:
    """The codes Y that minimise |X - Y D|^2 + weight |Y - expected|^2 + sparsity |Y|_1, by FISTA."""
    hessian = ridged(D @ D.T, weight)
    target = X @ D.T + weight * expected
    curvature = float(np.linalg.eigvalsh(hessian)[-1])
    steepest, flattest = curvature**0.5, weight**0.5
    momentum = (steepest - flattest) / (steepest + flattest)
    threshold = sparsity / (2 * curvature)

    codes = ahead = start
    for _ in range(n_steps):
        moved = ahead - (ahead @ hessian - target) / curvature
        shrunk = moved - moved.clip(-threshold, threshold)
        codes, ahead = shrunk, shrunk + momentum * (shrunk - codes)
    return codes


def adapted_dictionary(X: np.ndarray, codes: np.ndarray, source: np.ndarray, adaptation: float) -> np.ndarray:
    """The D that minimises |X - codes D|^2 / n + adaptation |D - source|^2."""
    n = len(X)
    return spd_solve(ridged(codes.T @ codes / n, adaptation), codes.T @ X / n + adaptation * source)
