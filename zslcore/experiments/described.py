"""The tagging protocol for labels that are known only by a typed line."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.dataset import TaggingData
from zslcore.tagging.cooccurrence import Cooccurrence


class DescribedProtocol(TaggingProtocol):
    """Unseen labels are known only by a line such as "stove, cupboard, not sky".

    Unless they are written, the lines are made up as a well-informed user would: from the known labels that go
    most, and least, with the unseen one in the training images.

    Parameters
    ----------
    data, seed, partitions
        As for `TaggingProtocol`.
    n_for, n_against : int, default 3 and 1
        How many known labels a made-up line names, without and with "not".
    written : dict of str to str, optional
        Lines by label, which then form the only fold.
    told : bool, default False
        Whether a method that takes `prevalence` is told each unseen label's share of the training images.
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, n_for: int = 3, n_against: int = 1,
        written: Mapping[str, str] | None = None, told: bool = False,
    ) -> None:  # fmt: skip
        condition = ("written lines" if written else "derived lines") + (", told prevalence" if told else "")
        super().__init__(data, seed, partitions, condition=condition)
        self.n_for, self.n_against, self.written, self.told = n_for, n_against, written, told
        self.correlation = pd.DataFrame(self.counts.correlations(), self.counts.labels, self.counts.labels)

    def folds(self, split: str) -> list[list]:
        return [list(self.written)] if self.written else super().folds(split)

    def evidence(self, unseen: list) -> dict[str, Any]:
        def describe(label: str) -> list[str]:
            ranked = self.correlation[label].drop(unseen).sort_values(ascending=False, kind="stable").index
            against = ranked[self.n_for :][::-1][: self.n_against]
            return [*ranked[: self.n_for], *(f"not {name}" for name in against)]

        lines: Mapping = self.written or {label: describe(label) for label in unseen}
        counts = Cooccurrence.from_descriptions(lines, self.Y.drop(columns=unseen))
        prevalence = self.Y[unseen].mean().to_dict() if self.told else None
        return super().evidence(unseen) | {"counts": counts, "prevalence": prevalence}
