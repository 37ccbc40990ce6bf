"""From a data set's name or path to arrays that the protocols can use."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslcore.datasets.catalogue import read
from zslcore.datasets.dataset import Dataset
from zslcore.datasets.published import captions
from zslcore.features.cache import cached_text, cached_transform, fit_once, make_encoder
from zslcore.features.images import listing_broken
from zslcore.readers.new_labels import read_captions
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned


def load(
    dataset: str | Path = "scenes", task: str = "tagging", features: str = "fisher", seed: int = 0,
    split: str | None = None, new_vocabulary: bool = False,
) -> Any:  # fmt: skip
    """Read a data set for "tagging" or "recognition", with its features in `X`, through the cache.

    A data set that comes as ready features keeps them, whatever `features` says.
    """
    data = replace(read(dataset, task, seed, split), source=dataset)
    if not data.images:
        return data
    with listing_broken(data.images):
        encoder = encoder_for(data, features, seed, new_vocabulary)
    names = data.labels.columns if task == "tagging" else data.attributes.index
    text = cached_text(encoder, names) if hasattr(encoder, "transform_text") and len(names) else None
    return replace(data, X=cached_transform(encoder, data.images), text=text, features=features, encoder=encoder)


def encoder_for(data: Dataset, features: str, seed: int = 0, new_vocabulary: bool = False) -> Any:
    """The data set's encoder, whose vocabulary has met training images only.

    A user's data keeps its vocabulary as images are added, until `new_vocabulary` asks for another.
    """
    if data.folder is None:
        owner = [data.fingerprint, np.flatnonzero(data.train).tolist()]
    else:
        owner = [str(data.folder), getattr(data, "split", "tagging")]
    training = [image for image, train in zip(data.images, data.train, strict=True) if train]
    return fit_once(make_encoder(features, seed), training, repr(owner), new_vocabulary)


def caption_counts(source: str | Path, labels: Iterable) -> Cooccurrence:
    """Count the labels in a file of captions, or with "captions" in COCO's and Flickr8k's."""
    texts = captions() if source == "captions" else read_captions(Path(source).expanduser())
    with quiet_about_unmentioned():
        return Cooccurrence.from_texts(texts, list(labels))
