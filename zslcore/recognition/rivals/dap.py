"""Direct attribute prediction (Lampert, Nickisch and Harmeling, PAMI 2014)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from zslcore.logistic import fit_sigmoid
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs, linear_scores


class DAP(BaseLearner):
    """Predict each attribute, then rank classes by the product of posterior-to-prior ratios.

    The score is::

        S(x, c) = sum_m log p(a_m = a_cm | x) - log p(a_m = a_cm)

    An attribute is present where it exceeds its mean over the seen classes. Each gets an SVM, which
    is calibrated on a fifth of the images. The embedding is the attributes' probabilities.

    Parameters
    ----------
    C : float or list of float, default (0.1, 1)
        The SVMs' C. Held-out seen classes choose from a list.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes, and the images that calibrate.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    class_vectors_ : ndarray of shape (n_classes, n_attributes)
        1 where a class has an attribute. Attributes on which all seen classes agree are left out.
    prior_ : ndarray of shape (n_attributes,)
        The share of the seen classes that have each attribute.
    weights_, bias_ : ndarray of shapes (n_attributes, n_features) and (n_attributes,)
        They give each attribute's log odds.

    References
    ----------
    Lampert, Nickisch and Harmeling, "Attribute-based classification for zero-shot visual object categorization",
    PAMI 2014.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = DAP().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("C",)

    def __init__(
        self,
        C: float | Sequence[float] = (0.1, 1),
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.C = C
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, C: float) -> None:
        threshold = task.seen.mean(axis=0)
        present = task.seen > threshold
        varies = present.any(axis=0) & ~present.all(axis=0)
        if not varies.any():
            raise ValueError("No attribute differs between the seen classes.")

        self.class_vectors_ = (task.unseen > threshold)[:, varies].astype(float)
        present = present[:, varies]
        self.prior_, targets = present.mean(axis=0), present[task.codes]

        # Every fifth image, class by class, so that each attribute is as common there as in the rest.
        n_images = len(task.X)
        shuffled = np.random.default_rng(self.random_state).permutation(n_images)
        calibrating = np.isin(np.arange(n_images), np.lexsort([shuffled, task.codes])[::5])

        svm = LinearSVMs(C, tol=1e-3).fit(task.X[~calibrating], targets[~calibrating])
        scores = svm.decision_function(task.X[calibrating])
        slopes, biases = zip(*map(fit_sigmoid, scores.T[:, :, None], targets[calibrating].T, strict=True), strict=True)
        self.weights_, self.bias_ = slopes * svm.coef_, np.ravel(slopes) * svm.intercept_ + biases

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return expit(linear_scores(X, self.weights_, self.bias_))

    def _score(self, embedding: np.ndarray) -> np.ndarray:
        p, has = np.clip(embedding, 1e-6, 1 - 1e-6), self.class_vectors_
        return np.log(p / self.prior_) @ has.T + np.log((1 - p) / (1 - self.prior_)) @ (1 - has).T
