"""The job for many labels an image."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.own_data.answers import save_answer
from zslcore.own_data.batch import Batch
from zslcore.own_data.estimate import Estimate, estimate_tagging
from zslcore.own_data.evidence import Evidence
from zslcore.own_data.job import MOST_SUMMARISED, Job, picked
from zslcore.own_data.predictions import Predictions
from zslcore.own_data.saved import Model
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.tagger.estimator import ZeroShotTagger


@dataclass(kw_only=True, eq=False)
class TaggingJob(Job):
    """A `Job` for many labels an image, which also takes answers about single images.

    Attributes
    ----------
    Y : DataFrame
        The annotations and the answers, with a row for each image of the collection. NaN is "not annotated".
    evidence : Evidence
        The user's lines, captions or counts.
    described : list of str
        The new labels that the evidence is about.
    prevalence : dict of str to float
        The shares of the images that the user stated.
    answers_file : Path
    """

    Y: pd.DataFrame
    evidence: Evidence
    described: list
    prevalence: dict
    answers_file: Path

    @cached_property
    def counts(self) -> Cooccurrence | None:
        """The evidence as counts. The estimate and the fit share them, since captions take long to count."""
        if not self.described:
            return None
        counts = self.evidence.counts()
        return counts.select(label for label in counts.labels if label in self.data.labels or label in self.described)

    def review(self) -> Any:
        """The grid that asks yes or no about the most telling images, or None when no label is new."""
        from zslcore.own_data.review import ReviewGrid

        return ReviewGrid(self) if self.new else None

    def answer(self, label: str, row: int, answer: int | None) -> None:
        """Save one answer in `answers_file`, and update the model.

        Parameters
        ----------
        label : str
        row : int
            The image's place in `collection`, as the tagger's `to_review` gives it.
        answer : 1, 0 or None
            None takes an answer back.
        """
        save_answer(self.answers_file, self.collection.ids, row, label, answer)
        self.Y.loc[row, label] = np.nan if answer is None else answer
        self.model.estimator.update(label, {row: answer})

    def outlook(self, label: str, tags: pd.Series) -> str:
        """How many images have a label's tag, how right the tags are likely to be, and what was assumed.

        Parameters
        ----------
        label : str
        tags : Series of bool
            Whether each image has the tag.
        """
        return _outlook(self.model.estimator.summary().loc[label], tags) + _reasons(
            self.model.estimator.explain(label, 4)
        )

    def _advice(self) -> list[str]:
        lines = [
            "To improve a label, answer yes or no about a few images: click in notebook 07, or type rows under the "
            f"header image,label,answer in {self.answers_file}, and run again. These are the most telling:"
        ]
        for label in self.new[:MOST_SUMMARISED]:
            rows = self.model.estimator.to_review(label, 5)
            lines.append(f"  {label}: {', '.join(self.collection.ids[row] for row in rows)}")
        return ["\n".join(lines)] if self.new else []

    def _headline(self) -> str:
        return f"{self.data.name}: {len(self.collection):,} images to tag, with any number of labels each."

    def _names(self) -> list:
        return list(dict.fromkeys([*self.new, *self.Y.columns]))

    def _own_batch(self) -> Batch:
        return self.collection

    def _predicts_held_out(self) -> bool:
        return self.target is None and not self.new and bool(self.Y.notna().all(axis=None))

    def _estimate(self) -> Estimate:
        named_only = self.text is not None and len(self.described) < len(self.new)
        return estimate_tagging(self.data, self.evidence, self.counts, named_only, self.seed)

    def _fitted(self, rows: np.ndarray) -> Model:
        rows = np.append(rows, np.ones(len(self.collection) - len(rows), bool))
        X, Y = picked(self.collection.X, rows), picked(self.Y, rows)

        tagger = ZeroShotTagger(include_known=True, random_state=self.seed)
        tagger.fit(X, Y if Y.size else None, self.counts, self.text, self.prevalence)
        return Model("tagging", tagger, self.data.encoder, self.new, self.data.feature_names)

    def _findings(self, predictions: Predictions, most: int) -> list[tuple[Any, str, np.ndarray]]:
        findings = []
        for label in self._shown(predictions)[:most]:
            rows = predictions.likeliest(label)
            if predictions.batch is self.collection and label in self.Y:  # the user's own marks would hide the model's
                rows = rows[self.Y[label].isna().to_numpy()[rows]]

            tags = predictions.chosen[label]
            findings.append((label, self.outlook(label, tags) if self.new else _tagged(tags) + ".", rows))
        return findings


def _tagged(tags: pd.Series) -> str:
    return f"Tagged on {tags.sum():,} of {len(tags):,} images"


def _outlook(about: pd.Series, tags: pd.Series) -> str:
    """`about` is the label's row of the tagger's summary."""
    sentences = [f"{_tagged(tags)}, at a probability of {about['threshold']:.0%} or more."]
    if pd.notna(about["precision"]):
        sentences.append(
            f"Expect about {about['precision']:.0%} of the model's tags to be right "
            f"({about['precision low']:.0%} to {about['precision high']:.0%}), "
            f"and to find {about['recall']:.0%} of the images that have it."
        )

    answers = f" ({about['yes']:,} yes, {about['no']:,} no)" if about["yes"] + about["no"] else ""
    source = "as you stated" if about["prevalence from"] == "stated" else f"from {about['prevalence from']}"
    sentences.append(f"Evidence: {about['evidence']}{answers}.")
    sentences.append(f"Assumed to be in {_percent(about['prevalence'])} of your images ({source}).")
    return " ".join(sentences)


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 else f"{share:.1%}"


def _reasons(weights: pd.Series) -> str:
    """The known labels that raise and lower the new one's odds."""
    groups = {"Likelier with": weights.index[weights > 0], "Less likely with": weights.index[weights < 0]}
    return "".join(f" {what}: {', '.join(map(str, labels))}." for what, labels in groups.items() if len(labels))
