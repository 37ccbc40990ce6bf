"""Methods that stand on any base learner, ours or one from outside."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.recognition.base import BaseLearner, Recogniser
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import best_settings, validation_folds
from zslcore.validation import check_batch, check_matrix, check_training, columns_for


class BatchAdapter(Recogniser):
    """A method that revises a base learner's scores by looking at the whole batch. A subclass gives `_adapt`."""

    base: Any
    n_validation_classes: int | None
    random_state: int
    transductive = True

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Fit the base learner, then choose this method's settings on held-out seen classes.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.
        y : array of shape (n_images,)
            Each image's class.
        attributes : DataFrame
            A row per class, indexed by class. The unseen classes are the rows that y never names.

        Returns
        -------
        self
        """
        task = Task.checked(check_training(self, X), y, attributes)
        self.classes_ = task.unseen_names

        base = self.base
        if base is None:
            base = BLZSL(n_validation_classes=self.n_validation_classes, random_state=self.random_state)
        if getattr(base, "generalized", False):
            name = type(self).__name__
            raise ValueError(f"{name} names unseen classes only. For seen ones too, use CalibratedStacking({name}()).")

        if isinstance(base, FrozenEstimator):
            self.base_ = base.estimator
            if set(self.base_.classes_) - set(task.seen_names) != set(self.classes_):
                raise ValueError("The frozen base learner was fitted for other unseen classes.")
        else:
            self.base_ = clone(base)
            self.base_.fit(with_names(task.X, X), task.seen_names[task.codes], attributes)

        folds = validation_folds(task, self.n_validation_classes, self.random_state)
        self.best_params_ = best_settings(self._candidates(), partial(self._score_candidates, attributes), folds)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Takes the whole batch, and each image's scores depend on the others.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        X = with_names(check_batch(self, X), X)
        similarity, embedding = _similarity_and_embedding(self.base_, X, self.classes_)
        return self._adapt(similarity, embedding, [self.best_params_])[0]

    def _score_candidates(
        self, attributes: pd.DataFrame, fold: Task, X: np.ndarray, candidates: list[dict]
    ) -> list[np.ndarray]:
        base = unfitted_copy(self.base_)
        base.fit(fold.X, fold.seen_names[fold.codes], attributes.loc[[*fold.seen_names, *fold.unseen_names]])
        similarity, embedding = _similarity_and_embedding(base, X, fold.unseen_names)
        return self._adapt(similarity, embedding, candidates, validating=True)

    def _adapt(
        self, similarity: np.ndarray, embedding: np.ndarray, candidates: list[dict], validating: bool = False
    ) -> list[np.ndarray]:
        """The revised scores under each candidate. When `validating`, they only have to rank the candidates."""
        raise NotImplementedError


def with_names(checked: np.ndarray, given: Any) -> Any:
    """What a base learner gets: the checked images, or the caller's DataFrame, whose names it may know."""
    return given if isinstance(given, pd.DataFrame) else checked


def unfitted_copy(model: Any) -> Any:
    """A copy to fit on a fold. One of ours keeps the settings that it chose, and so does not choose again."""
    copy = clone(model)
    return copy.set_params(**getattr(model, "best_params_", {})) if isinstance(model, Recogniser) else copy


def _similarity_and_embedding(base: Any, X: Any, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The base learner's scores for these classes, and the space in which to compare images."""
    if not hasattr(base, "transform"):
        similarity = columns_for(base, base.decision_function(X), classes)
        return similarity, similarity

    embedding = check_matrix(base.transform(X), "The base learner's embedding", len(X))
    scores_its_embedding = type(base).decision_function is BaseLearner.decision_function
    scores = base.similarity(embedding) if scores_its_embedding else base.decision_function(X)
    return columns_for(base, scores, classes), embedding
