"""COSTA (Mensink, Gavves and Snoek, CVPR 2014): an unseen label's classifier is a mix of the known ones."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from zslcore.numerics import spd_solve
from zslcore.svm import joint_scores, tuned_svms
from zslcore.tagging.cooccurrence import Cooccurrence, unseen_labels
from zslcore.validation import check_labels, check_matrix, listed, name_array

SIMILARITIES = ("normalized", "binary", "sqrt", "dice")


class COSTA(BaseEstimator):
    """Tag images with labels that have no training images, from co-occurrence counts.

        w_l = sum_k a_k s_lk w_k        (Eq. 7; Eq. 1 when every a_k is 1)

    `similarity` turns counts into s: "normalized" (Eq. 2), "binary" (Eq. 3), "sqrt" (Eq. 4) or
    "dice" (Eq. 5). `negatives` adds the three kinds of count that involve an absent label (Eq. 6).
    `regression` learns a: "shared" has one weight per classifier, as the text reads; True has one per
    classifier and kind of count, with a small `ridge`, which is our reading of the paper's best row.
    `svm` is a `LinearSVMs`; by default C is cross-validated. A fitted one inside a `FrozenEstimator`
    is reused, and its rows are picked by Y's names.

    Learns `classes_` (the unseen labels), `known_`, `weights_` (unseen, known), `coef_` and `intercept_`.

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
        """Fit on X (n, d) and the known labels Y. The unseen labels are those in `counts` and not in Y."""
        if self.regression not in (True, False, "shared") or self.negatives not in (True, False):
            raise ValueError('regression must be True, False or "shared", and negatives True or False.')
        Y = check_labels(Y)
        X = check_matrix(X, n_rows=len(Y))
        unseen = unseen_labels(counts, Y.columns)
        if not unseen:
            raise ValueError("There is no unseen label: every label in the counts is also a column of Y.")
        # A known label that the counts never mention tells nothing about the others.
        known = Y.columns[counts.select(Y.columns).singles > 0]
        if len(known) < (2 if self.regression else 1):
            raise ValueError("The counts must mention a known label, and two for the regression.")
        k = len(known)
        kinds = similarities(counts.select([*known, *unseen]), self.similarity, self.negatives)[:, :, :k]
        coef, intercept = self._known_classifiers(X, Y, known)
        if self.regression == "shared":
            kinds = kinds.sum(axis=0, keepdims=True)
        if self.regression:
            ridge = 1e-10 if self.regression == "shared" else self.ridge
            kinds = kinds * regression_weights(kinds[:, :k], coef @ coef.T, ridge)[:, None]
        self.weights_ = kinds[:, k:].sum(axis=0)
        self.coef_, self.intercept_ = self.weights_ @ coef, self.weights_ @ intercept
        self.classes_, self.known_, self.n_features_in_ = name_array(unseen), name_array(known), X.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores (n, unseen labels). They rank images within a label, and have no natural threshold."""
        return joint_scores([self], X)

    def _known_classifiers(self, X: np.ndarray, Y: pd.DataFrame, known: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        svm = self.svm
        if not isinstance(svm, FrozenEstimator):
            svm = (tuned_svms() if svm is None else clone(svm)).fit(X, Y[known])
        rows = pd.Index(svm.classes_).get_indexer(known)
        if (rows < 0).any():
            raise ValueError(f"The frozen SVMs were not fitted on {listed(known[rows < 0])}.")
        if svm.n_features_in_ != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but the frozen SVMs have {svm.n_features_in_}.")
        return svm.coef_[rows], svm.intercept_[rows]


def similarities(counts: Cooccurrence, similarity: str = "dice", negatives: bool = False) -> np.ndarray:
    """Eq. 2 to 6: (kinds, labels, labels), with Eq. 6's signs and a zero diagonal.

    The kinds are ++ alone, or ++, +-, -+ and --. Each uses its own marginals: +- sets the images
    that have label i against those that lack label j.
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
    result = []
    for sign, c_ij, c_i, c_j in kinds:
        c_ij = np.maximum(c_ij, 0)  # hit counts need not add up
        if similarity == "binary":
            s = c_ij >= c_ij.mean()
        elif similarity == "sqrt":
            s = np.sqrt(c_ij)
        else:
            size = c_i + c_j if similarity == "dice" else c_i
            s = c_ij / np.where(size > 0, size, np.inf)
        result.append(sign * s * (1 - np.eye(len(both))))  # or a classifier would predict itself
    return np.array(result)


def regression_weights(kinds: np.ndarray, gram: np.ndarray, ridge: float) -> np.ndarray:
    """Eq. 8: the weights a (kinds, known) with which the known classifiers best rebuild each other.

    The normal equations need only `gram`, the classifiers' inner products, not Eq. 9's long vectors.
    """
    S, copies = np.hstack(list(kinds)), len(kinds)
    normal = S.T @ S
    normal.reshape(copies, len(gram), copies, -1)[:] *= gram[:, None]  # each block, in place
    # Relative to the first kind's size, so the ridge depends on the units of neither X nor the counts.
    normal[np.diag_indices_from(normal)] += ridge * normal.diagonal()[: len(gram)].mean() + 1e-12 * normal.max() or 1
    target = (S * np.tile(gram, copies)).sum(axis=0)
    return spd_solve(normal, target).reshape(copies, -1)
