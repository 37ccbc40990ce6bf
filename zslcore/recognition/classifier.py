"""The recommended method for one class an image."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from zslcore.numerics import by_blocks, centre_and_length, subsample, unit_rows
from zslcore.recognition.base import Recogniser
from zslcore.recognition.calibration import Fold, Limits, calibrate
from zslcore.recognition.components import Components, distinct_images
from zslcore.recognition.mixture import Mixture, Weights
from zslcore.recognition.prototypes import Prototypes, class_means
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

IMAGE_WEIGHT = 0.3  # `Weights.image` where no classes can be held out
NAME_WEIGHT = 1.5  # and `Weights.name`, for scores in units of what chance alone would give
NAMES_IMAGE_WEIGHT = 0.6
NAME_LIMIT = 2.0  # in those units, the score that an image of a named class reaches
COPY_RADIUS = 0.2  # two images are copies if they differ by less than this share of the scatter within a class
NAMES_SCATTER = 0.5  # that scatter among an image-text model's unit vectors, where no class is there to measure it
N_FOLDS = 3
MOST_FOLD_IMAGES = 2000
CEN = 1.0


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
    name_bias_ : ndarray of shape (n_classes,)
        The average training image's product with each name.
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
        self.name_bias_, self.scatter_ = np.zeros(len(text), np.float32), NAMES_SCATTER
        self.weights_ = Weights(NAMES_IMAGE_WEIGHT, NAME_WEIGHT / _chance_score(self.text_), match_offset=10.0)
        self.limits_ = Limits(match=NAME_LIMIT / np.sqrt(self.text_.shape[1]))

    def _fit_seen(self, X: np.ndarray, y: Any, attributes: Any, text: Any) -> None:
        vectors = None if text is None else _name_vectors(text, X.shape[1], attributes)
        task = Task.checked(X, y, text if attributes is None else attributes)

        # From here on, the descriptions list the seen classes first.
        names = name_array([*task.seen_names, *task.unseen_names])
        table = None if attributes is None else np.vstack([task.seen, task.unseen])
        if vectors is not None:
            vectors = vectors[pd.Index(sorted_names(names)).get_indexer(pd.Index(names))]

        self.components_ = Components.learn(X, self.random_state)
        coordinates = self.components_.transform(X)
        self.scatter_ = centre_and_length(coordinates - class_means(coordinates, task.codes)[task.codes])[1]
        self.prototypes_ = self._prototypes.learn(coordinates, task.codes, table, vectors, self.generalized)

        start = Weights(IMAGE_WEIGHT, 0.0 if vectors is None else NAME_WEIGHT / _chance_score(vectors))
        folds = list(self._folds(X, coordinates, task.codes, table, vectors, start))
        self.weights_, self.limits_ = calibrate(folds, start)

        named = self._named(np.arange(len(names)), len(task.seen))
        self.classes_, self.text_ = names[named], _rows(vectors, named)
        self.name_bias_ = CEN * _name_scores(X, self.text_, len(named)).mean(axis=0)

    def _folds(
        self, X: np.ndarray, coordinates: np.ndarray, codes: np.ndarray, attributes: np.ndarray | None,
        text: np.ndarray | None, weights: Weights,
    ) -> Iterator[Fold]:  # fmt: skip
        """Fit without a third of the seen classes, and take their images as a batch."""
        if codes.max() < 3:
            return
        for train, test in HeldOutClasses(None, N_FOLDS, self.generalized, self.random_state).split(X, codes):
            kept, kept_codes = np.unique(codes[train], return_inverse=True)
            classes = np.append(kept, np.setdiff1d(codes, kept))
            descriptions = _rows(attributes, classes), _rows(text, classes)
            prototypes = self._prototypes.learn(coordinates[train], kept_codes, *descriptions, self.generalized)

            named = self._named(classes, len(kept))
            scores = _name_scores(X, _rows(text, named), len(named))
            test = test[subsample(len(test), MOST_FOLD_IMAGES, self.random_state)]
            points, lengths = prototypes.embed(coordinates[test])
            mixture = self._mixture(prototypes.prior, weights, points, scores[test] - CEN * scores[train].mean(axis=0))
            yield Fold(mixture, pd.Index(named).get_indexer(codes[test]), lengths)

    def _named(self, classes: np.ndarray, n_seen: int) -> np.ndarray:
        """Of classes that are listed with the seen ones first, those that can be named, in the prior's order."""
        return np.append(classes[n_seen:], classes[: n_seen if self.generalized else 0])

    def _classify(self, X: np.ndarray, adapt: bool) -> tuple[np.ndarray, np.ndarray]:
        names = _name_scores(X, self.text_, len(self.classes_)) - self.name_bias_

        if self.components_ is None or self.prototypes_ is None:
            coordinates, scores = unit_rows(X), self.weights_.name * names
            unknown = names.max(axis=1) < self.limits_.match
        else:
            coordinates = self.components_.transform(X)
            points, lengths = self.prototypes_.embed(coordinates)
            everything = self._mixture(self.prototypes_.prior, self.weights_, points, names)
            scores, unknown = (
                everything.alone,
                (everything.match < self.limits_.match) | (lengths > self.limits_.length),
            )

        if not adapt:
            return softmax(scores, axis=1), unknown
        rows, copy_of = distinct_images(coordinates, COPY_RADIUS * self.scatter_, self.random_state)
        if len(rows) == 1:
            return softmax(scores, axis=1), unknown

        prototypes = self.prototypes_ or self._prototypes.from_batch(coordinates[rows], self.text_)
        mixture = self._mixture(prototypes.prior, self.weights_, prototypes.embed(coordinates[rows])[0], names[rows])
        return mixture.probabilities()[copy_of], unknown


def _name_vectors(text: Any, n_features: int | None = None, attributes: Any = None) -> np.ndarray:
    """Check `text`, and return its rows as unit vectors, sorted by class."""
    if not isinstance(text, pd.DataFrame):
        raise ValueError("text must be a DataFrame with a row per class, as ImageTextFeatures.transform_text gives.")
    check_unique(text.index, "text")
    text = text.loc[pd.Index(sorted_names(text.index))]
    vectors = unit_rows(check_matrix(text, "text"))

    if n_features not in (None, vectors.shape[1]):
        raise ValueError(f"text has {vectors.shape[1]} columns and X has {n_features}: they must be of one model.")
    if isinstance(attributes, pd.DataFrame) and len(
        odd := text.index.symmetric_difference(attributes.index, sort=False)
    ):
        raise ValueError(f"attributes and text must list the same classes, but only one has {listed(odd)}.")
    return vectors


def _name_scores(X: np.ndarray, text: np.ndarray | None, n_classes: int) -> np.ndarray:
    """Each image's cosine with each name, or zeros."""
    if text is None:
        return np.zeros((len(X), n_classes), np.float32)
    return by_blocks(lambda block: unit_rows(block) @ text.T, X, rows=2048)


def _chance_score(text: np.ndarray) -> float:
    """How much the names' scores would differ for an image in a random direction. It stands in for a model's scale."""
    return float(np.sqrt(text.var(axis=0).mean() * len(text) / max(len(text) - 1, 1))) or 1.0


def _rows(table: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if table is None else table[rows]
