"""Say which known labels lie behind a guess, whatever evidence it came from."""

import numpy as np
from scipy.special import expit

from zslcore.numerics import subsample
from zslcore.tagging.tagger.evidence import Evidence

MOST_IMAGES = 2000


class Explainer:
    """The counts give weights on the known labels. What names and answers add is regressed on those labels too."""

    def __init__(self, evidence: Evidence, Z: np.ndarray, weights: np.ndarray, seed: int) -> None:
        some, n_known = subsample(len(Z), MOST_IMAGES, seed), Z.shape[1]
        self.rows, self.Z, self.weights = evidence.annotated[some], Z[some].astype(float), weights
        self.spread = evidence.known.std(ddof=0).to_numpy(float)
        self.other = evidence.known.columns.get_indexer(evidence.targets)[:, None] != np.arange(n_known)
        self.ridge_regression = np.linalg.solve(self.Z.T @ self.Z + n_known * np.eye(n_known), self.Z.T)

    def __call__(self, log_odds: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log odds that each known label adds to these targets, and that times their covariance."""
        rest = log_odds[self.rows] - self.Z @ self.weights[columns].T
        rest -= log_odds.mean(axis=0)
        weights = self.other[columns] * (self.weights[columns] + (self.ridge_regression @ rest).T)
        return weights / self.spread, weights * (expit(log_odds[self.rows]).T @ self.Z)
