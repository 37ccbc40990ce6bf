"""SP-ZSR (Zhang and Saligrama, ECCV 2016): a base learner, and Algorithm 1 at test time."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from zslcore.recognition.adapter import BatchAdapter
from zslcore.recognition.structured import vote_shares

REHEARSAL_RUNS = 20


class SPZSR(BatchAdapter):
    """Recognition that adapts to the test batch, by `structured_prediction` over any base learner.

    `base` gives the similarities and the embedding; None is `BLZSL`. `simplified` uses Eq. 15.
    `lambda_s` and `lambda_t` are relative here, so that one value suits any data: Eq. 10 gets them
    divided by the images per cluster, and by the spread of the similarities or the mean squared
    distance in the embedding. Lists are chosen among on `n_validation_classes` held-out seen classes
    (the paper holds out two). `clusters_per_class` and `missing_classes` are the paper's extensions.

    Vote shares often tie. `decision_function` breaks ties by adding the base similarity, scaled to
    less than one vote; `predict_proba` gives the plain shares.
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

    def predict_proba(self, X: Any) -> np.ndarray:
        """Takes the whole batch, and each image's vote shares depend on the others: (n, unseen classes)."""
        return np.round(self.decision_function(X) * self.n_runs) / self.n_runs

    def _candidates(self) -> list[dict]:
        return [{"lambda_s": np.inf, "lambda_t": 0.0}] if self.simplified else super()._candidates()

    def _for_rehearsal(self) -> Self:
        return clone(self).set_params(n_runs=min(self.n_runs, REHEARSAL_RUNS))

    def _adapt(self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        cluster_size = len(similarity) / (similarity.shape[1] * self.clusters_per_class)
        unit_s = cluster_size * (similarity.std(axis=0).mean() or 1)
        unit_t = cluster_size * (embedding.var(axis=0).sum() or 1)
        lambdas = [(settings["lambda_s"] / unit_s, settings["lambda_t"] / unit_t) for settings in candidates]
        others = self.n_runs, self.n_iter, self.random_state, self.clusters_per_class, self.missing_classes
        tie_break = 0.4 / self.n_runs * (similarity - similarity.min()) / (np.ptp(similarity) or 1)
        return [votes + tie_break for votes in vote_shares(similarity, embedding, lambdas, *others)]
