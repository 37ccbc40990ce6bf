"""A classifier that was saved in format 1, as the arrays of format 2."""

from types import SimpleNamespace

import numpy as np


def upgrade(estimator: SimpleNamespace) -> dict[str, np.ndarray]:
    """The arrays for `ZeroShotClassifier.from_arrays`, from the attributes that format 1 stored."""
    weights, limits = estimator.weights_, estimator.limits_
    values = {
        "transductive": estimator.transductive,
        "text": estimator.text_,
        "image_weight": weights.image,
        "name_weight": weights.name,
        # Format 1 had a line from the unseen classes' lead to their log odds. This penalty has the same zero.
        "seen_penalty": (weights.unseen.offset + weights.seen_penalty) / weights.unseen.slope,
        "described_slope": weights.described.slope,
        "described_offset": weights.described.offset,
        "lowest_match": -np.inf,  # from names alone, its limit refused right answers
        "largest_distance": limits.distance,
    }
    if (space := estimator.prototypes_) is not None:
        components, prior = estimator.components_, space.prior
        values |= {
            "lowest_match": limits.match,
            "units": components.units,
            "projection": components.axes @ space.projection,
            "offset": (components.centre @ components.axes + space.centre) @ space.projection,
            "radius": space.radius,
            "means": prior.means,
            "variances": np.outer(prior.covariance.diagonal(), prior.variance),
            "seen": prior.seen,
            "other_mean": np.atleast_2d(prior.other_mean),
            "other_variance": np.atleast_2d(prior.other_variance),
        }
    return {name: np.asarray(value) for name, value in values.items() if value is not None}
