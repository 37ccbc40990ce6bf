"""Joint latent similarity embedding (Zhang and Saligrama, CVPR 2016)."""

from collections.abc import Sequence

import numpy as np

from zslcore.numerics import ridged
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.simplex import convex_weights
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs

CODE_RIDGE = 0.01
SUPERVISION = 0.01  # how hard the match loss pulls on the training images' codes


class JLSE(BaseLearner):
    """Code both sides with dictionaries, and learn whether two codes match.

    The model is::

        attributes ~ B z_s (z_s on the simplex),   x ~ D z_t (atoms of norm <= 1),   S = z_s' W z_t

    B starts from the seen attribute rows and D from the features' top eigenvectors. Then the
    codes, the dictionaries and W take turns. The embedding is W z_t.

    A reimplementation from a summary, without the authors' code. Its differences: the hinge is squared;
    the penalty is on each seen class's z_s' W, so that `LinearSVMs` fits it; the match loss moves the
    image codes but not the class codes; and test codes are not re-estimated for each candidate class.

    Parameters
    ----------
    C : float or list of float, default (0.1, 1)
        The weight of the match loss. Held-out seen classes choose from a list.
    ridge : float or list of float, default (0.03, 0.3)
        The penalty on a class's code, which spreads it over more atoms.
    n_atoms : int, default 512
        The size of D.
    n_iter : int, default 2
        How often each dictionary is refitted.
    n_validation_classes : int, optional
        How many seen classes are held out to choose settings. By default, about as many as are unseen.
    random_state : int, default 0
        Draws the held-out classes, and the start of the eigenvectors.
    generalized : bool, default False
        Name the seen classes too, by calibrated stacking.

    Attributes
    ----------
    classes_ : ndarray
        The unseen classes, and with `generalized` the seen ones after them.
    best_params_ : dict
        The settings that were chosen from lists.
    class_vectors_ : ndarray of shape (n_classes, n_seen)
        z_s of each class.
    weights_, bias_ : ndarray of shapes (n_seen, n_features) and (n_seen,)
        They take an image to W z_t.

    References
    ----------
    Zhang and Saligrama, "Zero-shot learning via joint latent similarity embedding", CVPR 2016.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = JLSE().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("C", "ridge")

    def __init__(
        self,
        C: float | Sequence[float] = (0.1, 1),
        ridge: float | Sequence[float] = (0.03, 0.3),
        n_atoms: int = 512,
        n_iter: int = 2,
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.n_atoms = n_atoms
        self.n_iter = n_iter
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, C: float, ridge: float) -> None:
        svm, encoder = task.once(_image_side, C, self.n_atoms, self.n_iter, self.random_state)
        seen_codes, self.class_vectors_ = task.once(_class_side, ridge, self.n_iter)

        # A seen class's SVM is z_s' W, which gives W.
        W = _least_squares(seen_codes, np.c_[svm.coef_, svm.intercept_])
        self.weights_, self.bias_ = W[:, :-1] @ encoder, W[:, -1]

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights_.T + self.bias_


def _class_side(task: Task, ridge: float, n_iter: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes z_s of the seen and of the unseen classes, after B and the seen codes have taken turns."""
    B = task.seen
    z_s = convex_weights(task.seen, B, ridge)
    for _ in range(n_iter):
        B = _least_squares(z_s, task.seen)
        z_s = convex_weights(task.seen, B, ridge)
    return z_s, convex_weights(task.unseen, B, ridge)


def _image_side(task: Task, C: float, n_atoms: int, n_iter: int, seed: int) -> tuple[LinearSVMs, np.ndarray]:
    """The SVMs on the image codes, and the matrix that gives an image its code. Neither depends on the class codes."""
    X, match = task.X, np.where(task.one_hot, np.float32(1), np.float32(-1))
    D = task.once(Task.top_directions, n_atoms, seed).T
    for step in range(n_iter + 1):
        coder = np.linalg.inv(_normal_matrix(D.T)).astype(np.float32)
        encoder = coder @ D
        z_t = X @ encoder.T
        svm = LinearSVMs(C, tol=1e-3).fit(z_t, task.one_hot)
        if step == n_iter:
            break

        # The match loss pulls each code towards its own class's side of every SVM.
        slack = np.maximum(1 - match * svm.decision_function(z_t).astype(np.float32), 0)
        z_t += (match * slack) @ (SUPERVISION * svm.coef_ @ coder).astype(np.float32)

        D = _least_squares(z_t, X)
        D /= np.maximum(1, np.linalg.norm(D, axis=1, keepdims=True))
    return svm, encoder


def _least_squares(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.linalg.solve(_normal_matrix(codes), codes.T @ targets).astype(np.float32)


def _normal_matrix(columns: np.ndarray) -> np.ndarray:
    return ridged((columns.T @ columns).astype(float), CODE_RIDGE)
