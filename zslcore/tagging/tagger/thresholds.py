"""From probabilities to tags."""

import numpy as np
from scipy.special import logit

NAME_THRESHOLD = 0.4  # the same for every name and folder, so that a photograph's tags do not depend on the others
MOST_TAGS = 2  # as a multiple of the number of images that are expected to have the label
FALSE_ALARMS = 0.005  # the share of the photographs that an absent name may be tagged on


def best_threshold(chances: np.ndarray) -> float:
    """The probability from which to tag: the best for expected F1, short of tagging far more images than have it.

    For calibrated probabilities, the best threshold is half of the best F1 (Lipton, Elkan and Naryanaswamy, 2014).
    Where the scores tell little, that alone would tag every image.

    >>> round(best_threshold(np.array([0.9, 0.9, 0.1, 0.1])), 2), best_threshold(np.full(100, 0.1)) > 0.1
    (0.45, True)
    """
    ranked = np.sort(chances)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    first_untagged = ranked[round(MOST_TAGS * ranked.sum()) :][:1]
    return float(np.clip(max([expected_f1.max() / 2, *(1.0001 * first_untagged)]), 1e-3, 0.999))


def seems_absent(chances: np.ndarray, threshold: float) -> bool:
    """Whether the tags are no more than an absent name gets by chance. A tag with twice the least odds counts twice.

    >>> [seems_absent(np.array(tags + [0.01] * 2500), 0.4) for tags in ([0.6], [0.6] * 10, [0.95])]
    [True, False, False]
    """
    tags = np.exp(logit(chances[chances >= threshold]) - logit(threshold))
    return bool(tags.sum() <= FALSE_ALARMS * len(chances))
