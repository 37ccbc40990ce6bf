"""The guess: each label's log odds before its answers, smoothed over the images so that new ones can be scored."""

import numpy as np
from scipy.special import expit

from zslcore.logistic import fit_sigmoid, shift_for
from zslcore.tagging.tagger.counts import weigh_counts
from zslcore.tagging.tagger.evidence import Evidence
from zslcore.tagging.tagger.kernel import KernelFeatures, Ridge
from zslcore.tagging.tagger.names import LINE_WITHOUT_REGIONS
from zslcore.tagging.tagger.thresholds import NAME_THRESHOLD, best_threshold

SMOOTHING = 2.5  # the log odds that a name gains where look-alikes are surer of it by a probability of 1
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
        self.evidence, self.name, self.calibrated = evidence, name, calibrated
        self.learnt = evidence.annotations.count().to_numpy() > MOST_ANSWERS
        described = (evidence.counted != "") & ~self.learnt
        regressed = described | self.learnt

        n_labels, n_features = len(calibrated), len(features.mean)
        self.name_coef, self.smoothing = np.ones(n_labels), SMOOTHING * (evidence.named & ~regressed)
        self.weights, self.coverage = np.zeros((n_features, n_labels), np.float32), np.zeros(n_features, np.float32)
        self.bias = ~evidence.named * LINE_WITHOUT_REGIONS[-1]  # with no name, as likely as any ordinary word
        self.thresholds = np.where(calibrated, NAME_THRESHOLD, np.nan)
        self.known_weights = np.zeros((n_labels, evidence.known.shape[1]))

        if self.smoothing.any():
            self._smooth_names(Ridge(features.values))
        if regressed.any():
            targets = np.where(self.learnt, evidence.annotations, np.nan)
            if described.any():
                targets[np.ix_(evidence.known.index, described)] = self._from_counts(described)
            self._regress(features, targets, np.flatnonzero(regressed))

        self.log_odds = self.name_coef * name + features.values @ self.weights + self.bias
        self.log_odds -= self.smoothing * expit(name) * (features.values @ self.coverage)[:, None]

    def _smooth_names(self, ridge: Ridge) -> None:
        """Ridge regression gives an image a weighted sum of its look-alikes' probabilities.

        `coverage` gives the sum of those weights. So only the difference from the image's own probability is added,
        and an image with no look-alike keeps its own.
        """
        self.weights += self.smoothing * ridge.weights(expit(self.name))
        self.coverage = ridge.weights(np.ones(len(self.name)))

    def _from_counts(self, described: np.ndarray) -> np.ndarray:
        """These labels' probabilities on the annotated images: the name's log odds, plus the known labels'."""
        evidence, known = self.evidence, self.evidence.known
        mean, spread = known.mean(), known.std(ddof=0)
        Z = ((known - mean) / spread).fillna(0)
        labels, name = evidence.annotations.columns[described], self.name[np.ix_(known.index, described)]
        weights, counted_share = weigh_counts(evidence.counts, Z, mean, labels, name - name.mean(axis=0))
        self.known_weights[described] = weights.T / spread.values

        # A typed line does not say how common its label is, and a name does.
        stated, by_name = evidence.stated[described], self.calibrated & (evidence.counted != "counts")
        prevalence = np.select([stated > 0, by_name[described]], [stated, expit(name).mean(axis=0)], counted_share)
        log_odds = name + Z.values @ weights
        return expit(log_odds + list(map(shift_for, log_odds.T, prevalence, strict=True)))

    def _regress(self, features: KernelFeatures, targets: np.ndarray, columns: np.ndarray) -> None:
        """Fit these labels' targets, and turn each image's left-out score into a probability by Platt scaling."""
        rows = np.isfinite(targets).any(axis=1)
        targets, name = targets[np.ix_(rows, columns)], self.name[np.ix_(rows, columns)]
        centred = np.nan_to_num(targets - np.nanmean(targets, axis=0))

        ridge = Ridge(features.values[rows])
        weights, leverage = ridge.weights(centred), ridge.leverage()[:, None]
        left_out = (ridge.features @ weights - leverage * centred) / (1 - leverage)

        knows_prevalence = self.learnt | (self.evidence.counted == "counts") | ~self.calibrated
        for column, y, w, *scores in zip(columns, targets.T, weights.T, left_out.T, name.T, strict=True):
            given = np.isfinite(y)
            design, y = np.transpose(scores)[given], y[given]
            slope, name_slope = slopes = np.maximum(fit_sigmoid(design, y)[0], 1e-3)  # few positives may reverse them
            log_odds = design @ slopes
            bias = shift_for(log_odds, y.mean())
            self.weights[:, column], self.name_coef[column], self.bias[column] = slope * w, name_slope, bias
            if knows_prevalence[column]:
                self.thresholds[column] = best_threshold(expit(log_odds + bias))
