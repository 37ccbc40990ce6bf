"""The small, centred space in which the ranking methods and the two transductive rivals work."""

from dataclasses import dataclass

import numpy as np

from zslcore.numerics import centre_and_length, group_sums, ridged, spd_solve, unit_rows
from zslcore.recognition.task import Task
from zslcore.validation import check_positive

REGRESSION_RIDGE = 1e-3  # as a share of the images' total variance


@dataclass(frozen=True)
class CentredSpace:
    """Images on their top principal directions, and attribute rows, each centred and of a typical length of 1.

    Attributes
    ----------
    projection, offset : ndarray of shapes (n_features, n_components) and (n_components,)
        What `embed` applies.
    seen, unseen : ndarray of shape (n_classes, n_attributes)
        The rows of the classes to name have a length of exactly 1, so that none wins by its length.
    gram : ndarray of shape (n_components, n_components)
        X'X / n over the training images.
    cross : ndarray of shape (n_components, n_attributes)
        X'Y / n, with each image's attribute row in Y.
    """

    projection: np.ndarray
    offset: np.ndarray
    seen: np.ndarray
    unseen: np.ndarray
    gram: np.ndarray
    cross: np.ndarray

    def embed(self, X: np.ndarray) -> np.ndarray:
        """Images in this space."""
        return X @ self.projection - self.offset

    def regression(self) -> np.ndarray:
        """The ridge regression from embedded images to their attribute rows: (n_components, n_attributes)."""
        return spd_solve(ridged(self.gram, REGRESSION_RIDGE), self.cross)


def centred_space(task: Task, n_components: int, seed: int) -> CentredSpace:
    """Find the space from the seen classes."""
    check_positive(n_components=n_components)
    directions = task.top_directions(n_components, seed)
    points = task.X @ directions
    centre, length = centre_and_length(points)
    points = (points - centre) / length

    middle, spread = centre_and_length(task.seen)
    seen, unseen = (task.seen - middle) / spread, unit_rows(task.unseen - middle)

    n_images = len(points)
    gram = points.T @ points / n_images
    cross = group_sums(points, task.codes, len(seen)).T @ seen / n_images
    return CentredSpace(directions / length, centre / length, seen, unseen, gram, cross)
