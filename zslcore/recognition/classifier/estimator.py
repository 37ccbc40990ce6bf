"""The recommended method for one class per image."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit, softmax
from sklearn.base import clone

from zslcore.numerics import by_blocks, power_normalise, unit_rows
from zslcore.recognition.base import Recogniser
from zslcore.recognition.classifier.calibration import Calibration, Measurements, calibrate, match
from zslcore.recognition.classifier.components import distinct_images, principal_axes, units_of
from zslcore.recognition.classifier.mixture import expectation_maximisation, infer_membership
from zslcore.recognition.classifier.prior import Prior
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import validation_folds
from zslcore.validation import (
    check_batch,
    check_matrix,
    check_training,
    check_unique,
    listed,
    name_array,
    positions,
    sorted_names,
)

NAME_WEIGHT = 2.0  # until it is measured, in units of what chance alone gives the names' cosines
NAME_DISCOUNT = 0.5  # on that weight in EM, since a name errs in the same way on all of a cluster's images
COPY_RADIUS = 0.1  # two images are copies if they differ by less than this, where an image's length is about 1
ADAPTED_SHARE = 0.85  # the largest part that EM's answer can have in the final one
MOST_FOLDS = 3
MOST_BATCH_IMAGES = 30_000  # a larger batch is dealt into equal parts, which bounds the memory
BLOCK = 2048  # images that are normalised at a time


@dataclass(frozen=True)
class Answers:
    """All that `ZeroShotClassifier` says of a batch.

    Attributes
    ----------
    proba : ndarray of shape (n_images, n_classes)
        The probability of each of `classes_`, given that the image is of one of them.
    predicted : ndarray of shape (n_images,)
        The likeliest class.
    unknown : ndarray of shape (n_images,)
        True where the image seems to be of none of them.
    """

    proba: np.ndarray
    predicted: np.ndarray
    unknown: np.ndarray

    @property
    def log_proba(self) -> np.ndarray:
        """The logarithm of `proba`, which is finite."""
        return np.log(np.maximum(self.proba, np.finfo(self.proba.dtype).tiny))


class ZeroShotClassifier(Recogniser):
    """Predict each class's mean from its description, then let the batch correct the means.

    The model is a Gaussian mixture in a space that is whitened by the seen classes:

    1. A Gaussian process on the attributes and the names is the prior on the class means.
    2. With `text`, the image-text model's scores are a prior on each image's class.
    3. A Dirichlet prior on the class sizes, inferred from the batch, covers even, skewed and absent classes.
    4. Images that fit no described class get a small weight.

    EM fits it to the batch, in which copies of an image count once. How much each kind of evidence counts is
    measured on held-out seen classes.

    Parameters
    ----------
    transductive : bool, default True
        Adapt to the batch. If False, each image is named on its own, from the priors.
    generalized : bool, default False
        The batch may hold seen classes too.
    random_state : int, default 0
        Decides which seen classes are held out.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The unseen classes, and then, if `generalized`, the seen ones.
    units_ : ndarray of shape (n_features,) or None
        What each feature is divided by.
    prior_ : Prior or None
        The whitened space and the prior on the means. With no training images, each batch gives its own.
    text_ : ndarray of shape (n_classes, n_features) or None
        The names' unit vectors.
    calibration_ : Calibration
        How much the images and the names count, and the limits beyond which an image is of no class.

    References
    ----------
    Changpinyo, Chao and Sha. Predicting visual exemplars of unseen classes for zero-shot learning. ICCV 2017.

    Saerens, Latinne and Decaestecker. Adjusting the outputs of a classifier to new a priori probabilities.
    Neural Computation, 2002.

    Examples
    --------
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [0.9, 0.1], [0.1, 0.9]], ["horse", "tiger", "mule", "lynx"])
    >>> X, y = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]], ["horse", "horse", "tiger", "tiger"]
    >>> ZeroShotClassifier().fit(X, y, attributes).predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']

    From names alone, given their vectors in the space of the images:

    >>> text = pd.DataFrame([[1, 0], [0, 1]], ["mule", "lynx"])
    >>> ZeroShotClassifier().fit(None, None, text=text).predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    units_: Any
    prior_: Prior | None
    text_: Any

    def __init__(self, transductive: bool = True, generalized: bool = False, random_state: int = 0) -> None:
        self.transductive = transductive
        self.generalized = generalized
        self.random_state = random_state

    def fit(self, X: Any, y: Any, attributes: Any = None, text: Any = None) -> Self:
        """Learn the priors from the seen classes, and from the descriptions of all the classes.

        Parameters
        ----------
        X : array of shape (n_images, n_features), or None
            The training images. With `text`, there need be none.
        y : array of shape (n_images,), or None
            Each image's class.
        attributes : DataFrame, optional
            A row per class, indexed by class. The unseen classes are the rows that y never names.
        text : DataFrame, optional
            Likewise, each class's name as a vector in the space of X, from `ImageTextFeatures.transform_text`.

        Returns
        -------
        self
        """
        if attributes is None and text is None:
            raise ValueError("Describe the classes: give attributes, text or both.")
        if (X is None) != (y is None):
            raise ValueError("Give both X and y, or neither.")
        if X is None and attributes is not None:
            raise ValueError("Attributes mean nothing without training images. Give X and y, or text alone.")

        if text is not None:
            text = _unit_vectors(text)
        if X is None:
            self._fit_names(text)
        else:
            self._fit_seen(check_training(self, X), y, attributes, text)
        return self

    def classify(self, X: Any) -> Answers:
        """When transductive, takes the whole batch, and each image's class depends on the others.

        This gives what `predict`, `predict_proba` and `is_unknown` do, in one pass.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        Answers
        """
        return self._answers(X, self.transductive)

    def decision_function(self, X: Any) -> np.ndarray:
        """When transductive, takes the whole batch, and each image's scores depend on the others.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            The logarithm of `predict_proba`.
        """
        return self.classify(X).log_proba

    def predict_proba(self, X: Any) -> np.ndarray:
        """When transductive, takes the whole batch, and each image's probabilities depend on the others.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            The probability of each of `classes_`, given that the image is of one of them.
        """
        return self.classify(X).proba

    def is_unknown(self, X: Any) -> np.ndarray:
        """Which images are of none of `classes_`. Each is judged on its own. From names alone, none is.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images,)
            True where an image fits the classes worse than nearly all the images of held-out classes did.
        """
        return self._answers(X, adapt=False).unknown

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that prediction needs but `classes_`, as the named arrays that docs/classifier.md lists."""
        values = asdict(self.calibration_) | ({} if self.prior_ is None else vars(self.prior_))
        values |= {"transductive": self.transductive, "units": self.units_, "text": self.text_}
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, classes: Any, arrays: Mapping[str, np.ndarray]) -> Self:
        """The fitted classifier that `to_arrays` described.

        Parameters
        ----------
        classes : list
            Its `classes_`.
        arrays : dict of str to ndarray
            From `to_arrays`.
        """
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}

        def rebuilt(part: Any) -> Any:
            return part(*(values[field.name] for field in fields(part)))

        model = cls(values["transductive"], generalized=bool(np.any(values.get("seen"))))
        model.classes_, model.units_, model.text_ = name_array(classes), values.get("units"), values.get("text")
        model.prior_ = None if model.units_ is None else rebuilt(Prior)
        model.calibration_ = rebuilt(Calibration)
        model.n_features_in_ = values["text" if model.units_ is None else "units"].shape[-1]
        return model

    def _fit_names(self, text: pd.DataFrame) -> None:
        if (twins := text.duplicated(keep=False)).any():
            raise ValueError(f"Identical vectors in text cannot tell apart {listed(text.index[twins])}.")
        self.classes_ = name_array(sorted_names(text.index))
        self.text_ = check_training(self, _rows(text, self.classes_))
        self.units_ = self.prior_ = None
        self.calibration_ = Calibration(name_weight=_name_weight(self.text_))

    def _fit_seen(self, X: np.ndarray, y: Any, attributes: Any, text: pd.DataFrame | None) -> None:
        table: Any
        table, called = (text, "text") if attributes is None else (attributes, "attributes")
        task = Task.checked(X, y, table, needs_unseen=not self.generalized, called=called)
        if text is not None and text.shape[1] != X.shape[1]:
            raise ValueError(f"text has {text.shape[1]} columns and X has {X.shape[1]}: they must be of one model.")
        if text is not None and len(odd := text.index.symmetric_difference(table.index, sort=False)):
            raise ValueError(f"attributes and text must list the same classes, but only one has {listed(odd)}.")

        self._learn(task, attributes is not None, text)

        folds = []
        splits = validation_folds(task, max(2, len(task.seen) // 3), self.random_state, self.generalized)
        for fold, X_test, truth in islice(splits, MOST_FOLDS):
            trial = clone(self)._learn(fold, attributes is not None, text)
            folds.append((trial._measure(X_test)[1], positions(trial.classes_, truth)))

        start = Calibration(name_weight=0.0 if text is None else _name_weight(text.to_numpy()))
        self.calibration_ = calibrate(folds, start, len(task.seen))

    def _learn(self, task: Task, has_attributes: bool, text: pd.DataFrame | None) -> Self:
        """All of a fit but the calibration."""
        self.classes_ = (task.generalized() if self.generalized else task).unseen_names
        self.text_, self.units_ = _rows(text, self.classes_), units_of(task.X)

        axes = principal_axes(task.X, self.units_, self.random_state)
        reduced = self._normalised(task.X, lambda block: block @ axes)
        attributes = np.vstack([task.seen, task.unseen]) if has_attributes else None
        names = _rows(text, [*task.seen_names, *task.unseen_names])

        prior = Prior.learn(reduced, task.codes, attributes, names, self.generalized)
        self.prior_ = replace(prior, projection=axes @ prior.projection)
        return self

    def _normalised(self, X: np.ndarray, project: Callable) -> np.ndarray:
        return by_blocks(lambda block: project(power_normalise(block / self.units_)), X, BLOCK)

    def _measure(self, X: np.ndarray) -> tuple[np.ndarray, Measurements]:
        """The images at a length of about 1, and what the prior and the names say of them."""
        cosines = nothing = np.zeros((len(X), len(self.classes_)), np.float32)
        if self.text_ is not None:
            cosines = by_blocks(lambda block: unit_rows(block) @ self.text_.T, X, BLOCK)
        if self.prior_ is None:
            return unit_rows(X), Measurements(nothing, cosines, np.zeros(len(X)), np.zeros(len(self.classes_), bool))

        whitened = self._normalised(X, self.prior_.whiten)
        return whitened, Measurements.of(self.prior_, whitened, cosines)

    def _answers(self, X: Any, adapt: bool) -> Answers:
        X = check_batch(self, X)
        proba, unknown = np.empty((len(X), len(self.classes_)), np.float32), np.empty(len(X), bool)
        n_parts = math.ceil(len(X) / MOST_BATCH_IMAGES)
        for start in range(n_parts):
            part = slice(start, None, n_parts)
            proba[part], unknown[part] = self._classify(X[part], adapt)
        return Answers(proba, self.classes_[proba.argmax(axis=1)], unknown)

    def _classify(self, X: np.ndarray, adapt: bool) -> tuple[np.ndarray, np.ndarray]:
        """The images' probabilities, and which of them are of no class."""
        calibration, (images, measured) = self.calibration_, self._measure(X)
        scores, matches = measured.scores(calibration), match(measured.evidence(calibration))
        proba, outliers = softmax(scores, axis=1), measured.distances > calibration.largest_distance

        # Outliers keep their inductive answer, and have no say in any other's. Seen classes' means need no correcting.
        inliers = np.flatnonzero(~outliers)
        if adapt and len(inliers) and not measured.seen.all():
            distinct, copy_of = distinct_images(images[inliers], COPY_RADIUS)
            if len(rows := inliers[distinct]) > 1:
                adapted = self._adapted(images[rows], scores[rows], measured.cosines[rows], matches[rows])
                proba[inliers] = adapted[copy_of]
        return proba, outliers | (matches < calibration.lowest_match)

    def _adapted(self, images: np.ndarray, scores: np.ndarray, cosines: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """An average of EM's answer and the inductive one."""
        calibration, prior, inductive = self.calibration_, self.prior_, softmax(scores, axis=1)
        if prior is None:
            prior = Prior.from_batch(images, len(self.classes_))
            images, scores, cosines = prior.whiten(images), NAME_DISCOUNT * scores, NAME_DISCOUNT * cosines

        # Where few images are of described classes, even a likely one is often a lookalike.
        described = infer_membership(calibration.described_slope * matches + calibration.described_offset)
        weights = described * described.mean()

        points, name_scores = prior.points(images), calibration.name_weight * cosines
        adapted = expectation_maximisation(prior, points, weights, scores, name_scores, calibration.image_weight)

        # EM is as sure of a class that it has put on the wrong cluster as of any other. That happens more often if it
        # starts from weak answers, if the images are few, and if most are of undescribed classes or of seen ones.
        fullness = len(images) / (len(images) + np.sum(~prior.seen))
        share = ADAPTED_SHARE * inductive.max(axis=1).mean() * fullness * weights.mean()
        if prior.seen.any():
            unseen = infer_membership(logit((inductive @ ~prior.seen).clip(0, 1)))
            share *= min(1, 2 * unseen.mean()) ** 2
        return share * adapted + (1 - share) * inductive


def _unit_vectors(text: Any) -> pd.DataFrame:
    if not isinstance(text, pd.DataFrame):
        raise ValueError("text must be a DataFrame with a row per class, as ImageTextFeatures.transform_text gives.")
    check_unique(text.index, "text")
    return pd.DataFrame(unit_rows(check_matrix(text, "text")), text.index)


def _rows(text: pd.DataFrame | None, classes: Any) -> Any:
    return None if text is None else text.to_numpy()[positions(text.index, classes)]


def _name_weight(text: np.ndarray) -> float:
    """A stand-in for the model's own scale, from how much the names' cosines would differ for a random direction."""
    chance = np.sqrt(text.var(axis=0).mean() * len(text) / max(len(text) - 1, 1))
    return NAME_WEIGHT / (float(chance) or 1.0)
