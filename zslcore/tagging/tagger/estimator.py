"""The recommended method for many labels per image."""

import warnings
from collections.abc import Mapping
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from zslcore.numerics import subsample
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.tagger.answers import Posterior
from zslcore.tagging.tagger.evidence import Evidence
from zslcore.tagging.tagger.guess import Guess
from zslcore.tagging.tagger.kernel import KernelFeatures
from zslcore.tagging.tagger.names import Names
from zslcore.tagging.tagger.scorer import Scorer
from zslcore.tagging.tagger.thresholds import best_threshold, seems_absent
from zslcore.validation import check_batch, check_training, listed, name_array

ABSENT = "probably not in these photographs"
ONLY_RANKED = "only ranked: tags need a prevalence, or an answer of yes"


class ZeroShotTagger(BaseEstimator):
    """Guess each new label from its name and its counts, smooth the guess, and correct it with answers.

    1. A name gives log odds, measured against ordinary nouns, from the whole image and its two best regions.
    2. Counts add a regression on the known labels, which needs no annotation of the new one.
    3. One kernel ridge regression smooths that guess over images that look alike.
    4. One Gaussian process corrects it with the label's answers.

    A label needs only one of a name, counts and answers. Its result does not depend on the other new names.

    Parameters
    ----------
    include_known : bool, default False
        Whether to learn the fully annotated labels too.
    n_landmarks : int, default 2500
        The kernel is exact up to this many images. Past that, it is built on a sample of this size.
    random_state : int, default 0
        Draws that sample.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The new labels of `counts`, then those of `text`, then the columns of Y that have any NaN.
    known_ : ndarray of shape (n_known,)
        The labels that are annotated well enough to guess others from.
    prevalence_ : ndarray of shape (n_labels,)
        The mean probability of each label over the fitted images.
    thresholds_ : ndarray of shape (n_labels,)
        The probability from which an image is tagged. It is 1 for a label that is only ranked.
    weights_ : ndarray of shape (n_labels, n_known)
        The log odds that each known label adds to the guess, according to the counts.

    References
    ----------
    Mensink, Gavves and Snoek. COSTA: co-occurrence statistics for zero-shot classification. CVPR 2014.

    Examples
    --------
    >>> table = pd.DataFrame({"stove": [1, 1, 0, 0] * 5, "sky": [0, 0, 1, 1] * 5, "sink": [1, 1, 0, 0] * 5})
    >>> X, counts = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]] * 5, Cooccurrence.from_labels(table)
    >>> tagger = ZeroShotTagger().fit(X, table[["stove", "sky"]], counts)
    >>> tagger.classes_.tolist(), tagger.predict([[1, 0], [0, 1]]).tolist()
    (['sink'], [[1], [0]])
    """

    accepts_nan = True  # so the protocols leave "not annotated" as it is

    def __init__(self, include_known: bool = False, n_landmarks: int = 2500, random_state: int = 0) -> None:
        self.include_known = include_known
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(
        self, X: Any, Y: Any = None, counts: Cooccurrence | None = None, text: pd.DataFrame | None = None,
        prevalence: Mapping | None = None, regions: Any = None,
    ) -> Self:  # fmt: skip
        """Learn the labels that `counts` or `text` name and Y lacks, and those that Y annotates in part.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The training images. Some or all may have no annotation.
        Y : DataFrame of shape (n_images, n_labels), optional
            1, 0, or NaN for "not annotated". A column with a few values is a label with a few answers.
        counts : Cooccurrence, optional
            How often the new labels occur with the known ones.
        text : DataFrame of shape (n_names, n_features), optional
            Names in the space of X. Those from `ImageTextFeatures.transform_text` carry their background. With your
            own vectors, include the names of eight known labels or more, or the labels are only ranked.
        prevalence : dict of label to float, optional
            The share of the images that have a label, from 0 to 1, for any labels where you know it.
        regions : array of shape (n_images, n_regions, n_features), optional
            From `ImageTextFeatures.transform_regions`. With them, a name finds small things too.

        Returns
        -------
        self
        """
        X = check_training(self, X)
        self._evidence = evidence = Evidence.checked(X, Y, counts, text, prevalence, self.include_known)
        labels = evidence.annotations.columns
        self.classes_, self.known_ = name_array(labels), name_array(evidence.known.columns)

        names = Names.of(labels, evidence.text, X, evidence.known)
        calibrated = evidence.named & (names.background.size > 0)
        self._features = KernelFeatures(X, subsample(len(X), self.n_landmarks, self.random_state))
        self._guess = guess = Guess(evidence, self._features, names(X, _checked(regions, X)), calibrated)

        dual_coef, coverage = self._features.dual(guess.weights), self._features.dual(guess.coverage)
        self.scorer_ = Scorer(
            names, self._features.kernel, guess.name_coef, dual_coef, guess.bias.copy(), guess.smoothing, coverage
        )
        self.weights_, self.thresholds_, self.prevalence_ = guess.known_weights, *np.zeros((2, len(labels)))
        self._answers, self._log_odds = evidence.annotations.to_numpy(copy=True), guess.log_odds.copy()
        for column in range(len(labels)):
            self._learn(column)
        return self

    def decision_function(self, X: Any, regions: Any = None) -> np.ndarray:
        """Log odds, from each image alone. For the fitted images with their answers, see `fitted_proba`.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to score.
        regions : array of shape (n_images, n_regions, n_features), optional
            Their regions. Give them if `fit` had them.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        X = check_batch(self, X)
        return self.scorer_(X, _checked(regions, X))

    def predict_proba(self, X: Any, regions: Any = None) -> np.ndarray:
        """Each label's probability.

        Parameters
        ----------
        X, regions
            As for `decision_function`.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        return _probability(self.decision_function(X, regions))

    def predict(self, X: Any, regions: Any = None) -> np.ndarray:
        """Tags of 0 and 1: whether the probability reaches the label's `thresholds_`.

        Parameters
        ----------
        X, regions
            As for `decision_function`.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        chances = self.predict_proba(X, regions)
        if len(ranked := self.classes_[self.thresholds_ == 1]):
            warnings.warn(f"{listed(ranked)}: {ONLY_RANKED}.", stacklevel=2)
        return (chances >= self.thresholds_).astype(int)

    def fitted_proba(self) -> np.ndarray:
        """The probabilities (n_images, n_labels) of the images that were fitted. An answered one keeps its 1 or 0."""
        self._check_reviewable()
        return self._with_answers(slice(None))

    def to_review(self, label: Any, n: int = 10) -> np.ndarray:
        """The unannotated training images that are most worth a yes or a no.

        Until a label has a yes, these are its likeliest images, which show soonest whether it is there at all.
        After that they are the most informative: uncertain, unlike each other, and like many other uncertain ones.

        Parameters
        ----------
        label : one of `classes_`
            The label to ask about.
        n : int, default 10
            How many to pick. Fewer come back if fewer are left.

        Returns
        -------
        ndarray of int
            Row positions in the X that was fitted.
        """
        column = self._column(label)
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"n must be a whole number of images, not {n!r}.")
        answers, log_odds = self._answers[:, column], self._log_odds[:, column]
        rows = np.flatnonzero(np.isnan(answers))
        if 1 in answers:
            return self._posterior(column).most_informative(rows, log_odds, n)
        return rows[np.argsort(-log_odds[rows], kind="stable")[:n]]

    def update(self, label: Any, answers: Mapping | pd.Series) -> Self:
        """Take answers about one label, as a new `fit` with them in Y would, but at once.

        Parameters
        ----------
        label : one of `classes_`
            The label that was asked about.
        answers : dict or Series of int to answer
            By row position in the X that was fitted: 1 or True, 0 or False, or None or NaN to withdraw an answer.

        Returns
        -------
        self
        """
        column = self._column(label)
        if not isinstance(answers, Mapping | pd.Series):
            raise ValueError("Give the answers by row position, as in {17: 1, 40: 0}.")
        updated = self._answers[:, column].copy()
        for row, answer in answers.items():
            if not isinstance(row, Integral) or not 0 <= int(row) < len(updated):
                raise ValueError(f"{row!r} is not a row position in the {len(updated)} images that were fitted.")
            if not (pd.isna(answer) or answer in (0, 1)):
                raise ValueError(f"The answer for row {row} must be 1, 0 or None, not {answer!r}.")
            updated[int(row)] = np.nan if pd.isna(answer) else answer

        self._answers[:, column] = updated
        self._learn(column)
        return self

    def ranking(self, label: Any) -> pd.DataFrame:
        """What the tagger says of the fitted images, likeliest first.

        Parameters
        ----------
        label : one of `classes_`
            The label to rank by.

        Returns
        -------
        DataFrame
            Indexed by row position, with the columns probability, tag and answer (NaN where there is none).
        """
        column = self._column(label)
        chances = self._with_answers(column)
        table = {"probability": chances, "tag": chances >= self.thresholds_[column], "answer": self._answers[:, column]}
        return pd.DataFrame(table).sort_values("probability", ascending=False, kind="stable")

    def summary(self) -> pd.DataFrame:
        """What is known of each label, and what was found on the fitted images.

        Returns
        -------
        DataFrame
            A row per label. `evidence` lists what describes it, and `yes` and `no` count its answers. `tagged` counts
            the images from `threshold` up. `finding` says if the label is probably absent, or is only ranked.
        """
        chances, evidence = self.fitted_proba(), self._evidence
        yes, no = np.sum(self._answers == 1, axis=0), np.sum(self._answers == 0, axis=0)
        table = {
            "evidence": map(_in_words, evidence.named, evidence.counted, evidence.stated, yes + no, strict=True),
            "prevalence": self.prevalence_,
            "threshold": self.thresholds_,
            "yes": yes,
            "no": no,
            "tagged": np.sum(chances >= self.thresholds_, axis=0),
            "finding": map(_finding, chances.T, self.thresholds_, strict=True),
        }
        return pd.DataFrame(table, evidence.annotations.columns.rename("label"))

    def explain(self, label: Any, n: int = 10) -> pd.Series:
        """The known labels that drive a label's counts most, with the log odds that the presence of each adds.

        They are ranked by weight times spread, since a large weight on a rare label moves few images.

        Parameters
        ----------
        label : one of `classes_`
            The label to explain. One that has no counts and no typed line gets weights of zero.
        n : int, default 10
            How many known labels to give.

        Returns
        -------
        Series
        """
        weights = self.weights_[self._column(label)]
        strongest = np.argsort(-np.abs(weights) * self._evidence.known.std().to_numpy(), kind="stable")[:n]
        return pd.Series(weights, self.known_, name=label).iloc[strongest]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that prediction needs, as the named arrays of docs/formats.md. They hold no annotation."""
        return self.scorer_.to_arrays() | {"thresholds": self.thresholds_}

    @classmethod
    def from_arrays(cls, classes: Any, arrays: Mapping) -> Self:
        """A tagger that can predict, but not review.

        Parameters
        ----------
        classes : list
            The labels.
        arrays : dict of str to ndarray
            What `to_arrays` gave.
        """
        tagger = cls()
        tagger.classes_, tagger.scorer_ = name_array(classes), Scorer.from_arrays(arrays)
        tagger.thresholds_, tagger.n_features_in_ = arrays["thresholds"], len(arrays["centre"])
        return tagger

    def _posterior(self, column: int) -> Posterior:
        answers, guess = self._answers[:, column], self._guess.log_odds[:, column]
        used = self._guess.learnt[column] & (answers == self._evidence.annotations.values[:, column])
        rows = np.flatnonzero(np.isfinite(answers) & ~used)
        return Posterior(self._features, guess, rows, answers[rows], self._evidence.stated[column])

    def _learn(self, column: int) -> None:
        """Correct one label's guess with its answers and its stated prevalence, and set its threshold."""
        guess, posterior = self._guess, self._posterior(column)
        self._log_odds[:, column] = posterior.log_odds
        self.scorer_.dual_coef[:, column] = self._features.dual(guess.weights[:, column] + posterior.weights)
        self.scorer_.intercept[column] = guess.bias[column] + posterior.bias
        self.prevalence_[column] = self._with_answers(column).mean()

        # Answers never lower the guess's threshold: that would tag other images in place of those that got a no.
        before, after = guess.thresholds[column], best_threshold(expit(posterior.left_out))
        if self._evidence.stated[column] >= 0:
            self.thresholds_[column] = after
        elif 1 in posterior.answers:
            self.thresholds_[column] = np.fmax(before, after)
        else:
            self.thresholds_[column] = np.nan_to_num(before, nan=1)

    def _with_answers(self, columns: int | slice) -> np.ndarray:
        answers = self._answers[:, columns]
        return np.where(np.isnan(answers), _probability(self._log_odds[:, columns]), answers)

    def _column(self, label: Any) -> int:
        self._check_reviewable()
        if label not in list(self.classes_):
            raise ValueError(f"{label!r} is not among this tagger's labels: {listed(self.classes_)}.")
        return list(self.classes_).index(label)

    def _check_reviewable(self) -> None:
        check_is_fitted(self)
        if not hasattr(self, "_guess"):
            raise ValueError("This tagger was saved without its training images. Fit it again to review them.")


def _probability(log_odds: np.ndarray) -> np.ndarray:
    """Only an answer is certain, so these stay below 1 in single precision too."""
    return np.minimum(expit(log_odds), np.float32(1 - 1e-7))


def _in_words(named: bool, counted: str, stated: float, n_answers: int) -> str:
    kinds = {"name": named, counted: counted, "stated prevalence": stated >= 0, "answers": n_answers}
    return ", ".join(compress(kinds, kinds.values()))


def _finding(chances: np.ndarray, threshold: float) -> str:
    return ONLY_RANKED if threshold == 1 else ABSENT * seems_absent(chances, threshold)


def _checked(regions: Any, X: np.ndarray) -> Any:
    if regions is not None and (len(regions) != len(X) or np.asarray(regions[0]).shape[1:] != X.shape[1:]):
        raise ValueError(f"regions must have the shape ({len(X)}, n_regions, {X.shape[1]}), to go with X.")
    return regions
