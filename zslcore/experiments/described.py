"""The tagging protocol for labels that are known only by a typed line."""

from collections.abc import Mapping
from typing import Any

from zslcore.datasets.dataset import TaggingData
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.tagging.cooccurrence import Cooccurrence


class DescribedProtocol(TaggingProtocol):
    """Unseen labels are known only by a line such as "stove, cupboard, not sky".

    The lines are `written`, which then form the only fold. Otherwise they are made up as a
    well-informed user would: the known labels that go most, and least, with it in the training images.
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, n_for: int = 3, n_against: int = 1,
        written: Mapping[str, str] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(data, seed, partitions, condition="written lines" if written else "derived lines")
        self.n_for, self.n_against, self.written = n_for, n_against, written
        self.correlation = self.Y.corr().fillna(0)

    def folds(self, split: str) -> list[list]:
        return [list(self.written)] if self.written else super().folds(split)

    def evidence(self, unseen: list) -> dict[str, Any]:
        def describe(label: str) -> list[str]:
            ranked = self.correlation[label].drop(unseen).sort_values(ascending=False, kind="stable").index
            against = ranked[self.n_for :][::-1][: self.n_against]
            return [*ranked[: self.n_for], *(f"not {name}" for name in against)]

        lines: Mapping = self.written or {label: describe(label) for label in unseen}
        return super().evidence(unseen) | {"counts": Cooccurrence.from_descriptions(lines, self.Y.drop(columns=unseen))}
