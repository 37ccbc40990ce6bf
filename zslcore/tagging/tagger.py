"""The recommended method for many labels an image."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from zslcore.numerics import fit_sigmoids
from zslcore.tagging.cooccurrence import Cooccurrence, unseen_labels
from zslcore.tagging.imputation import add_examples, fit_logistic, logistic_chances, moments_from_counts, standardise
from zslcore.tagging.kernel_ridge import KernelRidge
from zslcore.validation import check_batch, check_labels, check_matrix, listed, name_array


class ZeroShotTagger(BaseEstimator):
    """Guess the unseen labels on the training images, then learn them from the guesses.

    1. Translate the counts into correlations in the training images, and measure their noise.
    2. Fit a logistic model of each unseen label given the known ones, by matching those correlations.
    3. Train a kernel ridge regression on its probabilities, and on any real annotations.
    4. Calibrate the scores, and set each label's threshold for the best expected F1.

    NaN in Y means not annotated, so a column with a few values is a label with a few examples.
    `classes_` holds the unseen labels and those with any NaN; `include_known` adds all the others.
    `counts` may be None when every label has examples. Memory grows with the square of the number of
    images only up to `n_landmarks`. For study, `translate=False` skips step 1 and `linear=True`
    drops the kernel.

    Also learns `known_`, `weights_` (classes, known: the log odds that each known label adds),
    `prevalence_` and `thresholds_`.

    >>> table = pd.DataFrame({"stove": [1, 1, 0, 0] * 5, "sky": [0, 0, 1, 1] * 5, "sink": [1, 1, 0, 0] * 5})
    >>> X, counts = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]] * 5, Cooccurrence.from_labels(table)
    >>> tagger = ZeroShotTagger().fit(X, table[["stove", "sky"]], counts)
    >>> tagger.classes_.tolist(), tagger.predict([[1, 0], [0, 1]]).tolist()
    (['sink'], [[1], [0]])
    """

    def __init__(
        self,
        include_known: bool = False,
        translate: bool = True,
        linear: bool = False,
        n_landmarks: int = 5000,
        random_state: int = 0,
    ) -> None:
        self.include_known = include_known
        self.translate = translate
        self.linear = linear
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, Y: Any, counts: Cooccurrence | None = None) -> Self:
        """Fit on X (n, d) and the labels Y. The unseen labels are those in `counts` and not in Y."""
        Y = check_labels(Y, allow_nan=True)
        X = check_matrix(X, n_rows=len(Y))
        targets, known = self._sort_labels(Y, counts)
        examples = Y.reindex(columns=pd.Index(targets)).to_numpy(np.float32, copy=True)
        guesses = self._guess(known, targets, examples, counts)
        # A lone annotation is noisier to learn from than a smooth guess, so it moves its target halfway.
        weight = (1 + np.isfinite(examples).mean(axis=0, dtype=np.float32)) / 2
        surprise = np.nan_to_num(np.subtract(examples, guesses, out=examples), copy=False)
        guesses += weight * surprise
        self.learner_ = KernelRidge(self.n_landmarks, self.linear, self.random_state).choose(X, known.to_numpy())
        rows, left_out = self.learner_.fit_left_out(X, guesses)
        self._calibrate(left_out, np.clip(guesses[rows] + (1 - weight) * surprise[rows], 0, 1, dtype=float))
        self.classes_, self.known_, self.n_features_in_ = name_array(targets), name_array(known.columns), X.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Log odds (n, classes)."""
        X = check_batch(self, X)
        return self.slopes_ * self.learner_.predict(X) + self.biases_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each label's probability (n, classes). An unseen label's is only as good as the counts."""
        return expit(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """Tags (n, classes) of 0 and 1: whether the probability reaches the label's `thresholds_`."""
        return (self.predict_proba(X) >= self.thresholds_).astype(int)

    def explain(self, label: Any, n: int = 10) -> pd.Series:
        """The `n` known labels that drive `label` most, with the log odds that the presence of each adds.

        They are ranked by weight times correlation, since a large weight on a rare label moves few images.
        """
        check_is_fitted(self)
        if label not in list(self.classes_):
            raise ValueError(f"{label!r} is not among this tagger's labels: {listed(self.classes_)}.")
        row = list(self.classes_).index(label)
        return pd.Series(self.weights_[row], self.known_, name=label).iloc[np.argsort(-self.influence_[row])[:n]]

    def _sort_labels(self, Y: pd.DataFrame, counts: Cooccurrence | None) -> tuple[list, pd.DataFrame]:
        """The labels to learn, and those annotated well enough to guess them from."""
        unseen = [] if counts is None else unseen_labels(counts, Y.columns)
        targets = [*unseen, *Y.columns[Y.isna().any() | self.include_known]]
        if not targets:
            raise ValueError("There is no unseen label: Y annotates every label in the counts in full.")
        known = Y.loc[:, (Y.notna().mean() >= 0.5) & (Y.max() > Y.min())]
        mentioned = []
        if counts is not None:
            counts.select(Y.columns[Y.notna().all()])  # a name that the counts lack is likely a misspelling
            mentioned = counts.labels[counts.singles > 0].tolist()
        if unseen and not known.columns.isin(mentioned).any():
            raise ValueError("The counts mention no known label that some images have and others lack.")
        silent = Y.columns[Y.isna().all() & ~Y.columns.isin(mentioned)]
        if len(silent):
            raise ValueError(f"Neither Y nor the counts say anything about {listed(silent)}.")
        return targets, known

    def _guess(
        self, known: pd.DataFrame, targets: list, examples: np.ndarray, counts: Cooccurrence | None
    ) -> np.ndarray:
        """Steps 1 and 2: each target's probability on each training image."""
        counts = Cooccurrence(targets[:1], [[0]], 0) if counts is None else counts
        moments = add_examples(moments_from_counts(counts, known, targets, self.translate), known, examples)
        allowed = known.columns.get_indexer(pd.Index(targets))[:, None] != np.arange(known.shape[1])
        Z = standardise(known)
        weights, biases = fit_logistic(Z, moments, allowed)
        self.weights_, self.prevalence_ = weights / known.std(ddof=0).to_numpy(), moments.prevalence
        self.influence_ = weights * moments.correlation
        return logistic_chances(Z, weights, biases)

    def _calibrate(self, left_out: np.ndarray, truth: np.ndarray) -> None:
        slopes, biases = fit_sigmoids(left_out, truth)
        # With too few positives the fit can slope downwards, which would reverse the ranking.
        self.slopes_ = np.maximum(slopes, 1e-3 / (left_out.std(axis=0) + 1e-12))
        self.biases_ = biases + (slopes - self.slopes_) * left_out.mean(axis=0)
        ranked = np.take_along_axis(truth, np.argsort(-left_out, axis=0), axis=0)
        f1 = 2 * ranked.cumsum(axis=0) / (np.arange(1, len(truth) + 1)[:, None] + ranked.sum(axis=0))
        # For calibrated probabilities, the threshold that gives the best F1 is half of that F1.
        self.thresholds_ = np.where(truth.any(axis=0), f1.max(axis=0) / 2, 1.0)
