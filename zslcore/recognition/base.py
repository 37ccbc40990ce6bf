"""What the recognition methods share: naming the best class, and the base learners' `fit`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import check_is_fitted

from zslcore.numerics import by_blocks, feature_units, unit_rows
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import best_settings, seen_penalty, validation_folds
from zslcore.validation import check_batch, check_positive, check_training, listed


class Recogniser(ClassifierMixin, BaseEstimator):
    """Names the class with the highest `decision_function`. Each setting named in `_tuned` may be a list."""

    _tuned: tuple[str, ...] = ()
    classes_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores of shape (n_images, n_classes)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Name each image's class. A transductive method takes the whole batch, and each answer depends on it all.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images,)
            For each image, one of `classes_`.
        """
        best = self.decision_function(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the images that `predict` names rightly.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.
        y : array of shape (n_images,)
            The true classes. Any that is not in `classes_` is refused, since it could only count as a mistake.
        sample_weight : array of shape (n_images,), optional
            How much each image counts.

        Returns
        -------
        float
        """
        check_is_fitted(self)
        truth = pd.Index(np.ravel(np.asarray(y, object)))
        if len(others := truth.unique().difference(self.classes_, sort=False)):
            raise ValueError(
                f"{type(self).__name__} cannot name {listed(others, 3)}: it names the classes that had no training "
                "image. Ordinary cross-validation tests on the classes that it trains on, so hold out whole classes: "
                'cross_val_score(model, X, y, cv=HeldOutClasses(), params={"attributes": attributes}), and likewise '
                "GridSearchCV. To name seen classes too, use generalized=True or CalibratedStacking."
            )

        predicted = self.predict(X)
        if len(predicted) != len(truth):
            raise ValueError(f"X has {len(predicted)} rows, but there are labels for {len(truth)} images.")
        return float(np.average(truth == predicted, weights=sample_weight))

    def _candidates(self) -> list[dict]:
        return list(ParameterGrid({name: np.atleast_1d(getattr(self, name)).tolist() for name in self._tuned}))


class BaseLearner(Recogniser):
    """A method that embeds the images, and scores the embedding against each class.

    Images and attribute rows are scaled to length 1 first. A subclass gives `_learn` and `_embed`;
    the score is the embedding's product with `class_vectors_`, unless it also gives `_score`.

    Attributes
    ----------
    seen_penalty_ : ndarray of shape (n_classes,)
        What calibrated stacking takes off each class's score: 0 for an unseen class.
    """

    n_validation_classes: int | None
    random_state: int
    generalized = False
    class_vectors_: np.ndarray

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Choose the settings on held-out seen classes, then learn from all of them.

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
        check_positive(**{name: getattr(self, name) for name in self._tuned})
        task = Task.checked(check_training(self, X), y, attributes)
        self.units_ = feature_units(task.X)
        task = replace(task, X=self._normalised(task.X), seen=unit_rows(task.seen), unseen=unit_rows(task.unseen))

        folds = validation_folds(task, self.n_validation_classes, self.random_state)
        self.best_params_ = best_settings(self._candidates(), self._score_candidates, folds)

        penalty = 0.0
        if self.generalized:
            penalty = seen_penalty(self._score_best, task, self.n_validation_classes, self.random_state)
            task = task.generalized()

        self._learn(task, **self.best_params_)
        self.classes_ = task.unseen_names
        self.seen_penalty_ = penalty * pd.Index(self.classes_).isin(task.seen_names)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The images' embedding, phi_t(x), in which SP-ZSR clusters.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_dimensions)
        """
        return self._embed(self._normalised(check_batch(self, X)))

    def decision_function(self, X: Any) -> np.ndarray:
        """The similarities S. If the method is transductive, each image's scores depend on the whole batch.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        return self.similarity(self.transform(X))

    def similarity(self, embedding: np.ndarray) -> np.ndarray:
        """`decision_function` for images that are embedded already.

        Parameters
        ----------
        embedding : ndarray of shape (n_images, n_dimensions)
            From `transform`.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        return self._score(embedding) - self.seen_penalty_

    def _normalised(self, X: np.ndarray) -> np.ndarray:
        return by_blocks(lambda block: unit_rows(block / self.units_), X)

    def _score_candidates(self, fold: Task, X: np.ndarray, candidates: list[dict]) -> Iterator[np.ndarray]:
        trial = clone(self)
        for settings in candidates:
            trial._learn(fold, **settings)
            yield trial._score(trial._embed(X))

    def _score_best(self, fold: Task, X: np.ndarray) -> np.ndarray:
        trial = clone(self)
        trial._learn(fold.generalized(), **self.best_params_)
        return trial._score(trial._embed(X))

    def _learn(self, task: Task, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def _embed(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        return embedding @ self.class_vectors_.T
