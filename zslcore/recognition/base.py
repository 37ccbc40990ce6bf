"""What the recognition methods share: one `fit`, which chooses settings on held-out seen classes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid

from zslcore.metrics import class_accuracy
from zslcore.numerics import by_blocks, feature_units, unit_rows
from zslcore.recognition.task import Task
from zslcore.validation import check_batch, check_positive


class Recogniser(ClassifierMixin, BaseEstimator):
    """Names the class with the highest `decision_function`.

    Each setting in `_tuned` may be a list. `fit` then keeps, as `best_params_`, the combination
    with the best accuracy on held-out seen classes.
    """

    _tuned: tuple[str, ...] = ()
    classes_: np.ndarray
    n_validation_classes: int | None
    random_state: int

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores (n, classes)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Each image's class."""
        best = self.decision_function(X).argmax(axis=1)
        return self.classes_[best]

    def _candidates(self) -> list[dict]:
        return list(ParameterGrid({name: np.atleast_1d(getattr(self, name)).tolist() for name in self._tuned}))

    def _choose(self, task: Task) -> dict:
        candidates = self._candidates()
        accuracy = np.zeros(len(candidates))
        if len(candidates) > 1:
            for rehearsal, X, truth in task.rehearsals(self.n_validation_classes, self.random_state):
                for index, scores in enumerate(self._rehearse(rehearsal, X, candidates)):
                    accuracy[index] += class_accuracy(truth, rehearsal.unseen_names[scores.argmax(axis=1)])
        return candidates[accuracy.argmax() if accuracy.any() else len(candidates) // 2]

    def _rehearse(self, task: Task, X: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        """The scores of X under each candidate, after a fit on `task`."""
        raise NotImplementedError


class BaseLearner(Recogniser):
    """A method that embeds each image on its own and scores it against the unseen classes.

    Images and attribute rows are scaled to length 1 first. A subclass gives `_learn` and `_embed`;
    the score is the embedding's product with `class_vectors_`, unless it also gives `_score`.
    """

    class_vectors_: np.ndarray

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Fit on images X (n, d) of classes y. The unseen classes are the other rows of `attributes`."""
        check_positive(**{name: getattr(self, name) for name in self._tuned})
        task = Task.checked(X, y, attributes)
        self.units_ = feature_units(task.X)
        task = replace(task, X=self._normalised(task.X), seen=unit_rows(task.seen), unseen=unit_rows(task.unseen))
        self.best_params_ = self._choose(task)
        self._learn(task, **self.best_params_)
        self.classes_, self.n_features_in_ = task.unseen_names, task.X.shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The images' embedding, phi_t(x), in which SP-ZSR clusters."""
        return self._embed(self._normalised(check_batch(self, X)))

    def decision_function(self, X: Any) -> np.ndarray:
        """The similarities S (n, unseen classes)."""
        return self._score(self.transform(X))

    def _normalised(self, X: np.ndarray) -> np.ndarray:
        return by_blocks(lambda block: unit_rows(block / self.units_), X)

    def _rehearse(self, task: Task, X: np.ndarray, candidates: list[dict]) -> list[np.ndarray]:
        trial, scores = clone(self), []
        for settings in candidates:
            trial._learn(task, **settings)
            scores.append(trial._score(trial._embed(X)))
        return scores

    def _learn(self, task: Task, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def _embed(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        return embedding @ self.class_vectors_.T
