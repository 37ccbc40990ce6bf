"""The scores of a tagger that was saved in format 1. Its model was another, so it keeps its own formula."""

from hashlib import blake2b
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from zslcore.numerics import signed_root, unit_rows
from zslcore.tagging.tagger.kernel import gaussian
from zslcore.validation import check_matrix

FITTED = ("dual_coef_", "name_coef_", "intercept_", "thresholds_", "answers_", "fingerprints_")


def upgrade(estimator: SimpleNamespace) -> dict[str, np.ndarray]:
    """The arrays that prediction needs, by name."""
    values = vars(estimator.kernel_) | {name: getattr(estimator, name) for name in FITTED}
    if names := estimator.names_:
        values |= {key: [plain, getattr(names.whitened, key)] for key, plain in vars(names.plain).items()}
        values |= {"columns": names.columns, "weights": names.weights}
    return {name: np.asarray(value) for name, value in values.items()}


class Format1Tagger(SimpleNamespace):
    """A kernel regression plus two standardised scores of the names. A marked image keeps its answer."""

    @classmethod
    def from_arrays(cls, classes: list, arrays: dict) -> Self:
        """The tagger that `upgrade` described."""
        return cls(**arrays | {"classes_": np.array(classes, object), "n_features_in_": len(arrays["centre"])})

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The inverse of `from_arrays`."""
        return {name: array for name, array in vars(self).items() if name != "classes_"}

    def predict_proba(self, X: Any, regions: Any = None) -> np.ndarray:
        """Each label's probability. Format 1 knew no regions."""
        X = check_matrix(X)
        scalings = {"standardised": lambda X: X / self.spread, "unit length": unit_rows, "signed root": signed_root}
        points, width = (scalings[self.scaling.item()](X) - self.centre) / self.length, float(2 * self.gamma) ** 0.5
        kernel = gaussian(width * points, width * self.landmarks) - self.offset
        log_odds = kernel @ self.dual_coef_ + self.intercept_

        if hasattr(self, "text"):
            scores = (X @ self.text.mT - self.name_mean[:, None]) / self.name_spread[:, None]
            n_names = scores.shape[2]
            scores -= scores.sum(axis=2, keepdims=True) / (n_names + 1)
            variance = (np.vecdot(scores, scores) + 10 * self.typical_variance[:, None]) / (n_names + 10)
            names = np.einsum("k,ki,kij->ij", self.weights, variance**-0.5, scores)
            log_odds += self.name_coef_ * names[:, self.columns] * (self.columns >= 0)

        digests = b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in X.astype("<f4"))
        answers = pd.DataFrame(np.where(self.answers_ < 0, np.nan, self.answers_), self.fingerprints_)
        marks = answers.groupby(level=0).mean().reindex(np.frombuffer(digests, "<i8")).to_numpy()
        return np.where(np.isnan(marks), expit(log_odds), marks)
