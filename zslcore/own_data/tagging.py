"""The job for many labels per image."""

import re
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.own_data.advice import plain_errors
from zslcore.own_data.answers import WHOLE_LABEL, WORDS, AnswerLog, append_answer
from zslcore.own_data.batch import Batch
from zslcore.own_data.estimate import Estimate, estimate_tagging
from zslcore.own_data.gallery import Section, outlook, state
from zslcore.own_data.job import Job
from zslcore.own_data.predictions import Predictions
from zslcore.own_data.review import LabelView
from zslcore.own_data.saved import Model
from zslcore.readers.cells import key
from zslcore.readers.new_labels import NewLabels
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.tagger.estimator import ZeroShotTagger
from zslcore.tagging.tagger.names import check_names
from zslcore.validation import listed


@dataclass(kw_only=True, eq=False)
class TaggingJob(Job):
    """A `Job` for many labels per image, which also takes answers about single images.

    Attributes
    ----------
    asked : list of str
        The new labels as the user's parameters and files name them. `new` has them as renamed, less the dropped.
    source : NewLabels
        The user's lines, captions or counts.
    counts : Cooccurrence or None
        What `source` says.
    prevalence : dict of str to float
        The shares of the images that the user stated.
    answers_file : Path
    labels : list of str
        The new labels, and then the known ones.
    Y : DataFrame
        The annotations and the answers, with a row for each image of the collection. NaN is "not annotated".
    """

    asked: list
    source: NewLabels
    counts: Cooccurrence | None
    prevalence: dict
    answers_file: Path
    view: LabelView | None = None
    Y: Any = None

    uses_regions = True
    each_image = "any number of labels"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._follow_answers()

    @plain_errors()
    def review(self, folder: str | Path | None = None) -> LabelView:
        """The view in which tags are seen and corrected.

        Parameters
        ----------
        folder : path, optional
            Where the results are written again after each change, as `save` writes them.
        """
        self.view = LabelView(self, folder)
        self._follow_answers()
        return self.view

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
        image = re.sub(r"^(?=\s)", "./", self.collection.ids[row])  # a cell loses a space at its start
        self._record(image, label, WORDS[answer])

    def rename(self, label: str, name: str) -> None:
        """Give a label another name, which the model then reads. Its answers go with it.

        Parameters
        ----------
        label, name : str
        """
        name = name.strip()
        others = {*self.labels, *self.log.dropped} - {label}
        if not name or self.log.names.get(key(name)) in others:
            raise ValueError("Type the new name in the box first. It must be one that no other label has or had.")
        if self.by_name:
            check_names([name])
        self._record(WHOLE_LABEL, label, f"rename to {name}")

    def drop(self, label: str) -> None:
        """Leave a label out of the results. Its answers stay in the file.

        Parameters
        ----------
        label : str
        """
        if self.labels == [label]:
            raise ValueError("The only label cannot be dropped. Rename it, or ask for other names.")
        self._record(WHOLE_LABEL, label, "drop")

    def keep(self, label: str) -> None:
        """Bring back a label that was dropped.

        Parameters
        ----------
        label : str
        """
        self._record(WHOLE_LABEL, label, "keep")

    def _record(self, image: str, label: str, answer: str) -> None:
        """The file is the one record: the model learns what it then holds, another notebook's rows included."""
        AnswerLog(self.answers_file, self.collection, [])  # a file with a fault is not added to
        append_answer(self.answers_file, image, label, answer)
        self._follow_answers()

    def _follow_answers(self) -> None:
        given = [*self.asked, *self.data.labels]
        self.log = log = AnswerLog(self.answers_file, self.collection, given)
        self.new, self.labels = self._present(self.asked), self._present(given)

        annotations = self.data.labels.rename(columns=log.name).reindex(
            range(len(self.collection)), columns=self.labels
        )
        answers = pd.DataFrame(log.answers, dtype=np.float32).reindex_like(annotations)
        before, self.Y = self.Y, answers.fillna(annotations).astype(np.float32)
        if self.model is None:
            return

        if self.labels != list(before):
            self.model = self._fitted()
        else:
            changed = self.Y.fillna(-1) != before.fillna(-1)
            for label in compress(self.labels, changed.any()):
                self.model.estimator.update(label, self.Y.loc[changed[label], label])
        if self.view:
            self.view.follow()

    def _present(self, labels: list) -> list:
        """The labels under their present names, less the dropped ones."""
        return [name for name in dict.fromkeys(map(self.log.name, labels)) if name not in self.log.dropped]

    def _notes(self) -> list[str]:
        unused = "Answers that are kept but not used, since"
        path = self.answers_file
        findings = {
            "Files that look like answers and are not read": sorted(
                {file.name for file in path.parent.glob("[Aa]nswers*.*")} - {path.name, f"{path.stem}.xlsx"}
            ),
            "New labels": self.new,
            "Dropped labels": self.log.dropped,
            f"Labels with answers in {path}": [name for name, rows in self.log.answers.items() if rows],
            f"{unused} their label is not in the job": [name for name in self.log.answers if name not in self.labels],
            f"{unused} the collection has no such image": dict.fromkeys(self.log.unmatched),
        }
        return [*self.notes, *(f"{what}: {listed(names, 50)}." for what, names in findings.items() if names)]

    def _own_batch(self) -> Batch:
        return self.collection

    def _own_predictions(self) -> Predictions:
        tagger = self.model.estimator
        probabilities = pd.DataFrame(tagger.fitted_proba(), columns=tagger.classes_)
        chosen = probabilities >= tagger.thresholds_
        return Predictions(self.collection, probabilities[self.labels], chosen[self.labels])

    def _estimate(self) -> Estimate:
        return estimate_tagging(self.data, self.source, self.counts, self.seed)

    def _fitted(self) -> Model:
        log, labels = self.log, self.labels
        counts = self.counts and self.counts.renamed(log.name)
        counts = counts and counts.select(label for label in counts.labels if label in labels)
        prevalence = {log.name(label): share for label, share in self.prevalence.items() if log.name(label) in labels}

        tagger = ZeroShotTagger(include_known=True, random_state=self.seed)
        tagger.fit(self.collection.X, self.Y, counts, self._text(labels), prevalence, self.collection.regions)
        return Model("tagging", tagger, self.data.encoder, self.new, self.data.feature_names)

    def _sections(self, predictions: Predictions) -> list[Section]:
        summary, sections = self.model.estimator.summary(), []
        if predictions.batch is not self.collection:  # findings are about the collection
            summary = summary.assign(finding="")

        for label, tags in predictions.chosen.items():
            tagged = predictions.probabilities.loc[tags, label].sort_values(ascending=False)
            if label not in self.new:  # the user's own annotations need no check
                tagged = tagged[tagged < 1]
            sections.append(Section(label, outlook(summary.loc[label], tags), tagged.map(state).to_dict()))
        return sections
