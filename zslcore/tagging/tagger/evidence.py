"""Check what the tagger is told, and sort the labels into those to learn and those to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from zslcore.tagging.cooccurrence import Cooccurrence, unseen_labels
from zslcore.tagging.descriptions import annotated_rows
from zslcore.validation import check_labels, check_matrix, check_unique, listed

NOT_ANNOTATED = -1
ENOUGH_IMAGES = 50  # fewer annotations of a label are a few answers, which say little about other labels


@dataclass(frozen=True)
class Evidence:
    """The arguments of `ZeroShotTagger.fit`, matched by name.

    Attributes
    ----------
    Y : DataFrame of shape (n_images, n_labels)
        All annotations, with NaN where there is none.
    targets : Index
        The labels to learn.
    annotated : ndarray of shape (n_annotated,)
        The rows of the images that were annotated as a whole, rather than asked about one label.
    known : DataFrame of shape (n_annotated, n_known)
        On those rows, the labels that are annotated on most of them, and that some have and others lack.
    counts : Cooccurrence or None
    text : DataFrame or None
    stated : ndarray of shape (n_targets,)
        The prevalence that the user gave, or NaN.
    """

    Y: pd.DataFrame
    targets: pd.Index
    annotated: np.ndarray
    known: pd.DataFrame
    counts: Cooccurrence | None
    text: pd.DataFrame | None
    stated: np.ndarray

    @classmethod
    def checked(
        cls, X: np.ndarray, Y: Any, counts: Cooccurrence | None, text: Any, prevalence: Any, include_known: bool
    ) -> Self:
        """Refuse what cannot be learnt, and say why."""
        no_labels = Y is None or np.shape(Y)[1:] == (0,)
        Y = pd.DataFrame(index=range(len(X)), dtype=np.float32) if no_labels else check_labels(Y, allow_nan=True)
        check_matrix(X, n_rows=len(Y))
        text = None if text is None else _checked_text(text, X.shape[1])
        named = [] if text is None else list(text.index)

        counted = [] if counts is None else unseen_labels(counts, Y.columns, named)
        new = dict.fromkeys(label for label in [*counted, *named] if label not in Y.columns)
        targets = pd.Index([*new, *Y.columns[Y.isna().any() | include_known]], tupleize_cols=False)
        if not len(targets):
            raise ValueError("There is no unseen label: the counts and the text name none that Y does not annotate.")

        annotated, known = _known_labels(Y)
        mentioned = []
        if counts is not None:
            counts.select(Y.columns[Y.notna().all()])  # a name that the counts lack is likely a misspelling
            mentioned = counts.labels[counts.singles > 0].tolist()
        unannotated = targets[~targets.isin(Y.columns[Y.notna().any()]) & ~targets.isin(named)]
        if len(silent := unannotated[~unannotated.isin(mentioned)]):
            raise ValueError(f"Neither Y, the counts nor the text say anything about {listed(silent)}.")
        if len(unannotated) and not known.columns.isin(mentioned).any():
            raise ValueError("The counts mention no known label that some images have and others lack.")

        return cls(Y, targets, annotated, known, counts, text, _checked_prevalence(prevalence, targets, Y.columns))

    def answers(self) -> np.ndarray:
        """The targets' annotations as small integers: 1, 0 or NOT_ANNOTATED."""
        small = self.Y.fillna(NOT_ANNOTATED).astype(np.int8)
        return small.reindex(columns=self.targets, fill_value=NOT_ANNOTATED).to_numpy(np.int8, copy=True)

    def well_annotated(self) -> pd.DataFrame:
        """The labels to compare the learner's settings on. Failing known ones, annotations spread over the images."""
        scattered = self.known.empty and self.Y.count().sum() >= len(self.Y)
        return self.Y if scattered else self.Y.loc[:, self.Y.columns.isin(self.known.columns)]

    def sources(self) -> list[list[str]]:
        """For each target, what describes it apart from annotations."""
        described: dict = {label: [] for label in self.targets}
        for label in described:
            if self.text is not None and label in self.text.index:
                described[label].append("name")
        if self.counts is not None:
            for label in self.targets.intersection(self.counts.labels[self.counts.singles > 0]):
                if label not in self.known.columns:
                    described[label].append(self.counts.imagined.get(label, "counts"))
        return list(described.values())


def _known_labels(Y: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The block of Y that is mostly annotated: its rows, and its values."""
    annotated = annotated_rows(Y)
    block = Y if len(annotated) == len(Y) else Y.iloc[annotated]

    known = (block.count() >= len(annotated) / 2) & (block.max() > block.min())
    # A lone label on a minority of the images is a round of answers, however long.
    known &= block.count() >= (min(ENOUGH_IMAGES, len(Y) / 2) if known.sum() > 1 else len(Y) / 2)
    return annotated, block if known.all() else block.loc[:, known]


def _checked_text(text: Any, n_features: int) -> pd.DataFrame:
    if not isinstance(text, pd.DataFrame):
        raise ValueError("text must be a DataFrame with a row per label, as ImageTextFeatures.transform_text gives.")
    check_unique(text.index, "text")
    vectors = check_matrix(text, "text")
    if vectors.shape[1] != n_features:
        raise ValueError(
            f"text has {vectors.shape[1]} features and X has {n_features}. Both must come from one image-text model."
        )
    return pd.DataFrame(vectors, text.index)


def _checked_prevalence(prevalence: Mapping | None, targets: pd.Index, annotated: pd.Index) -> np.ndarray:
    if not isinstance(prevalence, Mapping | pd.Series | None):
        raise ValueError('Give prevalence by label, as in {"snow": 0.05}.')
    shares = {} if prevalence is None else dict(prevalence)
    if unknown := [label for label in shares if label not in targets and label not in annotated]:
        raise ValueError(f"prevalence names {listed(unknown)}, but the labels to learn are {listed(targets)}.")
    for label, share in shares.items():
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ValueError(f"The prevalence of {label!r} must lie between 0 and 1, as 0.05 for 5%, not be {share!r}.")
    return np.array([shares.get(label, np.nan) for label in targets], float)
