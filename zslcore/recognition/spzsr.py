"""SP-ZSR (Zhang and Saligrama, ECCV 2016): a base learner, and Algorithm 1 at test time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from zslcore.recognition.adapter import BatchAdapter
from zslcore.recognition.structured import vote_shares
from zslcore.validation import check_positive

VALIDATION_RUNS = 20  # enough to compare settings
TIE_BREAK = 0.4  # of one vote, so that rounding gives the votes back


class SPZSR(BatchAdapter):
    """Recognition that adapts to the test batch, by `structured_prediction` over any base learner.

    Vote shares often tie. `decision_function` breaks ties by adding the base similarity, scaled to
    less than one vote; `predict_proba` gives the plain shares.

    Parameters
    ----------
    base : estimator, optional
        Gives the similarities and the embedding; by default `BLZSL`. Any estimator serves that has
        `fit(X, y, attributes)`, `classes_` and `decision_function`. Without `transform`, its scores are the
        embedding. A fitted one inside a `FrozenEstimator` is reused.
    simplified : bool, default False
        Use Eq. 15, which has no lambdas.
    clusters_per_class : int, default 1
        More than one suits classes that fall into several clumps.
    missing_classes : bool, default False
        Let each cluster take its best class, so that some classes may get no image.
    lambda_s : float or list of float, default (0.1, 0.3, 1, 3)
        How much an image's similarity counts for its weight in a mean. It is relative, so that one value suits any
        data: Eq. 10 gets it divided by the images per cluster and by the spread of the similarities. Held-out
        seen classes choose from a list.
    lambda_t : float or list of float, default (0, 1, 3)
        How much its distance from the mean counts against it, relative to the embedding's variance in the same way.
    n_runs : int, default 100
        How many runs of Algorithm 1 vote.
    n_iter : int, default 5
        The updates in each run.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
        The paper holds out two.
    random_state : int, default 0
        Draws the held-out classes, and the starts of k-means.
    n_components : int or None, default 96
        Cluster on this many of the batch's principal directions, since the time follows the embedding's size.
        None keeps them all, as the paper does.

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
    Zhang and Saligrama, "Zero-shot recognition via structured prediction", ECCV 2016.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = SPZSR().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("lambda_s", "lambda_t")

    def __init__(
        self,
        base: Any = None,
        simplified: bool = False,
        clusters_per_class: int = 1,
        missing_classes: bool = False,
        lambda_s: float | Sequence[float] = (0.1, 0.3, 1, 3),
        lambda_t: float | Sequence[float] = (0, 1, 3),
        n_runs: int = 100,
        n_iter: int = 5,
        n_validation_classes: int | None = None,
        random_state: int = 0,
        n_components: int | None = 96,
    ) -> None:
        self.base = base
        self.simplified = simplified
        self.clusters_per_class = clusters_per_class
        self.missing_classes = missing_classes
        self.lambda_s = lambda_s
        self.lambda_t = lambda_t
        self.n_runs = n_runs
        self.n_iter = n_iter
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.n_components = n_components

    def predict_proba(self, X: Any) -> np.ndarray:
        """Takes the whole batch, and each image's vote shares depend on the others.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            The share of the runs that gave each image each class.
        """
        return np.round(self.decision_function(X) * self.n_runs) / self.n_runs

    def _candidates(self) -> list[dict]:
        return [{"lambda_s": np.inf, "lambda_t": 0.0}] if self.simplified else super()._candidates()

    def _adapt(
        self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict], validating: bool = False
    ) -> list[np.ndarray]:
        embedding = _principal_components(embedding, self.n_components)

        cluster_size = len(similarity) / (similarity.shape[1] * self.clusters_per_class)
        unit_s = cluster_size * (similarity.std(axis=0).mean() or 1)
        unit_t = cluster_size * (embedding.var(axis=0).sum() or 1)
        lambdas = [(settings["lambda_s"] / unit_s, settings["lambda_t"] / unit_t) for settings in candidates]

        n_runs = min(self.n_runs, VALIDATION_RUNS) if validating else self.n_runs
        shares = vote_shares(
            similarity,
            embedding,
            lambdas,
            n_runs,
            self.n_iter,
            self.random_state,
            self.clusters_per_class,
            self.missing_classes,
        )

        tie_break = TIE_BREAK / n_runs * (similarity - similarity.min()) / (np.ptp(similarity) or 1)
        return [votes + tie_break for votes in shares]


def _principal_components(embedding: np.ndarray, n_components: int | None) -> np.ndarray:
    if n_components is None or n_components >= min(embedding.shape):
        return embedding

    check_positive(n_components=n_components)
    centred = embedding - embedding.mean(axis=0)
    top = centred.shape[1] - n_components, centred.shape[1] - 1
    _, axes = linalg.eigh(centred.T @ centred, subset_by_index=top)
    return centred @ axes
