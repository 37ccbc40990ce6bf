"""The generalised setting for any method, by calibrated stacking (Chao et al., ECCV 2016)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.recognition.adapter import unfitted_copy
from zslcore.recognition.base import Recogniser
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import seen_penalty
from zslcore.validation import check_batch, check_training, columns_for


class CalibratedStacking(Recogniser):
    """Let any zero-shot method name the seen classes too.

    It names::

        class(x) = argmax_c  S(x, c) - penalty * [c is seen]

    The base method meets each seen class's attribute row a second time, as one more unseen class, and so scores it.
    It favours the classes that it was trained on, so their scores are lowered by the penalty that gives the best
    harmonic mean of seen and unseen accuracy on held-out seen classes. `generalized=True` does the same in our own
    base learners.

    Parameters
    ----------
    base : estimator
        An unfitted one, with `fit(X, y, attributes)`, `classes_` and `decision_function`. It sees classes by number.
    n_validation_classes : int, optional
        How many seen classes are held out to choose the penalty. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and then the seen ones.
    base_ : estimator
        The fitted base method.
    seen_penalty_ : ndarray of shape (n_classes,)
        What is taken off each class's score: 0 for an unseen class.

    References
    ----------
    Chao, Changpinyo, Gong and Sha, "An empirical study and analysis of generalized zero-shot learning for object
    recognition in the wild", ECCV 2016.

    Examples
    --------
    >>> from zslcore import ESZSL
    >>> attributes = pd.DataFrame(np.eye(6) + 0.5 * np.eye(6, k=1), list("abcdef"))
    >>> y = np.repeat(list("abcde"), 5)
    >>> CalibratedStacking(ESZSL()).fit(attributes.loc[y], y, attributes).classes_.tolist()
    ['f', 'a', 'b', 'c', 'd', 'e']
    """

    def __init__(self, base: Any, n_validation_classes: int | None = None, random_state: int = 0) -> None:
        self.base = base
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state

    @property
    def transductive(self) -> bool:
        """Whether the base method looks at the whole batch."""
        return bool(getattr(self.base, "transductive", False))

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Fit the base method, and choose the penalty on held-out seen classes.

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
        self.classes_ = task.generalized().unseen_names

        self.base_ = _plain_copy(self.base)
        self.aliases_ = _fit_with_aliases(self.base_, task, attributes.columns)

        def score_all(fold: Task, X: np.ndarray) -> np.ndarray:
            base = unfitted_copy(self.base_)
            aliases = _fit_with_aliases(base, fold, attributes.columns)
            return columns_for(base, base.decision_function(X), aliases)

        penalty = seen_penalty(score_all, task, self.n_validation_classes, self.random_state)
        self.seen_penalty_ = penalty * pd.Index(self.classes_).isin(task.seen_names)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """If the base method is transductive, takes the whole batch, and each image's scores depend on the others.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
        """
        X = check_batch(self, X)
        return columns_for(self.base_, self.base_.decision_function(X), self.aliases_) - self.seen_penalty_


def _plain_copy(base: Any) -> Any:
    """An unfitted copy in which nothing is `generalized` already."""
    base = clone(base)
    settings = base.get_params()
    if any(isinstance(part, FrozenEstimator) for part in [base, *settings.values()]):
        raise ValueError("CalibratedStacking fits its base method for more classes, so that cannot be frozen.")

    switches = {name: False for name in settings if name.split("__")[-1] == "generalized"}
    return base.set_params(**switches) if switches else base


def _fit_with_aliases(base: Any, task: Task, columns: pd.Index) -> np.ndarray:
    """Fit with every class offered as an unseen one, under a new number. Return those numbers, the unseen first."""
    # Classes with identical attributes share an alias, since no method can tell them apart.
    offered, alias = np.unique(task.generalized().unseen, axis=0, return_inverse=True)
    base.fit(task.X, task.codes, pd.DataFrame(np.vstack([task.seen, offered]), columns=columns))
    return len(task.seen) + alias
