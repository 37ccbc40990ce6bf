"""A zero-shot classifier as the prior of a few-shot SVM (COSTA, section 3.3)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from zslcore.svm import LinearSVMs, linear_scores
from zslcore.validation import check_batch, check_labels, check_matrix, check_training


class FewShotSVM(BaseEstimator):
    """One label's SVM, drawn towards a prior w_z instead of towards zero.

    The objective is::

        minimise  |w - beta w_z|^2 / 2 + C * sum_i max(0, 1 - y_i w.x_i)^2        (Eq. 10)

    Parameters
    ----------
    C : float, default 1.0
        The weight of the examples. It is LIBLINEAR's C, the paper's C/2.
    beta : float, default 1.0
        The weight of the prior, which is used as given, so its scale matters. 0 gives the plain SVM.
    exact : bool, default False
        By default w is the paper's Eq. 11, the plain SVM plus beta w_z, which does not minimise Eq. 10.
        True gives the minimiser, by fitting the SVM to the margins that the prior leaves unmet.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        w.
    intercept_ : ndarray of shape (1,)
        Its bias.
    classes_ : ndarray of shape (2,)
        0 and 1.

    References
    ----------
    Mensink, Gavves and Snoek. COSTA: co-occurrence statistics for zero-shot classification. CVPR 2014.

    Examples
    --------
    >>> X, y = [[1.0], [-1.0]], [1, 0]
    >>> [FewShotSVM(exact=exact).fit(X, y, [2.0], 0.0).coef_.round(2).item() for exact in (False, True)]
    [2.8, 2.0]
    """

    def __init__(self, C: float = 1.0, beta: float = 1.0, exact: bool = False) -> None:
        self.C = C
        self.beta = beta
        self.exact = exact

    def fit(self, X: Any, y: Any, prior_coef: Any, prior_intercept: Any = 0.0) -> Self:
        """Fit one label.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The examples.
        y : array of shape (n_images,)
            1 where the label is present, and 0 where it is not.
        prior_coef : array of shape (n_features,)
            w_z, such as one row of `COSTA`'s `coef_`.
        prior_intercept : float, default 0.0
            Its bias.

        Returns
        -------
        self
        """
        y = check_labels(np.c_[y]).to_numpy()
        X = check_training(self, X, n_rows=len(y))
        prior = self.beta * np.append(prior_coef, prior_intercept)[None]
        if y.shape[1] != 1 or prior.size != X.shape[1] + 1:
            raise ValueError(f"Give one label, a prior with {X.shape[1]} weights, and one intercept.")
        coef, intercept = check_matrix(prior, "The prior")[:, :-1], prior[:, -1]

        margins = 1 - (2 * y - 1) * linear_scores(X, coef, intercept) if self.exact else None
        svm = LinearSVMs(self.C).fit(X, y, margins)

        self.coef_, self.intercept_ = svm.coef_ + coef, svm.intercept_ + intercept
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Score images. Positive means present.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to score.

        Returns
        -------
        ndarray of shape (n_images,)
        """
        return linear_scores(check_batch(self, X), self.coef_, self.intercept_)[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Tag images with 0 or 1.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to tag.

        Returns
        -------
        ndarray of shape (n_images,)
        """
        return (self.decision_function(X) > 0).astype(int)
