"""The studies of `ZeroShotTagger`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from zslcore.course.studies.papers import BEST_COSTAS, TAGGING_SETS
from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.few_shot import few_shot_curves, tagger_curve
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.rows import pick
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.tagging.costa import similarities
from zslcore.tagging.evidence import Evidence
from zslcore.tagging.names import NameEvidence
from zslcore.tagging.prior import Context
from zslcore.tagging.tagger import ZeroShotTagger

# Model-written from general knowledge, without a look at the counts.
WRITTEN_LINES = {
    "sink": "faucet, countertop, mirror, not sky",
    "pillow": "bed, night table, not sky",
    "car": "road, building, sidewalk, not wall",
    "sofa": "coffee table, cushion, armchair, not sky",
    "mountain": "sky, rocks, not ceiling",
    "stove": "cabinet, extractor hood, worktop, not sky",
    "grass": "tree, sky, not floor",
    "toilet": "towel, washbasin, not sky",
    "chair": "table, floor, not sky",
    "streetlight": "road, building, not ceiling",
    "curtain": "window, bed, not sky",
    "books": "shelves, desk, not sky",
}


class DiceTagger(ZeroShotTagger):
    """The tagger, guessing with COSTA's Dice weights in place of the logistic model."""

    def _weigh_context(self, evidence: Evidence, Z: np.ndarray, names: NameEvidence) -> Context:
        assert evidence.counts is not None
        known, k = evidence.known, Z.shape[1]
        dice = similarities(evidence.counts.select([*known.columns, *evidence.targets]))[0, k:, :k]
        weights = dice * known.std(ddof=0).to_numpy()
        # Dice's votes have no scale of their own, so they get the spread of the logistic model's log odds.
        context = super()._weigh_context(evidence, Z, names)
        scale = (Z @ context.weights.T).std(axis=0) / np.maximum((Z @ weights.T).std(axis=0), 1e-12)
        return context._replace(weights=weights * scale[:, None])


TAGGER_ABLATIONS = {
    "Dice guesses": DiceTagger(),
    "Linear learner": ZeroShotTagger(linear=True),
    "Counts not translated": ZeroShotTagger(translate=False),
}


def few_shot() -> list[pd.DataFrame]:
    """The few-shot curves, with the tagger on the same examples up to eight positives."""
    protocol = TaggingProtocol(load("miniplaces"))
    return [few_shot_curves(protocol, outside=caption_counts("captions", protocol.Y)), tagger_curve(protocol)]


def tagger(dataset: str, features: str = "fisher") -> list[pd.DataFrame]:
    """The tagger beside COSTA, under each source of counts."""
    protocol = TaggingProtocol(load(dataset, "tagging", features))
    sources = [
        protocol,
        protocol.counted_elsewhere(),
        protocol.with_counts(caption_counts("captions", protocol.Y), "captions"),
    ]
    methods = BEST_COSTAS | {"ZeroShotTagger": ZeroShotTagger()}
    own_learner = protocol.evaluate_supervised("Supervised kernel ridge", ZeroShotTagger(include_known=True))
    return [
        pick(r)
        for r in (protocol.evaluate_supervised(), own_learner, *(s.evaluate(methods, ["ZS75"]) for s in sources))
    ]


def tagger_ablations() -> list[pd.DataFrame]:
    """Each ingredient, on one partition, and labels described by typed lines."""
    data = load("miniplaces")
    protocol, ours = TaggingProtocol(data, partitions=1), {"ZeroShotTagger": ZeroShotTagger()}
    sources = [protocol, protocol.with_counts(caption_counts("captions", protocol.Y), "captions")]
    results = [source.evaluate(ours | TAGGER_ABLATIONS, ["ZS75"]) for source in sources]
    results.append(DescribedProtocol(data, partitions=1).evaluate(ours | BEST_COSTAS, ["ZS75"]))
    written = DescribedProtocol(data, written=WRITTEN_LINES).evaluate(ours | BEST_COSTAS, ["12 labels"])
    counted = protocol.evaluate_folds(ours | BEST_COSTAS, "12 labels", [list(WRITTEN_LINES)])
    return [pick(r) for r in (*results, written, counted)]


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    "few_shot": few_shot,
    **{f"tagger.{name}": partial(tagger, *arguments) for name, arguments in TAGGING_SETS.items()},
    "tagger_variants": tagger_ablations,
}
