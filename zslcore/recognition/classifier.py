"""The recommended method for one class an image."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import clone

from zslcore.metrics import class_accuracy, harmonic_mean
from zslcore.numerics import by_blocks, feature_units, power_normalise
from zslcore.recognition.base import Recogniser
from zslcore.recognition.mixture import BELIEFS, N_NEIGHBOURS, TEMPERATURE, Mixture, remaining_doubt
from zslcore.recognition.prototypes import Prototypes, log_likelihood
from zslcore.recognition.task import Task
from zslcore.recognition.tuning import MOST_VALIDATION_IMAGES, validation_folds
from zslcore.validation import check_batch, listed, name_array


class ZeroShotClassifier(Recogniser):
    """Predict each unseen class's mean from its attributes, then let the batch correct the means.

    1. Whiten the features by the seen classes' within-class scatter.
    2. Regress class means on attributes, and discount the directions in which left-out classes err.
    3. With `transductive`, run EM on the batch, with the means anchored to their predictions. Whether
       the classes are of even size, uneven, or mostly absent is inferred from the batch.
    4. Calibrate the confidence, and the seen classes' handicap, on held-out seen classes.

    With `generalized`, the batch may hold seen classes too, and `classes_` lists them after the unseen
    ones. The other settings switch ingredients off for study: `whiten`, `discount`, `n_neighbors`, and
    `class_sizes`, which replaces the inference by "even", "uneven" or "few".

    >>> attributes = pd.DataFrame([[1, 0], [0, 1], [9, 1], [1, 9]], ["horse", "tiger", "mule", "lynx"])
    >>> X, y = [[1, 0], [1, 0.1], [0, 1], [0.1, 1]], ["horse", "horse", "tiger", "tiger"]
    >>> ZeroShotClassifier().fit(X, y, attributes).predict([[0.2, 0.9], [0.8, 0.1]]).tolist()
    ['lynx', 'mule']
    """

    def __init__(
        self,
        transductive: bool = True,
        generalized: bool = False,
        whiten: bool = True,
        discount: bool = True,
        n_neighbors: int = N_NEIGHBOURS,
        class_sizes: str = "infer",
        random_state: int = 0,
    ) -> None:
        self.transductive = transductive
        self.generalized = generalized
        self.whiten = whiten
        self.discount = discount
        self.n_neighbors = n_neighbors
        self.class_sizes = class_sizes
        self.random_state = random_state

    def fit(self, X: Any, y: Any, attributes: Any) -> Self:
        """Fit on images X (n, d) of classes y. The unseen classes are the other rows of `attributes`."""
        if self.class_sizes not in ("infer", *BELIEFS):
            raise ValueError(f"class_sizes must be one of {listed(['infer', *BELIEFS])}, not {self.class_sizes!r}.")
        task = Task.checked(X, y, attributes)
        self.units_ = feature_units(task.X)
        task = replace(task, X=self._normalised(task.X))
        self._learn(task)
        self._calibrate(task)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """When transductive, takes the whole batch, and each image's scores depend on the others.

        Returns log probabilities (n, classes).
        """
        X = check_batch(self, X)
        views, weights = self._views(self.prototypes_.embed(self._normalised(X)))
        weights = weights / self.temperatures_
        handicap = weights @ self.handicaps_ * (self.n_examples_ > 0)
        return by_blocks(lambda both: log_softmax(weights @ both - handicap, axis=1), views.swapaxes(0, 1))

    def predict_proba(self, X: Any) -> np.ndarray:
        """When transductive, takes the whole batch, and each image's probabilities depend on the others."""
        return np.exp(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """When transductive, takes the whole batch, and each image's class depends on the others."""
        return super().predict(X)

    def _normalised(self, X: np.ndarray) -> np.ndarray:
        return by_blocks(lambda block: power_normalise(block / self.units_), X)

    def _learn(self, task: Task) -> Self:
        self.prototypes_ = found = Prototypes.learn(task, self.whiten, self.random_state)
        n_seen = len(task.seen) if self.generalized else 0
        self.classes_ = name_array([*task.unseen_names, *task.seen_names[:n_seen]])
        self.means_ = np.vstack([found.unseen, found.seen[:n_seen]])
        self.n_examples_ = np.append(np.zeros(len(task.unseen)), np.bincount(task.codes)[:n_seen])
        self.n_features_in_ = task.X.shape[1]
        return self

    def _views(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores of each embedded image alone and adapted to the batch, (2, n, classes), and the trust in each."""
        found, n, K = self.prototypes_, len(points), len(self.classes_)
        doubt = found.doubt if self.discount else np.full_like(found.doubt, found.doubt.mean())
        alone = log_likelihood(points, self.means_, remaining_doubt(doubt, self.n_examples_[:, None])) / TEMPERATURE
        if not self.transductive or n == 1:
            return np.array([alone, alone]), np.array([1.0, 0.0])
        kinship = linalg.block_diag(found.kinship, np.zeros((K - len(found.unseen),) * 2))
        mixture = Mixture(points, self.means_, doubt, kinship, self.n_examples_, self.n_neighbors)
        adapted = mixture.infer(alone) if self.class_sizes == "infer" else mixture.scores(self.class_sizes)
        trust = n**2 / (n**2 + (2 * K) ** 2)  # under two images to a class say little
        adapted -= (adapted - alone) / 4  # keeping a quarter of the lone score protects a rare class beside a large one
        return np.array([alone, adapted]), np.array([1 - trust, trust])

    def _trial(self, task: Task, X: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One rehearsal's two views of its batch, the true classes' numbers, and which classes were seen."""
        if self.generalized:  # every fifth image of each class that stays seen joins the batch, up to a limit
            test = np.flatnonzero(pd.Series(task.codes).groupby(task.codes).cumcount() % 5 == 1)
            test = test[
                np.sort(np.random.default_rng(self.random_state).permutation(len(test))[:MOST_VALIDATION_IMAGES])
            ]
            X, names = np.vstack([X, task.X[test]]), name_array([*names, *task.seen_names[task.codes[test]]])
            task = replace(task, X=np.delete(task.X, test, axis=0), codes=np.delete(task.codes, test))
        trial = clone(self)._learn(task)
        views = trial._views(trial.prototypes_.embed(X))[0]
        return views, pd.Index(trial.classes_).get_indexer(pd.Index(names)), trial.n_examples_ > 0

    def _calibrate(self, task: Task) -> None:
        """For both views, find the seen classes' handicap and then the temperature, by rehearsal."""
        trials = [self._trial(*rehearsal) for rehearsal in validation_folds(task, None, self.random_state)]
        self.handicaps_, self.temperatures_ = np.zeros(2), np.ones(2)
        for view in (0, 1) if trials else ():
            scored = [(views[view], truth, seen) for views, truth, seen in trials]
            if self.generalized:
                self.handicaps_[view] = _best_handicap(scored)
            self.temperatures_[view] = _best_temperature(
                [(s - self.handicaps_[view] * seen, t) for s, t, seen in scored]
            )


def _best_handicap(trials: list) -> float:
    """What to take off the seen classes' scores for the best harmonic mean (Chao et al.'s calibrated stacking)."""

    def quality(handicap: float, scores: np.ndarray, truth: np.ndarray, seen: np.ndarray) -> float:
        predicted = (scores - handicap * seen).argmax(axis=1)
        return harmonic_mean(*(class_accuracy(truth[rows], predicted[rows]) for rows in (seen[truth], ~seen[truth])))

    leads = np.concatenate([s[:, seen].max(axis=1) - s[:, ~seen].max(axis=1) for s, _, seen in trials])
    return max(np.quantile(leads, np.linspace(0.05, 0.95, 37)), key=lambda h: sum(quality(h, *t) for t in trials))


def _best_temperature(trials: list) -> float:
    """The temperature at which the top class's probability best predicts that it is right (Brier's score)."""

    def loss(log_temperature: float) -> float:
        errors = [softmax(s / np.exp(log_temperature), axis=1).max(axis=1) - (s.argmax(axis=1) == t) for s, t in trials]
        return float(np.square(np.concatenate(errors)).mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 6), options={"xatol": 0.01}).x))
