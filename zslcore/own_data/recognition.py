"""The job for one class per image."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.own_data.batch import Batch
from zslcore.own_data.estimate import Estimate, estimate_recognition
from zslcore.own_data.gallery import Section
from zslcore.own_data.job import Job
from zslcore.own_data.predictions import NONE_OF_THESE, Predictions
from zslcore.own_data.saved import Model
from zslcore.recognition.classifier.estimator import ZeroShotClassifier


@dataclass(kw_only=True, eq=False)
class RecognitionJob(Job):
    """A `Job` for one class per image.

    Attributes
    ----------
    attributes : DataFrame
        A row for each class, known or new. It has no columns when the classes are known by name alone.
    generalized : bool
        Whether the images to predict may be of known classes too.
    """

    attributes: pd.DataFrame
    generalized: bool

    def review(self, folder: str | Path | None = None) -> None:
        """There is no review for classes: to add examples of one, put them in its folder.

        Parameters
        ----------
        folder : path, optional
            Not used.
        """

    def _own_batch(self) -> Batch:
        """The images that have no class or, if all have one, those that are held out."""
        unnamed = np.append(self.data.y == "", np.ones(len(self.data.unlabelled), bool))
        rows, whole = unnamed if unnamed.any() else ~self.data.train, self.collection
        X = whole.X[rows] if self.model else whole.X  # before the fit, there may be no features yet
        return Batch(list(compress(whole.ids, rows)), list(compress(whole.images, rows)), X)

    def _own_predictions(self) -> Predictions:
        is_held_out = all(self.data.y) and not self.data.unlabelled
        model = self._fitted(self.data.train) if is_held_out else self.model
        return model.apply(self._own_batch())

    def _estimate(self) -> Estimate:
        return estimate_recognition(self.data, self._classifier, len(self.new), self.generalized, self.seed)

    def _fitted(self, rows: np.ndarray | None = None) -> Model:
        classifier = self._classifier(self.data.y != "" if rows is None else rows, self.attributes.index)
        return Model("recognition", classifier, self.data.encoder, self.new, self.data.feature_names)

    def _classifier(self, rows: Any, classes: Any) -> ZeroShotClassifier:
        """Fitted on these rows of the data, to choose among these classes."""
        y = self.data.y[rows]
        generalized = self.generalized or set(y).issuperset(classes)  # with no new class to choose
        X, y = (self.data.X[rows], y) if y.size else (None, None)
        attributes = None if self.attributes.empty else self.attributes.loc[classes]
        classifier = ZeroShotClassifier(generalized=generalized, random_state=self.seed)
        return classifier.fit(X, y, attributes, self._text(classes))

    def _sections(self, predictions: Predictions) -> list[Section]:
        likeliest_first = predictions.probabilities.max(axis=1).sort_values(ascending=False)
        given = predictions.tags().replace("", NONE_OF_THESE)
        sections = []
        for name in dict.fromkeys([*self.new, NONE_OF_THESE, *predictions.chosen]):
            captions = likeliest_first[given == str(name)].map("Best class: {:.0%}".format).to_dict()
            sections.append(Section(name, f"The answer for {len(captions):,} of {len(given):,} images.", captions))
        return sections
