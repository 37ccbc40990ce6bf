"""Typed descriptions of labels, such as "stove, cupboard, not sky", and the counts that they imply."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from zslcore.tagging.typed_lines import parse_descriptions

EVIDENCE = 2.0  # each named label multiplies, or divides, the odds by e^2


def typical_prevalence(Y: pd.DataFrame) -> float:
    """How common to assume a label is, when nothing says: as common as the median known one."""
    return float(np.clip(Y.mean().median(), 1 / (len(Y) + 1), 0.5)) if Y.shape[1] else 0.1


def imagined_labels(descriptions: Mapping, Y: pd.DataFrame) -> pd.DataFrame:
    """Each image's chance of having each described label."""
    prevalence = typical_prevalence(Y)

    def chances(evidence: pd.Series) -> pd.Series:
        reach, values = evidence.abs().max() + 30, evidence.to_numpy()
        return expit(evidence + brentq(lambda bias: expit(values + bias).mean() - prevalence, -reach, reach))

    signs = parse_descriptions(descriptions, Y.columns)
    return (EVIDENCE * Y.astype(float) @ signs).apply(chances)
