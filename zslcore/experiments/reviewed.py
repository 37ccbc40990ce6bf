"""A reviewer who answers a tagger's questions from the true labels."""

from typing import Any

import pandas as pd

PER_ROUND = 5


def review(tagger: Any, truth: pd.DataFrame, n_answers: int = 20) -> Any:
    """Give a fitted tagger the answers that it asks for, five at a time. An image that `truth` leaves open is a no.

    Parameters
    ----------
    tagger : ZeroShotTagger
    truth : DataFrame of shape (n_images, n_labels)
        A row for each fitted image, and a column for each label to review.
    n_answers : int, default 20
        How many answers each label gets.
    """
    for label, column in truth.reset_index(drop=True).fillna(0).items():
        for _ in range(n_answers // PER_ROUND):
            tagger.update(label, column[tagger.to_review(label, PER_ROUND)])
    return tagger
