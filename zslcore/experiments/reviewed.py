"""The tagging protocol with a reviewer, who answers questions about training images from their true labels."""

from typing import Any

import numpy as np
import pandas as pd

from zslcore.experiments.rows import result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.readers.dataset import TaggingData


class ReviewProtocol(TaggingProtocol):
    """Each unseen label starts from its name, and gets answers a few at a time through the tagger's `update`.

    Parameters
    ----------
    data : data set
        What `load` returns for tagging, with an image-text model's features.
    seed : int, default 0
        Draws the groups of labels, and the random images.
    partitions : int, default 3
        In how many ways the labels are split into groups.
    rounds, per_round : int, default 4 and 5
        How often each label is reviewed, and on how many images.
    at_random : bool, default False
        Whether to ask about random images, in place of those from `to_review`.
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, rounds: int = 4, per_round: int = 5,
        at_random: bool = False,
    ) -> None:  # fmt: skip
        condition = f"names, {rounds * per_round} {'random' if at_random else 'picked'} answers"
        super().__init__(data, seed, partitions, condition=condition)
        self.counts, self.rounds, self.per_round, self.at_random = None, rounds, per_round, at_random
        self._estimates: list[dict] = []

    def fit(self, method: Any, unseen: list) -> Any:
        """Fit a copy of the tagger, and review its unseen labels.

        Parameters
        ----------
        method : ZeroShotTagger
            Unfitted.
        unseen : list of labels
            Those that it knows by name alone.
        """
        tagger = super().fit(method, unseen)
        for label in unseen:
            truth = self.Y[label].reset_index(drop=True)
            shuffled = np.random.default_rng([self.seed, *str(label).encode()]).permutation(len(truth))
            for random_rows in shuffled[: self.rounds * self.per_round].reshape(self.rounds, -1):
                rows = random_rows if self.at_random else tagger.to_review(label, self.per_round)
                tagger.update(label, truth[rows])
            self._check_estimate(tagger, label, truth)
        return tagger

    def estimates(self, method: str) -> pd.DataFrame:
        """How well the taggers fitted so far knew the precision of their own tags on the unanswered training images.

        Parameters
        ----------
        method : str
            What the results call them.
        """
        records = [{"metric": name, "value": value} for name, value in pd.DataFrame(self._estimates).mean().items()]
        return result_rows(self.data, records, method=method, split="ZS75", condition=self.condition, seed=self.seed)

    def _check_estimate(self, tagger: Any, label: Any, truth: pd.Series) -> None:
        ranking, expected = tagger.ranking(label), tagger.summary().loc[label]
        tagged = ranking.index[ranking["tag"] & ranking["answer"].isna()]
        if len(tagged):
            precision = truth[tagged].mean()
            self._estimates.append(
                {
                    "precision": precision,
                    "expected precision": expected["precision"],
                    "error of the expected precision": abs(expected["precision"] - precision),
                    "error of the share of yes": abs(ranking["answer"].mean() - precision),
                    "within the 90% range": expected["precision low"] <= precision <= expected["precision high"],
                }
            )
