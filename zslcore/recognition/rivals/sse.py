"""Semantic similarity embedding (Zhang and Saligrama, ICCV 2015), in its ReLU form."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.base import clone

from zslcore.parallel import thread_map
from zslcore.recognition.base import BaseLearner
from zslcore.recognition.rivals.excess import count_above, excess_scores, excess_sums
from zslcore.recognition.simplex import convex_weights
from zslcore.recognition.task import Task
from zslcore.svm import LinearSVMs

MOST_PAIRS = 3000  # beyond that, a class is paired with its most similar classes only
FEWEST_PARTNERS = 4
TEMPLATE_STEP = 0.01  # as a share of the templates' size


class SSE(BaseLearner):
    """Both classes and images become mixtures of the seen classes.

    The score is::

        S(x, c) = sum_s z_cs <w, max(0, x - v_s)>

    z_c is c's convex mix of seen attribute rows, and the template v_s starts at class s's mean. Each pair of seen
    classes (y, c) gives one training vector: sum_s z_cs max(0, x - v_s), summed over y's images. w is a binary SVM
    on those vectors, positive where y = c. It alternates with small steps on the templates, which correct the single
    images whose score has the wrong sign. The embedding is <w, max(0, x - v_s)> for each s, less its mean over s.

    It follows the authors' demonstration, with these differences: the hinge is squared; with over 54 seen classes,
    only the 3,000 most alike pairs are used; a step has a fixed length, and follows the loss's gradient; an image's
    sign includes the SVM's bias; and a template is clipped at 0 only where the feature is never negative.

    Parameters
    ----------
    C : float or list of float, default (1, 10, 100)
        The SVM's C. Held-out seen classes choose from a list, before any step on the templates.
    ridge : float or list of float, default 0.03
        The penalty on z, which spreads it over more seen classes.
    n_iter : int, default 10
        The steps on the templates.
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
        z of each class.
    templates_ : ndarray of shape (n_seen, n_features)
    weights_, bias_ : ndarray of shape (n_features,), and float
        The SVM.

    References
    ----------
    Zhang and Saligrama, "Zero-shot learning via semantic similarity embedding", ICCV 2015.

    Examples
    --------
    >>> import pandas as pd
    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> model = SSE().fit([[1, 0], [0, 1]] * 10, ["horse", "tiger"] * 10, attributes)
    >>> model.predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    _tuned = ("C", "ridge")

    def __init__(
        self,
        C: float | Sequence[float] = (1, 10, 100),
        ridge: float | Sequence[float] = 0.03,
        n_iter: int = 10,
        n_validation_classes: int | None = None,
        random_state: int = 0,
        generalized: bool = False,
    ) -> None:
        self.C = C
        self.ridge = ridge
        self.n_iter = n_iter
        self.n_validation_classes = n_validation_classes
        self.random_state = random_state
        self.generalized = generalized

    def _learn(self, task: Task, C: float, ridge: float) -> None:
        z, self.class_vectors_ = task.once(_class_codes, ridge)
        paired = _pairs(task.seen)
        floor = np.minimum(task.X.min(axis=0), 0)

        self.templates_ = task.means
        self._fit_svm(task, z, paired, C)
        for _ in range(self.n_iter):
            gradient = self._template_gradient(task, z, paired)
            step = TEMPLATE_STEP * np.linalg.norm(self.templates_) / (np.linalg.norm(gradient) or 1)
            self.templates_ = np.maximum(self.templates_ - step * gradient, floor)
            self._fit_svm(task, z, paired, C)

    def _fit_svm(self, task: Task, z: np.ndarray, paired: np.ndarray, C: float) -> None:
        def vectors(y: int) -> np.ndarray:
            return z[paired[y]] @ excess_sums(task.X[task.codes == y], self.templates_)

        pair_vectors = np.vstack(thread_map(vectors, range(len(z))))
        same_class = np.eye(len(z))[paired]
        svm = LinearSVMs(C, rescale=True, tol=1e-3).fit(pair_vectors, same_class[:, None])
        self.weights_, self.bias_ = svm.coef_[0].astype(np.float32), float(svm.intercept_[0])

    def _template_gradient(self, task: Task, z: np.ndarray, paired: np.ndarray) -> np.ndarray:
        """Of the sum of the scores' sizes, over the pairs of an image and a class whose score has the wrong sign."""
        # The SVM saw sums over a class, so one image answers for its share of the bias.
        bias = self.bias_ / np.bincount(task.codes)[task.codes]
        scores = excess_scores(task.X, self.templates_, self.weights_) @ z.T + bias[:, None]

        signs = np.where(task.one_hot, np.float32(1), np.float32(-1))
        wrong = paired[task.codes] & (signs * scores < 0)
        return self.weights_ * count_above(task.X, self.templates_, (wrong * signs) @ z)

    def _score_candidates(self, fold: Task, X: np.ndarray, candidates: list[dict]) -> Iterator[np.ndarray]:
        without_steps = clone(self).set_params(n_iter=0)
        return BaseLearner._score_candidates(without_steps, fold, X, candidates)

    def _embed(self, X: np.ndarray) -> np.ndarray:
        embedding = excess_scores(X, self.templates_, self.weights_)

        # The part that all templates share changes no image's class, but would swamp the clustering.
        return embedding - embedding.mean(axis=1, keepdims=True)


def _class_codes(task: Task, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """z of the seen classes, and of those to name."""
    seen = convex_weights(task.seen, task.seen, ridge).astype(np.float32)
    return seen, convex_weights(task.unseen, task.seen, ridge)


def _pairs(seen: np.ndarray) -> np.ndarray:
    """Which pairs of seen classes are trained on: each class with itself, and with those most like it."""
    likeness = seen @ seen.T
    np.fill_diagonal(likeness, np.inf)
    rank = np.argsort(-likeness, axis=1, kind="stable").argsort(axis=1)
    return rank < max(FEWEST_PARTNERS, MOST_PAIRS // len(seen))
