"""The t-SNE map of the unseen classes: SP-ZSR's Figures 1 and 5."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from zslcore.experiments.recognition import RecognitionProtocol
from zslcore.numerics import subsample, unit_rows

MOST_IMAGES = 3000


def class_map(protocol: RecognitionProtocol) -> pd.DataFrame:
    """Place up to 3,000 images of the unseen classes on a t-SNE map.

    Parameters
    ----------
    protocol : RecognitionProtocol
        Gives the images and the seed.

    Returns
    -------
    DataFrame
        An image a row, with its `x` and `y` from 0 to 1, and its true `class`.
    """
    rows = subsample(len(protocol.X_test), MOST_IMAGES, protocol.seed)
    X = unit_rows(protocol.X_test[rows])
    X = PCA(min(50, *X.shape), random_state=protocol.seed).fit_transform(X)
    points = TSNE(perplexity=min(30, len(X) / 4), max_iter=500, random_state=protocol.seed).fit_transform(X)
    x, y = ((points - points.min(axis=0)) / np.ptp(points, axis=0)).T
    return pd.DataFrame({"x": x, "y": y, "class": protocol.y_test[rows]})


def class_map_summary(protocol: RecognitionProtocol) -> pd.DataFrame:
    """Each class's median place and half its interquartile range: no image's own place is recorded."""
    by_class = class_map(protocol).groupby("class")
    summary = by_class.median().join((by_class.quantile(0.75) - by_class.quantile(0.25)) / 2, rsuffix=" spread")
    records = ({"item": item, "metric": metric, "value": value} for (item, metric), value in summary.stack().items())
    return protocol.rows(records, method="t-SNE")
