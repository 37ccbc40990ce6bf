"""COSTA's few-shot protocol: each unseen label gets a few positives and 200 negatives."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from zslcore.experiments.progress import with_progress
from zslcore.experiments.rows import result_rows
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.metrics import average_precision
from zslcore.numerics import centre_and_length
from zslcore.parallel import thread_map
from zslcore.svm import joint_scores
from zslcore.tagging.cooccurrence import Cooccurrence
from zslcore.tagging.costa import COSTA
from zslcore.tagging.few_shot import FewShotSVM
from zslcore.tagging.tagger import ZeroShotTagger

NEGATIVES = 200
RELATIVE_CS = (0.03, 0.3, 3)
REHEARSAL_LABELS = 8
ALL = 10**9  # as a number of shots: every positive


def draw_examples(labels: pd.DataFrame, shots: int, seed: int) -> pd.DataFrame:
    """Keep `shots` positives and 200 negatives of each column; the rest become NaN."""
    examples = np.full(labels.shape, np.nan)
    for j, label in enumerate(labels):
        order = np.random.default_rng([seed, *str(label).encode()]).permutation(len(labels))
        present = labels[label].to_numpy()[order] == 1
        examples[order[present][:shots], j], examples[order[~present][:NEGATIVES], j] = 1, 0
    return pd.DataFrame(examples, columns=labels.columns)


def few_shot_curves(
    protocol: TaggingProtocol, shots: Sequence[int] = (1, 2, 4, 8, 16, 32, ALL), repeats: int = 3,
    outside: Cooccurrence | None = None,
) -> pd.DataFrame:  # fmt: skip
    """`FewShotSVM`'s mAP against the number of positives, with and without COSTA's prior.

    `outside` adds a prior from those counts; a label that they never mention gets no prior.
    """

    priors_from = cache(_priors)  # two curves share each prior

    def curve(name: str, source: TaggingProtocol | None, exact: bool = False) -> pd.DataFrame:
        def prepare(unseen: list) -> Callable:
            (X, X_test), priors = protocol.features(unseen), priors_from(source, *unseen)
            best_C = _choose_C(protocol, partial(priors_from, source), unseen, exact, shots)
            return lambda k, examples: _scores(FewShotSVM(best_C[k], exact=exact), X, examples, priors, X_test)

        return _curve(protocol, name, prepare, shots, repeats)

    curves = [curve("No prior", None), curve("Prior", protocol), curve("Prior, exact Eq. 10", protocol, exact=True)]
    if outside is not None:
        curves.append(curve("Outside prior", protocol.with_counts(outside, "captions")))
    return pd.concat(curves, ignore_index=True)


def tagger_curve(protocol: TaggingProtocol, shots: Sequence[int] = (1, 2, 4, 8), repeats: int = 3) -> pd.DataFrame:
    """`ZeroShotTagger` on the same examples, and on none."""

    def prepare(unseen: list) -> Callable:
        (X, X_test), known = protocol.features(unseen), protocol.Y.drop(columns=unseen).reset_index(drop=True)

        def score(k: int, examples: pd.DataFrame) -> np.ndarray:
            tagger = ZeroShotTagger().fit(X, known.join(examples if k else examples * np.nan), protocol.counts)
            return tagger.decision_function(X_test)

        return score

    return pd.concat([_curve(protocol, "ZeroShotTagger", prepare, *plan) for plan in (([0], 1), (shots, repeats))])


def _curve(protocol: TaggingProtocol, name: str, prepare: Callable, shots: Sequence[int], repeats: int) -> pd.DataFrame:
    """A row per number of shots and repeat, over one ZS75 partition. `prepare(fold)` gives its scorer."""
    records = []
    for unseen in with_progress(protocol.folds("ZS75")[:4], name):
        score = prepare(unseen)
        for k, seed in product(shots, range(protocol.seed, protocol.seed + repeats)):
            start = time.perf_counter()
            values = average_precision(protocol.Y_test[unseen], score(k, draw_examples(protocol.Y[unseen], k, seed)))
            shared = {"condition": f"{'all' if k == ALL else k} positives", "seed": seed}
            records += [{**shared, "value": v, "seconds": (time.perf_counter() - start) / len(values)} for v in values]
    groups = pd.DataFrame(records).groupby(["condition", "seed"], sort=False, as_index=False)
    means = groups.agg({"value": "mean", "seconds": "sum"}).to_dict("records")
    return result_rows(protocol.data, means, method=name, split="ZS75", metric="mAP")


def _priors(source: TaggingProtocol | None, *unseen: object) -> dict:
    if source is None or set(unseen) <= set(source.counts.unmentioned):
        return {}
    costa = source.fit(COSTA(), list(unseen))
    return dict(zip(costa.classes_, zip(costa.coef_, costa.intercept_, strict=True), strict=True))


def _scores(svm: FewShotSVM, X: np.ndarray, examples: pd.DataFrame, priors: Mapping, X_test: np.ndarray) -> np.ndarray:
    def fit(label: object, y: np.ndarray) -> FewShotSVM:
        rows, prior = np.flatnonzero(~np.isnan(y)), priors.get(label, (np.zeros(X.shape[1]), 0.0))
        return FewShotSVM(**svm.get_params()).fit(X[rows], y[rows], *prior)

    return joint_scores(thread_map(lambda pair: fit(*pair), zip(examples, examples.to_numpy().T, strict=True)), X_test)


def _choose_C(protocol: TaggingProtocol, priors_for: Callable, unseen: list, exact: bool, shots: Sequence[int]) -> dict:
    """One positive cannot be cross-validated. So rehearse with known labels, on the training images."""
    known = [label for fold in protocol.folds("ZS75")[:4] for label in fold if label not in unseen]
    held = known[: min(REHEARSAL_LABELS, len(known) // 3)]
    X, priors = protocol.features([*unseen, *held])[0], priors_for(*unseen, *held)
    Cs, best = [C / centre_and_length(X)[1] ** 2 for C in RELATIVE_CS], {}
    for k in shots:
        examples = draw_examples(protocol.Y[held].iloc[::2], k, protocol.seed)
        trials = (_scores(FewShotSVM(C, exact=exact), X[::2], examples, priors, X[1::2]) for C in Cs)
        best[k] = Cs[np.argmax([np.nansum(average_precision(protocol.Y[held].iloc[1::2], s)) for s in trials])]
    return best
