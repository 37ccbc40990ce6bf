"""The tagging protocol for labels that are known only by a typed line."""

from typing import Any

import pandas as pd

from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.dataset import TaggingData
from zslcore.tagging.cooccurrence import Cooccurrence


class DescribedProtocol(TaggingProtocol):
    """Unseen labels are known only by a line such as "stove, cupboard, not sky".

    The lines are made up as a well-informed user would: from the known labels that go most, and least, with the
    unseen one in the training images.

    Parameters
    ----------
    data, seed, partitions
        As for `TaggingProtocol`.
    n_for, n_against : int, default 3 and 1
        How many known labels a line names, without and with "not".
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, n_for: int = 3, n_against: int = 1
    ) -> None:
        super().__init__(data, seed, partitions, condition="derived lines")
        self.n_for, self.n_against = n_for, n_against
        self.correlation = pd.DataFrame(self.counts.correlations(), self.counts.labels, self.counts.labels)

    def evidence(self, unseen: list) -> dict[str, Any]:
        def describe(label: str) -> list[str]:
            ranked = self.correlation[label].drop(unseen).sort_values(ascending=False, kind="stable").index
            against = ranked[self.n_for :][::-1][: self.n_against]
            return [*ranked[: self.n_for], *(f"not {name}" for name in against)]

        lines = {label: describe(label) for label in unseen}
        counts = Cooccurrence.from_descriptions(lines, self.annotations.drop(columns=unseen))
        return super().evidence(unseen) | {"counts": counts}
