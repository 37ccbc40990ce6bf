"""The studies of `ZeroShotClassifier`: the benchmarks, awkward batches, its ingredients, names, and unknown images."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from zslcore.course.lineups import fit_family
from zslcore.datasets.catalogue import read
from zslcore.experiments.loading import load, with_features
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol, skewed, some_classes, some_images
from zslcore.experiments.rows import pick
from zslcore.numerics import subsample
from zslcore.recognition.classifier import mixture, prior
from zslcore.recognition.classifier.estimator import ZeroShotClassifier

ADAPTED, INDUCTIVE = "ZeroShotClassifier", "ZeroShotClassifier (one at a time)"
OUR_CLASSIFIERS = {INDUCTIVE: ZeroShotClassifier(transductive=False), ADAPTED: ZeroShotClassifier()}
SEEN_PHOTOGRAPHS = 10  # of each seen class of birds. Encoding the rest would take three times as long

WHOLE = {"all 50 classes": some_classes(50, 50)}
UNEVEN = {"5 to 10 classes": some_classes(5, 10), "skewed 20:1": skewed(20)}
SMALL = {"1 class": some_classes(1, 1)} | {f"batch of {n}": some_images(n) for n in (300, 100, 10)}
HALF_UNDESCRIBED = {"half undescribed": some_images(1000)}

# Each takes one ingredient out, by the value of its constant.
ABLATIONS = {
    "No whitening": (prior, "SHRINKAGE", 1000),
    "No prior on sizes": (mixture, "SIZE_WEIGHT", 0),
    "No neighbours": (mixture, "N_NEIGHBORS", 0),
    "Images confirm themselves": (mixture, "OWN_PULL", 0),
    "No anchor": (mixture, "ANCHOR", 0),
}


def benchmark(dataset: str, split: str, seeds: range = range(1)) -> list[pd.DataFrame]:
    """Our classifier with and without the batch, on one or more class splits."""
    results = []
    for seed in seeds:
        protocol = RecognitionProtocol(load(dataset, "recognition", seed=seed, split=split), seed)
        models = _both(protocol.fit(ZeroShotClassifier()))
        results.append(pick(protocol.score(models)))
        if dataset == "cub" and split != "random":
            results.append(protocol.generalized(OUR_CLASSIFIERS))
    return results


def batches() -> list[pd.DataFrame]:
    """Awkward batches of CUB's standard split: adapted, one at a time, and with each ingredient taken out."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    model = protocol.fit(ZeroShotClassifier())
    rival = {"BL-ZSL + SP-ZSR": fit_family(protocol, "BL-ZSL")["BL-ZSL + SP-ZSR"]}

    def measured(models: dict) -> list[pd.DataFrame]:
        return [protocol.batches(models, WHOLE, draws=1), protocol.batches(models, UNEVEN)]

    results = measured(_both(model) | rival)
    for name, change in ABLATIONS.items():
        with patch.object(*change):
            results += measured({name: protocol.fit(model) if prior in change else model})

    of_half = _both(_half_described(protocol).fit(model))
    return [*results, protocol.batches(_both(model), SMALL, draws=20), protocol.batches(of_half, HALF_UNDESCRIBED)]


def names(protocols: Callable[[], list[RecognitionProtocol]]) -> list[pd.DataFrame]:
    """With SigLIP: each way to describe the classes, beside the model's own scores and a supervised learner."""
    results = []
    for protocol in protocols():
        models = _by_source(protocol)
        models["SigLIP's own scores"] = _both(models["Names alone"])[INDUCTIVE]
        results += [protocol.score(models), protocol.supervised()]
    return [pick(rows, metric=ACCURACY) for rows in results]


def unknown() -> list[pd.DataFrame]:
    """How often `is_unknown` flags aerial scenes that are described, others, and everyday photographs."""
    results, everyday = [], load("miniplaces", "tagging", "siglip").X
    for protocol in map(_half_described, _scenes()):
        X, described = protocol.X_test, np.isin(protocol.y_test, protocol.data.attributes.index)
        groups = {"described scenes": X[described], "undescribed scenes": X[~described], "MiniPlaces": everyday}
        records = [
            {"method": source, "condition": group, "value": model.is_unknown(images).mean()}
            for source, model in _by_source(protocol).items()
            for group, images in groups.items()
        ]
        results.append(protocol.rows(records, metric="flagged as unknown"))
    return results


def _birds() -> list[RecognitionProtocol]:
    """The photographs of CUB's standard split: all of the unseen classes', and the first few of each seen class."""
    data: Any = read("cub_photos", "recognition")
    place_in_class = pd.Series(data.ids).groupby(data.y).rank()
    rows = np.flatnonzero(data.unseen | (place_in_class <= SEEN_PHOTOGRAPHS))
    data = replace(data, images=[data.images[row] for row in rows], y=data.y[rows], train=data.train[rows])
    return [RecognitionProtocol(with_features(data, "siglip"))]


def _scenes() -> list[RecognitionProtocol]:
    return [RecognitionProtocol(load("ucmerced", "recognition", "siglip", seed), seed) for seed in range(5)]


def _by_source(protocol: RecognitionProtocol) -> dict[str, Any]:
    X, y, attributes, text = protocol.X, protocol.y, protocol.attributes, protocol.text
    assert text is not None
    sources = {
        "Names alone": (None, None, None, text.drop(np.unique(y))),
        "Names and seen classes": (X, y, None, text),
        "Attributes and seen classes": (X, y, attributes),
        "Attributes, names and seen classes": (X, y, attributes, text),
    }
    return {source: ZeroShotClassifier(random_state=protocol.seed).fit(*given) for source, given in sources.items()}


def _both(model: ZeroShotClassifier) -> dict[str, Any]:
    return {INDUCTIVE: copy(model).set_params(transductive=False), ADAPTED: model}


def _half_described(protocol: RecognitionProtocol) -> RecognitionProtocol:
    """A protocol whose fits lack half of the unseen classes."""
    data, classes = protocol.data, np.unique(protocol.y_test)
    dropped = classes[subsample(len(classes), len(classes) // 2, protocol.seed)]
    return RecognitionProtocol(replace(data, attributes=data.attributes.drop(dropped)), protocol.seed)


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"classifier.cub_{split}": partial(benchmark, "cub", split) for split in ("standard", "proposed")},
    "classifier.cub_random": partial(benchmark, "cub", "random", range(5)),
    "classifier.word2vec": partial(benchmark, "cub_word2vec", "standard"),
    "classifier.miniplaces": partial(benchmark, "miniplaces", "random", range(3)),
    "classifier_batches": batches,
    "classifier_names.cub_photos": partial(names, _birds),
    "classifier_names.ucmerced": partial(names, _scenes),
    "classifier_unknown": unknown,
}
