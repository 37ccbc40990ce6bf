"""The studies of `ZeroShotTagger`."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import zscore
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from zslcore.course.studies.papers import BEST_COSTAS, TAGGING_SETS
from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.few_shot import few_shot_curves, tagger_curve
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.reviewed import ReviewProtocol
from zslcore.experiments.rows import pick
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.tagging.costa import similarities
from zslcore.tagging.tagger.estimator import ZeroShotTagger
from zslcore.tagging.tagger.evidence import Evidence
from zslcore.tagging.tagger.names import NameEvidence
from zslcore.tagging.tagger.prior import Context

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


class ModelScores(BaseEstimator):
    """An image-text model's own scores: as they are, standardised over "labels", or over "images and labels"."""

    def __init__(self, standardised: str = "") -> None:
        self.standardised = standardised

    def fit(self, X: np.ndarray, Y: pd.DataFrame, text: pd.DataFrame) -> Self:
        self.classes_, self.text_ = text.index.to_numpy(), text.to_numpy()
        self.over_images_ = StandardScaler().fit(X @ self.text_.T)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = X @ self.text_.T
        if "images" in self.standardised:
            scores = self.over_images_.transform(scores)
        return zscore(scores, axis=1) if "labels" in self.standardised else scores


OURS = {"ZeroShotTagger": ZeroShotTagger()}
NAME_BASELINES = {
    "The model's scores": ModelScores(),
    "Standardised over labels": ModelScores("labels"),
    "Standardised over images and labels": ModelScores("images and labels"),
}
ANNOTATED_SHARES = (0.1, 0.2, 0.5)


def supervised(protocol: TaggingProtocol) -> pd.DataFrame:
    """The ceiling: the tagger's own learner, trained on the annotations."""
    return protocol.evaluate_supervised("Supervised kernel ridge", ZeroShotTagger(include_known=True))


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
    results = [source.evaluate(BEST_COSTAS | OURS, ["ZS75"]) for source in sources]
    return [pick(rows) for rows in (protocol.evaluate_supervised(), supervised(protocol), *results)]


def true_tags() -> list[pd.DataFrame]:
    """The quality of the yes or no: from typed lines, on one partition, and from a share of the annotations."""
    results = []
    for dataset, features in [("miniplaces", "fisher"), ("miniplaces", "deep"), ("corel5k", "fisher")]:
        data = load(dataset, "tagging", features)
        results += [DescribedProtocol(data, partitions=1, told=told).evaluate(OURS, ["ZS75"]) for told in (False, True)]

        for share in ANNOTATED_SHARES:
            partial_protocol = TaggingProtocol(data, condition=f"{share:.0%} annotated")
            hidden = np.random.default_rng(0).random(partial_protocol.Y.shape) > share
            partial_protocol.Y = partial_protocol.Y.mask(hidden)
            results.append(partial_protocol.evaluate_supervised("ZeroShotTagger", ZeroShotTagger(include_known=True)))
    return [pick(rows) for rows in results]


def from_names(dataset: str) -> list[pd.DataFrame]:
    """Labels known by name, to SigLIP: its own scores, ours, ours with more evidence, and the ceiling."""
    data = load(dataset, "tagging", "siglip")
    protocol = TaggingProtocol(data)
    results = [protocol.with_counts(None, "names").evaluate(NAME_BASELINES | OURS, ["ZS75"])]

    no_annotations = protocol.with_counts(None, "names, no annotations")
    results.append(no_annotations.evaluate_folds(OURS, "ZS75", [list(protocol.Y.columns)]))

    for at_random in (True, False):
        review = ReviewProtocol(data, at_random=at_random)
        results += [review.evaluate(OURS, ["ZS75"]), review.estimates("ZeroShotTagger")]

    lines = DescribedProtocol(data)
    lines.condition = "names and derived lines"
    results += [
        source.evaluate(OURS, ["ZS75"]) for source in (lines, protocol.with_counts(protocol.counts, "names and counts"))
    ]
    return [pick(rows) for rows in (*results, supervised(protocol))]


def tagger_ablations() -> list[pd.DataFrame]:
    """Each ingredient, on one partition, and labels described by typed lines."""
    data = load("miniplaces")
    protocol = TaggingProtocol(data, partitions=1)
    sources = [protocol, protocol.with_counts(caption_counts("captions", protocol.Y), "captions")]
    results = [source.evaluate(OURS | TAGGER_ABLATIONS, ["ZS75"]) for source in sources]
    results.append(DescribedProtocol(data, partitions=1).evaluate(OURS | BEST_COSTAS, ["ZS75"]))
    written = DescribedProtocol(data, written=WRITTEN_LINES).evaluate(OURS | BEST_COSTAS, ["12 labels"])
    counted = protocol.evaluate_folds(OURS | BEST_COSTAS, "12 labels", [list(WRITTEN_LINES)])
    return [pick(rows) for rows in (*results, written, counted)]


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    "few_shot": few_shot,
    **{f"tagger.{name}": partial(tagger, *arguments) for name, arguments in TAGGING_SETS.items()},
    **{f"tagger_names.{name}": partial(from_names, name) for name in ("miniplaces", "ucmerced")},
    "tagger_tags": true_tags,
    "tagger_variants": tagger_ablations,
}
