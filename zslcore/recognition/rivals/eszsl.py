"""ESZSL (Romera-Paredes and Torr, ICML 2015): two ridge regressions in closed form."""

from collections.abc import Sequence

import numpy as np

from zslcore.numerics import group_sums, ridged, spd_solve
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.task import Task


class ESZSL(BaseLearner):
    """A bilinear score x'V a, fitted by least squares in closed form.

    It solves::

        minimise  |X V A' - Y|^2 + gamma |V A'|^2 + lam |X V|^2 + gamma lam |V|^2

        V = (X'X + gamma I)^-1 X'Y A (A'A + lam I)^-1

    Y holds the 0/1 class indicators and A the seen attribute rows. The embedding is V'x.

    Parameters
    ----------
    gamma : float or list of float, default (0.1, 1, 10, 100)
        The ridge on the side of the features. Held-out seen classes choose from a list.
    lam : float or list of float, default (0.01, 0.1, 1)
        The ridge on the side of the attributes.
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
    weights_ : ndarray of shape (n_features, n_attributes)
        The matrix V.

    References
    ----------
    Romera-Paredes and Torr, "An embarrassingly simple approach to zero-shot learning", ICML 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = ESZSL().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("gamma", "lam")

    def __init__(
        self,
        gamma: float | Sequence[float] = (0.1, 1, 10, 100),
        lam: float | Sequence[float] = (0.01, 0.1, 1),
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.gamma = gamma
        self.lam = lam
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, gamma: float, lam: float) -> None:
        A = task.seen.astype(float)
        by_attribute = spd_solve(ridged(A.T @ A, lam), A.T).T
        self.weights_ = (task.once(_class_regressions, gamma) @ by_attribute).astype(np.float32)
        self.class_vectors_ = task.unseen

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights_


def _class_regressions(task: Task, gamma: float) -> np.ndarray:
    """(X'X + gamma I)^-1 X'Y."""
    return spd_solve(ridged(task.gram, gamma), group_sums(task.X, task.codes, len(task.seen)).T)
