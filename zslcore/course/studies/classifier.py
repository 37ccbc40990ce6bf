"""The studies of `ZeroShotClassifier`."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from zslcore.course.lineups import fit_family
from zslcore.experiments.loading import load
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol, skewed, some_classes, some_images
from zslcore.experiments.rows import pick
from zslcore.recognition.classifier import ZeroShotClassifier

OUR_CLASSIFIERS = {
    "ZeroShotClassifier (one at a time)": ZeroShotClassifier(transductive=False),
    "ZeroShotClassifier": ZeroShotClassifier(),
}
BATCHES = {
    "5 to 10 classes": some_classes(5, 10),
    "25 classes": some_classes(25, 25),
    "1 class": some_classes(1, 1),
    "skewed 20:1": skewed(20),
    **{f"batch of {n}": some_images(n) for n in (1, 3, 10, 30, 100)},
}
CLASSIFIER_ABLATIONS: dict = {}


def classifier(dataset: str, split: str, features: str = "fisher", seeds: range = range(1)) -> list[pd.DataFrame]:
    """Our classifier with and without the batch, on one or more class splits."""
    results = []
    for seed in seeds:
        protocol = RecognitionProtocol(load(dataset, "recognition", features, seed, split), seed)
        models = {name: protocol.fit(method) for name, method in OUR_CLASSIFIERS.items()}
        results.append(pick(protocol.evaluate(models)))
        if dataset == "cub" and split != "random":
            general = {
                name: ZeroShotClassifier(m.transductive, generalized=True) for name, m in OUR_CLASSIFIERS.items()
            }
            results += [protocol.reliability(models), protocol.generalized(general)]
    return results


def classifier_variants() -> list[pd.DataFrame]:
    """Each ingredient, and awkward batches beside SP-ZSR, on CUB's standard split."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    ablations = protocol.evaluate({name: protocol.fit(method) for name, method in CLASSIFIER_ABLATIONS.items()})
    models = {name: protocol.fit(method) for name, method in OUR_CLASSIFIERS.items()} | fit_family(protocol, "BL-ZSL")
    return [pick(ablations, metric=ACCURACY), protocol.batches(models, BATCHES, draws=30)]


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"classifier.cub_{split}": partial(classifier, "cub", split) for split in ("standard", "proposed")},
    "classifier.cub_random": partial(classifier, "cub", "random", seeds=range(5)),
    "classifier.word2vec": partial(classifier, "cub_word2vec", "standard"),
    "classifier.miniplaces": partial(classifier, "miniplaces", "random", seeds=range(3)),
    "classifier.deep": partial(classifier, "miniplaces", "random", "deep", range(3)),
    "classifier_variants": classifier_variants,
}
