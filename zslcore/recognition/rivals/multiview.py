"""Transductive multi-view embedding with label propagation (Fu et al., TPAMI 2015)."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import linalg

from zslcore.numerics import ridged, unit_rows
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.rivals.centred import centred_space
from zslcore.recognition.rivals.graphs import neighbour_graph, normalised, propagate
from zslcore.recognition.task import Task
from zslcore.validation import check_positive

POWER = 4  # a shared axis is weighted by its eigenvalue to this power, as in the authors' code
SELF_TRAINING_SHARE = 0.5  # a prototype moves to this share of an average class's number of images


class MultiViewPropagation(BaseLearner):
    """Takes the whole batch: its views are aligned, and labels spread from each class's prototype over their graphs.

    1. Each image has two views: its features, and the attributes that a regression predicts from them.
    2. Each class's prototype starts at its attribute row, and moves to the mean of its nearest images.
    3. Canonical correlation analysis on the batch maps the views and the prototypes into one space.
    4. Images are linked to their neighbours within each view and across the views, which gives the graph W.
    5. Each prototype labels its nearest images, which gives Y, and F = alpha W F + (1 - alpha) Y spreads the labels.

    A reimplementation from the abstract and the authors' demonstration. Its differences: there is one semantic view,
    where they add word vectors; it is predicted by ridge regression, not by support vector regression; the links
    across views are plain edges, not hyperedges, and all graphs weigh the same; and prototypes are sources of labels
    rather than nodes.

    Parameters
    ----------
    ridge : float or list of float, default (1e-5, 1e-4, 1e-3, 1e-2)
        Added to each view's covariance. Held-out seen classes choose from a list.
    alpha : float or list of float, default 0.8
        The share of an image's score that comes from its neighbours.
    n_neighbors : int, default 30
        Of each image in each graph, but at most half of an average class.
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
    regression_ : ndarray of shape (n_components, n_attributes)
        Gives the semantic view. The embedding is the two views side by side.

    References
    ----------
    Fu, Hospedales, Xiang and Gong, "Transductive multi-view zero-shot learning", TPAMI 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = MultiViewPropagation().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("ridge", "alpha")
    transductive = True

    def __init__(
        self,
        ridge: float | Sequence[float] = (1e-5, 1e-4, 1e-3, 1e-2),
        alpha: float | Sequence[float] = 0.8,
        n_neighbors: int = 30,
        n_components: int = 512,
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.ridge = ridge
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _learn(self, task: Task, ridge: float, alpha: float) -> None:
        check_positive(n_neighbors=self.n_neighbors)
        self.ridge_, self.alpha_ = ridge, alpha
        self.space_ = task.once(centred_space, self.n_components, self.random_state)
        self.class_vectors_ = self.space_.unseen
        self.regression_ = self.space_.regression()

    def _embed(self, X: np.ndarray) -> np.ndarray:
        features = self.space_.embed(X)
        return np.hstack([features, unit_rows(features @ self.regression_)])

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        features, semantic = views = np.hsplit(embedding, [len(self.regression_)])
        class_size = math.ceil(len(embedding) / len(self.class_vectors_))
        prototypes = _self_trained(self.class_vectors_, semantic, int(SELF_TRAINING_SHARE * class_size))

        from_features, from_semantic = multiview_cca(views, self.ridge_, n_axes=semantic.shape[1])
        aligned = [unit_rows(features @ from_features), unit_rows(semantic @ from_semantic)]
        prototypes = unit_rows(prototypes @ from_semantic)

        k = min(self.n_neighbors, math.ceil(class_size / 2))
        links = sum(neighbour_graph(one, other, k) for one, other in product(aligned, repeat=2))
        labels = np.sum([_nearest_only(view @ prototypes.T, class_size) for view in aligned], axis=0)
        return propagate(normalised(links), labels, self.alpha_)


def _self_trained(prototypes: np.ndarray, images: np.ndarray, k: int) -> np.ndarray:
    """The mean of each prototype and its k nearest images."""
    nearest = np.argsort(-prototypes @ images.T, axis=1)[:, :k]
    return (prototypes + images[nearest].sum(axis=1)) / (k + 1)


def _nearest_only(cosines: np.ndarray, k: int) -> np.ndarray:
    """Keep each column's k highest values, and put 0 for the rest."""
    lowest_kept = np.partition(cosines, -k, axis=0)[-k]
    return np.where(cosines >= lowest_kept, cosines, 0)


def multiview_cca(views: list[np.ndarray], ridge: float, n_axes: int) -> list[np.ndarray]:
    """For each view, its map onto the shared axes along which the views agree most.

    An axis v maximises v'C v / v'B v. C is the ridged covariance of all the views side by side, and B its blocks
    within a view.
    """
    joined = np.hstack(views, dtype=float)
    joined -= joined.mean(axis=0)
    C = ridged(joined.T @ joined / len(joined), ridge)

    numbers = range(len(views))
    view_of = np.repeat(numbers, [view.shape[1] for view in views])
    B = np.where(view_of[:, None] == view_of, C, 0)

    eigenvalues, axes = linalg.eigh(C, B)
    weighted = (axes * eigenvalues**POWER)[:, -n_axes:].astype(np.float32)
    return [weighted[view_of == index] for index in numbers]
