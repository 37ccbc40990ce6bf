"""Imagine a new label on the training images, from a typed line or from a few counts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from zslcore.logistic import shift_for
from zslcore.tagging.typed_lines import parse_descriptions

LOG_ODDS_PER_TERM = 2.0  # each label that a line names multiplies, or divides, the odds by e^2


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


def filled(Y: pd.DataFrame) -> pd.DataFrame:
    """The annotated rows, with a label's mean where it is not annotated."""
    Y = Y.iloc[annotated_rows(Y)]
    return Y.fillna(Y.mean()).fillna(0)


def typical_prevalence(Y: pd.DataFrame) -> float:
    """How common to imagine a label: as common as the known ones are on average."""
    return float(np.clip(Y.mean().mean(), 1 / (len(Y) + 1), 0.5))


def imagined_from_lines(lines: Mapping, Y: pd.DataFrame) -> pd.DataFrame:
    """Each image's chance of having each label that a line such as "stove, cupboard, not sky" describes."""
    log_odds, share = LOG_ODDS_PER_TERM * Y @ parse_descriptions(lines, Y.columns), typical_prevalence(Y)
    return log_odds.apply(lambda column: expit(column + shift_for(column.to_numpy(), share)))


def imagined_from_counts(together: pd.Series, total: float, Y: pd.DataFrame) -> np.ndarray:
    """Each image's chance of having a label, of which `total` images were counted with some of the known labels.

    It is a ridge regression on those known labels. The fewer the counted images, the stronger the ridge.
    """
    shares = together.dropna() / total
    counted = Y[shares.index]
    rates, ridge = counted.mean(), np.diag(counted.var() * len(shares) / total + 1e-6)
    lift = np.linalg.solve(counted.cov() + ridge, shares - rates)
    return np.clip(typical_prevalence(Y) * (1 + (counted - rates) @ lift), 0, 1)
