"""How every setting is chosen: one splitter that holds out whole classes, and one loop over its folds."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from zslcore.metrics import class_accuracy, harmonic_mean
from zslcore.numerics import subsample
from zslcore.recognition.task import Task
from zslcore.validation import check_positive, positions, sorted_names

ENOUGH_VALIDATION_IMAGES = 1500  # a fit draws splits until about this many images were held out
MOST_SPLITS = 5
MOST_VALIDATION_IMAGES = 6000  # of one split


class HeldOutClasses(BaseCrossValidator):
    """Cross-validation for zero-shot recognition: each split tests on classes that it does not train on.

    Give it as `cv` to `cross_val_score` or `GridSearchCV`. A fit treats every row of `attributes` that has no
    training image as a class to name. So with the seen classes' rows alone, the held-out classes compete among
    themselves. With the whole table, which `GridSearchCV` needs for its last fit, the really unseen classes
    compete too. The score is then lower, and much lower for `SPZSR`, which expects each class in the batch.

    Parameters
    ----------
    n_classes : int, optional
        How many classes each split holds out. By default a third of them.
    n_splits : int, default 3
        Each is drawn on its own, so two may share classes.
    generalized : bool, default False
        Also test on every fifth image of the other classes.
    random_state : int, default 0
        Draws the classes.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from zslcore import ESZSL
    >>> attributes = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)))
    >>> y = np.repeat(attributes.index, 5)
    >>> X = attributes.loc[y].to_numpy()
    >>> cross_val_score(ESZSL(), X, y, cv=HeldOutClasses(2), params={"attributes": attributes})
    array([1., 1., 1.])
    """

    def __init__(
        self, n_classes: int | None = None, n_splits: int = 3, generalized: bool = False, random_state: int = 0
    ) -> None:
        self.n_classes = n_classes
        self.n_splits = n_splits
        self.generalized = generalized
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits.

        Parameters
        ----------
        X, y, groups
            Ignored.
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of each split's training images and of its test images.

        Parameters
        ----------
        X, groups
            Ignored.
        y : array of shape (n_images,)
            Each image's class.
        """
        check_positive(n_splits=self.n_splits)
        if np.ndim(y) != 1:
            raise ValueError("HeldOutClasses needs y, with one class per image.")
        classes = pd.Index(sorted_names(pd.Index(y).unique()))
        codes = classes.get_indexer(pd.Index(y))

        size = max(2, len(classes) // 3) if self.n_classes is None else self.n_classes
        if not 2 <= size <= len(classes) - 2:
            raise ValueError(f"Cannot hold out {size} of {len(classes)} classes: each side needs at least two.")

        # From the second image on, so that every class keeps one to train on.
        every_fifth = pd.Series(codes).groupby(codes).cumcount().to_numpy() % 5 == 1
        rng = np.random.default_rng(self.random_state)
        for _ in range(self.n_splits):
            held_out = rng.permutation(len(classes)) < size
            test = held_out[codes] | every_fifth if self.generalized else held_out[codes]
            yield np.flatnonzero(~test), np.flatnonzero(test)


def validation_folds(
    task: Task, n_classes: int | None, seed: int, generalized: bool = False
) -> Iterator[tuple[Task, np.ndarray, np.ndarray]]:
    """Yield smaller tasks whose unseen classes are really seen ones, each with its test images and their classes.

    Parameters
    ----------
    task : Task
        With fewer than four seen classes there are no folds.
    n_classes : int or None
        How many to hold out. None is as many as are really unseen, within five and a third of the seen ones.
    seed : int
    generalized : bool, default False
        As for `HeldOutClasses`.
    """
    n_seen = len(task.seen)
    if n_seen < 4:
        return
    if n_classes is None:
        n_classes = max(2, min(max(5, len(task.unseen)), n_seen // 3))
    check_positive(n_validation_classes=n_classes)
    images_per_split = len(task.X) * n_classes / n_seen
    n_splits = min(MOST_SPLITS, int(np.ceil(ENOUGH_VALIDATION_IMAGES / images_per_split)))

    # Of classes with identical attributes, only one can be told from the rest when unseen.
    distinct = ~pd.DataFrame(task.seen).duplicated().to_numpy()

    for train, test in HeldOutClasses(n_classes, n_splits, generalized, seed).split(task.X, task.codes):
        test = test[distinct[task.codes[test]]]
        test = test[subsample(len(test), MOST_VALIDATION_IMAGES, seed)]
        held_out = np.setdiff1d(task.codes[test], task.codes[train])
        if len(held_out):
            yield task.restricted(train, held_out), task.X[test], task.seen_names[task.codes[test]]


def best_settings(
    candidates: list[dict],
    score_candidates: Callable[[Task, np.ndarray, list[dict]], Iterable[np.ndarray]],
    folds: Iterable[tuple[Task, np.ndarray, np.ndarray]],
) -> dict:
    """The candidate with the best accuracy over held-out classes. With nothing to go on, the middle one.

    Parameters
    ----------
    candidates : list of dict
    score_candidates : callable
        Takes a fold's task, its test images and the candidates. It gives the images' scores under each candidate,
        with a column for each of the fold's unseen classes. They come together so that they can share work.
    folds : iterable
        From `validation_folds`.
    """
    if len(candidates) == 1:
        return candidates[0]

    accuracy = np.zeros(len(candidates))
    for fold, X, truth in folds:
        for index, scores in enumerate(score_candidates(fold, X, candidates)):
            accuracy[index] += class_accuracy(truth, fold.unseen_names[scores.argmax(axis=1)])
    return candidates[accuracy.argmax() if accuracy.any() else len(candidates) // 2]


def seen_penalty(
    score_all: Callable[[Task, np.ndarray], np.ndarray], task: Task, n_classes: int | None, seed: int
) -> float:
    """Calibrated stacking: what to take off the seen classes' scores, for the best harmonic mean on held-out classes.

    Parameters
    ----------
    score_all : callable
        Takes a fold's task and its test images. It gives their scores for the unseen classes and then the seen ones.
    task, n_classes, seed
        As for `validation_folds`.
    """
    scored = []
    for fold, X, truth in validation_folds(task, n_classes, seed, generalized=True):
        classes = fold.generalized().unseen_names
        scored.append((score_all(fold, X), positions(classes, truth), positions(fold.seen_names, classes) >= 0))

    if (penalty := best_penalty(scored)) is None:
        raise ValueError(
            "The generalised setting is calibrated on held-out seen classes, so it needs at least four of them, "
            "with two images or more each."
        )
    return penalty


def best_penalty(folds: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> float | None:
    """The penalty with the best harmonic mean of the two accuracies. None if no image is of a seen class.

    Parameters
    ----------
    folds : list of tuple
        Each has the images' scores, the columns of their true classes, and a mask of the seen classes' columns.
    """
    # An image is given its best seen class if that leads its best unseen class by more than the penalty.
    parts = []
    for scores, truth, seen in folds:
        if (is_seen := seen[truth]).any():
            lead = scores[:, seen].max(axis=1) - scores[:, ~seen].max(axis=1)
            right = np.where(is_seen[:, None] == seen, scores, -np.inf).argmax(axis=1) == truth
            parts.append((lead, is_seen, right * balancing_weights(truth, seen)))
    if not parts:
        return None
    lead, is_seen, gain = np.hstack(parts)

    def quality(penalty: float) -> float:
        return harmonic_mean(*np.bincount(is_seen == 1, gain * (is_seen == (lead > penalty))))

    return float(max(np.quantile(lead, np.linspace(0, 1, 101)), key=quality))


def balancing_weights(truth: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 over the seen classes' images, and over the others', with each class counting alike."""
    group = seen.astype(int)
    return 1 / (np.bincount(truth)[truth] * np.bincount(group)[group[truth]])
