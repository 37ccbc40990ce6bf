"""The frame of the methods that adapt a base learner to the test batch."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.recognition.base import Recogniser
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.task import Task
from zslcore.validation import check_batch


class BatchAdapter(Recogniser):
    """A method that revises a base learner's scores by looking at the whole batch.

    A fitted base learner inside a `FrozenEstimator` is reused. A subclass gives `_adapt`.
    """

    base: Any
    transductive = True

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Fit the base learner, then choose this method's settings on held-out seen classes."""
        task = Task.checked(X, y, attributes)
        if isinstance(self.base, FrozenEstimator):
            self.base_ = self.base.estimator
            if set(self.base_.classes_) != set(task.unseen_names):
                raise ValueError("The frozen base learner was fitted for other unseen classes.")
        else:
            default = BLZSL(n_validation_classes=self.n_validation_classes, random_state=self.random_state)
            self.base_ = (default if self.base is None else clone(self.base)).fit(task.X, y, attributes)
        self.best_params_ = self._choose(task)
        self.classes_, self.n_features_in_ = self.base_.classes_, task.X.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Takes the whole batch, and each image's scores depend on the others: (n, unseen classes)."""
        X = check_batch(self, X)
        return self._adapt(self.base_.decision_function(X), self.base_.transform(X), [self.best_params_])[0]

    def predict(self, X: Any) -> np.ndarray:
        """Takes the whole batch, and each image's class depends on the others."""
        return super().predict(X)

    def _rehearse(self, task: Task, X: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        base = clone(self.base_).set_params(**getattr(self.base_, "best_params_", {})).fit(*task.arguments())
        order = [list(base.classes_).index(name) for name in task.unseen_names]
        return self._for_rehearsal()._adapt(base.decision_function(X)[:, order], base.transform(X), candidates)

    def _for_rehearsal(self) -> Self:
        return self

    def _adapt(self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        """The revised scores under each of the settings. They come together so that they can share work."""
        raise NotImplementedError
