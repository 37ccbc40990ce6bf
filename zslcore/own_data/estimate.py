"""New labels on a user's data: their counts, and an estimate that describes held-out labels alike."""

from dataclasses import replace

import numpy as np
import pandas as pd

from zslcore.datasets.dataset import TaggingData
from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.rows import pick, result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.new_labels import Captions, NewLabels, PartialCounts, TypedLines
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.tagging.imputation import complete_counts
from zslcore.tagging.tagger import ZeroShotTagger
from zslcore.tagging.typed_lines import parse_description


def counts_from(source: NewLabels, Y: pd.DataFrame) -> Cooccurrence:
    """The counts of Y's labels and the new ones, from whatever the user gave."""
    if isinstance(source, TypedLines):
        return Cooccurrence.from_descriptions(source.lines, Y)
    if isinstance(source, PartialCounts):
        return complete_counts(source.together, source.totals, Y.drop(columns=source.totals.index, errors="ignore"))
    with quiet_about_unmentioned():
        if isinstance(source, Captions):
            return Cooccurrence.from_texts(source.texts, list(dict.fromkeys([*Y.columns, *source.names])))
        counts = Cooccurrence.from_hit_counts(source.table)
    labels = list(dict.fromkeys([*Y.columns, *counts.labels]))
    return Cooccurrence(labels, counts.to_frame().reindex(index=labels, columns=labels, fill_value=0), counts.total)


class _PartlyCounted(TaggingProtocol):
    """Held-out labels are counted on as many images, and against as many labels, as the user's were."""

    def __init__(self, data: TaggingData, seed: int, model: PartialCounts) -> None:
        super().__init__(data, seed, partitions=1, condition=model.kind)
        self.n_images, self.n_labels = int(np.ceil(model.totals.median())), model.together.count(axis=1).median()

    def evidence(self, unseen: list) -> dict:
        known, shuffled = self.Y.drop(columns=unseen), self.Y.sample(frac=1, random_state=self.seed)
        counted = {label: known.loc[shuffled.index[shuffled[label] == 1][: self.n_images]] for label in unseen}
        together = pd.DataFrame({label: rows.sum() for label, rows in counted.items()}).T
        totals = pd.Series({label: max(len(rows), 1) for label, rows in counted.items()})
        return super().evidence(unseen) | {
            "counts": complete_counts(
                together.where(together.rank(axis=1, method="first", ascending=False) <= self.n_labels), totals, known
            )
        }


def estimate_tagging(
    data: TaggingData, source: NewLabels | None, counts: Cooccurrence | None, seed: int = 0
) -> pd.DataFrame | None:
    """mAP on held-out images: for known labels, and for labels held out and described like the new ones.

    `counts` are the source's. None when the data is too thin to hold anything out.
    """
    labels, train = data.labels, data.train
    usable = (labels.notna().mean() >= 0.5) & (labels[train].nunique() == 2) & (labels[~train] == 1).any()
    if usable.sum() < 2:
        return None
    data = replace(data, labels=labels.loc[:, usable])
    if isinstance(source, TypedLines):
        signs = pd.DataFrame([parse_description(name, line, labels.columns) for name, line in source.lines.items()])
        n_for, n_against = (int(np.ceil((signs == sign).sum(axis=1).median())) for sign in (1, -1))
        protocol: TaggingProtocol = DescribedProtocol(data, seed, 1, n_for, n_against)
    elif isinstance(source, PartialCounts):
        protocol = _PartlyCounted(data, seed, source)
    elif source is not None and counts is not None:
        protocol = TaggingProtocol(data, seed, 1, counts.select(data.labels.columns), source.kind)
    else:
        protocol = TaggingProtocol(data, seed, 1)
    chance = result_rows(
        data, [{"value": protocol.Y_test.mean().mean()}], method="Chance", split="SUB", metric="mAP", seed=seed
    )
    annotated = protocol.with_counts(protocol.counts, "ground truth")
    results = [chance, annotated.evaluate_supervised("Known labels", ZeroShotTagger(include_known=True))]
    if source is not None and (protocol.counts.singles > 0).sum() >= 4:
        mentioned = set(data.labels) - set(protocol.counts.unmentioned)
        folds = [fold for fold in protocol.folds("ZS75") if mentioned - set(fold)]
        results.append(protocol.evaluate_folds({"Held-out labels": ZeroShotTagger()}, "ZS75", folds))
    return pick(pd.concat(results, ignore_index=True))
