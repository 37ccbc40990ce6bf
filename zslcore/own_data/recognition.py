"""The job for one class an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslcore.own_data.batch import Batch
from zslcore.own_data.estimate import Estimate, estimate_recognition
from zslcore.own_data.job import Job, picked
from zslcore.own_data.predictions import NONE_OF_THESE, Predictions
from zslcore.own_data.saved import Model
from zslcore.recognition.classifier.estimator import ZeroShotClassifier


@dataclass(kw_only=True, eq=False)
class RecognitionJob(Job):
    """A `Job` for one class an image.

    Attributes
    ----------
    attributes : DataFrame
        A row for each class, known or new. It has no columns when the classes are known by name alone.
    filed : ndarray of bool
        Marks the rows of `data` whose class is known.
    generalized : bool
        Whether the images to predict may be of known classes too.
    """

    attributes: pd.DataFrame
    filed: np.ndarray
    generalized: bool

    def review(self) -> None:
        """There is no review for classes: to add examples of one, put them in its folder."""

    def _headline(self) -> str:
        return f"{self.data.name}: {len(self.collection):,} images, with one class each."

    def _names(self) -> list:
        return list(self.attributes.index)

    def _own_batch(self) -> Batch:
        return self.collection.select(np.append(~self.filed, np.ones(len(self.collection) - len(self.filed), bool)))

    def _predicts_held_out(self) -> bool:
        return self.target is None and self.filed.sum() == len(self.collection)

    def _estimate(self) -> Estimate:
        return estimate_recognition(self.data, self.filed, self._classifier, len(self.new), self.generalized, self.seed)

    def _fitted(self, rows: np.ndarray) -> Model:
        classifier = self._classifier(rows & self.filed, self._names())
        return Model("recognition", classifier, self.data.encoder, self.new, self.data.feature_names)

    def _classifier(self, rows: np.ndarray, classes: list) -> ZeroShotClassifier:
        """Fitted on these rows of the data, to choose among these classes."""
        X, y = (picked(self.data.X, rows), self.data.y[rows]) if rows.any() else (None, None)
        attributes = None if self.attributes.columns.empty else self.attributes.loc[classes]
        text = None if self.text is None else self.text.loc[classes]

        generalized = self.generalized or set(classes) == set(self.data.y[rows])  # with no new class to choose
        return ZeroShotClassifier(generalized=generalized, random_state=self.seed).fit(X, y, attributes, text)

    def _findings(self, predictions: Predictions, most: int) -> list[tuple[Any, str, np.ndarray]]:
        findings, n = [], len(predictions.batch)
        for name in self._shown(predictions)[:most]:
            given = predictions.chosen[name]
            text = f"The answer for {given.sum():,} of {n:,} images"
            if given.any():
                text += f", with a mean confidence of {predictions.probabilities[name][given].mean():.0%}"
            findings.append((name, text + ".", predictions.likeliest(name)[: given.sum()]))

        unknown = np.flatnonzero(~predictions.chosen.any(axis=1))
        text = f"{len(unknown):,} of {n:,} images look unlike every class."
        if np.isinf(self.model.estimator.limits_.match):
            text = "There are too few known classes to tell which images are of no class, so every image is named."
        return [*findings, (NONE_OF_THESE, text, unknown)]
