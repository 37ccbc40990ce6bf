"""The measures that estimators choose their settings by, and that the protocols report."""

from typing import Any

import numpy as np
import pandas as pd


def average_precision(truth: Any, scores: Any) -> np.ndarray:
    """Each column's AP, as scikit-learn defines it: tied images share one threshold.

    NaN in `truth` leaves that image out; a column with no positive gives NaN.

    >>> average_precision([[1], [0], [1]], [[0.9], [0.5], [0.1]]).round(3)
    array([0.833])
    """
    result = []
    for present, score in zip(np.asarray(truth, np.float32).T, np.asarray(scores).T, strict=True):
        everything, hits = np.sort(score[~np.isnan(present)]), np.sort(score[present == 1])
        precision = (len(hits) - hits.searchsorted(hits)) / (len(everything) - everything.searchsorted(hits))
        result.append(precision.mean() if len(hits) else np.nan)
    return np.array(result)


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
