"""BL-ZSL, the baseline of Zhang and Saligrama (ECCV 2016, section 2.3)."""

from collections.abc import Sequence

import numpy as np

from zslcore.recognition.base import BaseLearner
from zslcore.recognition.simplex import convex_weights
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs, linear_scores

TINY_RIDGE = 1e-6  # Eq. 13 has many solutions when seen classes outnumber attributes


class BLZSL(BaseLearner):
    """An unseen class is a mixture of seen ones, and its score is that mixture of their SVMs' scores.

    The score is::

        S(x, c) = phi_s(c) . W x        (Eq. 12)

    phi_s(c) is the convex mix of seen attribute rows nearest to c's (Eq. 13). W is one SVM per seen class against
    the rest (Eq. 14, with its lost "1 -" restored, the squared hinge and a bias). The embedding is W x.

    Parameters
    ----------
    rho : float or list of float, default (0.01, 0.1, 1)
        The SVMs' C. Held-out seen classes choose from a list.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    class_vectors_ : ndarray of shape (n_classes, n_seen)
        phi_s of each class.
    weights_, bias_ : ndarray of shapes (n_seen, n_features) and (n_seen,)
        The matrix W, and its biases.

    References
    ----------
    Zhang and Saligrama, "Zero-shot recognition via structured prediction", ECCV 2016, section 2.3.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = BLZSL().fit([[1, 0], [0, 1]], ["horse", "tiger"], attributes)
    >>> model.predict([[0.2, 0.9]]).tolist()
    ['lynx']
    """

    _tuned = ("rho",)

    def __init__(
        self,
        rho: float | Sequence[float] = (0.01, 0.1, 1),
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.rho = rho
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, rho: float) -> None:
        self.class_vectors_ = task.once(_mixtures)

        svm = LinearSVMs(rho, tol=1e-3).fit(task.X, task.one_hot)
        self.weights_, self.bias_ = svm.coef_, svm.intercept_

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return linear_scores(X, self.weights_, self.bias_)


def _mixtures(task: Task) -> np.ndarray:
    """Eq. 13."""
    return convex_weights(task.unseen, task.seen, TINY_RIDGE)
