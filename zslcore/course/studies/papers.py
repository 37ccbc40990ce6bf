"""The studies that reproduce the two papers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.course.lineups import ADAPTERS, BASE_LEARNERS, COSTA_VARIANTS, TRANSDUCTIVE_RIVALS, fit_family
from zslcore.experiments.loading import caption_counts, load
from zslcore.experiments.recognition import ACCURACY, RecognitionProtocol, some_classes
from zslcore.experiments.rows import KEYS, pick
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.numerics import unit_rows
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.spzsr import SPZSR

TRIALS = 10  # on CUB's standard split, the paper's own setting
FEWER_TRIALS = 3  # elsewhere
CLASS_SPLITS = 3  # of a data set that has no split of its own
SHOWN = ["JLSE", "JLSE + SP-ZSR", "BL-ZSL + SP-ZSR"]  # the three methods of Tables 2 and 3
BEST_COSTAS = {name: COSTA_VARIANTS[name] for name in ("Dice", "Reg P&N Dice")}
TAGGING_SETS = {
    "miniplaces": ["miniplaces"],
    "sun09": ["sun09"],
    "corel5k": ["corel5k"],
    "ucmerced": ["ucmerced"],
    "deep": ["miniplaces", "deep"],
}


class RawClusters(BLZSL):
    """BL-ZSL's similarities, with SP-ZSR left to cluster the raw features."""

    def decision_function(self, X: Any) -> np.ndarray:
        return self.similarity(super().transform(X))

    def transform(self, X: Any) -> np.ndarray:
        return unit_rows(X)


def costa(dataset: str, features: str | None = None) -> list[pd.DataFrame]:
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


def _settled(model: SPZSR, **changes: Any) -> SPZSR:
    """An unfitted copy that keeps the fitted base learner and the chosen lambdas, so that only its runs are new."""
    return clone(model).set_params(**{"base": FrozenEstimator(model.base_)} | model.best_params_ | changes)


def sp_zsr(
    dataset: str,
    split: str,
    seed: int = 0,
    features: str | None = None,
    trials: int = FEWER_TRIALS,
    figures: bool = False,
) -> list[pd.DataFrame]:
    """Tables 1 to 3 for every method, and the rows behind Figures 1 to 6.

    Each method is fitted once. A trial draws SP-ZSR's hundred runs afresh.
    """
    protocol = RecognitionProtocol(load(dataset, "recognition", features, seed, split), seed)
    models = {name: protocol.fit(rival()) for name, rival in TRANSDUCTIVE_RIVALS.items()}
    for base in BASE_LEARNERS:
        models |= fit_family(protocol, base, ADAPTERS if base in ("BL-ZSL", "JLSE") else ["SP-ZSR"])

    repeated = {name: _settled(model) for name, model in models.items() if isinstance(model, SPZSR)}
    once = {name: model for name, model in models.items() if name not in repeated}
    rows = pd.concat([protocol.score(once), protocol.evaluate(repeated, trials), protocol.supervised()])

    results = [pick(rows), _mean_over_trials(pick(rows, None, method=SHOWN))]
    if figures:
        curves = protocol.precision_recall({name: models[name] for name in SHOWN[:2]})
        results += [curves]
    return [part.assign(split=f"{split} {seed}" if seed else split) for part in results]


def _mean_over_trials(by_class: pd.DataFrame) -> pd.DataFrame:
    """One row for each method, metric and class. Their mean over the classes is still the summary's over the trials."""
    alike = [key for key in KEYS if key != "seed"]
    mean = by_class.groupby(alike)["value"].transform("mean").round(2)
    return by_class.assign(value=mean).drop_duplicates(alike)


def sp_zsr_variants() -> list[pd.DataFrame]:
    """The ablations and the two extensions, on CUB's standard split."""
    protocol = RecognitionProtocol(load("cub", "recognition"))
    models = fit_family(protocol, "BL-ZSL")
    ablations = _ablations(protocol, models["BL-ZSL + SP-ZSR"])

    relaxed = SPZSR(FrozenEstimator(models["BL-ZSL"]), missing_classes=True)
    models["BL-ZSL + SP-ZSR (missing classes)"] = protocol.fit(relaxed)
    missing = protocol.batches(models, {f"{n} classes": some_classes(n, n) for n in (5, 10, 25, 50)}, draws=3)

    words = RecognitionProtocol(load("cub_word2vec", "recognition"))
    return [pick(r, metric=ACCURACY) for r in (ablations, missing, words.score(fit_family(words, "BL-ZSL")))]


def _ablations(protocol: RecognitionProtocol, model: SPZSR) -> pd.DataFrame:
    """Vary a fitted BL-ZSL + SP-ZSR, one setting at a time. The curves are for study: they choose nothing."""
    levels: dict[str, list] = {
        "n_runs": [1, 3, 10, 30, 100],
        "n_iter": [0, 1, 5, 20],
        "lambda_s": [0.03, 0.3, 3, 30, 300],
        "lambda_t": [0, 1, 10, 100],
        "clusters_per_class": [1, 2, 3],
    }
    variants = {f"{name}={level}": _settled(model, **{name: level}) for name in levels for level in levels[name]}

    on_two_classes = SPZSR(FrozenEstimator(model.base_), n_validation_classes=2)
    raw = protocol.fit(RawClusters(**model.base_.best_params_))
    variants["two validation classes"] = _settled(protocol.fit(on_two_classes))
    variants["all dimensions"] = _settled(model, n_components=None)
    variants["raw features"] = _settled(model, base=FrozenEstimator(raw))

    rows = [protocol.evaluate({"BL-ZSL + SP-ZSR": variant}, FEWER_TRIALS, name) for name, variant in variants.items()]
    return pd.concat(rows, ignore_index=True)


STUDIES: dict[str, Callable[[], list[pd.DataFrame]]] = {
    **{f"costa.{name}": partial(costa, *arguments) for name, arguments in TAGGING_SETS.items()},
    "sp_zsr.cub_standard": partial(sp_zsr, "cub", "standard", trials=TRIALS, figures=True),
    "sp_zsr.cub_proposed": partial(sp_zsr, "cub", "proposed"),
    "sp_zsr.cub_photos": partial(sp_zsr, "cub_photos", "standard", features="deep"),
    **{
        f"sp_zsr.{dataset}_{seed}": partial(sp_zsr, dataset, "random", seed, features, figures=seed == 0)
        for dataset, features in [("miniplaces", "fisher"), ("ucmerced", "deep")]
        for seed in range(CLASS_SPLITS)
    },
    "sp_zsr_variants": sp_zsr_variants,
}
