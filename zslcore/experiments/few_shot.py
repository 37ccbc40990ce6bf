"""COSTA's few-shot protocol: each unseen label gets a few positives and 200 negatives."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.metrics import average_precision
from zslcore.numerics import centre_and_length
from zslcore.parallel import thread_map
from zslcore.svm import linear_scores
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.costa import COSTA
from zslcore.tagging.few_shot import FewShotSVM
from zslcore.tagging.tagger.estimator import ZeroShotTagger

NEGATIVES = 200
RELATIVE_CS = (0.03, 0.3, 3)
VALIDATION_LABELS = 8
ALL = 10**9  # as a number of shots: every positive


def draw_examples(labels: pd.DataFrame, shots: int, seed: int) -> pd.DataFrame:
    """Keep `shots` positives and 200 negatives of each column; the rest become NaN. Zero shots keep nothing."""
    examples = np.full(labels.shape, np.nan)
    for j, label in enumerate(labels if shots else []):
        order = np.random.default_rng([seed, *str(label).encode()]).permutation(len(labels))
        present = labels[label].to_numpy()[order] == 1
        examples[order[present][:shots], j] = 1
        examples[order[~present][:NEGATIVES], j] = 0
    return pd.DataFrame(examples, columns=labels.columns)


def few_shot_curves(
    protocol: TaggingProtocol, shots: Sequence[int] = (0, 1, 2, 4, 8, 16, 32, ALL), repeats: int = 3,
    outside: Cooccurrence | None = None,
) -> pd.DataFrame:  # fmt: skip
    """`FewShotSVM`'s mAP against the number of positives, with and without COSTA's prior.

    Parameters
    ----------
    protocol : TaggingProtocol
        The data. Its first ZS75 partition is used.
    shots : list of int
        The numbers of positives. At 0 there are no examples at all: the prior scores alone, and no prior is chance.
    repeats : int, default 3
        How often the examples are drawn.
    outside : Cooccurrence, optional
        Adds a curve with a prior from these counts. A label that they never mention gets no prior.

    Returns
    -------
    DataFrame
        Results rows, with the number of positives in `condition`.
    """
    priors_from = cache(_priors)  # two curves share each prior

    def curve(name: str, source: TaggingProtocol | None, exact: bool = False) -> pd.DataFrame:
        def scorer_for(unseen: list) -> Callable:
            X, X_test = protocol.features(unseen)
            priors = priors_from(source, *unseen)
            best_C = _choose_C(protocol, partial(priors_from, source), unseen, exact, shots)
            return lambda k, examples: _scores(FewShotSVM(best_C[k], exact=exact), X, examples, priors, X_test)

        return _curve(protocol, name, scorer_for, shots, repeats)

    curves = [curve("No prior", None), curve("Prior", protocol), curve("Prior, exact Eq. 10", protocol, exact=True)]
    if outside is not None:
        curves.append(curve("Outside prior", protocol.with_counts(outside, "captions")))
    return pd.concat(curves, ignore_index=True)


def tagger_curve(protocol: TaggingProtocol, shots: Sequence[int] = (0, 1, 2, 4, 8), repeats: int = 3) -> pd.DataFrame:
    """`ZeroShotTagger` on the same examples as `few_shot_curves`, whose arguments these are."""

    def scorer_for(unseen: list) -> Callable:
        X, X_test = protocol.features(unseen)
        known = protocol.Y.drop(columns=unseen).reset_index(drop=True)

        def score(k: int, examples: pd.DataFrame) -> np.ndarray:
            return ZeroShotTagger().fit(X, known.join(examples), protocol.counts).decision_function(X_test)

        return score

    return _curve(protocol, "ZeroShotTagger", scorer_for, shots, repeats)


def _curve(
    protocol: TaggingProtocol, name: str, scorer_for: Callable, shots: Sequence[int], repeats: int
) -> pd.DataFrame:
    """A row per number of shots and repeat, over one ZS75 partition."""
    folds = protocol.folds("ZS75")[:4]
    scorers = [(unseen, scorer_for(unseen)) for unseen in with_progress(folds, name)]
    truth = protocol.Y_test[sum(folds, [])]

    records = []
    for k in with_progress(shots, name):
        condition = "all positives" if k == ALL else f"{k} positives"
        for seed in range(protocol.seed, protocol.seed + (repeats if k else 1)):  # with no examples, repeats are alike
            start, examples = time.perf_counter(), draw_examples(protocol.Y, k, seed)
            scores = np.hstack([score(k, examples[unseen]) for unseen, score in scorers])
            mAP = np.nanmean(average_precision(truth, scores))
            records.append({"condition": condition, "seed": seed, "value": mAP, "seconds": time.perf_counter() - start})
    return result_rows(protocol.data, records, method=name, split="ZS75", metric="mAP")


def _priors(source: TaggingProtocol | None, *unseen: object) -> dict:
    """COSTA's weights and bias for each unseen label that the source's counts mention."""
    if source is None or set(unseen) <= set(source.counts.unmentioned):
        return {}
    costa = source.fit(COSTA(), list(unseen))
    return dict(zip(costa.classes_, zip(costa.coef_, costa.intercept_, strict=True), strict=True))


def _scores(svm: FewShotSVM, X: np.ndarray, examples: pd.DataFrame, priors: Mapping, X_test: np.ndarray) -> np.ndarray:
    """The test images' scores for each column of `examples`."""

    def classifier(label: object) -> tuple[np.ndarray, float]:
        prior = priors.get(label, (np.zeros(X.shape[1]), 0.0))
        y = examples[label].to_numpy()
        rows = ~np.isnan(y)
        if not rows.any():
            return prior
        fitted = clone(svm).fit(X[rows], y[rows], *prior)
        return fitted.coef_[0], fitted.intercept_[0]

    coef, intercept = zip(*thread_map(classifier, examples.columns), strict=True)
    return linear_scores(X_test, np.array(coef), np.array(intercept))


def _choose_C(protocol: TaggingProtocol, priors_for: Callable, unseen: list, exact: bool, shots: Sequence[int]) -> dict:
    """One positive cannot be cross-validated. So hold out known labels, and validate on half of the training images."""
    known = [label for label in sum(protocol.folds("ZS75")[:4], []) if label not in unseen]
    held_out = known[: min(VALIDATION_LABELS, len(known) // 3)]
    X, Y = protocol.features([*unseen, *held_out])[0], protocol.Y[held_out]
    priors = priors_for(*unseen, *held_out)
    Cs = [C / centre_and_length(X)[1] ** 2 for C in RELATIVE_CS]

    def quality(examples: pd.DataFrame, C: float) -> float:
        scores = _scores(FewShotSVM(C, exact=exact), X[::2], examples, priors, X[1::2])
        return np.nansum(average_precision(Y.iloc[1::2], scores))

    return {k: max(Cs, key=partial(quality, draw_examples(Y.iloc[::2], k, protocol.seed))) for k in shots}
