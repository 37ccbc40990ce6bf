"""COSTA (Mensink, Gavves and Snoek, CVPR 2014): an unseen label's classifier is a mix of the known ones."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from zslcore.numerics import spd_solve
from zslcore.svm import linear_scores, tuned_svms
from zslcore.tagging.cooccurrence import Cooccurrence, unseen_labels
from zslcore.validation import check_batch, check_labels, check_training, listed, name_array, positions

SIMILARITIES = ("normalized", "binary", "sqrt", "dice")
NO_RIDGE = 1e-10  # only enough to pick one solution where there are many
ROUNDING = 1e-12


class COSTA(BaseEstimator):
    """Tag images with labels that have no training images, from co-occurrence counts::

        w_l = sum_k a_k s_lk w_k        (Eq. 7; Eq. 1 when every a_k is 1)

    The unseen label l gets a weighted sum w_l of the known labels' SVMs w_k. The similarity s_lk says how often the
    two labels occur together, and a_k how useful label k is.

    Parameters
    ----------
    similarity : {"dice", "normalized", "binary", "sqrt"}, default "dice"
        How the number of images with both labels becomes their similarity s. "dice" divides it by the sum of the two
        labels' own counts (Eq. 5), and "normalized" by the count of the label to be built (Eq. 2). "binary" gives 1
        if it is at least the average over all pairs, and 0 if not (Eq. 3). "sqrt" takes its square root (Eq. 4).
    negatives : bool, default True
        Whether to count the images that lack a label too (Eq. 6). Images with only one of two labels then lower their
        similarity, and images with neither raise it.
    regression : bool or "shared", default True
        Whether to learn the weights a, by rebuilding each known label's SVM from the others (Eq. 8). With False they
        are all 1. "shared" learns one weight for each known label, as the paper's text reads. True learns one for
        each known label and kind of count, which is our reading of the paper's best row.
    svm : LinearSVMs, optional
        The known labels' learner. By default, C is cross-validated. A fitted one inside a `FrozenEstimator` is
        reused, and its rows are picked by Y's names.
    ridge : float, default 0.003
        The penalty on large weights a when `regression` is True. It is relative, so the units of X do not matter.

    Attributes
    ----------
    classes_ : ndarray of shape (n_unseen,)
        The unseen labels.
    known_ : ndarray of shape (n_known,)
        The known labels that the counts mention.
    weights_ : ndarray of shape (n_unseen, n_known)
        How much of each known classifier goes into each unseen one.
    coef_ : ndarray of shape (n_unseen, n_features)
        The unseen labels' classifiers, on the scale of the known SVMs.
    intercept_ : ndarray of shape (n_unseen,)
        Their biases.

    References
    ----------
    Mensink, Gavves and Snoek. COSTA: co-occurrence statistics for zero-shot classification. CVPR 2014.

    Examples
    --------
    >>> table = pd.DataFrame({"stove": [1, 1, 0, 0], "sky": [0, 0, 1, 1], "sink": [1, 1, 0, 0]})
    >>> X, counts = [[1, 0], [1, 0], [0, 1], [0, 1]], Cooccurrence.from_labels(table)
    >>> costa = COSTA(negatives=False, regression=False).fit(X, table[["stove", "sky"]], counts)
    >>> costa.classes_.tolist(), costa.weights_.tolist()
    (['sink'], [[0.5, 0.0]])
    """

    shares_svms = True  # a protocol may set `svm` to SVMs that it fitted once for all its folds

    def __init__(
        self,
        similarity: str = "dice",
        negatives: bool = True,
        regression: bool | str = True,
        svm: Any = None,
        ridge: float = 0.003,
    ) -> None:
        self.similarity = similarity
        self.negatives = negatives
        self.regression = regression
        self.svm = svm
        self.ridge = ridge

    def fit(self, X: Any, Y: Any, counts: Cooccurrence) -> Self:
        """Train the known labels' SVMs, and mix them into a classifier for each unseen label.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The training images.
        Y : DataFrame of shape (n_images, n_known)
            0 or 1, with a column per known label.
        counts : Cooccurrence
            Counts of the known labels and the unseen ones. The unseen are those in `counts` and not in Y.

        Returns
        -------
        self
        """
        if self.regression not in (True, False, "shared") or self.negatives not in (True, False):
            raise ValueError('regression must be True, False or "shared", and negatives True or False.')
        Y = check_labels(Y)
        X = check_training(self, X, n_rows=len(Y))

        unseen = unseen_labels(counts, Y.columns)
        if not unseen:
            raise ValueError("There is no unseen label: every label in the counts is also a column of Y.")
        # A known label that the counts never mention tells nothing about the others.
        of_Y = counts.select(Y.columns.tolist())
        known = of_Y.labels[of_Y.singles > 0]
        k = len(known)
        if k < (2 if self.regression else 1):
            raise ValueError("The counts must mention a known label, and two for the regression.")

        coef, intercept = self._known_classifiers(X, Y, known)
        s = similarities(counts.select([*known, *unseen]), self.similarity, self.negatives)
        if self.regression == "shared":
            s = s.sum(axis=0, keepdims=True)
        among_known, to_known = s[:, :k, :k], s[:, k:, :k]

        if self.regression:
            ridge = NO_RIDGE if self.regression == "shared" else self.ridge
            a = regression_weights(among_known, coef @ coef.T, ridge)
            to_known = to_known * a[:, None]

        self.weights_ = to_known.sum(axis=0)
        self.coef_, self.intercept_ = self.weights_ @ coef, self.weights_ @ intercept
        self.classes_, self.known_ = name_array(unseen), known
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Score images. The scores rank images within a label, and have no natural threshold.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to score.

        Returns
        -------
        ndarray of shape (n_images, n_unseen)
        """
        return linear_scores(check_batch(self, X), self.coef_, self.intercept_)

    def _known_classifiers(self, X: np.ndarray, Y: pd.DataFrame, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        svm = self.svm
        if not isinstance(svm, FrozenEstimator):
            svm = (tuned_svms() if svm is None else clone(svm)).fit(X, Y[known])
        rows = positions(svm.classes_, known)
        if (rows < 0).any():
            raise ValueError(f"The frozen SVMs were not fitted on {listed(known[rows < 0])}.")
        if svm.n_features_in_ != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but the frozen SVMs have {svm.n_features_in_}.")
        return svm.coef_[rows], svm.intercept_[rows]


def similarities(counts: Cooccurrence, similarity: str = "dice", negatives: bool = False) -> np.ndarray:
    """The similarity of every pair of labels (Eq. 2 to 6), with Eq. 6's signs.

    Parameters
    ----------
    counts : Cooccurrence
        How often the labels occur, alone and in pairs.
    similarity : {"dice", "normalized", "binary", "sqrt"}, default "dice"
        How the number of images with both labels becomes a similarity, as for `COSTA`.
    negatives : bool, default False
        With False there is one kind of count: the images with both labels. True adds three: those with label i only,
        with label j only, and with neither. Each kind is divided by its own totals.

    Returns
    -------
    ndarray of shape (n_kinds, n_labels, n_labels)
        The diagonal is zero, or a classifier would predict itself.
    """
    if similarity not in SIMILARITIES:
        raise ValueError(f"similarity must be one of {listed(SIMILARITIES)}, not {similarity!r}.")

    both, has_i, has_j, total = counts.pairs, counts.singles[:, None], counts.singles[None], counts.total
    kinds = [(1, both, has_i, has_j)]
    if negatives:
        kinds += [
            (-1, has_i - both, has_i, total - has_j),
            (-1, has_j - both, total - has_i, has_j),
            (1, total - has_i - has_j + both, total - has_i, total - has_j),
        ]

    off_diagonal = 1 - np.eye(len(both))
    return np.array([sign * _similarity(similarity, *kind) * off_diagonal for sign, *kind in kinds])


def _similarity(name: str, c_ij: np.ndarray, c_i: np.ndarray, c_j: np.ndarray) -> np.ndarray:
    c_ij = np.maximum(c_ij, 0)  # hit counts need not add up
    if name == "binary":
        return c_ij >= c_ij.mean()  # Eq. 3
    if name == "sqrt":
        return np.sqrt(c_ij)  # Eq. 4
    size = c_i + c_j if name == "dice" else c_i  # Eq. 5 or Eq. 2
    return c_ij / np.where(size > 0, size, np.inf)


def regression_weights(s: np.ndarray, gram: np.ndarray, ridge: float) -> np.ndarray:
    """The weights with which the known classifiers best rebuild each other::

        minimise  sum_i |w_i - sum_tk a_tk s_tik w_k|^2 + ridge |a|^2        (Eq. 8, for kinds t)

    Expanding the square leaves only the inner products w_i.w_k, so Eq. 9's long vectors are never built.

    Parameters
    ----------
    s : ndarray of shape (n_kinds, n_known, n_known)
        The similarities among the known labels.
    gram : ndarray of shape (n_known, n_known)
        The known classifiers' inner products.
    ridge : float
        Relative to the first kind's size, so that it depends on the units of neither X nor the counts.

    Returns
    -------
    ndarray of shape (n_kinds, n_known)
    """
    n_kinds, n_known = s.shape[:2]
    design = np.hstack(list(s))  # a row for each rebuilt label i, and a column for each weight (t, k)

    # The normal equations. Two weights (t, k) and (u, m) meet in sum_i s_tik s_uim w_k.w_m.
    normal = (design.T @ design).reshape(n_kinds, n_known, n_kinds, n_known)
    normal *= gram[None, :, None, :]
    normal = normal.reshape(n_kinds * n_known, n_kinds * n_known)
    right = np.einsum("tik,ik->tk", s, gram)
    if not normal.any():  # no two known labels occur together
        return np.zeros((n_kinds, n_known))

    first_kind_size = normal.diagonal()[:n_known].mean()
    normal[np.diag_indices_from(normal)] += ridge * first_kind_size + ROUNDING * normal.max()
    return spd_solve(normal, right.ravel()).reshape(n_kinds, n_known)
