"""From a label's name to log odds, through an image-text model.

A cosine with a name means little alone. So it is measured against a fixed background of ordinary nouns, in standard
deviations: for the whole image, and for the regions that match best. One line then gives the log odds.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from zslcore.logistic import fit_sigmoid
from zslcore.numerics import unit_rows
from zslcore.validation import fold, listed

# Logistic regressions on real photographs gave these (docs/tagger.md).
LINE = (0.27, 0.76, -5.0)  # the whole image's slope, the best regions' slope, and the bias
LINE_WITHOUT_REGIONS = (1.2, 0.0, -3.7)
BEST_REGIONS = 2
FEWEST_NAMES = 8  # of known labels, to stand in for a missing background

NEGATION = re.compile(
    r"(?<![\w-])(no|not|without|except|excluding|lacking|lack of|absence of|free of|devoid of)\s|^non[- ]|n['’]t\b"
)


class Names(NamedTuple):
    """The log odds that names give. A label with no name has a direction of zeros.

    Attributes
    ----------
    directions : ndarray of shape (n_labels, n_features)
        Each name less the background's mean, at length 1.
    background : ndarray of shape (n_words, n_features)
        The same for the background. It may have no rows.
    lines : ndarray of shape (2, 3, n_labels)
        With regions and without them: the whole image's slope, the best regions' slope, and the bias.
    """

    directions: np.ndarray
    background: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, labels: pd.Index, text: pd.DataFrame, X: np.ndarray, known: pd.DataFrame) -> Self:
        """The model of these labels. `known` is indexed by rows of X, and is used only if `text` has no background."""
        vectors = pd.DataFrame(unit_rows(text.to_numpy(float)), text.index)
        if "background" in text.attrs:
            return cls.against(np.asarray(text.attrs["background"]), vectors, labels, [LINE, LINE_WITHOUT_REGIONS])

        known = known.filter(text.index)
        if known.shape[1] >= FEWEST_NAMES:  # their names are the background, and their annotations give the line
            background, annotated = vectors.loc[known.columns].to_numpy(), known.notna()
            scores = cls.against(background, vectors, known.columns, [(1, 0, 0)] * 2)(X[known.index])
            (slope,), bias = fit_sigmoid(scores[annotated, None], known.values[annotated])
            return cls.against(background, vectors, labels, [(slope, 0, bias)] * 2)

        # Nothing says which score means "present". Standard scores over the images give a ranking, and no more.
        directions = vectors.reindex(labels, fill_value=0).to_numpy()
        scores, (slope, _, bias) = unit_rows(X) @ directions.T, LINE_WITHOUT_REGIONS
        slopes = slope / (scores.std(axis=0) + 1e-6)
        line = [slopes, 0 * slopes, labels.isin(text.index) * bias - slopes * scores.mean(axis=0)]
        return cls(directions, directions[:0], np.array([line, line], np.float32))

    @classmethod
    def against(cls, background: np.ndarray, vectors: pd.DataFrame, labels: pd.Index, lines: list) -> Self:
        """The model that measures the labels' unit vectors against these."""
        centre = background.mean(axis=0)
        directions = (vectors - centre).reindex(labels, fill_value=0).to_numpy()
        by_label = np.multiply.outer(lines, labels.isin(vectors.index), dtype=np.float32)
        return cls(unit_rows(directions), unit_rows(background - centre), by_label)

    def __call__(self, X: np.ndarray, regions: Any = None) -> np.ndarray:
        """The log odds (n_images, n_labels). Each comes from one image and one name alone."""
        X = unit_rows(X)
        whole = X @ self.directions.T
        if self.background.size:
            whole /= (X @ self.background.T).std(axis=1, keepdims=True) + 1e-6

        with_regions, (slope, _, bias) = self.lines
        if regions is None:
            return slope * whole + bias
        slope, region_slope, bias = with_regions
        return slope * whole + region_slope * list(map(self._best_regions, regions)) + bias

    def _best_regions(self, regions: Any) -> np.ndarray:
        return np.sort(region_scores(regions, self.directions), axis=0)[-BEST_REGIONS:].mean(axis=0)


def region_scores(regions: Any, directions: np.ndarray) -> np.ndarray:
    """One image's cosines (n_regions, n_labels), in standard deviations of the cosine with a random direction."""
    regions = np.asarray(regions).astype(np.float32)
    deviations = np.sqrt(np.vecdot(regions, regions) / regions.shape[1])
    return regions @ directions.T / deviations[:, None]


def check_names(names: Iterable) -> None:
    """Refuse negated names: to an image-text model, "no snow" means snow.

    >>> check_names(["snow", "no-entry sign", "forget-me-not", "piano bar"])
    """
    if negated := [name for name in names if NEGATION.search(fold(name))]:
        raise ValueError(
            f"The model cannot read a negation, and would find the very thing that {listed(negated)} rules out. "
            'Ask for the thing itself, as in "snow" for "no snow", and take the photographs that lack its tag. '
            'If the word is part of a name, join it with a hyphen, as in "no-entry sign".'
        )
