"""The real-data studies behind data/results/. Each is one job, and writes one file."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from sklearn.frozen import FrozenEstimator

from zslcore.experiments.ablations import CLASSIFIER_ABLATIONS, TAGGER_ABLATIONS, sp_zsr_ablations
from zslcore.experiments.class_map import class_map_summary
from zslcore.experiments.few_shot import few_shot_curves, tagger_curve
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.recognition import (
    ACCURACY,
    ADAPTERS,
    BASE_LEARNERS,
    RecognitionProtocol,
    skewed,
    some_classes,
    some_images,
)
from zslcore.experiments.rows import pick
from zslcore.experiments.tagging import COSTA_VARIANTS, DescribedProtocol, TaggingProtocol
from zslcore.recognition.classifier import ZeroShotClassifier
from zslcore.recognition.spzsr import SPZSR
from zslcore.tagging.tagger import ZeroShotTagger

TRIALS = 10
BEST_COSTAS = {name: COSTA_VARIANTS[name] for name in ("Dice", "Reg P&N Dice")}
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


def _without_items(results: pd.DataFrame, keep: list[str]) -> pd.DataFrame:
    return results[(results["item"] == "") | results["method"].isin(keep)]


def costa(dataset: str, features: str = "fisher") -> list[pd.DataFrame]:
    """COSTA's table with the training images' counts and with captions', and the per-label comparison."""
    protocol = TaggingProtocol(load(dataset, "tagging", features))
    own, counts = protocol.evaluate(COSTA_VARIANTS), caption_counts("captions", protocol.Y)
    supervised = protocol.evaluate_supervised()
    per_label = pick(supervised, item=None)
    prevalence = per_label.assign(
        metric="prevalence", value=(100 * protocol.Y.mean()[per_label["item"]]).round(2).to_numpy()
    )
    unmentioned = prevalence[prevalence["item"].isin(counts.unmentioned)].assign(metric="not in captions")
    outside = protocol.with_counts(counts, "captions").evaluate(BEST_COSTAS)
    return [
        supervised,
        pick(own),
        pick(own, None, method="Reg P&N Dice", split="ZS75"),
        prevalence,
        unmentioned,
        pick(outside),
    ]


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


def sp_zsr(dataset: str, split: str, seed: int = 0) -> list[pd.DataFrame]:
    """Tables 1 to 3 and Figures 1 to 6, for every base learner."""
    protocol = RecognitionProtocol(load(dataset, "recognition", seed=seed, split=split), seed)
    models: dict = {}
    for base in BASE_LEARNERS:
        models |= protocol.fit_family(base, ADAPTERS if base in ("BL-ZSL", "JLSE") else ["SP-ZSR", "LNP"])
    results = [protocol.evaluate(models, TRIALS), protocol.supervised()]
    if seed:  # further class splits add to the tables alone
        return [pick(r).assign(split=f"random {seed}") for r in results]
    shown = ["JLSE", "JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]  # the three of the paper's figures
    figures = [protocol.precision_recall({name: models[name] for name in shown[:2]}), class_map_summary(protocol)]
    return [_without_items(r, shown) for r in results] + figures


def sp_zsr_variants() -> list[pd.DataFrame]:
    """The ablations and the two extensions, on CUB's standard split."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    models = protocol.fit_family("BL-ZSL")
    ablations = sp_zsr_ablations(protocol, models["BL-ZSL + SP-ZSR"], trials=3)
    relaxed = SPZSR(FrozenEstimator(models["BL-ZSL"]), missing_classes=True)
    models["BL-ZSL + SP-ZSR (missing classes)"] = protocol.fit(relaxed)
    missing = protocol.batches(models, {f"{n} classes": some_classes(n, n) for n in (5, 10, 25, 50)}, draws=5)
    words = RecognitionProtocol(load("cub_word2vec", "recognition"))
    return [pick(r, metric=ACCURACY) for r in (ablations, missing, words.evaluate(words.fit_family("BL-ZSL"), 3))]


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
    models = {name: protocol.fit(method) for name, method in OUR_CLASSIFIERS.items()} | protocol.fit_family("BL-ZSL")
    return [pick(ablations, metric=ACCURACY), protocol.batches(models, BATCHES, draws=30)]


TAGGING_SETS = {
    "miniplaces": ["miniplaces"],
    "sun09": ["sun09"],
    "corel5k": ["corel5k"],
    "deep": ["miniplaces", "deep"],
}
STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"costa.{name}": partial(costa, *arguments) for name, arguments in TAGGING_SETS.items()},
    "few_shot": few_shot,
    **{f"sp_zsr.cub_{split}": partial(sp_zsr, "cub", split) for split in ("standard", "proposed")},
    **{f"sp_zsr.miniplaces_{seed}": partial(sp_zsr, "miniplaces", "random", seed) for seed in range(3)},
    "sp_zsr_variants": sp_zsr_variants,
    **{f"tagger.{name}": partial(tagger, *arguments) for name, arguments in TAGGING_SETS.items()},
    "tagger_variants": tagger_ablations,
    **{f"classifier.cub_{split}": partial(classifier, "cub", split) for split in ("standard", "proposed")},
    "classifier.cub_random": partial(classifier, "cub", "random", seeds=range(5)),
    "classifier.word2vec": partial(classifier, "cub_word2vec", "standard"),
    "classifier.miniplaces": partial(classifier, "miniplaces", "random", seeds=range(3)),
    "classifier.deep": partial(classifier, "miniplaces", "random", "deep", range(3)),
    "classifier_variants": classifier_variants,
}
