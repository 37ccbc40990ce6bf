"""Linear neighbourhood propagation (Wang and Zhang, TKDE 2008), SP-ZSR's transductive rival."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from zslcore.numerics import centre_and_length, nearest_others
from zslcore.recognition.adapter import BatchAdapter
from zslcore.recognition.rivals.graphs import graph, propagate, standardised
from zslcore.recognition.simplex import convex_weights
from zslcore.validation import check_positive

MIX_RIDGE = 1e-3  # makes the mix unique when neighbours outnumber dimensions


class NeighborhoodPropagation(BatchAdapter):
    """Rebuild each test image as a convex mix W of its neighbours, and spread the scores along it.

    The new scores F solve::

        F = alpha W F + (1 - alpha) S

    As is usual in label propagation, each class's scores are first standardised over the batch, so that no class
    floods the graph. That step brings most of the gain: a score that is linear in the embedding is almost unchanged
    by a mix that rebuilds the embedding.

    Parameters
    ----------
    base : estimator, optional
        Gives the similarities and the embedding; by default `BLZSL`. Any estimator serves that has
        `fit(X, y, attributes)`, `classes_` and `decision_function`. Without `transform`, its scores are the
        embedding. A fitted one inside a `FrozenEstimator` is reused.
    n_neighbors : int, default 10
        How many images, the nearest in the embedding, rebuild each one.
    alpha : float or list of float, default (0.3, 0.6, 0.9)
        The share of an image's score that comes from its neighbours. Held-out seen classes choose from a list.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes.
    base_ : estimator
        The fitted base learner.
    best_params_ : dict
        The settings that were chosen from lists.

    References
    ----------
    Wang and Zhang, "Label propagation through linear neighborhoods", TKDE 2008.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = NeighborhoodPropagation(alpha=0.3).fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("alpha",)

    def __init__(
        self,
        base: Any = None,
        n_neighbors: int = 10,
        alpha: float | Sequence[float] = (0.3, 0.6, 0.9),
        n_validation_classes: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.base = base
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    def _adapt(
        self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict], validating: bool = False
    ) -> list[np.ndarray]:
        check_positive(n_neighbors=self.n_neighbors)
        if len(embedding) == 1:
            return [similarity for _ in candidates]

        W = _linear_neighbourhoods(embedding, min(self.n_neighbors, len(embedding) - 1))
        return [propagate(W, standardised(similarity), settings["alpha"]) for settings in candidates]


def _linear_neighbourhoods(embedding: np.ndarray, k: int) -> sparse.csr_array:
    """W: in each row, the convex mix of an image's k neighbours that comes nearest to it."""
    centre, length = centre_and_length(embedding)
    points = (embedding - centre) / length
    neighbours = nearest_others(points, k)
    weights = [convex_weights(points[[i]], points[near], MIX_RIDGE)[0] for i, near in enumerate(neighbours)]
    return graph(neighbours, np.array(weights))
