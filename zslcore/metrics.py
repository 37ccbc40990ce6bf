"""The measures that estimators choose their settings by, and that the protocols report.

They run inside tuning loops, on many columns at once, where scikit-learn's checks cost more than the sums do.
For tagging, NaN in `truth` leaves that image out, and a column with no positive gives NaN.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd


def average_precision(truth: Any, scores: Any) -> np.ndarray:
    """Each label's AP, as scikit-learn defines it: tied images share one threshold.

    Parameters
    ----------
    truth : array of shape (n_images, n_labels)
        1, 0, or NaN for an image that does not count.
    scores : array of the same shape
        Higher means likelier.

    Returns
    -------
    ndarray of shape (n_labels,)

    Examples
    --------
    >>> average_precision([[1], [0], [1]], [[0.9], [0.5], [0.1]]).round(3)
    array([0.833])
    """
    return np.array([(hits / tagged).mean() if len(hits) else np.nan for hits, tagged in _curves(truth, scores)])


def best_f1(truth: Any, scores: Any) -> np.ndarray:
    """Each label's F1 at the threshold that suits these very images best: a ceiling for any rule."""
    curves = _curves(truth, scores)
    return np.array([(2 * hits / (tagged + len(hits))).max() if len(hits) else np.nan for hits, tagged in curves])


def f1(truth: Any, tags: Any) -> np.ndarray:
    """Each label's harmonic mean of precision and recall."""
    return np.array([2 * y @ tag / (y.sum() + tag.sum()) if y.any() else np.nan for y, tag in _columns(truth, tags)])


def calibration_error(truth: Any, chances: Any) -> np.ndarray:
    """Each label's mean gap between probability and frequency, over ten equally large groups of images."""
    errors = []
    for present, chance in _columns(truth, chances):
        groups = np.array_split((chance - present)[np.argsort(chance, kind="stable")], 10)
        errors.append(sum(abs(group.sum()) for group in groups) / len(present) if present.any() else np.nan)
    return np.array(errors)


def _columns(truth: Any, values: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each label's truth and values, on the images that are annotated."""
    for present, value in zip(np.asarray(truth, np.float32).T, np.asarray(values).T, strict=True):
        annotated = ~np.isnan(present)
        yield present[annotated], value[annotated]


def _curves(truth: Any, scores: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """With each positive's score as the threshold: how many positives reach it, and how many images do."""
    for present, score in _columns(truth, scores):
        everything, positives = np.sort(score), np.sort(score[present == 1])
        yield len(positives) - positives.searchsorted(positives), len(everything) - everything.searchsorted(positives)


def class_accuracy(truth: Any, predicted: Any) -> float:
    """Accuracy within each class that is present, averaged over those classes.

    >>> class_accuracy(["a", "a", "a", "b"], ["a", "a", "a", "a"])
    0.5
    """
    truth = np.asarray(truth)
    return float(pd.Series(truth == np.asarray(predicted)).groupby(pd.factorize(truth)[0]).mean().mean())


def harmonic_mean(seen: float, unseen: float) -> float:
    """The generalised setting's summary, which is high only when both accuracies are."""
    return 2 * seen * unseen / (seen + unseen) if seen + unseen > 0 else 0.0
