"""Each method with one ingredient changed at a time."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.experiments.rows import pick
from zslcore.numerics import unit_rows
from zslcore.recognition.blzsl import BLZSL
from zslcore.recognition.classifier import ZeroShotClassifier
from zslcore.recognition.spzsr import SPZSR
from zslcore.tagging.costa import similarities
from zslcore.tagging.tagger import ZeroShotTagger


class DiceTagger(ZeroShotTagger):
    """The tagger, guessing with COSTA's Dice weights in place of the logistic model."""

    def _guess(self, known: pd.DataFrame, targets: list, examples: np.ndarray, counts: Any) -> np.ndarray:
        k = known.shape[1]
        self.weights_ = similarities(counts.select([*known.columns, *targets]))[0, k:, :k]
        votes = known.to_numpy() @ self.weights_.T
        return votes / np.maximum(votes.max(axis=0), 1e-12)


class RawClusters(BLZSL):
    """BL-ZSL's similarities, with SP-ZSR left to cluster the raw features."""

    def decision_function(self, X: Any) -> np.ndarray:
        return self._score(super().transform(X))

    def transform(self, X: Any) -> np.ndarray:
        return unit_rows(X)


TAGGER_ABLATIONS = {
    "Dice guesses": DiceTagger(),
    "Linear learner": ZeroShotTagger(linear=True),
    "Counts not translated": ZeroShotTagger(translate=False),
}
CLASSIFIER_ABLATIONS = {
    "No whitening": ZeroShotClassifier(whiten=False),
    "No discounting": ZeroShotClassifier(discount=False),
    "No neighbours": ZeroShotClassifier(n_neighbors=0),
    "Sizes left uneven": ZeroShotClassifier(class_sizes="uneven"),
}


def sp_zsr_ablations(protocol: RecognitionProtocol, model: SPZSR, trials: int) -> pd.DataFrame:
    """Vary a fitted BL-ZSL + SP-ZSR. The curves are for study: they choose nothing."""
    chosen = clone(model).set_params(base=FrozenEstimator(model.base_), **model.best_params_)
    changes: list[dict] = [
        *({"n_runs": n} for n in (1, 3, 10, 30, 100)),
        *({"n_iter": n} for n in (0, 1, 5, 20)),
        *({"lambda_s": value} for value in (0.03, 0.3, 3, 30, 300)),
        *({"lambda_t": value} for value in (0, 1, 10, 100)),
        *({"clusters_per_class": n} for n in (1, 2, 3)),
    ]
    variants = {"{}={}".format(*next(iter(change.items()))): copy(chosen).set_params(**change) for change in changes}
    variants["two validation classes"] = SPZSR(FrozenEstimator(model.base_), n_validation_classes=2)
    results = [protocol.evaluate({"BL-ZSL + SP-ZSR": protocol.fit(v)}, trials, name) for name, v in variants.items()]
    raw = copy(chosen).set_params(base=RawClusters(**model.base_.best_params_))
    results.append(protocol.evaluate({"BL-ZSL + SP-ZSR": protocol.fit(raw)}, 1, "raw features"))
    return pick(pd.concat(results, ignore_index=True))
