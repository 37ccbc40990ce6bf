"""COSTA's few-shot protocol: each unseen label gets a few positives and 200 negatives."""

import time
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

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
        The numbers of positives. At 0 there are no examples at all: the prior alone gives the scores, and "No prior"
        ranks at random. A very large number means all the positives.
    repeats : int, default 3
        How often the examples are drawn.
    outside : Cooccurrence, optional
        Adds a curve with a prior from these counts. A label that they never mention gets no prior.

    Returns
    -------
    DataFrame
        Results rows, with the number of positives in `condition`.
    """
    curves = {"No prior": (None, False), "Prior": (protocol, False), "Prior, exact Eq. 10": (protocol, True)}
    if outside is not None:
        curves["Outside prior"] = protocol.with_counts(outside, "captions"), False

    folds = protocol.folds("ZS75")[:4]
    labels = sum(folds, [])
    priors_from = cache(_priors)  # two curves share each prior

    def scores(source: TaggingProtocol | None, exact: bool, k: int, unseen: list) -> list[np.ndarray]:
        """The test images' scores for one fold, under each draw of the examples."""
        # One positive cannot be cross-validated. So C is chosen on known labels that are treated as unseen.
        known = [label for label in labels if label not in unseen]
        held_out = known[: min(VALIDATION_LABELS, len(known) // 3)]
        hidden = [*unseen, *held_out]
        X, Y = protocol.features(hidden)[0], protocol.Y[held_out]
        svm = _best_svm(X, Y, priors_from(source, *hidden), exact, k, protocol.seed)

        X, X_test = protocol.features(unseen)
        seeds = range(protocol.seed, protocol.seed + (repeats if k else 1))  # with no examples, repeats are alike
        draws = (draw_examples(protocol.Y[unseen], k, seed) for seed in seeds)
        return [_scores(svm, X, examples, priors_from(source, *unseen), X_test) for examples in draws]

    records = []
    for name, k in with_progress(list(product(curves, shots)), "few-shot curves"):
        start = time.perf_counter()
        by_draw = np.concatenate([scores(*curves[name], k, unseen) for unseen in folds], axis=2)
        seconds = (time.perf_counter() - start) / len(by_draw)

        about = {"method": name, "condition": "all positives" if k == ALL else f"{k} positives", "seconds": seconds}
        for seed, drawn in enumerate(by_draw, protocol.seed):
            mAP = np.nanmean(average_precision(protocol.Y_test[labels], drawn))
            records.append(about | {"seed": seed, "value": mAP})
    return result_rows(protocol.data, records, split="ZS75", metric="mAP")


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


def _best_svm(X: np.ndarray, Y: pd.DataFrame, priors: Mapping, exact: bool, shots: int, seed: int) -> FewShotSVM:
    """Draw examples from half of these images, and keep the C that ranks the other half best."""
    examples = draw_examples(Y.iloc[::2], shots, seed)
    _, length = centre_and_length(X)

    def quality(svm: FewShotSVM) -> float:
        return np.nansum(average_precision(Y.iloc[1::2], _scores(svm, X[::2], examples, priors, X[1::2])))

    return max((FewShotSVM(C / length**2, exact=exact) for C in RELATIVE_CS), key=quality)
