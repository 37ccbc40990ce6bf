"""Aerial photographs with what SigLIP makes of them, shipped so that chapter 8 runs offline (data/README.md)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from zslcore.features.image_text import Background
from zslcore.numerics import unit_rows
from zslcore.readers.dataset import TaggingData, random_half
from zslcore.storage import bundled


class AerialSample(NamedTuple):
    """Photographs from UC Merced, and their vectors.

    Attributes
    ----------
    images : list of bytes
        Thumbnails, as JPEG files.
    X : ndarray of shape (n_images, 768)
    regions : ndarray of shape (n_images, 49, 768)
        Unit vectors for a 7 x 7 grid, row by row. They are compressed, and so only close to the model's own.
    labels : DataFrame of shape (n_images, 17)
        The true tags.
    scenes : ndarray of shape (n_images,)
        The true classes.
    text : DataFrame of shape (n_names, 768)
        About 200 names with their background, the tags' and the scenes' among them.
    """

    images: list[bytes]
    X: np.ndarray
    regions: np.ndarray
    labels: pd.DataFrame
    scenes: np.ndarray
    text: pd.DataFrame

    def for_tagging(self) -> TaggingData:
        """The sample as `evaluate` takes it, with half of the photographs for training."""
        train = random_half(len(self.X), seed=0)
        return TaggingData(
            name="aerial sample", features="siglip", X=self.X, regions=self.regions, text=self.text,
            labels=self.labels, train=train,
        )  # fmt: skip


def aerial_sample() -> AerialSample:
    """The sample of real photographs that comes with the package. It needs no download and no model.

    Returns
    -------
    AerialSample
        It has the `images` as JPEG files, SigLIP's vectors `X`, `regions` and `text`, and the true `labels` and
        `scenes`. Its `for_tagging()` gives what `evaluate` takes.
    """
    folder = bundled("data/sample")
    with np.load(folder / "pictures.npz") as pictures, np.load(folder / "vectors.npz") as vectors:
        images = list(map(bytes, np.split(pictures["jpegs"], pictures["starts"])))
        labels, scenes = pd.DataFrame(pictures["labels"], columns=pictures["tags"]), pictures["scenes"].astype(object)
        text = pd.DataFrame(unit_rows(vectors["text"]), vectors["names"])
        text.attrs["background"] = Background.of(unit_rows(vectors["background"]))
        regions = np.load(folder / "regions.npz")["codes"] @ vectors["axes"].astype(np.float32) + vectors["centre"]
        return AerialSample(images, unit_rows(vectors["X"]), regions, labels, scenes, text)
