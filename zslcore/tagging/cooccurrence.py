"""How often labels appear together: all that a tagger is told about an unseen label."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd

from zslcore.tagging.descriptions import filled, imagined_from_counts, imagined_from_lines
from zslcore.tagging.mentions import LabelFinder
from zslcore.validation import check_labels, check_unique, listed, name_array, positions, sorted_names


class Cooccurrence:
    """How often labels occur, alone and in pairs. Usually made by one of the `from_` methods.

    Parameters
    ----------
    labels : list
        The labels' names.
    pairs : array of shape (n_labels, n_labels)
        How many images have both `labels[i]` and `labels[j]`. The diagonal counts each alone.
    total : float
        How many images were counted.
    imagined : dict of label to str, optional
        The labels whose counts were imagined, and from what. Their own count is then no measure of how common they are.

    Examples
    --------
    >>> counts = Cooccurrence.from_labels(pd.DataFrame({"sink": [1, 1, 0], "stove": [1, 0, 0]}))
    >>> counts.to_frame()
           sink  stove
    sink    2.0    1.0
    stove   1.0    1.0
    """

    def __init__(self, labels: Iterable, pairs: Any, total: float, imagined: Mapping | None = None) -> None:
        self.labels = name_array(labels)
        self.pairs = np.asarray(pairs, float)
        self.total = float(total)
        self.imagined = dict(imagined or {})

        check_unique(pd.Index(self.labels), "The table of counts")
        if self.pairs.shape != (len(self.labels),) * 2:
            raise ValueError(f"{len(self.labels)} labels need a square table of counts, not {self.pairs.shape}.")
        wrong = np.argwhere(~(np.isfinite(self.pairs) & (self.pairs >= 0)))
        if len(wrong):
            raise ValueError(f"The count for {listed(self.labels[wrong[0]])} is missing or negative.")
        if not self.total >= self.singles.max(initial=0):
            raise ValueError(f"The total, {total}, is less than a single label's count.")

    def __repr__(self) -> str:
        return f"<Cooccurrence of {len(self.labels)} labels in {self.total:,.0f} images>"

    @property
    def singles(self) -> np.ndarray:
        """The number of images with each label."""
        return self.pairs.diagonal()

    @property
    def unmentioned(self) -> list:
        """The labels that the source never mentions."""
        return self.labels[self.singles == 0].tolist()

    def to_frame(self) -> pd.DataFrame:
        """The counts with their labels' names."""
        return pd.DataFrame(self.pairs, self.labels, self.labels)

    def correlations(self) -> np.ndarray:
        """Pearson's correlation of each pair of labels. It is zero for a label that is always or never there."""
        rates = self.singles / self.total
        both = np.minimum(self.pairs / self.total, np.minimum.outer(rates, rates))  # hit counts need not add up
        spread = np.sqrt(rates * (1 - rates) + 1e-15)
        return (both - np.outer(rates, rates)) / np.outer(spread, spread)

    def renamed(self, new_name: Callable) -> Self:
        """The same counts under other names.

        Parameters
        ----------
        new_name : function
            From each label to its new name.
        """
        imagined = {new_name(label): source for label, source in self.imagined.items()}
        return type(self)(map(new_name, self.labels), self.pairs, self.total, imagined)

    def select(self, labels: Iterable) -> Self:
        """The counts of some labels.

        Parameters
        ----------
        labels : list
            The labels to keep, in the order wanted.
        """
        labels = name_array(labels)
        where = positions(self.labels, labels)
        if (where < 0).any():
            raise ValueError(f"The counts lack {listed(labels[where < 0])}. Labels are matched by exact name.")
        return type(self)(labels, self.pairs[where][:, where], self.total, self.imagined)

    @classmethod
    def from_labels(cls, table: Any) -> Self:
        """Count in annotated images.

        Parameters
        ----------
        table : DataFrame of shape (n_images, n_labels)
            0 or 1. Never give it test images.
        """
        table = check_labels(table)
        return cls(table.columns, table.to_numpy().T @ table.to_numpy(), len(table))

    @classmethod
    def from_texts(cls, texts: Iterable[str | Iterable[str]], labels: Sequence) -> Self:
        """Count in captions or tag lists, whatever the words' case and number.

        Parameters
        ----------
        texts : iterable of str, or of lists of str
            One per image. They are read one at a time, so an open file will do.
        labels : list of str
            The words or phrases to look for. A warning names any that are never found.
        """
        if isinstance(texts, str):
            raise ValueError("Give a list of texts, or an open file, rather than one string.")
        labels = list(labels)
        finder, pairs, total = LabelFinder(labels), np.zeros((len(labels), len(labels))), 0
        for total, text in enumerate(texts, 1):
            if not isinstance(text, Iterable):
                raise ValueError(f"Text number {total} is {text!r}, not a caption or a list of tags.")
            found = np.fromiter(finder.find(text), int)
            pairs[found[:, None], found] += 1
        return cls(labels, pairs, total)._reported()

    @classmethod
    def from_hit_counts(cls, table: pd.DataFrame, total: float | None = None) -> Self:
        """Take a search engine's counts. A pair may exceed a single: derived counts are clipped.

        Parameters
        ----------
        table : DataFrame
            Either square, with the singles on its diagonal (one triangle is enough), or with three columns: label,
            other label, count. There a single has its label twice or no other label, and a pair with no row counts
            as zero.
        total : float, optional
            By default, the sum of the singles (the paper's section 3.1).
        """
        is_text = table.iloc[:, 0].map(lambda cell: isinstance(cell, str)).any()
        if is_text or set(table.index) != set(table.columns):
            table = _square(table)
        check_unique(table.index, "The table of counts")
        pairs = table[table.index].to_numpy(float, na_value=np.nan)
        if not np.tril(pairs, -1).any() or not np.triu(pairs, 1).any():  # one triangle is all zeros
            pairs = np.maximum(pairs, pairs.T)
        pairs = np.where(np.isnan(pairs), pairs.T, pairs)
        pairs = np.where(np.minimum(pairs, pairs.T) < 0, -1, (pairs + pairs.T) / 2)
        return cls(table.index, pairs, np.trace(pairs) if total is None else total)._reported()

    @classmethod
    def from_descriptions(cls, mapping: Mapping, Y: Any) -> Self:
        """Imagine the counts from lines such as `{"sink": "stove, cupboard, not sky"}`.

        Each training image gets a chance of having the new label, raised by each named label that it
        has and lowered by each negated one. The counts are the expected ones under those chances, so
        labels that go with the named ones come to go with the new one too.

        Parameters
        ----------
        mapping : dict of label to str or list of str
            Each new label's line: known labels that go with it, and after "not", those that go against it.
        Y : DataFrame of shape (n_images, n_known)
            The training images' known labels: 1, 0 or NaN.
        """
        Y = check_labels(Y, allow_nan=True)
        Y = Y.drop(columns=[label for label in mapping if label in Y and Y[label].isna().any()])
        if annotated := [label for label in mapping if label in Y]:
            raise ValueError(f"{listed(annotated)} is already annotated in Y, so it is not a new label.")

        Y = filled(Y)
        chances = pd.concat([Y, imagined_from_lines(mapping, Y)], axis=1)
        return cls.from_chances(chances, dict.fromkeys(mapping, "typed line"))

    @classmethod
    def from_partial_counts(cls, together: pd.DataFrame, totals: pd.Series, Y: pd.DataFrame) -> Self:
        """Imagine full counts from a few images of each new label, on which only some known labels were counted.

        Parameters
        ----------
        together : DataFrame of shape (n_new, n_known)
            How many of each new label's images had each known label. NaN is a pair that was not counted.
        totals : Series of shape (n_new,)
            How many images of each new label were counted.
        Y : DataFrame of shape (n_images, n_known)
            The training images' known labels: 1, 0 or NaN.
        """
        Y = filled(Y)
        counted = together.reindex(columns=Y.columns).iterrows()
        imagined = pd.DataFrame({label: imagined_from_counts(row, totals[label], Y) for label, row in counted})
        return cls.from_chances(Y.join(imagined), dict.fromkeys(imagined, "partial counts"))

    @classmethod
    def from_chances(cls, chances: pd.DataFrame, imagined: Mapping | None = None) -> Self:
        """The expected counts when each image has each label with some probability.

        Parameters
        ----------
        chances : DataFrame of shape (n_images, n_labels)
            The probabilities.
        imagined : dict of label to str, optional
            As for the class.
        """
        values = chances.to_numpy(float)
        pairs = values.T @ values
        np.fill_diagonal(pairs, values.sum(axis=0))
        return cls(chances.columns, pairs, len(values), imagined)

    def _reported(self) -> Self:
        if self.unmentioned:
            warnings.warn(f"The source never mentions {listed(self.unmentioned, 1000)}.", stacklevel=3)
        return self


@contextmanager
def quiet_about_unmentioned() -> Iterator[None]:
    """For callers that report `Cooccurrence.unmentioned` themselves."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* never mention")
        yield


def _square(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.shape[1] != 3:
        raise ValueError("Hit counts need the same labels down and across, or the columns label, other, count.")
    label, other, count = (rows.iloc[:, j].to_numpy(object) for j in range(3))
    other = np.where(pd.Series(other).fillna("") == "", label, other)
    labels = pd.Index(sorted_names({*label, *other}))
    i, j = np.sort([labels.get_indexer(label), labels.get_indexer(other)], axis=0)
    count, pairs = np.where(pd.isna(count), np.nan, count).astype(float), np.zeros((len(labels), len(labels)))
    pairs[i, j] = pairs[j, i] = count
    if (wrong := pairs[i, j] != count).any():
        pair = labels[sorted({i[wrong][0], j[wrong][0]})]
        raise ValueError(f"The count for {listed(pair)} is blank, or given twice over.")
    if len(lacking := labels.delete(i[i == j])):
        raise ValueError(f"The table lacks a row that counts each of {listed(lacking)} alone.")
    return pd.DataFrame(pairs, labels, labels)


def unseen_labels(counts: Cooccurrence, known: pd.Index, named: Sequence = ()) -> list:
    """The labels in `counts` and not in `known`, less those that the counts say nothing about and that have no name."""
    if not isinstance(counts, Cooccurrence):
        raise ValueError("counts must be a Cooccurrence, such as Cooccurrence.from_labels(table) gives.")
    new = positions(known, counts.labels) < 0
    described = (counts.singles > 0) | (positions(named, counts.labels) >= 0)
    silent = counts.labels[new & ~described]
    if len(silent) and len(silent) == new.sum() and set(named) <= set(known):
        raise ValueError(f"The counts never mention {listed(silent, 1000)}, so there is nothing to score.")
    if len(silent):
        warnings.warn(f"Not scored, since the counts never mention them: {listed(silent, 1000)}.", stacklevel=3)
    return counts.labels[new & described].tolist()
