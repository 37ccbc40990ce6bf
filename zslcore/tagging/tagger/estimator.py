"""The recommended method for many labels an image."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from zslcore.numerics import by_blocks
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.logistic import shift_to
from zslcore.tagging.prevalence import Belief
from zslcore.tagging.tagger.answers import Posterior, answer_basis
from zslcore.tagging.tagger.calibration import calibrate, threshold
from zslcore.tagging.tagger.evidence import NOT_ANNOTATED, Evidence
from zslcore.tagging.tagger.explanation import Explainer
from zslcore.tagging.tagger.imputation import standardise
from zslcore.tagging.tagger.kernel_ridge import BLOCK, KernelRidge, Settings, choose_settings
from zslcore.tagging.tagger.marks import fingerprints, keep_answers
from zslcore.tagging.tagger.names import LABELS_AT_ONCE, NameEvidence, weigh_names
from zslcore.tagging.tagger.prior import Context, assumed_prevalence, extend, learning_targets, weigh_context
from zslcore.validation import check_batch, check_training, listed, name_array

STATISTICS = ["tagged", "precision", "precision low", "precision high", "recall"]


class ZeroShotTagger(BaseEstimator):
    """Guess the unseen labels on the training images, then learn them from the guesses.

    1. Turn each label's name into log odds, trusting it as far as the known labels' names deserve.
    2. Add a logistic model of the label given the known ones, fitted by matching the correlations in the counts.
    3. Shift the log odds to the label's prevalence, taken from the most precise source.
    4. Update the guess and the prevalence with the label's answers, by Bayesian logistic regression.
    5. Train a kernel ridge regression on the result, calibrate it, and set the threshold for the best expected F1.

    A label needs only one of a name, counts and answers. `update` repeats steps 4 and 5 for one label.

    Parameters
    ----------
    include_known : bool, default False
        Whether to learn the fully annotated labels too.
    translate : bool, default True
        Whether to correct the counts by what they get wrong about the known labels. False is for study.
    linear : bool, default False
        Whether to drop the Gaussian kernel. True is for study.
    n_landmarks : int, default 5000
        Memory grows with the square of the number of images up to this many, and linearly after.
    random_state : int, default 0
        Draws the samples of images.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The new labels of `counts`, then those of `text`, then the columns of Y that have any NaN.
    known_ : ndarray of shape (n_known,)
        The labels that are annotated well enough to guess others from.
    prevalence_ : ndarray of shape (n_labels,)
        The share of the images that is believed to have each label. `summary` says why.
    thresholds_ : ndarray of shape (n_labels,)
        The probability from which an image is tagged.
    weights_ : ndarray of shape (n_labels, n_known)
        The log odds that the presence of each known label adds to the guess.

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

    def fit(
        self, X: Any, Y: Any = None, counts: Cooccurrence | None = None, text: pd.DataFrame | None = None,
        prevalence: Mapping | None = None,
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
            Names in the space of X, from `ImageTextFeatures.transform_text`. Include Y's labels, which show how
            far names can be trusted.
        prevalence : dict of label to float, optional
            The share of the images that have a label, for any labels where you know it.

        Returns
        -------
        self
        """
        X = check_training(self, X)
        evidence = Evidence.checked(X, Y, counts, text, prevalence, self.include_known)
        Z, seed = standardise(evidence.known), self.random_state
        self.classes_, self.known_ = name_array(evidence.targets), name_array(evidence.known.columns)
        self.answers_, self.fingerprints_ = evidence.answers(), fingerprints(X)

        settings, skill = choose_settings(X, evidence.well_annotated().to_numpy(np.float32), self.linear, seed)
        learner, annotated_learner = self._learners(X, evidence, settings)
        names = weigh_names(X, evidence, learner, annotated_learner, seed)
        context = self._weigh_context(evidence, Z, names)
        belief, sources = assumed_prevalence(evidence, context, names)

        self._review = _Review(
            learner=learner,
            names=names,
            prior=np.empty(self.answers_.shape, np.float32, order="F"),
            prevalence=belief,
            prevalence_sources=sources,
            basis=answer_basis(learner, skill, Z, evidence.annotated, seed),
            annotated=evidence.annotated,
            is_known=evidence.targets.isin(evidence.known.columns),
            explainer=Explainer(evidence, Z, context.weights, seed),
        )
        self._start(evidence)
        for some in np.array_split(np.arange(len(self.classes_)), len(self.classes_) // LABELS_AT_ONCE + 1):
            self._review.prior[:, some] = self._guess(X, Z, context.weights[some], some, annotated_learner)
            self._learn(some)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Log odds. A training image that was marked, known by its features, keeps its answer.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to score.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        return by_blocks(self._log_odds, check_batch(self, X), BLOCK)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each label's probability, which is only as good as its `prevalence_`.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to score.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        return expit(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """Tags of 0 and 1: whether the probability reaches the label's `thresholds_`.

        Parameters
        ----------
        X : array of shape (n_images, n_features)
            The images to tag.

        Returns
        -------
        ndarray of shape (n_images, n_labels)
        """
        return (self.predict_proba(X) >= self.thresholds_).astype(int)

    def to_review(self, label: Any, n: int = 10) -> np.ndarray:
        """The unannotated training images that are most worth a yes or a no.

        They are in doubt, unlike each other, and like many others that are in doubt.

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
        return self._posterior(column).most_informative(self.answers_[:, column], n)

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
        column, n_images = self._column(label), len(self.answers_)
        self._reviewing()
        if not isinstance(answers, Mapping | pd.Series):
            raise ValueError("Give the answers by row position, as in {17: 1, 40: 0}.")
        for row, answer in answers.items():
            if not isinstance(row, Integral) or not 0 <= int(row) < n_images:
                raise ValueError(f"{row!r} is not a row position in the {n_images} images that were fitted.")
            if not (pd.isna(answer) or answer in (0, 1)):
                raise ValueError(f"The answer for row {row} must be 1, 0 or None, not {answer!r}.")

        for row, answer in answers.items():
            self.answers_[int(row), column] = NOT_ANNOTATED if pd.isna(answer) else answer
        self._learn(np.array([column]))
        return self

    def ranking(self, label: Any) -> pd.DataFrame:
        """What the tagger says of the training images, likeliest first, with no kernel to compute.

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
        answers = self.answers_[:, column]
        chances = self._training_chances(np.array([column]))[:, 0]
        table = {
            "probability": chances,
            "tag": chances >= self.thresholds_[column],
            "answer": np.where(answers == NOT_ANNOTATED, np.nan, answers),
        }
        return pd.DataFrame(table).sort_values("probability", ascending=False, kind="stable")

    def summary(self) -> pd.DataFrame:
        """What was assumed about each label, and how right its tags are likely to be.

        Returns
        -------
        DataFrame
            A row per label. `evidence` lists what describes it, and `prevalence from` says what decided its
            `prevalence`. `yes` and `no` count its answers, and `tagged` the training images from `threshold` up.
            `precision`, with a 90% range, and `recall` are what the model expects on those with no answer.
        """
        check_is_fitted(self)
        yes, no = (self.answers_ == 1).sum(axis=0), (self.answers_ == 0).sum(axis=0)
        evidence = [", ".join(told + ["answers"] * bool(n)) for told, n in zip(self.sources_, yes + no, strict=True)]
        table = {
            "evidence": evidence,
            "prevalence": self.prevalence_,
            "prevalence from": self.prevalence_sources_,
            "threshold": self.thresholds_,
            "yes": yes,
            "no": no,
            **dict(zip(STATISTICS, self.statistics_.T, strict=True)),
        }
        return pd.DataFrame(table, pd.Index(self.classes_, name="label", tupleize_cols=False)).astype({"tagged": int})

    def explain(self, label: Any, n: int = 10) -> pd.Series:
        """The known labels that drive a label most, with the log odds that the presence of each adds.

        They are ranked by weight times correlation, since a large weight on a rare label moves few images.

        Parameters
        ----------
        label : one of `classes_`
            The label to explain.
        n : int, default 10
            How many known labels to give.

        Returns
        -------
        Series
        """
        column = self._column(label)
        strongest = np.argsort(-self.influence_[column], kind="stable")[:n]
        return pd.Series(self.weights_[column], self.known_, name=label).iloc[strongest]

    def _learners(self, X: np.ndarray, evidence: Evidence, settings: Settings) -> tuple[KernelRidge, KernelRidge]:
        """Kernel ridge regression on all the images, and on those that have known labels."""
        learner = KernelRidge(X, settings, self.n_landmarks, self.random_state)
        if evidence.known.empty or len(evidence.annotated) == len(X):
            return learner, learner
        return learner, KernelRidge(X[evidence.annotated], settings, self.n_landmarks, self.random_state)

    def _weigh_context(self, evidence: Evidence, Z: np.ndarray, names: NameEvidence) -> Context:
        return weigh_context(evidence, Z, names, self.translate)

    def _start(self, evidence: Evidence) -> None:
        """Make room for what `_learn` finds, label by label."""
        n, review = len(self.classes_), self._reviewing()
        self.kernel_, self.names_, self.sources_ = review.learner.kernel, review.names.model, evidence.sources()
        self.dual_coef_ = np.zeros((len(review.learner.rows), n), np.float32)
        self.name_coef_, self.intercept_, self.thresholds_, self.prevalence_ = (np.zeros(n) for _ in range(4))
        self.weights_, self.influence_ = (np.zeros((n, len(self.known_))) for _ in range(2))
        self.prevalence_sources_, self.statistics_ = [""] * n, np.zeros((n, len(STATISTICS)))

    def _guess(
        self, X: np.ndarray, Z: np.ndarray, weights: np.ndarray, columns: np.ndarray, annotated_learner: KernelRidge
    ) -> np.ndarray:
        """Steps 1 to 3: these labels' log odds on each training image, before their answers."""
        review = self._reviewing()
        name, shares = review.names.left_out[:, columns], expit(review.prevalence.log_odds[columns])
        if not len(self.known_):
            return shift_to(name, shares)

        log_odds = shift_to(name[review.annotated] + Z @ weights.T.astype(np.float32), shares)
        if len(log_odds) == len(X):
            return log_odds
        annotations = np.where(
            review.is_known[columns], self.answers_[np.ix_(review.annotated, columns)], NOT_ANNOTATED
        )
        return shift_to(extend(log_odds, annotations, X, name, review.annotated, annotated_learner), shares)

    def _posterior(self, column: int) -> Posterior:
        """Step 4."""
        review, answers = self._reviewing(), self.answers_[:, column].copy()
        if review.is_known[column]:
            answers[review.annotated] = NOT_ANNOTATED  # the guess was fitted to these, so they must not count twice
        return Posterior(review.prior[:, column], review.prevalence.variance[column], review.basis, answers)

    def _learn(self, columns: np.ndarray) -> None:
        """Steps 4 and 5, for these labels."""
        review, answers = self._reviewing(), self.answers_[:, columns]
        posteriors = [self._posterior(column) for column in columns]
        log_odds = np.array([posterior.log_odds for posterior in posteriors], np.float32).T
        targets, truth = learning_targets(expit(log_odds), answers)
        dual, left_out = review.learner.fit(targets)

        rows = review.learner.rows  # only here are the scores left out exactly
        for j, (column, posterior) in enumerate(zip(columns, posteriors, strict=True)):
            learnt, name = left_out[rows, j], review.names.left_out[rows, column]
            slope, name_slope, bias = calibrate(learnt, name, truth[rows, j], posterior.prevalence)
            self.dual_coef_[:, column] = slope * dual[:, j] + name_slope * review.names.dual[:, column]
            self.name_coef_[column], self.intercept_[column] = name_slope, bias
            chances = expit(slope * learnt + name_slope * name + bias)
            self.thresholds_[column] = threshold(chances, truth[rows, j].sum())
            self.prevalence_[column] = posterior.prevalence

        self._describe(columns, posteriors)
        self.weights_[columns], self.influence_[columns] = review.explainer(log_odds, columns)

    def _describe(self, columns: np.ndarray, posteriors: list[Posterior]) -> None:
        """Note what `summary` reports."""
        review, tagged = self._reviewing(), self._training_chances(columns) >= self.thresholds_[columns]
        for column, posterior, tags in zip(columns, posteriors, tagged.T, strict=True):
            self.statistics_[column] = tags.sum(), *posterior.quality(tags, self.answers_[:, column] == NOT_ANNOTATED)
            by_answers = posterior.answers_weight > 0.5
            self.prevalence_sources_[column] = "answers" if by_answers else review.prevalence_sources[column]

    def _training_chances(self, columns: np.ndarray) -> np.ndarray:
        review, answers = self._reviewing(), self.answers_[:, columns]
        log_odds = review.learner.gram @ self.dual_coef_[:, columns] + self.intercept_[columns]
        log_odds += self.name_coef_[columns] * review.names.direct[:, columns]
        return np.where(answers == NOT_ANNOTATED, expit(log_odds), answers)

    def _log_odds(self, X: np.ndarray) -> np.ndarray:
        log_odds = self.kernel_(X) @ self.dual_coef_ + self.intercept_
        if self.names_ is not None:
            log_odds += self.name_coef_ * self.names_(X)
        return keep_answers(log_odds, fingerprints(X), self.answers_, self.fingerprints_)

    def _column(self, label: Any) -> int:
        check_is_fitted(self)
        if label not in list(self.classes_):
            raise ValueError(f"{label!r} is not among this tagger's labels: {listed(self.classes_)}.")
        return list(self.classes_).index(label)

    def _reviewing(self) -> "_Review":
        if getattr(self, "_review", None) is None:
            raise ValueError("This tagger was saved without its training images. Fit it again to review them.")
        return self._review


@dataclass(frozen=True)
class _Review:
    """All that `update` needs and prediction does not. It is large, and a saved model goes without it."""

    learner: KernelRidge
    names: NameEvidence
    prior: np.ndarray  # (images, labels): the log odds before any answer
    prevalence: Belief
    prevalence_sources: list[str]
    basis: np.ndarray
    annotated: np.ndarray
    is_known: np.ndarray
    explainer: Explainer
