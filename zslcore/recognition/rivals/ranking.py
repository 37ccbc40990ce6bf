"""SJE, ALE and DeViSE: one bilinear score and one trainer, under three ranking losses."""

from collections.abc import Sequence

import numpy as np

from zslcore.parallel import one_blas_thread
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.rivals.centred import centred_space
from zslcore.recognition.task import Task
from zslcore.validation import check_positive

BATCH_SIZE = 128
FIRST_STEP = 10.0  # its length. Later ones shrink as the gradients add up (AdaGrad), whatever the loss's scale


class RankingLearner(BaseLearner):
    """Learn the score x'W a, so that an image's own class outranks each rival by a margin of 1.

    It solves::

        minimise  ridge |W|^2 / 2 + mean_i sum_c weight_ic max(0, 1 + x_i'W a_c - x_i'W a_y(i))

    A subclass says how the rivals c are weighted. The embedding is W'x.
    """

    _tuned = ("ridge",)

    def __init__(
        self,
        ridge: float | Sequence[float] = (1e-4, 1e-3, 1e-2),
        n_steps: int = 500,
        n_components: int = 512,
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.ridge = ridge
        self.n_steps = n_steps
        self.n_components = n_components
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, ridge: float) -> None:
        check_positive(n_steps=self.n_steps)
        self.space_ = task.once(centred_space, self.n_components, self.random_state)
        self.class_vectors_ = self.space_.unseen
        X, A = self.space_.embed(task.X), self.space_.seen

        # Stochastic gradient descent. The average over its second half is steadier than its last step.
        rng = np.random.default_rng(self.random_state)
        W, total = np.zeros((2, X.shape[1], A.shape[1]), np.float32)
        squared_gradients, halfway = 0.0, self.n_steps // 2
        with one_blas_thread():  # each product is too small to share
            for step in range(self.n_steps):
                batch = rng.integers(len(X), size=BATCH_SIZE)
                gradient = ridge * W + self._loss_gradient(W, X[batch], task.codes[batch], A)
                squared_gradients += float(np.vdot(gradient, gradient))
                W -= FIRST_STEP * gradient / (squared_gradients**0.5 or 1)

                if step >= halfway:
                    total += W
        self.weights_ = total / (self.n_steps - halfway)

    def _loss_gradient(self, W: np.ndarray, X: np.ndarray, codes: np.ndarray, A: np.ndarray) -> np.ndarray:
        scores, own = X @ W @ A.T, (np.arange(len(X)), codes)
        violations = np.maximum(1 + scores - scores[own][:, None], 0)
        violations[own] = 0

        # Each rival's score goes down by its weight, and the own class's goes up by their sum.
        weights = self._rival_weights(violations).astype(np.float32)
        weights[own] = -weights.sum(axis=1)
        return X.T @ (weights @ A / len(X))

    def _rival_weights(self, violations: np.ndarray) -> np.ndarray:
        """How much each class counts for each image, given by how much it breaks the margin."""
        raise NotImplementedError

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return self.space_.embed(X) @ self.weights_


class SJE(RankingLearner):
    """Structured joint embedding: the score x'W a must put an image's class above its worst rival.

    It solves::

        minimise  ridge |W|^2 / 2 + mean_i max_c violation_ic

        violation_ic = max(0, 1 + x_i'W a_c - x_i'W a_y(i)),  for each rival c

    The original has no ridge and stops early, and can also join several kinds of class description.

    Parameters
    ----------
    ridge : float or list of float, default (1e-4, 1e-3, 1e-2)
        Held-out seen classes choose from a list.
    n_steps : int, default 500
        Of stochastic gradient descent, with 128 images each.
    n_components : int, default 512
        How many of the training images' principal directions are kept.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes and the images of each step.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    weights_ : ndarray of shape (n_components, n_attributes)
        W, between centred images and centred attributes. The embedding is W'x.

    References
    ----------
    Akata, Reed, Walter, Lee and Schiele, "Evaluation of output embeddings for fine-grained image classification",
    CVPR 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = SJE().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    def _rival_weights(self, violations: np.ndarray) -> np.ndarray:
        worst = np.arange(violations.shape[1]) == violations.argmax(axis=1, keepdims=True)
        return worst & (violations > 0)


class ALE(RankingLearner):
    """Attribute label embedding: the score x'W a is trained most on the top of each image's ranking.

    It solves::

        minimise  ridge |W|^2 / 2 + mean_i (1 + 1/2 + ... + 1/r_i) / r_i  sum_c violation_ic

        violation_ic = max(0, 1 + x_i'W a_c - x_i'W a_y(i)),  for each rival c

    r_i counts the rivals that break the margin, and is held fixed within a step. The original estimates it by
    sampling rivals, and can also move the attribute rows.

    Parameters
    ----------
    ridge : float or list of float, default (1e-4, 1e-3, 1e-2)
        Held-out seen classes choose from a list.
    n_steps : int, default 500
        Of stochastic gradient descent, with 128 images each.
    n_components : int, default 512
        How many of the training images' principal directions are kept.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes and the images of each step.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    weights_ : ndarray of shape (n_components, n_attributes)
        W, between centred images and centred attributes. The embedding is W'x.

    References
    ----------
    Akata, Perronnin, Harchaoui and Schmid, "Label-embedding for attribute-based classification", CVPR 2013.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = ALE().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    def _rival_weights(self, violations: np.ndarray) -> np.ndarray:
        places = np.arange(1, violations.shape[1] + 1)
        weight_at_rank = np.append(0, np.cumsum(1 / places) / places)
        violated = violations > 0
        return violated * weight_at_rank[violated.sum(axis=1, keepdims=True)]


class DeViSE(RankingLearner):
    """DeViSE's loss: the score x'W a must put an image's class above every rival.

    It solves::

        minimise  ridge |W|^2 / 2 + mean_i sum_c violation_ic

        violation_ic = max(0, 1 + x_i'W a_c - x_i'W a_y(i)),  for each rival c

    The original describes classes by word vectors, has a margin of 0.1 and no ridge, and goes on to train the network.

    Parameters
    ----------
    ridge : float or list of float, default (1e-4, 1e-3, 1e-2)
        Held-out seen classes choose from a list.
    n_steps : int, default 500
        Of stochastic gradient descent, with 128 images each.
    n_components : int, default 512
        How many of the training images' principal directions are kept.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes and the images of each step.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    weights_ : ndarray of shape (n_components, n_attributes)
        W, between centred images and centred attributes. The embedding is W'x.

    References
    ----------
    Frome et al., "DeViSE: a deep visual-semantic embedding model", NIPS 2013.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = DeViSE().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    def _rival_weights(self, violations: np.ndarray) -> np.ndarray:
        return violations > 0
