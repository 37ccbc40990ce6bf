"""The guess: each label's log odds before its answers, smoothed over the images so that new ones can be scored."""

import numpy as np
from scipy.special import expit

from zslcore.logistic import fit_sigmoid, shift_for
from zslcore.tagging.tagger.counts import weigh_counts
from zslcore.tagging.tagger.evidence import Evidence
from zslcore.tagging.tagger.kernel import KernelFeatures, Ridge
from zslcore.tagging.tagger.names import LINE_WITHOUT_REGIONS
from zslcore.tagging.tagger.thresholds import NAME_THRESHOLD, best_threshold

SMOOTHING = 2.0  # the log odds that a name gains where look-alikes are surer of it by a probability of 1
MOST_ANSWERS = 300  # a label with more annotations is learnt from them directly, which is far quicker


class Guess:
    """For each label, with p = expit(name) and f the kernel's features::

        log odds = name_coef name + f.weights + bias - smoothing p f.coverage

    A name alone is smoothed: its probability moves towards that of look-alikes. A label with counts, or with many
    annotations, is learnt by ridge regression on the annotated images.

    Parameters
    ----------
    evidence : Evidence
    features : KernelFeatures
    name : ndarray of shape (n_images, n_labels)
        The names' log odds, which are zero for a label with no name.
    calibrated : ndarray of bool, of shape (n_labels,)
        Whether a name's log odds say how common its label is, or only rank the images.

    Attributes
    ----------
    log_odds : ndarray of shape (n_images, n_labels)
    thresholds : ndarray of shape (n_labels,)
        NaN where the guess only ranks.
    learnt : ndarray of bool, of shape (n_labels,)
        The labels whose annotations the guess has used up.
    known_weights : ndarray of shape (n_labels, n_known)
        The log odds that each known label adds, according to the counts.
    """

    def __init__(self, evidence: Evidence, features: KernelFeatures, name: np.ndarray, calibrated: np.ndarray) -> None:
        n_labels, n_features = name.shape[1], features.values.shape[1]
        named, counted = evidence.sources["name"].to_numpy(), (evidence.sources["counts"] != "").to_numpy()
        self.learnt = (evidence.annotations.count() > MOST_ANSWERS).to_numpy()
        regressed = counted | self.learnt

        self.name_coef, self.smoothing = np.ones(n_labels), SMOOTHING * (named & ~regressed)
        self.weights, self.coverage = np.zeros((n_features, n_labels), np.float32), np.zeros(n_features, np.float32)
        self.bias = ~named * LINE_WITHOUT_REGIONS[1]  # with no name, a label starts as likely as any ordinary word
        self.thresholds = np.where(calibrated, NAME_THRESHOLD, np.nan)
        self.known_weights = np.zeros((n_labels, evidence.known.shape[1]))

        if self.smoothing.any():
            self._smooth_names(features, name)
        if regressed.any():
            self._regress(evidence, features, name, calibrated, np.flatnonzero(regressed))
        self.log_odds = self.name_coef * name + features.values @ self.weights + self.bias
        self.log_odds -= self.smoothing * expit(name) * (features.values @ self.coverage)[:, None]

    def _smooth_names(self, features: KernelFeatures, name: np.ndarray) -> None:
        """Ridge regression gives an image a weighted sum of its look-alikes' probabilities.

        `coverage` gives the sum of those weights. So only the difference from the image's own probability is added,
        and an image with no look-alike keeps its own.
        """
        ridge = Ridge(features.values)
        self.weights[:] = self.smoothing * ridge.weights(expit(name))
        self.coverage = ridge.weights(np.ones(len(name)))

    def _regress(
        self, evidence: Evidence, features: KernelFeatures, name: np.ndarray, calibrated: np.ndarray,
        columns: np.ndarray,
    ) -> None:  # fmt: skip
        """Fit these labels' targets, and turn each image's left-out score into a probability by Platt scaling."""
        targets = evidence.annotations.to_numpy(copy=True)
        described = columns[~self.learnt[columns]]
        targets[:, described] = np.nan
        if len(described):
            targets[np.ix_(evidence.known.index, described)] = self._from_counts(evidence, name, calibrated, described)

        rows = np.flatnonzero(np.isfinite(targets[:, columns]).any(axis=1))
        targets = targets[np.ix_(rows, columns)]
        centred = np.nan_to_num(targets - np.nanmean(targets, axis=0))

        ridge = Ridge(features.values[rows])
        weights, leverage = ridge.weights(centred), ridge.leverage()[:, None]
        left_out = (ridge.features @ weights - leverage * centred) / (1 - leverage)

        for j, column in enumerate(columns):
            given = np.isfinite(targets[:, j])
            scores = np.c_[left_out[given, j], name[rows[given], column]]
            slopes = np.maximum(fit_sigmoid(scores, targets[given, j])[0], 1e-3)  # a few positives could reverse them
            self.bias[column] = bias = shift_for(scores @ slopes, targets[given, j].mean())
            self.weights[:, column], self.name_coef[column] = slopes[0] * weights[:, j], slopes[1]

            # Only real counts and annotations say better than its name how common a label is.
            if self.learnt[column] or not calibrated[column] or evidence.sources["counts"].iloc[column] == "counts":
                self.thresholds[column] = best_threshold(expit(scores @ slopes + bias))

    def _from_counts(
        self, evidence: Evidence, name: np.ndarray, calibrated: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """These labels' probabilities on the annotated images: the name's log odds, plus the known labels'."""
        assert evidence.counts is not None
        known, sources = evidence.known, evidence.sources.iloc[columns]
        mentioned, spread = known.columns.isin(evidence.counts.labels), known.std(ddof=0)
        Z = ((known - known.mean()) / spread).fillna(0).loc[:, mentioned]
        weights, prevalence = weigh_counts(evidence.counts, Z, known.mean()[mentioned], sources.index)
        self.known_weights[np.ix_(columns, mentioned)] = weights.T / spread[mentioned].to_numpy()

        name = name[np.ix_(known.index, columns)]
        by_name = calibrated[columns] & (sources["counts"] != "counts")
        prevalence = np.where(by_name, expit(name).mean(axis=0), prevalence)
        prevalence = np.where(sources["stated"] > 0, sources["stated"], prevalence)
        log_odds = name + Z.to_numpy() @ weights
        return expit(log_odds + [shift_for(*label) for label in zip(log_odds.T, prevalence, strict=True)])
