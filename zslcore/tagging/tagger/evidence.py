"""Check what the tagger is told, and sort the labels into those to learn and those to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from zslcore.tagging.cooccurrence import Cooccurrence, unseen_labels
from zslcore.tagging.descriptions import annotated_rows
from zslcore.tagging.tagger.names import check_names
from zslcore.validation import check_labels, check_matrix, check_unique, listed


@dataclass(frozen=True)
class Evidence:
    """The arguments of `ZeroShotTagger.fit`, matched by name.

    Attributes
    ----------
    annotations : DataFrame of shape (n_images, n_labels)
        A column for each label to learn: 1, 0 or NaN.
    known : DataFrame of shape (n_annotated, n_known)
        The images that were annotated as a whole, by row position. It has the labels that are annotated on most of
        them, and that some have and others lack.
    counts : Cooccurrence or None
    text : DataFrame
        It may have no rows.
    named, counted, stated : ndarray of shape (n_labels,)
        Whether each label has a name, what kind of counts describe it (or ""), and its stated prevalence (or NaN).
    """

    annotations: pd.DataFrame
    known: pd.DataFrame
    counts: Any
    text: pd.DataFrame
    named: np.ndarray
    counted: np.ndarray
    stated: np.ndarray

    @classmethod
    def checked(
        cls, X: np.ndarray, Y: Any, counts: Cooccurrence | None, text: Any, prevalence: Any, include_known: bool
    ) -> Self:
        """Refuse what cannot be learnt, and say why."""
        no_labels = Y is None or np.shape(Y)[1:] == (0,)
        Y = pd.DataFrame(index=range(len(X)), dtype=np.float32) if no_labels else check_labels(Y, allow_nan=True)
        check_matrix(X, n_rows=len(Y))
        text = pd.DataFrame(X[:0]) if text is None else _checked_text(text, X.shape[1])

        unseen = [] if counts is None else unseen_labels(counts, Y.columns, text.index)
        new = dict.fromkeys(label for label in [*unseen, *text.index] if label not in Y.columns)
        labels = pd.Index([*new, *Y.columns[Y.isna().any() | include_known]], tupleize_cols=False)
        if labels.empty:
            raise ValueError("There is no unseen label: the counts and the text name none that Y does not annotate.")

        known, kinds = _known_labels(Y), {}
        if counts is not None:
            counts.select(Y.columns[Y.notna().all()])  # a name that the counts lack is likely a misspelling
            kinds = dict.fromkeys(counts.labels[counts.singles > 0], "counts") | counts.imagined
            known = known.filter([label for label in known if kinds.get(label) == "counts"])

        annotations, named = Y.reindex(columns=labels).astype(np.float32), labels.isin(text.index)
        is_new = ~labels.isin(known.columns)
        counted = np.where(is_new & (not known.empty), [kinds.get(label, "") for label in labels], "")
        check_names(labels[named & is_new])
        if len(silent := labels[annotations.isna().all() & ~named & (counted == "")]):
            raise ValueError(
                f"Nothing describes {listed(silent)}. A label needs a name in text, an answer in Y, "
                "or counts that tie it to a known label which some images have and others lack."
            )
        return cls(annotations, known, counts, text, named, counted, _checked_prevalence(prevalence, labels, Y.columns))


def _known_labels(Y: pd.DataFrame) -> pd.DataFrame:
    block = Y.iloc[annotated_rows(Y)]
    return block.loc[:, (block.count() >= len(block) / 2) & (block.max() > block.min())]


def _checked_text(text: Any, n_features: int) -> pd.DataFrame:
    if not isinstance(text, pd.DataFrame):
        raise ValueError("text must be a DataFrame with a row per label, as ImageTextFeatures.transform_text gives.")
    check_unique(text.index, "text")
    if (width := check_matrix(text, "text").shape[1]) != n_features:
        raise ValueError(f"text has {width} features and X has {n_features}. Both must come from one image-text model.")
    return text


def _checked_prevalence(prevalence: Mapping | None, labels: pd.Index, annotated: pd.Index) -> np.ndarray:
    if not isinstance(prevalence, Mapping | pd.Series | None):
        raise ValueError('Give prevalence by label, as in {"snow": 0.05}.')
    shares = {} if prevalence is None else dict(prevalence)
    if unknown := [label for label in shares if label not in labels and label not in annotated]:
        raise ValueError(f"prevalence names {listed(unknown)}, but the labels to learn are {listed(labels)}.")
    for label, share in shares.items():
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise ValueError(f"The prevalence of {label!r} must lie between 0 and 1, as 0.05 for 5%, not be {share!r}.")
    return np.array([shares.get(label, np.nan) for label in labels], float)
