"""COSTA's protocol: mAP on the test images, over labels that take turns at being unseen."""

import time
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.datasets.dataset import TaggingData
from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.metrics import average_precision
from zslcore.svm import LinearSVMs, joint_scores, tuned_svms
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.tagging.costa import COSTA

COSTA_VARIANTS = {
    "Attributes (binary)": COSTA("binary", negatives=False, regression=False),
    "Normalized": COSTA("normalized", negatives=False, regression=False),
    "Square root": COSTA("sqrt", negatives=False, regression=False),
    "Dice": COSTA(negatives=False, regression=False),
    "P&N Dice": COSTA(regression=False),
    "Reg P&N Dice (shared)": COSTA(regression="shared"),
    "Reg P&N Dice": COSTA(),
}
GROUPS = {"ZS95": 20, "ZS75": 4, "ZS50": 2}
MOST_L1O_LABELS = 320  # L1O solves a regression for each label, so its cost grows with their fourth power


class TaggingProtocol:
    """Runs methods on one data set, fitting the known labels' SVMs once for all of them.

    The counts are the training images' unless others are given. `condition` names them in the results.
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, counts: Cooccurrence | None = None,
        condition: str = "ground truth",
    ) -> None:  # fmt: skip
        self.data, self.seed, self.partitions, self.condition = data, seed, partitions, condition
        # The paper's methods have no notion of "not annotated", so for training it counts as absent.
        # The copy joins the columns into one block, which the many folds slice much faster.
        self.Y, self.Y_test = data.labels[data.train].fillna(0).copy(), data.labels[~data.train]
        self.X, self.X_test = data.X[data.train], data.X[~data.train]
        self.counts = Cooccurrence.from_labels(self.Y) if counts is None else counts
        self._svms: dict[Any, LinearSVMs] = {}

    def with_counts(self, counts: Cooccurrence, condition: str) -> "TaggingProtocol":
        """The same images and SVMs, with counts from another source."""
        other = copy(self)
        other.counts, other.condition = counts, condition
        return other

    def counted_elsewhere(self) -> "TaggingProtocol":
        """Train on half of the training images, and count in the other half."""
        kept = ~self.data.train | (np.random.default_rng(self.seed).random(len(self.data.train)) < 0.5)
        counts = Cooccurrence.from_labels(self.data.labels[~kept].fillna(0))
        data = replace(self.data, X=self.data.X[kept], labels=self.data.labels[kept], train=self.data.train[kept])
        vars(data)["fingerprint"] = self.data.fingerprint
        return TaggingProtocol(data, self.seed, self.partitions, counts, "other images")

    def folds(self, split: str) -> list[list]:
        """The groups of labels that are unseen together. Each partition has every label in one group."""
        labels = sorted(self.Y.columns, key=lambda name: str(name).casefold())
        if split == "L1O":
            return [[label] for label in labels]
        if split not in GROUPS:
            raise ValueError(f"split must be L1O, ZS95, ZS75 or ZS50, not {split!r}.")
        partitions = 1 if split == "ZS95" else self.partitions
        orders = [np.random.default_rng([self.seed, p]).permutation(len(labels)) for p in range(partitions)]
        groups = (order[g :: GROUPS[split]] for order in orders for g in range(GROUPS[split]))
        return [[labels[i] for i in group] for group in groups if len(group)]

    def features(self, unseen: list) -> tuple[np.ndarray, np.ndarray]:
        """Training and test features, less any that are detectors of the unseen labels."""
        kept = ~self.Y.columns.isin(unseen) if self.data.detectors else slice(None)
        return self.X[:, kept], self.X_test[:, kept]

    def svms(self, unseen: list) -> LinearSVMs:
        """Every label's SVM, with C chosen by the cross-validation scores of the known labels alone."""
        key, X = tuple(unseen) if self.data.detectors else (), self.features(unseen)[0]
        if key not in self._svms:
            self._svms[key] = tuned = tuned_svms(self.seed).fit(X, self.Y)
            self._svms[key, tuned.C_] = tuned
        tuned = self._svms[key]
        C = float(np.unique(tuned.C)[tuned.cv_scores_[:, ~self.Y.columns.isin(unseen)].sum(axis=1).argmax()])
        if (key, C) not in self._svms:
            self._svms[key, C] = clone(tuned).set_params(C=C).fit(X, self.Y)
        return self._svms[key, C]

    def counts_for(self, unseen: list) -> Cooccurrence:
        """What a method is told about these labels."""
        return self.counts

    def fit(self, method: Any, unseen: list) -> Any:
        """Fit a copy of a zero-shot method that sees these labels only in the counts."""
        method, rows = clone(method), slice(None)
        if isinstance(method, COSTA) and method.svm is None:
            method.set_params(svm=FrozenEstimator(self.svms(unseen)))
            rows = slice(1)  # given its SVMs, it needs only the labels' names and the number of features
        with quiet_about_unmentioned():
            X, Y = self.features(unseen)[0][rows], self.Y.iloc[rows].drop(columns=unseen)
            return method.fit(X, Y, self.counts_for(unseen))

    def evaluate(self, methods: Mapping[str, Any], splits: Iterable[str] | None = None) -> pd.DataFrame:
        """Each method's mAP and per-label AP. Labels that the counts never mention are left out.

        The default splits are L1O, ZS75 and ZS50. Past 320 labels, ZS95 stands in for L1O.
        """
        if splits is None:
            splits = "L1O" if self.Y.shape[1] <= MOST_L1O_LABELS else "ZS95", "ZS75", "ZS50"
        # With detectors for features, L1O would need a set of SVMs for each label.
        possible = [split for split in splits if not (split == "L1O" and self.data.detectors)]
        return pd.concat([self.evaluate_folds(methods, s, self.folds(s)) for s in possible], ignore_index=True)

    def evaluate_folds(self, methods: Mapping[str, Any], split: str, folds: list[list]) -> pd.DataFrame:
        """`evaluate` for any groups of unseen labels, which the results call `split`."""
        unmentioned = set(self.counts.unmentioned)
        folds = [fold for fold in folds if not set(fold) <= unmentioned]
        results = []
        for name, method in methods.items():
            fitted = ((self.fit(method, fold), fold) for fold in with_progress(folds, f"{name}, {split}"))
            results.append(self._rows(name, split, fitted))
        return pd.concat(results, ignore_index=True)

    def evaluate_supervised(self, name: str = "Supervised SVM", learner: Any = None) -> pd.DataFrame:
        """SUB, the ceiling: the SVMs, or another learner, trained on every label's true annotations.

        Where features are detectors, it too goes without those of each ZS75 fold's labels.
        """

        def fit(fold: list) -> Any:
            if learner is None:
                return self.svms(fold if self.data.detectors else [])
            return clone(learner).fit(self.features(fold)[0], self.Y)

        folds = self.folds("ZS75") if self.data.detectors else [list(self.Y.columns)]
        return self._rows(name, "SUB", ((fit(fold), fold) for fold in folds))

    def _scores(self, fitted: Iterator[tuple[Any, list]]) -> Iterator[tuple[np.ndarray, np.ndarray, list]]:
        """Each model's labels, its scores on the test images, and its fold. Linear models are scored together."""
        waiting = []
        for model, fold in fitted:
            if isinstance(model, COSTA) and len(fold) == 1 and not self.data.detectors:
                waiting.append((model, fold))
            else:
                yield model.classes_, model.decision_function(self.features(fold)[1]), fold
        if waiting:
            models, folds = zip(*waiting, strict=True)
            yield np.concatenate([m.classes_ for m in models]), joint_scores(models, self.X_test), sum(folds, [])

    def _rows(self, name: str, split: str, fitted: Iterator[tuple[Any, list]]) -> pd.DataFrame:
        start, labels, precisions = time.perf_counter(), [], []
        for classes, scores, fold in self._scores(fitted):
            scored = pd.Index(classes).isin(fold)
            labels += list(classes[scored])
            precisions += list(average_precision(self.Y_test[classes[scored]], scores[:, scored]))
        by_label = pd.Series(precisions, labels).groupby(level=0).mean().dropna()
        records = [{"metric": "mAP", "value": by_label.mean(), "seconds": time.perf_counter() - start}]
        records += [{"metric": "AP", "item": str(label), "value": value} for label, value in by_label.items()]
        return result_rows(self.data, records, method=name, split=split, condition=self.condition, seed=self.seed)


class DescribedProtocol(TaggingProtocol):
    """Unseen labels are known only by a line such as "stove, cupboard, not sky".

    The lines are `written`, which then form the only fold. Otherwise they are made up as a
    well-informed user would: the known labels that go most, and least, with it in the training images.
    """

    def __init__(
        self, data: TaggingData, seed: int = 0, partitions: int = 3, n_for: int = 3, n_against: int = 1,
        written: Mapping[str, str] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(data, seed, partitions, condition="written lines" if written else "derived lines")
        self.n_for, self.n_against, self.written = n_for, n_against, written
        pairs, rate = self.counts.pairs / self.counts.total, self.counts.singles / self.counts.total
        spread = np.sqrt(np.where(rate * (1 - rate) > 0, rate * (1 - rate), np.inf))
        correlation = (pairs - np.outer(rate, rate)) / np.outer(spread, spread)
        self.correlation = pd.DataFrame(correlation, self.Y.columns, self.Y.columns)

    def folds(self, split: str) -> list[list]:
        return [list(self.written)] if self.written else super().folds(split)

    def counts_for(self, unseen: list) -> Cooccurrence:
        def describe(label: str) -> list[str]:
            ranked = self.correlation[label].drop(unseen).sort_values(ascending=False, kind="stable").index
            against = ranked[self.n_for :][::-1][: self.n_against]
            return [*ranked[: self.n_for], *(f"not {name}" for name in against)]

        lines: Mapping = self.written or {label: describe(label) for label in unseen}
        return Cooccurrence.from_descriptions(lines, self.Y.drop(columns=unseen))
