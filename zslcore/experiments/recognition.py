"""SP-ZSR's protocol: name each image of the unseen classes, and retrieve each class's images."""

import time
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import precision_recall_curve

from zslcore.datasets.dataset import RecognitionData, random_half
from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.metrics import average_precision, class_accuracy, harmonic_mean
from zslcore.parallel import parallel_map
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.dap import DAP
from zslcore.recognition.eszsl import ESZSL
from zslcore.recognition.jlse import JLSE
from zslcore.recognition.propagation import NeighborhoodPropagation
from zslcore.recognition.spzsr import SPZSR
from zslcore.recognition.sse import SSE
from zslcore.svm import tuned_svms

BASE_LEARNERS = {"DAP": DAP, "ESZSL": ESZSL, "SSE": SSE, "JLSE": JLSE, "BL-ZSL": BLZSL}
ADAPTERS = {"SP-ZSR": SPZSR(), "SP-ZSR (simplified)": SPZSR(simplified=True), "LNP": NeighborhoodPropagation()}
ACCURACY = "accuracy over classes"
RECALL_LEVELS = np.linspace(0.1, 1, 10)


class RecognitionProtocol:
    """Fits methods on one data set's seen classes, and scores them on its unseen ones."""

    def __init__(self, data: RecognitionData, seed: int = 0) -> None:
        self.data, self.seed = data, seed
        self.y, self.y_test = data.y[data.train], data.y[data.unseen]
        self.attributes = data.attributes[data.attributes.index.isin(data.y)]
        self._fit_seconds: dict[int, float] = {}

    @property
    def X(self) -> np.ndarray:
        """The training images: a copy, which is large, and so is not kept."""
        return self.data.X[self.data.train]

    @cached_property
    def X_test(self) -> np.ndarray:
        """The images of the unseen classes."""
        return self.data.X[self.data.unseen]

    def fit(self, method: Any) -> Any:
        """Fit a copy of the method on the seen classes."""
        start = time.perf_counter()
        model = clone(method).set_params(random_state=self.seed).fit(self.X, self.y, self.attributes)
        self._fit_seconds[id(model)] = time.perf_counter() - start
        return model

    def fit_family(self, base: str, adapters: Iterable[str] = ("SP-ZSR",)) -> dict[str, Any]:
        """One of the `BASE_LEARNERS`, alone and under each of these `ADAPTERS`, by name."""
        learner = self.fit(BASE_LEARNERS[base]())
        adapted = {f"{base} + {a}": clone(ADAPTERS[a]).set_params(base=FrozenEstimator(learner)) for a in adapters}
        return {base: learner} | {name: self.fit(method) for name, method in adapted.items()}

    def evaluate(self, models: Mapping[str, Any], trials: int = 1, condition: str = "") -> pd.DataFrame:
        """Accuracy, precision and retrieval mAP, with per-class rows for the first trial.

        A trial reseeds SP-ZSR's runs; the other methods predict without chance, so they run once.
        `seconds` is the fit, less any reused base learner's, and one prediction.
        """
        results = []
        for name, model in models.items():
            seeds = range(self.seed, self.seed + (trials if isinstance(model, SPZSR) else 1))
            copies = [copy(model).set_params(random_state=seed) for seed in seeds]
            scored = with_progress(_timed_scores(copies, self.X_test), name, len(copies))
            for seed, (scores, seconds) in zip(seeds, scored, strict=True):
                summary, by_class = _measure(self.y_test, model.classes_, scores)
                seconds += self._fit_seconds.get(id(model), 0)
                records = [{"metric": metric, "value": value, "seconds": seconds} for metric, value in summary.items()]
                results.append(
                    self.rows(records + by_class * (seed == self.seed), method=name, seed=seed, condition=condition)
                )
        return pd.concat(results, ignore_index=True)

    def rows(self, records: Iterable[dict], **common: object) -> pd.DataFrame:
        """Results rows for this data set and split."""
        return result_rows(self.data, records, **{"split": self.data.split, "seed": self.seed, **common})

    def supervised(self) -> pd.DataFrame:
        """The ceiling, as in the paper's introduction: SVMs trained on half of the unseen images label the rest."""
        half, predicted = random_half(len(self.y_test), self.seed), np.empty_like(self.y_test)
        for train in (half, ~half):
            svms = tuned_svms(self.seed).fit(self.X_test[train], pd.get_dummies(self.y_test[train]))
            predicted[~train] = svms.classes_[svms.decision_function(self.X_test[~train]).argmax(axis=1)]
        values = {
            "accuracy over images": np.mean(predicted == self.y_test),
            ACCURACY: class_accuracy(self.y_test, predicted),
        }
        return self.rows(({"metric": m, "value": v} for m, v in values.items()), method="Supervised SVM")

    def precision_recall(self, models: Mapping[str, Any]) -> pd.DataFrame:
        """The paper's Figure 6: each class's best precision at ten levels of recall."""
        records = []
        for name, model in models.items():
            for label, scores in zip(model.classes_, model.decision_function(self.X_test).T, strict=True):
                precision, recall, _ = precision_recall_curve(self.y_test == label, scores)
                for level in RECALL_LEVELS:
                    value = precision[recall >= level - 1e-9].max()
                    records.append({"method": name, "item": str(label), "condition": f"{level:.1f}", "value": value})
        return self.rows(records, metric="precision at recall")

    def batches(self, models: Mapping[str, Any], kinds: Mapping[str, Callable], draws: int = 10) -> pd.DataFrame:
        """Accuracy on random parts of the test batch. Every model gets the same parts."""
        records, codes = [], np.unique(self.y_test, return_inverse=True)[1]
        for kind, choose in kinds.items():
            for seed in range(self.seed, self.seed + draws):
                rng = np.random.default_rng(seed)
                rows = choose(rng.permutation(codes.max() + 1)[codes], rng)
                for name, model in models.items():
                    start = time.perf_counter()
                    value = class_accuracy(self.y_test[rows], model.predict(self.X_test[rows]))
                    seconds = time.perf_counter() - start
                    records.append(
                        {"method": name, "condition": kind, "seed": seed, "value": value, "seconds": seconds}
                    )
        return self.rows(records, metric=ACCURACY)

    def generalized(self, methods: Mapping[str, Any]) -> pd.DataFrame:
        """Seen classes join the batch: the data set's own test images of them, or else a seeded fifth."""
        train = self.data.train
        if (train | self.data.unseen).all():
            order = pd.Series(self.data.y).sample(frac=1, random_state=self.seed)
            train = train & (order.groupby(order).cumcount().sort_index().to_numpy() % 5 != 4)
        smaller, truth, records = (
            RecognitionProtocol(replace(self.data, train=train), self.seed),
            self.data.y[~train],
            [],
        )
        is_unseen = self.data.unseen[~train]
        for name, method in methods.items():
            predicted = smaller.fit(method).predict(self.data.X[~train])
            seen, unseen = (class_accuracy(truth[rows], predicted[rows]) for rows in (~is_unseen, is_unseen))
            values = {"seen": seen, "unseen": unseen, "harmonic mean": harmonic_mean(seen, unseen)}
            records += [{"method": name, "metric": metric, "value": value} for metric, value in values.items()]
        return self.rows(records, condition="generalized")

    def reliability(self, models: Mapping[str, Any]) -> pd.DataFrame:
        """Mean confidence and accuracy in ten equally large groups of images, least confident first."""
        records = []
        for name, model in models.items():
            chances = model.predict_proba(self.X_test)
            values = {
                "confidence": chances.max(axis=1),
                "correct": model.classes_[chances.argmax(axis=1)] == self.y_test,
            }
            for tenth, rows in enumerate(np.array_split(np.argsort(values["confidence"], kind="stable"), 10), 1):
                records += [
                    {"method": name, "item": str(tenth), "metric": m, "value": v[rows].mean()}
                    for m, v in values.items()
                ]
        return self.rows(records, condition="reliability")


def _timed_scores(models: list, X: np.ndarray) -> Iterable[tuple[np.ndarray, float]]:
    def score(model: Any) -> tuple[np.ndarray, float]:
        start = time.perf_counter()
        return model.decision_function(X), time.perf_counter() - start

    return parallel_map(score, models, n_jobs=None)  # here, each trial uses all the cores itself


def _measure(truth: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> tuple[dict, list[dict]]:
    actual, named = truth[:, None] == classes, scores.argmax(axis=1)[:, None] == np.arange(len(classes))
    hits = (actual & named).sum(axis=0)
    by_class = {
        "precision": hits / np.maximum(named.sum(axis=0), 1),  # a class that is never named scores 0
        "recall": hits / actual.sum(axis=0),
        "AP": average_precision(actual, scores),
        "share of predictions": named.mean(axis=0),
    }
    summary = {"accuracy over images": hits.sum() / len(truth), ACCURACY: by_class["recall"].mean()}
    summary |= {"precision": by_class["precision"].mean(), "retrieval mAP": by_class["AP"].mean()}
    items = [
        {"metric": m, "item": str(c), "value": v}
        for m, values in by_class.items()
        for c, v in zip(classes, values, strict=True)
    ]
    return summary, items


def some_classes(fewest: int, most: int) -> Callable:
    """A kind of batch: all images of a few classes. `rank` numbers the classes in a random order."""
    return lambda rank, rng: np.flatnonzero(rank < rng.integers(fewest, most + 1))


def skewed(ratio: float) -> Callable:
    """A kind of batch: class sizes fall geometrically, from full to 1 / `ratio` of it."""

    def choose(rank: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        members = (rng.permutation(np.flatnonzero(rank == r)) for r in range(rank.max() + 1))
        return np.concatenate([m[: max(1, round(len(m) * ratio ** (-r / rank.max())))] for r, m in enumerate(members)])

    return choose


def some_images(n: int) -> Callable:
    """A kind of batch: `n` images at random."""
    return lambda rank, rng: rng.permutation(len(rank))[:n]
