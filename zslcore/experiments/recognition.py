"""SP-ZSR's protocol: name each image of the unseen classes, and retrieve each class's images."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, precision_recall_fscore_support

from zslcore.experiments.contract import check_methods, configured, fit_with, is_transductive
from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.metrics import average_precision, class_accuracy, harmonic_mean
from zslcore.parallel import parallel_map
from zslcore.readers.dataset import RecognitionData, random_fifth, random_half
from zslcore.svm import tuned_svms
from zslcore.validation import columns_for

ACCURACY = "accuracy over classes"
RECALL_LEVELS = np.linspace(0.1, 1, 10)
NEEDS_SEEN_CLASSES = (
    "In the generalised setting a method must name seen classes too: "
    "list them in its classes_, or wrap it in CalibratedStacking."
)


class RecognitionProtocol:
    """Fits methods on one data set's seen classes, and scores them on its unseen ones.

    Parameters
    ----------
    data : data set
        What `load` returns for recognition.
    seed : int, default 0
        The methods' `random_state`, and the seed of every draw.
    names_only : bool, default False
        Withhold the attributes, so that `data.text` is the only description of a class.
    """

    def __init__(self, data: RecognitionData, seed: int = 0, names_only: bool = False) -> None:
        self.data, self.seed, self.names_only = data, seed, names_only
        self.y, self.y_test = data.y[data.train], data.y[data.unseen]

        # A class with no image at all can be neither learnt nor tested.
        described = data.attributes[data.attributes.index.isin(data.y)]
        self.attributes = None if names_only or described.columns.empty else described
        self.text = None if data.text is None else data.text.loc[described.index]

    @property
    def X(self) -> np.ndarray:
        """The training images: a copy, which is large, and so is not kept."""
        return self.data.X[self.data.train]

    @cached_property
    def X_test(self) -> np.ndarray:
        """The images of the unseen classes."""
        return self.data.X[self.data.unseen]

    def fit(self, method: Any, **settings: Any) -> Any:
        """Fit a copy of a method on the seen classes.

        Parameters
        ----------
        method : estimator
            It is copied, and stays as it is.
        **settings
            Set on the copy where it has them, as `random_state` is.
        """
        method = configured(method, **{"random_state": self.seed} | settings)
        return fit_with(method, self.X, self.y, self.attributes, text=self.text)

    def evaluate(self, methods: Mapping[str, Any], trials: int = 1, condition: str = "") -> pd.DataFrame:
        """Fit and score each method.

        Parameters
        ----------
        methods : dict of str to estimator
            Unfitted methods, under the names that the results give them.
        trials : int, default 1
            How often, each time with the next seed. A `FrozenEstimator` inside a method is not fitted again.
        condition : str, default ""
            What the results call this variant.
        """
        check_methods(methods)
        results: list[pd.DataFrame] = []
        for name, method in methods.items():
            trial = partial(self._trial, name, method, condition)
            seeds = range(self.seed, self.seed + trials)
            results += with_progress(parallel_map(trial, seeds, n_jobs=None), name, trials)
        return pd.concat(results, ignore_index=True)

    def _trial(self, name: str, method: Any, condition: str, seed: int) -> pd.DataFrame:
        start = time.perf_counter()
        rows = self.score({name: self.fit(method, random_state=seed)}, condition)
        return rows.assign(seed=seed, seconds=np.where(rows["item"] == "", round(time.perf_counter() - start, 3), 0))

    def score(self, models: Mapping[str, Any], condition: str = "") -> pd.DataFrame:
        """Accuracy, precision and retrieval mAP among the unseen classes, with rows for each class.

        Parameters
        ----------
        models : dict of str to fitted estimator
            Under the names that the results give them.
        condition : str, default ""
            What the results call this variant.
        """
        classes, results = np.unique(self.y_test), []
        for name, model in models.items():
            scores = columns_for(model, model.decision_function(self.X_test), classes)
            records = _measure(self.y_test, classes, scores)
            results.append(self.rows(records, **_about(name, model), condition=condition or "names" * self.names_only))
        return pd.concat(results, ignore_index=True)

    def rows(self, records: Iterable[dict], **common: object) -> pd.DataFrame:
        """Results rows for this data set and split.

        Parameters
        ----------
        records : list of dict
            Each has a `value`, as a fraction, and any other columns.
        **common
            The columns that all of them share.
        """
        return result_rows(self.data, records, **{"split": self.data.split, "seed": self.seed, **common})

    def generalized(self, methods: Mapping[str, Any]) -> pd.DataFrame:
        """Seen classes join the batch: the data set's own test images of them, or else a seeded fifth.

        Parameters
        ----------
        methods : dict of str to estimator
            Each must name seen classes too. A method's own `generalized` is switched on.
        """
        check_methods(methods)
        smaller = self.with_seen_test_images()
        tested, classes = ~smaller.data.train, np.unique(self.data.y)
        truth, is_unseen = self.data.y[tested], self.data.unseen[tested]

        records = []
        for name, method in methods.items():
            model = smaller.fit(method, generalized=True)
            scores = columns_for(model, model.decision_function(self.data.X[tested]), classes, NEEDS_SEEN_CLASSES)
            predicted = classes[scores.argmax(axis=1)]
            seen, unseen = (class_accuracy(truth[rows], predicted[rows]) for rows in (~is_unseen, is_unseen))
            values = {"seen": seen, "unseen": unseen, "harmonic mean": harmonic_mean(seen, unseen)}
            records += [_about(name, model) | {"metric": metric, "value": value} for metric, value in values.items()]
        return self.rows(records, condition="generalized" + ", names" * self.names_only)

    def with_seen_test_images(self) -> RecognitionProtocol:
        """The protocol of the generalised setting, in which some images of each seen class are not trained on."""
        train = self.data.train
        if (train | self.data.unseen).all():
            tested = random_fifth(self.data.y, self.seed)
            if self.data.groups is not None:  # copies of one image take the first one's place
                tested = pd.Series(tested).groupby(self.data.groups).transform("first").to_numpy()
            train = train & ~tested
        if (train | self.data.unseen).all():
            raise ValueError("The generalised setting needs a seen class with five images or more.")
        return RecognitionProtocol(replace(self.data, train=train), self.seed, self.names_only)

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
        """The paper's Figure 6: each class's best precision at ten levels of recall.

        Parameters
        ----------
        models : dict of str to fitted estimator
            Under the names that the results give them.
        """
        classes, records = np.unique(self.y_test), []
        for name, model in models.items():
            scores = columns_for(model, model.decision_function(self.X_test), classes)
            for label, column in zip(classes, scores.T, strict=True):
                precision, recall, _ = precision_recall_curve(self.y_test == label, column)
                for level in RECALL_LEVELS:
                    value = precision[recall >= level - 1e-9].max()
                    records.append(
                        _about(name, model) | {"item": str(label), "condition": f"{level:.1f}", "value": value}
                    )
        return self.rows(records, metric="precision at recall")

    def batches(self, models: Mapping[str, Any], kinds: Mapping[str, Callable], draws: int = 10) -> pd.DataFrame:
        """Accuracy on random parts of the test batch. Every model gets the same parts.

        Images of a class that a model was not told of stay in its batch, and are not scored.

        Parameters
        ----------
        models : dict of str to fitted estimator
            Under the names that the results give them.
        kinds : dict of str to callable
            Each picks the rows of a batch, as `some_classes` does.
        draws : int, default 10
            How many batches of each kind.
        """
        records, codes = [], np.unique(self.y_test, return_inverse=True)[1]
        for kind, choose in kinds.items():
            for seed in range(self.seed, self.seed + draws):
                rng = np.random.default_rng(seed)
                rows = choose(rng.permutation(codes.max() + 1)[codes], rng)
                X, truth = self.X_test[rows], self.y_test[rows]
                for name, model in models.items():
                    predicted = np.asarray(model.classes_)[model.decision_function(X).argmax(axis=1)]
                    described = np.isin(truth, model.classes_)
                    value = class_accuracy(truth[described], predicted[described])
                    records.append(_about(name, model) | {"condition": kind, "seed": seed, "value": value})
        return self.rows(records, metric=ACCURACY)


def _about(name: str, model: Any) -> dict:
    return {"method": name, "transductive": is_transductive(model)}


def _measure(truth: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> list[dict]:
    """The summary's records, and then each class's."""
    actual, named = classes.searchsorted(truth), scores.argmax(axis=1)
    numbers = np.arange(len(classes))
    precision, recall, _, _ = precision_recall_fscore_support(
        actual, named, labels=numbers, average=None, zero_division=0
    )
    by_class = {
        "precision": precision,
        "recall": recall,
        "AP": average_precision(actual[:, None] == numbers, scores),
        "share of predictions": np.bincount(named, minlength=len(classes)) / len(named),
    }
    summary = {
        "accuracy over images": np.mean(actual == named),
        ACCURACY: recall.mean(),
        "precision": precision.mean(),
        "retrieval mAP": by_class["AP"].mean(),
    }
    records = [{"metric": metric, "value": value} for metric, value in summary.items()]
    for metric, values in by_class.items():
        records += [{"metric": metric, "item": str(c), "value": v} for c, v in zip(classes, values, strict=True)]
    return records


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
