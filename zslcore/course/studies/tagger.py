"""The studies of `ZeroShotTagger`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import zscore
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from zslcore.course.studies.papers import BEST_COSTAS, TAGGING_SETS
from zslcore.datasets.catalogue import read
from zslcore.experiments.described import DescribedProtocol
from zslcore.experiments.few_shot import few_shot_curves
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.reviewed import review
from zslcore.experiments.rows import pick, result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.features.cache import cached_features, make_encoder
from zslcore.metrics import average_precision, f1
from zslcore.numerics import subsample
from zslcore.tagging.tagger.estimator import ZeroShotTagger

OURS = {"ZeroShotTagger": ZeroShotTagger()}
ABSENT_NAMES = [
    "giraffe", "birthday cake", "fireworks", "submarine", "tiger", "volcano", "penguin", "astronaut", "dinosaur",
    "saxophone", "jellyfish", "hot air balloon", "elephant", "chess board", "pineapple", "zebra",
]  # fmt: skip
FOLDER_IMAGES = 600


class StandardisedScores(BaseEstimator):
    """An image-text model's own scores, standardised over the images and then over the names."""

    def fit(self, X: np.ndarray, Y: pd.DataFrame, text: pd.DataFrame) -> Self:
        self.classes_, self.text_ = text.index.to_numpy(), text.to_numpy()
        self.over_images_ = StandardScaler().fit(X @ self.text_.T)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return zscore(self.over_images_.transform(X @ self.text_.T), axis=1)


def supervised(protocol: TaggingProtocol) -> pd.DataFrame:
    """The ceiling: the tagger's own learner, trained on the annotations."""
    return protocol.evaluate_supervised("Supervised kernel ridge", ZeroShotTagger(include_known=True))


def few_shot() -> list[pd.DataFrame]:
    """The paper's few-shot curves."""
    protocol = TaggingProtocol(load("miniplaces"))
    return [few_shot_curves(protocol, outside=caption_counts("captions", protocol.Y))]


def from_counts(dataset: str) -> list[pd.DataFrame]:
    """The tagger beside COSTA, under each source of counts."""
    protocol = TaggingProtocol(load(dataset))
    captions = protocol.with_counts(caption_counts("captions", protocol.Y), "captions")
    sources = [protocol, protocol.counted_elsewhere(), captions, DescribedProtocol(protocol.data, partitions=1)]
    results = [source.evaluate(BEST_COSTAS | OURS, ["ZS75"]) for source in sources]
    return [pick(rows) for rows in (protocol.evaluate_supervised(), supervised(protocol), *results)]


def with_known_labels(dataset: str) -> list[pd.DataFrame]:
    """Names where the other labels are annotated: alone, with a line, with counts, and the ceiling."""
    protocol = TaggingProtocol(load(dataset, "tagging", "siglip"), partitions=1)
    names = protocol.with_counts(None, "names").evaluate({"Standardised scores": StandardisedScores()} | OURS, ["ZS75"])
    more = [source.evaluate(OURS, ["ZS75"]) for source in (DescribedProtocol(protocol.data, partitions=1), protocol)]
    return [pick(rows) for rows in (names, *more, supervised(protocol))]


def from_names(dataset: str, features: str, most: int = 10_000) -> list[pd.DataFrame]:
    """A folder of test images with no annotation, tagged from the set's names and from names that it lacks."""
    data, encoder = read(dataset, "tagging"), make_encoder(features)
    rows = np.flatnonzero(~data.train)
    rows = rows[subsample(len(rows), most, seed=0)]
    X, regions, _ = cached_features(encoder, [data.images[row] for row in rows], regions=True)
    truth = data.labels.iloc[rows]
    text, k = encoder.transform_text([*truth, *ABSENT_NAMES]), truth.shape[1]

    def measured(method: str, tagger: Any) -> list[dict]:
        chances = tagger.fitted_proba()
        tags, reported = chances >= tagger.thresholds_, tagger.summary()["finding"] != ""
        values = {
            "mAP": np.nanmean(average_precision(truth, chances[:, :k])),
            "F1": np.nanmean(f1(truth, tags[:, :k])),
            "tagged with an absent name": tags[:, k:].mean(),
            "absent names reported": reported[k:].mean(),
            "present names reported": reported[:k][truth.any()].mean(),
        }
        return [{"method": method, "metric": metric, "value": value} for metric, value in values.items()]

    own_map = np.nanmean(average_precision(truth, X @ text[:k].to_numpy().T))
    records = [{"method": "The model's scores", "metric": "mAP", "value": own_map}]
    records += measured("Whole images only", ZeroShotTagger().fit(X, text=text))
    tagger = ZeroShotTagger().fit(X, text=text, regions=regions)
    records += measured("ZeroShotTagger", tagger)
    review(tagger, pd.DataFrame(0, truth.index, ABSENT_NAMES), 5)
    records += measured("After answers", review(tagger, truth))
    condition = f"{len(rows):,} photographs"
    return [result_rows(data, records, split="test images", condition=condition, seed=0).assign(features=features)]


def two_models() -> list[pd.DataFrame]:
    """SigLIP and SigLIP 2 on the same folders."""
    return [
        from_names(dataset, features, FOLDER_IMAGES)[0] for dataset in PHOTOGRAPHS for features in ("siglip", "siglip2")
    ]


PHOTOGRAPHS = ("voc", "miniplaces", "ucmerced")
STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    "few_shot": few_shot,
    **{f"tagger.{name}": partial(from_counts, name) for name in TAGGING_SETS if name != "deep"},
    **{f"tagger_names.{name}": partial(from_names, name, "siglip") for name in PHOTOGRAPHS},
    **{f"tagger_known.{name}": partial(with_known_labels, name) for name in ("miniplaces", "ucmerced")},
    "tagger_models": two_models,
}
