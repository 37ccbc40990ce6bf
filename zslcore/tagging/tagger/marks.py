"""Know a marked image again by its features, so that it keeps its answer."""

from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.special import logit

from zslcore.tagging.tagger.evidence import NOT_ANNOTATED

CERTAIN = 1e-15  # how near a marked image's probability comes to 0 or 1, so that its log odds stay finite


def fingerprints(X: np.ndarray) -> np.ndarray:
    """A 64-bit digest of each image's features."""
    digests = (blake2b(row.astype("<f4").tobytes(), digest_size=8).digest() for row in X)
    return np.frombuffer(b"".join(digests), "<i8")


def keep_answers(log_odds: np.ndarray, images: np.ndarray, answers: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """Put answers in place of log odds. `images` and `answered` are the fingerprints of their rows."""
    met = np.isin(answered, images)
    if not met.any():
        return log_odds

    # Copies of one image may have been given different answers, and then get their mean.
    given = pd.DataFrame(np.where(answers[met] == NOT_ANNOTATED, np.nan, answers[met]), answered[met])
    marks = given.groupby(level=0).mean().reindex(images).to_numpy()
    return np.where(np.isnan(marks), log_odds, logit(np.clip(marks, CERTAIN, 1 - CERTAIN)))
