"""A zero-shot classifier as the prior of a few-shot SVM (COSTA, section 3.3)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from zslcore.svm import LinearSVMs, joint_scores, linear_scores
from zslcore.validation import check_labels, check_matrix


class FewShotSVM(BaseEstimator):
    """One label's SVM, drawn towards a prior w_z instead of towards zero:

        minimise  |w - beta w_z|^2 / 2 + C * sum_i max(0, 1 - y_i w.x_i)^2        (Eq. 10)

    By default w is the paper's Eq. 11: the plain SVM plus beta w_z. That is not the minimiser;
    `exact=True` is, and fits the SVM to the margins that the prior leaves unmet. `C` is LIBLINEAR's,
    the paper's C/2. The prior is used as given, so its scale matters. `beta=0` is the plain SVM.

    Learns `coef_` (1, d) and `intercept_` (1,).

    >>> X, y = [[1.0], [-1.0]], [1, 0]
    >>> [FewShotSVM(exact=exact).fit(X, y, [2.0], 0.0).coef_.round(2).item() for exact in (False, True)]
    [2.8, 2.0]
    """

    def __init__(self, C: float = 1.0, beta: float = 1.0, exact: bool = False) -> None:
        self.C = C
        self.beta = beta
        self.exact = exact

    def fit(self, X: Any, y: Any, prior_coef: Any, prior_intercept: Any = 0.0) -> Self:
        """Fit on X (n, d) and y (n,) of 0 and 1, with a prior such as one row of `COSTA`'s."""
        y = check_labels(np.c_[y]).to_numpy()
        X = check_matrix(X, n_rows=len(y))
        prior = self.beta * np.append(prior_coef, prior_intercept)[None]
        if y.shape[1] != 1 or prior.size != X.shape[1] + 1:
            raise ValueError(f"Give one label, a prior with {X.shape[1]} weights, and one intercept.")
        coef, intercept = check_matrix(prior, "The prior")[:, :-1], prior[:, -1]
        margins = 1 - (2 * y - 1) * linear_scores(X, coef, intercept) if self.exact else None
        svm = LinearSVMs(self.C).fit(X, y, margins)
        self.coef_, self.intercept_ = svm.coef_ + coef, svm.intercept_ + intercept
        self.classes_, self.n_features_in_ = np.array([0, 1]), X.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores (n,); positive means present."""
        return joint_scores([self], X)[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """0 or 1 for each image."""
        return (self.decision_function(X) > 0).astype(int)
