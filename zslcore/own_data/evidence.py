"""The kinds of evidence about new labels. Each makes counts, and describes held-out labels in the same way."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.cells import key
from zslcore.readers.dataset import TaggingData
from zslcore.readers.new_labels import NewLabels
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.tagging.mentions import LabelFinder
from zslcore.tagging.tagger.imputation import complete_counts
from zslcore.tagging.typed_lines import parse_descriptions
from zslcore.validation import listed


@dataclass
class Evidence:
    """What a reader found in the user's file, `source`, beside the annotations, `Y`."""

    source: Any
    Y: pd.DataFrame

    # Completes "held-out labels, known by ...".
    alike = ""

    def described(self) -> list:
        """The labels that the source says anything about. This is quick, and raises any fault in the source."""
        raise NotImplementedError

    def counts(self) -> Cooccurrence:
        """The counts of the known labels and the described ones."""
        raise NotImplementedError

    def protocol(self, data: TaggingData, counts: Cooccurrence, seed: int) -> TaggingProtocol:
        """Held-out labels get evidence as good as the new ones': by default, their own part of the same `counts`."""
        return TaggingProtocol(data, seed, 1, counts.select(data.labels.columns), self.source.kind)

    def _beside_known(self, mentioned: set) -> list:
        """The new labels among these. Their counts say nothing unless some known label is mentioned too."""
        has_known = not mentioned.isdisjoint(self.Y)
        return [name for name in self.source.names if has_known and name in mentioned]


class Lines(Evidence):
    """`sink: stove, cupboard, not sky`."""

    alike = "a well-chosen line as long as yours"

    def described(self) -> list:
        return list(self._signs())

    def counts(self) -> Cooccurrence:
        return Cooccurrence.from_descriptions(self.source.lines, self.Y)

    def protocol(self, data: TaggingData, counts: Cooccurrence, seed: int) -> TaggingProtocol:
        n_for, n_against = (int(np.ceil((self._signs() == sign).sum().median())) for sign in (1, -1))
        return DescribedProtocol(data, seed, 1, n_for, n_against)

    def _signs(self) -> pd.DataFrame:
        if annotated := [label for label in self.source.lines if label in self.Y and self.Y[label].notna().all()]:
            raise ValueError(f"Every image is already annotated for {listed(annotated)}, so a line cannot describe it.")
        return parse_descriptions(self.source.lines, self.Y.columns.drop(list(self.source.lines), errors="ignore"))


class Captions(Evidence):
    """Texts about other images, in which labels are mentioned together."""

    alike = "the same captions"

    def described(self) -> list:
        labels = self._labels()
        finder, met = LabelFinder(labels), set()
        for text in self.source.texts:
            met |= {labels[position] for position in finder.find(text)}
            if met.issuperset(self.source.names) and not met.isdisjoint(self.Y):  # one mention is enough here
                break
        return self._beside_known(met)

    def counts(self) -> Cooccurrence:
        with quiet_about_unmentioned():
            return Cooccurrence.from_texts(self.source.texts, self._labels())

    def _labels(self) -> list:
        return list(dict.fromkeys([*self.Y.columns, *self.source.names]))


class HitCounts(Evidence):
    """A search engine's counts of all labels and pairs."""

    alike = "the same hit counts"

    def described(self) -> list:
        counts = self.counts()
        return self._beside_known(set(counts.labels[counts.singles > 0]))

    def counts(self) -> Cooccurrence:
        with quiet_about_unmentioned():
            counts = Cooccurrence.from_hit_counts(self.source.table)
        labels = list(dict.fromkeys([*self.Y.columns, *counts.labels]))
        return Cooccurrence(labels, counts.to_frame().reindex(index=labels, columns=labels, fill_value=0), counts.total)


class PartialCounts(Evidence):
    """Of a few images with the new label, how many had each known one."""

    alike = "counts as rough as yours"

    def described(self) -> list:
        return list(self.source.totals.index)

    def counts(self) -> Cooccurrence:
        known = self.Y.drop(columns=self.source.totals.index, errors="ignore")
        return complete_counts(self.source.together, self.source.totals, known)

    def protocol(self, data: TaggingData, counts: Cooccurrence, seed: int) -> TaggingProtocol:
        n_images, n_labels = self.source.totals.median(), self.source.together.count(axis=1).median()
        return _PartlyCounted(data, seed, int(np.ceil(n_images)), int(n_labels))


KINDS = {"typed lines": Lines, "captions": Captions, "hit counts": HitCounts, "partial counts": PartialCounts}


def evidence_from(source: NewLabels, Y: pd.DataFrame) -> Evidence:
    """Give a reader's plain record the methods of its kind."""
    return KINDS[source.kind](source, Y)


class _PartlyCounted(TaggingProtocol):
    """Each held-out label is counted on `n_images` that have it, against its `n_labels` commonest companions."""

    def __init__(self, data: TaggingData, seed: int, n_images: int, n_labels: int) -> None:
        super().__init__(data, seed, partitions=1, condition="partial counts")
        self.n_images, self.n_labels = n_images, n_labels

    def evidence(self, unseen: list) -> dict:
        known, shuffled = self.Y.drop(columns=unseen), self.Y.sample(frac=1, random_state=self.seed)
        counted = {label: known.loc[shuffled.index[shuffled[label] == 1][: self.n_images]] for label in unseen}

        totals = pd.Series({label: max(len(rows), 1) for label, rows in counted.items()})
        together = pd.DataFrame({label: rows.sum() for label, rows in counted.items()}).T
        commonest = together.rank(axis=1, method="first", ascending=False) <= self.n_labels
        return super().evidence(unseen) | {"counts": complete_counts(together.where(commonest), totals, known)}


def read_prevalence(stated: str | Mapping | None, labels: list) -> dict:
    """The parameter `prevalence` as a share of the images for each label, in the spelling of `labels`.

    >>> read_prevalence("Snow: 2,5%, boat = 0.2", ["snow", "boat"])
    {'snow': 0.025, 'boat': 0.2}
    """
    if not isinstance(stated, Mapping):
        # A term ends after its number, so a name may hold commas.
        terms = re.split(r"(?<=[\d%])\s*(?:[;\n]|,(?!\d))", str(stated or "").strip("{} "))
        stated = {name.strip(" \"'"): share for name, share in map(_name_and_share, filter(str.strip, terms))}

    spelling = {key(label): label for label in labels}
    if unknown := [name for name in stated if key(name) not in spelling]:
        raise ValueError(f"prevalence names {listed(unknown)}, but the labels to be found are {listed(labels, 50)}.")
    return {spelling[key(name)]: _share(name, str(share)) for name, share in stated.items()}


def _name_and_share(term: str) -> tuple[str, str]:
    parts = re.fullmatch(r"(.+)[:=](.+)", term.strip())
    if parts is None:
        raise ValueError(f'prevalence gives each label its share of the images, as in "snow: 5%", not {term!r}.')
    return parts[1], parts[2]


def _share(label: str, text: str) -> float:
    number = pd.to_numeric(text.replace(",", ".").strip("% \"'"), errors="coerce")
    share = number / 100 if "%" in text else number
    if not 0 < share < 1:
        raise ValueError(f"The prevalence of {label!r} must lie between 0% and 100%, as 5% does, not {text.strip()!r}.")
    return float(share)
