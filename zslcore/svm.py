"""Linear SVMs for many labels at once."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator

from zslcore.metrics import average_precision
from zslcore.numerics import by_blocks, centre_and_length
from zslcore.svm_solver import svm_path
from zslcore.validation import check_batch, check_labels, check_matrix, check_positive, check_training, name_array


class LinearSVMs(BaseEstimator):
    """One squared-hinge SVM for each 0/1 column of Y.

    Each has `LinearSVC`'s objective::

        minimise  |w|^2 / 2 + C * sum_i max(0, m_i - y_i w.x_i)^2,    y_i = -1 or +1

    The bias is the weight of a constant feature of 1. The margins m are 1 unless `fit` is given others.

    Parameters
    ----------
    C : float or list of float, default 1.0
        The weight of the loss. From a list, two-fold cross-validation picks the one with the best mAP, for all labels.
    rescale : bool, default False
        Solve the problem for X centred and scaled to a typical length of 1, so that C has no units. The weights
        come back in the units of X.
    tol : float, default 1e-4
        The objective ends within this share of its minimum.
    random_state : int, default 0
        Draws the two folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        Y's column names.
    coef_ : ndarray of shape (n_labels, n_features)
    intercept_ : ndarray of shape (n_labels,)
    C_ : float
        The C that was used.
    cv_scores_ : ndarray of shape (n_Cs, n_labels)
        Each label's cross-validated AP, for each C in increasing order.

    Examples
    --------
    >>> svm = LinearSVMs(C=1.0).fit([[-1.0], [1.0]], [[0], [1]])
    >>> svm.decision_function([[1.0]]).round(2)
    array([[0.8]])
    """

    def __init__(
        self, C: float | Sequence[float] = 1.0, rescale: bool = False, tol: float = 1e-4, random_state: int = 0
    ) -> None:
        self.C = C
        self.rescale = rescale
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, Y: Any, margins: Any = None) -> Self:
        """Fit every label's SVM.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.
        Y : array or DataFrame of shape (n_images, n_labels)
            1 where the image has the label, and 0 elsewhere.
        margins : array of Y's shape, optional
            The margin that each image should reach, in place of 1.
        """
        check_positive(C=self.C, tol=self.tol)
        labels = check_labels(Y)
        X = check_training(self, X, len(labels))
        signs = 2 * labels.to_numpy() - 1

        if margins is None:
            margins = np.broadcast_to(np.float32(1), signs.shape)
        else:
            margins = check_matrix(np.c_[margins], "margins", len(X))
            if margins.shape != signs.shape:
                raise ValueError(f"margins has shape {margins.shape}, but Y has {signs.shape}.")

        centre, length = np.zeros(X.shape[1]), 1.0
        if self.rescale:
            centre, length = centre_and_length(X)
            X = by_blocks(lambda block: ((block - centre) / length).astype(np.float32, copy=False), X)

        candidates = np.unique(np.asarray(self.C, float))
        self.cv_scores_ = self._cross_validate(X, signs, margins, candidates.tolist())
        self.C_ = float(candidates[self.cv_scores_.sum(axis=1).argmax()])
        (weights,) = svm_path(X, signs, margins, [self.C_], self.tol)

        self.coef_ = weights[:, :-1] / length
        self.intercept_ = weights[:, -1] - self.coef_ @ centre
        self.classes_ = name_array(labels.columns)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores of shape (n_images, n_labels); positive means present.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.
        """
        return linear_scores(check_batch(self, X), self.coef_, self.intercept_)

    def predict(self, X: Any) -> np.ndarray:
        """Tags of 0 and 1, of shape (n_images, n_labels).

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images' features.
        """
        return (self.decision_function(X) > 0).astype(int)

    def select(self, kept: np.ndarray) -> Self:
        """The same fitted SVMs, for some of the labels only.

        Parameters
        ----------
        kept : ndarray of bool, of shape (n_labels,)
            Marks the labels to keep.
        """
        some = copy(self)
        some.classes_, some.coef_, some.intercept_ = self.classes_[kept], self.coef_[kept], self.intercept_[kept]
        some.cv_scores_ = self.cv_scores_[:, kept]
        return some

    def _cross_validate(self, X: np.ndarray, signs: np.ndarray, margins: np.ndarray, Cs: list) -> np.ndarray:
        n_images, n_labels = signs.shape
        scores = np.zeros((len(Cs), n_labels))
        if len(Cs) == 1 or n_images == 1:
            return scores
        half = np.random.default_rng(self.random_state).permutation(n_images) < n_images // 2
        for train in (half, ~half):
            train_X, held_X, held_Y = X[train], X[~train], signs[~train] > 0
            if 2 * len(train_X) < X.shape[1]:  # the weights lie in the images' span, so work in that smaller space
                basis, coordinates = linalg.qr(train_X.T, mode="economic", check_finite=False)
                train_X, held_X = coordinates.T, held_X @ basis
            # Comparing rankings needs less precision than the final fit.
            for row, w in enumerate(svm_path(train_X, signs[train], margins[train], Cs, 100 * self.tol)):
                held_scores = linear_scores(held_X, w[:, :-1], w[:, -1])
                scores[row] += np.nan_to_num(average_precision(held_Y, held_scores)) / 2
        return scores


def tuned_svms(random_state: int = 0) -> LinearSVMs:
    """SVMs that need no settings: rescaled features, and C chosen among five."""
    return LinearSVMs((0.03, 0.1, 0.3, 1, 3), rescale=True, random_state=random_state)


def linear_scores(X: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """X coef' + intercept, without copying single-precision features into double precision."""
    return X @ coef.T.astype(X.dtype) + intercept
