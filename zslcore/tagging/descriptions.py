"""Typed descriptions of labels, such as "stove, cupboard, not sky", and the counts that they imply."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from zslcore.tagging.logistic import shift_to
from zslcore.tagging.prevalence import DEFAULT_PREVALENCE
from zslcore.tagging.typed_lines import parse_descriptions

EVIDENCE = 2.0  # each named label multiplies, or divides, the odds by e^2


def annotated_rows(Y: pd.DataFrame) -> np.ndarray:
    """The images that were annotated as a whole, rather than asked about a label or two.

    The main labels are those that together hold the most annotations, taking each to have as many as the least of
    them. An image needs a third of them, and two if there are two.

    >>> annotated_rows(pd.DataFrame({"a": [1, 0, 1, None], "b": [0, 0, 1, None], "asked": [None, None, None, 1]}))
    array([0, 1, 2])
    """
    sizes = Y.count().to_numpy()
    descending = np.sort(np.append(sizes, 0))[::-1]
    least = descending[np.argmax(descending * np.arange(1, len(descending) + 1))]
    main = sizes > least / 2
    per_image = Y.notna().to_numpy(bool)[:, main].sum(axis=1)
    return np.flatnonzero(per_image >= max(main.sum() / 3, np.clip(main.sum(), 1, 2)))


def typical_prevalence(Y: pd.DataFrame) -> float:
    """How common to imagine a label: as common as the median known one. The tagger makes its own estimate."""
    return float(np.clip(Y.mean().median(), 1 / (len(Y) + 1), 0.5)) if Y.shape[1] else DEFAULT_PREVALENCE


def imagined_labels(descriptions: Mapping, Y: pd.DataFrame) -> pd.DataFrame:
    """Each image's chance of having each described label."""
    signs = parse_descriptions(descriptions, Y.columns)
    log_odds = EVIDENCE * Y.to_numpy(float) @ signs.to_numpy(float)
    return pd.DataFrame(expit(shift_to(log_odds, typical_prevalence(Y))), Y.index, signs.columns)
