"""COSTA's protocol: mAP on the test images, over labels that take turns at being unseen."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from zslcore.experiments.contract import check_methods, configured, fit_with
from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.metrics import average_precision, best_f1, calibration_error, f1
from zslcore.readers.dataset import TaggingData
from zslcore.svm import LinearSVMs, tuned_svms
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.validation import check_matrix, columns_for, positions

GROUPS = {"ZS95": 20, "ZS75": 4, "ZS50": 2}
BY_IMAGE = ("X", "regions", "labels", "train")
MOST_L1O_LABELS = 320  # L1O solves a regression for each label, so its cost grows with their fourth power


class TaggingProtocol:
    """Runs methods on one data set, with groups of its labels unseen in turn.

    A method may opt into sharing the known labels' SVMs between folds, as `COSTA` does. It sets the class
    attribute `shares_svms = True`, and its parameter `svm`, where that is None, is given them fitted and frozen.
    With `accepts_nan = True`, its Y keeps NaN for "not annotated". If its `fit` has an argument `regions`, it gets
    them there and wherever it scores.

    Parameters
    ----------
    data : data set
        What `load` returns for tagging.
    seed : int, default 0
        Draws the groups of labels, and is the methods' `random_state`.
    partitions : int, default 3
        In how many ways the labels are split into groups.
    counts : Cooccurrence, optional
        What methods are told about the unseen labels. By default, the training images' counts.
    condition : str, default "ground truth"
        What the results call these counts.
    """

    def __init__(
        self,
        data: TaggingData,
        seed: int = 0,
        partitions: int = 3,
        counts: Cooccurrence | None = None,
        condition: str = "ground truth",
    ) -> None:
        self.data, self.seed, self.partitions, self.condition = data, seed, partitions, condition
        self.annotations, self.Y_test = _halves(data.labels, data.train)
        self.Y = self.annotations.fillna(0)
        self.X, self.X_test = _halves(check_matrix(data.X), data.train)
        self.regions, self.regions_test = _halves(data.regions, data.train)
        self.counts: Any = Cooccurrence.from_labels(self.Y) if counts is None else counts
        self._svms: dict[Any, LinearSVMs] = {}

    def with_counts(self, counts: Cooccurrence | None, condition: str) -> Self:
        """The same images and SVMs, with counts from another source.

        Parameters
        ----------
        counts : Cooccurrence or None
            None leaves the methods only the labels' names, in `data.text`.
        condition : str
            What the results call these counts.
        """
        other = copy(self)
        other.counts, other.condition = counts, condition
        return other

    def counted_elsewhere(self) -> TaggingProtocol:
        """Train on half of the training images, and count in the other half."""
        kept = ~self.data.train | (np.random.default_rng(self.seed).random(len(self.data.train)) < 0.5)
        counts = Cooccurrence.from_labels(self.data.labels[~kept].fillna(0))
        data = replace(self.data, **{name: _halves(getattr(self.data, name), kept)[0] for name in BY_IMAGE})
        vars(data)["fingerprint"] = self.data.fingerprint
        return TaggingProtocol(data, self.seed, self.partitions, counts, "other images")

    def folds(self, split: str) -> list[list]:
        """The groups of labels that are unseen together. Each partition has every label in one group.

        Parameters
        ----------
        split : {"L1O", "ZS95", "ZS75", "ZS50"}
            One label at a time, a twentieth, a quarter or half.
        """
        labels = sorted(self.Y.columns, key=lambda name: str(name).casefold())
        if split == "L1O":
            return [[label] for label in labels]
        if split not in GROUPS:
            raise ValueError(f"split must be SUB, L1O, ZS95, ZS75 or ZS50, not {split!r}.")
        partitions = 1 if split == "ZS95" else self.partitions
        orders = [np.random.default_rng([self.seed, p]).permutation(len(labels)) for p in range(partitions)]
        groups = (order[g :: GROUPS[split]] for order in orders for g in range(GROUPS[split]))
        return [[labels[i] for i in group] for group in groups if len(group)]

    def features(self, unseen: list) -> tuple[np.ndarray, np.ndarray]:
        """Training and test features, less any that are detectors of the unseen labels.

        Parameters
        ----------
        unseen : list of labels
            The labels that are unseen in this fold.
        """
        kept = ~self.Y.columns.isin(unseen) if self.data.detectors else slice(None)
        return self.X[:, kept], self.X_test[:, kept]

    def svms(self, unseen: list) -> FrozenEstimator:
        """The known labels' SVMs, with C chosen by their own cross-validation scores.

        Each label's SVM is a problem of its own, so all are solved once and a fold picks its rows.

        Parameters
        ----------
        unseen : list of labels
            The labels that are unseen in this fold.
        """
        known = ~self.Y.columns.isin(unseen)
        return FrozenEstimator(self._all_svms(unseen).select(known))

    def _all_svms(self, unseen: list) -> LinearSVMs:
        key, X = tuple(unseen) if self.data.detectors else (), self.features(unseen)[0]
        if key not in self._svms:
            self._svms[key] = tuned = tuned_svms(self.seed).fit(X, self.Y)
            self._svms[key, tuned.C_] = tuned

        tuned = self._svms[key]
        known_scores = tuned.cv_scores_[:, ~self.Y.columns.isin(unseen)]
        C = float(np.unique(tuned.C)[known_scores.sum(axis=1).argmax()])
        if (key, C) not in self._svms:
            self._svms[key, C] = clone(tuned).set_params(C=C).fit(X, self.Y)
        return self._svms[key, C]

    def evidence(self, unseen: list) -> dict[str, Any]:
        """What a method is told about these labels: `counts`, and any further arguments of its `fit`.

        Parameters
        ----------
        unseen : list of labels
            The labels that are unseen in this fold.
        """
        text = None if self.data.text is None else self.data.text.loc[self.Y.columns]
        return {"counts": self.counts, "text": text, "regions": self.regions}

    def fit(self, method: Any, unseen: list) -> Any:
        """Fit a copy of a zero-shot method that never sees these labels' annotations.

        Parameters
        ----------
        method : estimator
            It is copied, and stays as it is.
        unseen : list of labels
            The labels that are unseen in this fold.
        """
        return self._fitter(unseen)(method)

    def _fitter(self, unseen: list) -> Callable[[Any], Any]:
        """`fit` for one fold, whose inputs are prepared once for all the methods."""
        X, evidence = self.features(unseen)[0], self.evidence(unseen)
        known = positions(self.Y.columns, self.Y.columns.drop(unseen))  # to `take`, which is faster than dropping
        counts, svms = evidence.pop("counts"), cache(partial(self.svms, unseen))

        def fit(method: Any) -> Any:
            method = configured(method, random_state=self.seed)
            if getattr(method, "shares_svms", False) and method.svm is None:
                method.svm = svms()
            with quiet_about_unmentioned():
                return fit_with(method, X, self._labels_for(method).take(known, axis=1), counts, **evidence)

        return fit

    def _labels_for(self, method: Any) -> pd.DataFrame:
        """The paper's methods have no notion of "not annotated", so for them it counts as absent."""
        return self.annotations if getattr(method, "accepts_nan", False) else self.Y

    def evaluate(self, methods: Mapping[str, Any], splits: Iterable[str] | None = None) -> pd.DataFrame:
        """Each method's mAP and per-label AP, and the quality of its tags and probabilities if it gives them.

        Labels that the counts never mention are left out for all methods alike. A method must score all the others.

        Parameters
        ----------
        methods : dict of str to estimator
            Unfitted methods, under the names that the results give them.
        splits : list of str, optional
            By default L1O, ZS75 and ZS50; past 320 labels, ZS95 stands in for L1O. "SUB" adds the supervised SVMs.
        """
        if splits is None:
            # With detectors for features, L1O would need a set of SVMs for each label.
            finest = [] if self.data.detectors else ["L1O" if self.Y.shape[1] <= MOST_L1O_LABELS else "ZS95"]
            splits = [*finest, "ZS75", "ZS50"]
        results = [
            self.evaluate_supervised() if split == "SUB" else self.evaluate_folds(methods, split, self.folds(split))
            for split in splits
        ]
        return pd.concat(results, ignore_index=True)

    def evaluate_folds(self, methods: Mapping[str, Any], split: str, folds: list[list]) -> pd.DataFrame:
        """`evaluate` for any groups of unseen labels.

        Parameters
        ----------
        methods : dict of str to estimator
            Unfitted methods, under the names that the results give them.
        split : str
            What the results call these groups.
        folds : list of lists of labels
            The groups that are unseen together.
        """
        check_methods(methods)
        unmentioned = set() if self.counts is None else set(self.counts.unmentioned)
        folds = [fold for fold in folds if not set(fold) <= unmentioned]

        measured, seconds = defaultdict(list), defaultdict[str, float](float)
        for fold in with_progress(folds, split):
            fit, X_test = self._fitter(fold), self.features(fold)[1]
            truth = self.Y_test[[label for label in fold if label not in unmentioned]]
            for name, method in methods.items():
                start = time.perf_counter()
                with config_context(assume_finite=True):  # the features were checked once, for all the folds
                    measured[name].append(self._measure(fit(method), X_test, truth))
                seconds[name] += time.perf_counter() - start
        return pd.concat(
            [self._rows(name, split, measured[name], seconds[name]) for name in methods], ignore_index=True
        )

    def evaluate_supervised(self, name: str = "Supervised SVM", learner: Any = None) -> pd.DataFrame:
        """SUB, the ceiling: a learner trained on every label's true annotations.

        Where features are detectors, it too goes without those of each ZS75 fold's labels.

        Parameters
        ----------
        name : str, default "Supervised SVM"
            What the results call it.
        learner : estimator, optional
            Fitted by `fit(X, Y)`. By default, the SVMs.
        """

        def measured(fold: list) -> pd.DataFrame:
            X, X_test = self.features(fold)
            if learner is None:
                model = self._all_svms(fold if self.data.detectors else [])
            else:
                model = configured(learner, random_state=self.seed).fit(X, self._labels_for(learner))
            return self._measure(model, X_test, self.Y_test[fold])

        folds = self.folds("ZS75") if self.data.detectors else [list(self.Y.columns)]
        start = time.perf_counter()
        return self._rows(name, "SUB", list(map(measured, folds)), time.perf_counter() - start)

    def _rows(self, name: str, split: str, measured: list[pd.DataFrame], seconds: float) -> pd.DataFrame:
        by_label = pd.concat(measured).groupby(level=0).mean().dropna(subset="AP")
        summary = by_label.mean().rename({"AP": "mAP"})
        records = [{"metric": metric, "value": value, "seconds": seconds} for metric, value in summary.items()]
        records += [{"metric": "AP", "item": str(label), "value": value} for label, value in by_label["AP"].items()]
        return result_rows(self.data, records, method=name, split=split, condition=self.condition, seed=self.seed)

    def _measure(self, model: Any, X: np.ndarray, truth: pd.DataFrame) -> pd.DataFrame:
        """A row per label and a column per metric."""
        images = [X, self.regions_test] if has_fit_parameter(model, "regions") else [X]

        def output(method: Callable) -> np.ndarray:
            return columns_for(model, method(*images), truth.columns)

        scores = output(model.decision_function)
        measured = {"AP": average_precision(truth, scores)}
        if hasattr(model, "predict") and hasattr(model, "predict_proba"):
            tags = output(model.predict)
            measured |= {
                "F1": f1(truth, tags),
                "F1 at the best threshold": best_f1(truth, scores),
                "calibration error": calibration_error(truth, output(model.predict_proba)),
                "tagged": tags.mean(axis=0),
                "truly present": truth.mean().to_numpy(),
            }
        return pd.DataFrame(measured, truth.columns)


def _halves(values: Any, marked: np.ndarray) -> tuple[Any, Any]:
    return (None, None) if values is None else (values[marked], values[~marked])
