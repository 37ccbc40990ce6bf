"""From a label's name to log odds, through an image-text model whose scale need not be known.

Five predictors are added, with weights that the known labels' own names teach:

1. the name's score, standardised over the images and then over the names;
2. the same on whitened features, where the kind of scene counts for less and small things for more;
3. likeness to the images that score highest, by kernel ridge regression;
4. COSTA, with the co-occurrences counted on those images;
5. the model's blind spots: where related known labels occur more often than their names suggest, so does this one.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from zslcore.numerics import by_blocks, subsample
from zslcore.tagging.logistic import logistic_posterior, shift_to
from zslcore.tagging.prevalence import Belief, by_regression
from zslcore.tagging.tagger.evidence import Evidence
from zslcore.tagging.tagger.kernel_ridge import KernelRidge

DEFAULT_WEIGHTS = np.array([0.45, 0.1, 0.9, 0.3, 0.6])  # of the predictors, in log odds per standard deviation
DEFAULT_WORTH = 30  # the defaults count as this many known labels
WEIGHT_VARIANCE = np.array([0.25] * 5 + [100])  # how far one label's weights, and its bias, may stray
TEACHING_LABELS = 128  # more would only cost time
MEAN_SHRINKAGE, SPREAD_SHRINKAGE = 1, 10  # as many average names join the real ones, which may be very few
NAME_SLOPE = 1.5  # log odds per standard deviation of a name's score
TOP_SCORE = 4.0  # the score at which an image counts half as an example of the name
LIFT_SMOOTHING = 0.2  # keeps the logarithm finite for a known label that no such image has
RELATEDNESS = 3.0  # a known label's weight is exp(this times the correlation of the two names' scores)
RATE_FLOOR = 0.02  # keeps the ratio of two small rates steady
LABELS_AT_ONCE = 128


@dataclass(frozen=True)
class NameScores:
    """Standardised scores of images against names.

    Raw scores mislead twice: some names match every image, and some images match every name.
    """

    text: np.ndarray
    name_mean: np.ndarray
    name_spread: np.ndarray
    typical_variance: float

    @classmethod
    def on(cls, X: np.ndarray, text: np.ndarray) -> Self:
        """Measure the names' means and spreads on these images."""
        raw = X @ text.T
        mean, spread = raw.mean(axis=0), _spread(raw)
        return cls(text, mean, spread, float(np.mean(_less_image_mean((raw - mean) / spread) ** 2)) or 1.0)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Scores (n_images, n_names), each from its own image alone."""
        centred = _less_image_mean((X @ self.text.T - self.name_mean) / self.name_spread)
        squares = np.sum(centred**2, axis=1, keepdims=True) + SPREAD_SHRINKAGE * self.typical_variance
        return (centred / np.sqrt(squares / (len(self.text) + SPREAD_SHRINKAGE))).astype(np.float32)


def _less_image_mean(scores: np.ndarray) -> np.ndarray:
    return scores - scores.sum(axis=1, keepdims=True) / (scores.shape[1] + MEAN_SHRINKAGE)


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation. Dividing by it turns a constant column into zeros."""
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf).astype(values.dtype)


@dataclass(frozen=True)
class NameModel:
    """Predictors 1 and 2, which need no kernel. `columns` is each target's row in the text, or -1 if it has none."""

    plain: NameScores
    whitened: NameScores
    columns: np.ndarray
    weights: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Their weighted sum (n_images, n_targets), which is zero for a target with no name."""
        scores = self.weights[0] * self.plain(X) + self.weights[1] * self.whitened(X)
        return (scores[:, self.columns] * (self.columns >= 0)).astype(np.float32)


class NameEvidence(NamedTuple):
    """What names say of the targets. An image's log odds are model(x) + kernel(x) @ dual, up to a constant.

    Attributes
    ----------
    model : NameModel or None
    dual : ndarray of shape (n_landmarks, n_targets)
    direct : ndarray of shape (n_images, n_targets)
        `model` on the training images.
    left_out : ndarray of shape (n_images, n_targets)
        Their log odds, with each left out of the kernel regression.
    prevalence : Belief
    """

    model: NameModel | None
    dual: np.ndarray
    direct: np.ndarray
    left_out: np.ndarray
    prevalence: Belief


def weigh_names(
    X: np.ndarray, evidence: Evidence, learner: KernelRidge, annotated_learner: KernelRidge, seed: int
) -> NameEvidence:
    """Fit the five predictors of every target that has a name. The second learner has the annotated images alone."""
    shape = len(X), len(evidence.targets)
    dual, left_out = np.zeros((len(learner.rows), shape[1]), np.float32), np.zeros(shape, np.float32)
    if evidence.text is None:
        return NameEvidence(None, dual, left_out, left_out, Belief(np.zeros(shape[1]), np.full(shape[1], np.inf)))

    predictors = _Predictors(X, evidence, learner, annotated_learner)
    weights = predictors.learn_weights(seed)
    columns = evidence.text.index.get_indexer(evidence.targets)
    named = np.flatnonzero(columns >= 0)
    for some in np.array_split(named, len(named) // LABELS_AT_ONCE + 1):
        values, duals = predictors.of(columns[some])
        left_out[:, some], dual[:, some] = values @ weights, duals @ weights[2:]

    model = NameModel(predictors.plain, predictors.whitened, columns, weights[:2])
    prevalence = predictors.prevalence(columns).only(columns >= 0)
    return NameEvidence(model, dual, by_blocks(model, X), left_out, prevalence)


class _Predictors:
    """The five predictors on the training images, for any of the names."""

    def __init__(self, X: np.ndarray, evidence: Evidence, learner: KernelRidge, annotated_learner: KernelRidge) -> None:
        assert evidence.text is not None
        self.X, self.annotated, self.learner, self.annotated_learner = X, evidence.annotated, learner, annotated_learner
        text, sample = evidence.text.to_numpy(X.dtype), X[learner.rows]
        self.plain, self.whitened = NameScores.on(sample, text), NameScores.on(sample, _whiten(text, sample))
        self.scores, self.whitened_scores = by_blocks(self.plain, X), by_blocks(self.whitened, X)

        # Only known labels with a name can teach anything about names.
        self.known = evidence.known.loc[:, evidence.known.columns.isin(evidence.text.index)]
        self.known_columns = evidence.text.index.get_indexer(self.known.columns)
        self.rates = self.known.mean().to_numpy(float)
        own_scores = self.scores[np.ix_(self.annotated, self.known_columns)]
        self.expected = expit(shift_to(NAME_SLOPE * own_scores, self.rates)) if own_scores.size else own_scores
        self.observed = np.where(self.known.isna(), self.expected, self.known.to_numpy(np.float32))

    def of(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The predictors (images, names, 5), left out where they are learnt, and those three's dual weights."""
        scores = self.scores[:, columns]
        examples = expit(NAME_SLOPE * (scores - TOP_SCORE))
        from_known = self._companions(columns, examples), self._excess(columns)

        values, duals = [scores, self.whitened_scores[:, columns]], []
        for targets in (examples, *map(self._on_all_images, from_known)):
            dual, left_out = self.learner.fit(targets)
            spread = _spread(left_out)
            values.append(left_out / spread)
            duals.append(dual / spread)
        return np.stack(values, axis=-1), np.stack(duals, axis=-1)

    def _companions(self, columns: np.ndarray, examples: np.ndarray) -> np.ndarray:
        """Each known label that an image has adds the log of how much commoner it is among the name's examples."""
        examples = examples[self.annotated]
        lift = self.observed.T @ examples / np.outer(self.rates, examples.sum(axis=0))
        votes = np.log((lift + LIFT_SMOOTHING) / (1 + LIFT_SMOOTHING)) * (self.known_columns[:, None] != columns)
        return self.observed @ votes.astype(np.float32)

    def _excess(self, columns: np.ndarray) -> np.ndarray:
        """The log ratio of related known labels that an image has, to those that their names' scores expect."""
        sample = self.scores[self.learner.rows]
        correlation = sample[:, self.known_columns].T @ sample[:, columns] / len(sample)
        related = np.exp(RELATEDNESS * correlation) * (self.known_columns[:, None] != columns)
        related = related / np.maximum(related.sum(axis=0), np.finfo(np.float32).tiny)
        return np.log((self.observed @ related + RATE_FLOOR) / (self.expected @ related + RATE_FLOOR))

    def _on_all_images(self, values: np.ndarray) -> np.ndarray:
        """Give the unannotated images the regression's own estimate, which leaves its solution as it is."""
        if not len(self.known_columns):
            return np.zeros((len(self.X), values.shape[1]), np.float32)
        if len(values) == len(self.X):
            return values

        dual, _ = self.annotated_learner.fit(values)
        everywhere = by_blocks(lambda block: self.annotated_learner.kernel(block) @ dual, self.X)
        everywhere[self.annotated] = values - values.mean(axis=0)
        return everywhere

    def learn_weights(self, seed: int) -> np.ndarray:
        """The mean of a logistic regression for each known label, drawn towards the defaults."""
        by_name = np.argsort(self.known.columns.astype(str))
        teachers = by_name[subsample(len(by_name), TEACHING_LABELS, seed)]
        values = self.of(self.known_columns[teachers])[0][self.annotated]

        changes = np.zeros(len(DEFAULT_WEIGHTS))
        for j, teacher in enumerate(teachers):
            y = self.known.iloc[:, teacher].to_numpy(float)
            design, y = values[~np.isnan(y), j].astype(float), y[~np.isnan(y)]
            offset = shift_to(design @ DEFAULT_WEIGHTS, y.mean())
            changes += logistic_posterior(np.c_[design, np.ones(len(y))], y, WEIGHT_VARIANCE, offset)[0][:-1]
        return DEFAULT_WEIGHTS + changes / (len(teachers) + DEFAULT_WORTH)

    def prevalence(self, columns: np.ndarray) -> Belief:
        """A name that matches the average image well is a little likelier to be common."""
        match = self.plain.name_mean[:, None]
        return by_regression(match[self.known_columns], logit(self.rates), match[columns])


def _whiten(text: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Names that score X as if it were whitened, with a ridge of its mean variance."""
    centred = X - X.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    relative = variances / (variances.mean() or 1)
    return (text @ axes / np.sqrt(relative + 1)) @ axes.T
