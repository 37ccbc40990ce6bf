"""The recommended method for one class an image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from zslcore.numerics import by_blocks, centre_and_length, subsample, unit_rows
from zslcore.recognition.base import Recogniser
from zslcore.recognition.classifier.calibration import Fold, Limits, calibrate
from zslcore.recognition.classifier.components import Components, distinct_images
from zslcore.recognition.classifier.mixture import Mixture, Weights
from zslcore.recognition.classifier.prototypes import Prototypes, class_means
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import HeldOutClasses
from zslcore.validation import (
    check_batch,
    check_matrix,
    check_training,
    check_unique,
    listed,
    name_array,
    sorted_names,
)

NAME_WEIGHT = 2.0  # `Weights.name` until it is measured, in units of what chance alone gives the names' scores
COPY_RADIUS = 0.2  # two images are copies if they differ by less than this share of the scatter within a class
ASSUMED_SCATTER = 0.5  # that scatter among an image-text model's unit vectors, where no class is there to measure it
ENOUGH_CLASSES = 25  # a fit draws folds until it has held out about this many classes
MOST_FOLDS = 6
MOST_FOLD_IMAGES = 2000
MOST_BATCH_IMAGES = 30_000  # a larger batch is dealt into equal parts, which bounds the memory and the time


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
    4. One broad component takes the images of no class.

    EM on the batch, in which copies of an image count once, raises this objective::

        fit of the images to their classes + log prior of the means
            + agreement between neighbours + log prior of the sizes

    How much each kind of evidence counts is measured on held-out seen classes.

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
    components_ : Components or None
        The principal components of the training images.
    prototypes_ : Prototypes or None
        The whitened space and the prior on the means. With no training images, each batch gives its own.
    weights_ : Weights
        How much the images and the names count.
    limits_ : Limits
        Beyond these, an image is of no class.
    text_ : ndarray of shape (n_classes, n_features) or None
        The names' unit vectors.
    scatter_ : float
        How far a training image typically is from its class's mean, in `components_`.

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

    # A subclass can swap either part, as the study of the ingredients does.
    _prototypes, _mixture = Prototypes, Mixture

    components_: Components | None
    prototypes_: Prototypes | None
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
        proba, unknown = self._classify(check_batch(self, X), self.transductive)
        return Answers(proba, self.classes_[proba.argmax(axis=1)], unknown)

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
        """Which images are of none of `classes_`. Each is judged on its own.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images,)
            True where an image fits the classes worse than nearly all the images of held-out classes did.
        """
        return self._classify(check_batch(self, X), adapt=False)[1]

    def _fit_names(self, text: Any) -> None:
        self.text_ = _name_vectors(text)
        self.classes_ = name_array(sorted_names(text.index))
        check_training(self, self.text_)

        self.components_ = self.prototypes_ = None
        self.scatter_ = ASSUMED_SCATTER
        self.weights_ = Weights(name=_name_weight(self.text_))
        self.limits_ = Limits(match=self.text_.shape[1] ** -0.5)  # the usual cosine between two random directions

    def _fit_seen(self, X: np.ndarray, y: Any, attributes: Any, text: Any) -> None:
        vectors = None if text is None else _name_vectors(text, X.shape[1], attributes)
        if attributes is None and len(
            absent := pd.Index(np.ravel(np.asarray(y, object))).unique().difference(text.index, sort=False)
        ):
            raise ValueError(f"text has no row for {listed(absent)}: it needs the seen classes' names too.")
        task = Task.checked(X, y, text if attributes is None else attributes, needs_unseen=not self.generalized)

        # From here on, the descriptions list the seen classes first.
        names = name_array([*task.seen_names, *task.unseen_names])
        table = None if attributes is None else np.vstack([task.seen, task.unseen])
        vectors = _rows(vectors, pd.Index(sorted_names(names)).get_indexer(pd.Index(names)))

        self._learn(task.X, task.codes, names, table, vectors)
        folds = list(self._folds(task.X, task.codes, table, vectors))
        self.weights_, self.limits_ = calibrate(folds, self.weights_, len(task.seen))

    def _learn(
        self, X: np.ndarray, codes: np.ndarray, classes: np.ndarray, attributes: np.ndarray | None,
        text: np.ndarray | None,
    ) -> None:  # fmt: skip
        """All of a fit but the calibration."""
        self.components_ = Components.learn(X, self.random_state)
        coordinates = self.components_.transform(X)
        self.scatter_ = centre_and_length(coordinates - class_means(coordinates, codes)[codes])[1]
        self.prototypes_ = self._prototypes.learn(coordinates, codes, attributes, text, self.generalized)

        seen, unseen = np.split(np.arange(len(classes)), [codes.max() + 1])
        named = np.append(unseen, seen) if self.generalized else unseen
        self.classes_, self.text_ = classes[named], _rows(text, named)
        self.weights_, self.limits_ = Weights(name=0.0 if text is None else _name_weight(text)), Limits()

    def _folds(
        self, X: np.ndarray, codes: np.ndarray, attributes: np.ndarray | None, text: np.ndarray | None
    ) -> Iterator[Fold]:
        """Fit afresh without a third of the seen classes, and take their images as a batch."""
        n_seen = codes.max() + 1
        if n_seen < 4:
            return
        n_folds = min(MOST_FOLDS, math.ceil(3 * ENOUGH_CLASSES / n_seen))

        for train, test in HeldOutClasses(None, n_folds, self.generalized, self.random_state).split(X, codes):
            kept, kept_codes = np.unique(codes[train], return_inverse=True)
            classes = np.append(kept, np.setdiff1d(codes, kept))
            trial = clone(self)
            trial._learn(X[train], kept_codes, classes, _rows(attributes, classes), _rows(text, classes))

            test = test[subsample(len(test), MOST_FOLD_IMAGES, self.random_state)]
            mixture, distances = trial._view(*trial._measure(X[test]))
            yield Fold(mixture, pd.Index(trial.classes_).get_indexer(codes[test]), distances)

    def _view(self, coordinates: np.ndarray, names: np.ndarray) -> tuple[Mixture, np.ndarray]:
        """Images as the seen classes show them: their mixture, and their distances from the centre."""
        assert self.prototypes_ is not None
        points, distances = self.prototypes_.embed(coordinates), self.prototypes_.distance(coordinates)
        inliers = distances <= self.limits_.distance
        return self._mixture(self.prototypes_.prior, self.weights_, points, names, inliers), distances

    def _measure(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images' coordinates, and their cosines with the names."""
        coordinates = unit_rows(X) if self.components_ is None else self.components_.transform(X)
        if self.text_ is None:
            return coordinates, np.zeros((len(X), len(self.classes_)), np.float32)
        return coordinates, by_blocks(lambda block: unit_rows(block) @ self.text_.T, X, rows=2048)

    def _classify(self, X: np.ndarray, adapt: bool) -> tuple[np.ndarray, np.ndarray]:
        """The images' probabilities, and which of them are of no class."""
        coordinates, names = self._measure(X)
        rows = copy_of = np.arange(len(X))
        if adapt:
            rows, copy_of = distinct_images(coordinates, COPY_RADIUS * self.scatter_, self.random_state)

        answer = self._by_names if self.prototypes_ is None else self._by_seen_classes
        proba, unknown = np.empty((len(rows), len(self.classes_)), np.float32), np.empty(len(rows), bool)
        n_parts = math.ceil(len(rows) / MOST_BATCH_IMAGES)
        for start in range(n_parts):
            part = slice(start, None, n_parts)
            proba[part], unknown[part] = answer(coordinates[rows[part]], names[rows[part]], adapt)
        return proba[copy_of], unknown[copy_of]

    def _by_seen_classes(self, coordinates: np.ndarray, names: np.ndarray, adapt: bool) -> tuple[np.ndarray, ...]:
        mixture, _ = self._view(coordinates, names)
        unknown = ~mixture.inliers | (mixture.match < self.limits_.match)
        if adapt and mixture.inliers.sum() > 1 and not mixture.prior.seen.all():  # seen means are measured already
            return mixture.probabilities(), unknown
        return softmax(mixture.alone, axis=1), unknown

    def _by_names(self, coordinates: np.ndarray, names: np.ndarray, adapt: bool) -> tuple[np.ndarray, ...]:
        inliers = names.max(axis=1) >= self.limits_.match
        if adapt and inliers.sum() > 1:
            prototypes = self._prototypes.from_batch(coordinates[inliers], self.text_)
            mixture = self._mixture(prototypes.prior, self.weights_, prototypes.embed(coordinates), names, inliers)
            return mixture.probabilities(), ~inliers
        return softmax(self.weights_.name * names, axis=1), ~inliers


def _name_vectors(text: Any, n_features: int | None = None, attributes: Any = None) -> np.ndarray:
    """Check `text`, and return its rows as unit vectors, sorted by class."""
    if not isinstance(text, pd.DataFrame):
        raise ValueError("text must be a DataFrame with a row per class, as ImageTextFeatures.transform_text gives.")
    check_unique(text.index, "text")
    text = text.loc[pd.Index(sorted_names(text.index))]
    vectors = unit_rows(check_matrix(text, "text"))

    if text.duplicated().any() and attributes is None and n_features is None:
        raise ValueError(
            f"Identical vectors in text cannot tell apart {listed(text.index[text.duplicated(keep=False)])}."
        )
    if n_features not in (None, vectors.shape[1]):
        raise ValueError(f"text has {vectors.shape[1]} columns and X has {n_features}: they must be of one model.")
    if isinstance(attributes, pd.DataFrame) and len(
        odd := text.index.symmetric_difference(attributes.index, sort=False)
    ):
        raise ValueError(f"attributes and text must list the same classes, but only one has {listed(odd)}.")
    return vectors


def _name_weight(text: np.ndarray) -> float:
    """A stand-in for the model's own scale, from how much the names' scores would differ for a random direction."""
    chance = np.sqrt(text.var(axis=0).mean() * len(text) / max(len(text) - 1, 1))
    return NAME_WEIGHT / (float(chance) or 1.0)


def _rows(table: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if table is None else table[rows]
