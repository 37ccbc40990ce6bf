"""The studies that reproduce the two papers."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.course.class_map import class_map_summary
from zslcore.course.lineups import ADAPTERS, BASE_LEARNERS, COSTA_VARIANTS, fit_family
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol, some_classes
from zslcore.experiments.rows import pick
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.numerics import unit_rows
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.spzsr import SPZSR

TRIALS = 10
BEST_COSTAS = {name: COSTA_VARIANTS[name] for name in ("Dice", "Reg P&N Dice")}
TAGGING_SETS = {
    "miniplaces": ["miniplaces"],
    "sun09": ["sun09"],
    "corel5k": ["corel5k"],
    "deep": ["miniplaces", "deep"],
}


class RawClusters(BLZSL):
    """BL-ZSL's similarities, with SP-ZSR left to cluster the raw features."""

    def decision_function(self, X: Any) -> np.ndarray:
        return self._score(super().transform(X))

    def transform(self, X: Any) -> np.ndarray:
        return unit_rows(X)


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


def sp_zsr(dataset: str, split: str, seed: int = 0) -> list[pd.DataFrame]:
    """Tables 1 to 3 and Figures 1 to 6, for every base learner."""
    protocol = RecognitionProtocol(load(dataset, "recognition", seed=seed, split=split), seed)
    models: dict = {}
    for base in BASE_LEARNERS:
        models |= fit_family(protocol, base, ADAPTERS if base in ("BL-ZSL", "JLSE") else ["SP-ZSR", "LNP"])
    results = [protocol.evaluate(models, TRIALS), protocol.supervised()]
    if seed:  # further class splits add to the tables alone
        return [pick(r).assign(split=f"random {seed}") for r in results]
    shown = ["JLSE", "JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]  # the three of the paper's figures
    figures = [protocol.precision_recall({name: models[name] for name in shown[:2]}), class_map_summary(protocol)]
    return [_without_items(r, shown) for r in results] + figures


def sp_zsr_variants() -> list[pd.DataFrame]:
    """The ablations and the two extensions, on CUB's standard split."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    models = fit_family(protocol, "BL-ZSL")
    ablations = sp_zsr_ablations(protocol, models["BL-ZSL + SP-ZSR"], trials=3)
    relaxed = SPZSR(FrozenEstimator(models["BL-ZSL"]), missing_classes=True)
    models["BL-ZSL + SP-ZSR (missing classes)"] = protocol.fit(relaxed)
    missing = protocol.batches(models, {f"{n} classes": some_classes(n, n) for n in (5, 10, 25, 50)}, draws=5)
    words = RecognitionProtocol(load("cub_word2vec", "recognition"))
    return [pick(r, metric=ACCURACY) for r in (ablations, missing, words.evaluate(fit_family(words, "BL-ZSL"), 3))]


def sp_zsr_ablations(protocol: RecognitionProtocol, model: SPZSR, trials: int) -> pd.DataFrame:
    """Vary a fitted BL-ZSL + SP-ZSR. The curves are for study: they choose nothing."""
    chosen = clone(model).set_params(base=FrozenEstimator(model.base_), **model.best_params_)
    changes: list[dict] = [
        *({"n_runs": n} for n in (1, 3, 10, 30, 100)),
        *({"n_iter": n} for n in (0, 1, 5, 20)),
        *({"lambda_s": value} for value in (0.03, 0.3, 3, 30, 300)),
        *({"lambda_t": value} for value in (0, 1, 10, 100)),
        *({"clusters_per_class": n} for n in (1, 2, 3)),
    ]
    variants = {"{}={}".format(*next(iter(change.items()))): copy(chosen).set_params(**change) for change in changes}
    variants["two validation classes"] = SPZSR(FrozenEstimator(model.base_), n_validation_classes=2)
    results = [protocol.evaluate({"BL-ZSL + SP-ZSR": protocol.fit(v)}, trials, name) for name, v in variants.items()]
    raw = copy(chosen).set_params(base=RawClusters(**model.base_.best_params_))
    results.append(protocol.evaluate({"BL-ZSL + SP-ZSR": protocol.fit(raw)}, 1, "raw features"))
    return pick(pd.concat(results, ignore_index=True))


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"costa.{name}": partial(costa, *arguments) for name, arguments in TAGGING_SETS.items()},
    **{f"sp_zsr.cub_{split}": partial(sp_zsr, "cub", split) for split in ("standard", "proposed")},
    **{f"sp_zsr.miniplaces_{seed}": partial(sp_zsr, "miniplaces", "random", seed) for seed in range(3)},
    "sp_zsr_variants": sp_zsr_variants,
}
