"""From a data set's name or path to arrays that the protocols can use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zslcore.datasets.catalogue import read
from zslcore.datasets.published import captions
from zslcore.features.cache import cached_text, cached_transform, fit_once, image_keys, make_encoder
from zslcore.features.images import listing_broken
from zslcore.readers.dataset import TaggingData
from zslcore.readers.new_labels import read_captions
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned


def load(
    dataset: str | Path = "scenes", task: str = "tagging", features: str = "fisher", seed: int = 0,
    split: str | None = None, new_vocabulary: bool = False, read_as: str | None = None, leave_out: Sequence = (),
) -> Any:  # fmt: skip
    """Read a data set with its features, which come through the cache.

    Parameters
    ----------
    dataset : str or path, default "scenes"
        The name of a built-in or published data set, or the path of your own.
    task : {"tagging", "recognition"}, default "tagging"
        Many labels an image, or one class.
    features : str, default "fisher"
        "fisher", "deep", "siglip", a timm model, or an image-text model as "publisher/model". A data set that
        comes as ready features keeps them.
    seed : int, default 0
        Draws the split and the Fisher vocabulary.
    split : str, optional
        For recognition: "standard", "proposed", "random", or a file with an unseen class a line.
    new_vocabulary : bool, default False
        Fit the stored Fisher vocabulary again.
    read_as : str, optional
        Settles a column or a file of your own that can be read in two ways, as in "checked=ignore".
    leave_out : list of paths
        Files or folders inside your own data that are not part of it.

    Returns
    -------
    TaggingData or RecognitionData
        It has `X`, `train`, `ids` and `notes`; then `labels`, or `y`, `attributes` and `unseen`. With an image-text
        model, `text` holds a vector for each label's or class's name.
    """
    data = replace(read(dataset, task, seed, split, read_as, leave_out), source=dataset)
    return with_features(data, features, seed, new_vocabulary)


def with_features(data: Any, features: str, seed: int = 0, new_vocabulary: bool = False) -> Any:
    """The data with its images' vectors, and its names' if the model has any. No vocabulary meets a test image."""
    if not data.images:
        return data
    keys = image_keys(data.images)
    training = {keys[row]: data.images[row] for row in np.flatnonzero(data.train)}
    held_out = [keys[row] for row in np.flatnonzero(~data.train)]
    with listing_broken(data.images):
        encoder = fit_once(make_encoder(features, seed), training, _owner(data), held_out, new_vocabulary)

    names = data.labels.columns if isinstance(data, TaggingData) else data.attributes.index
    text = cached_text(encoder, names) if hasattr(encoder, "transform_text") and len(names) else None
    X = cached_transform(encoder, data.images, keys=keys)
    return replace(data, X=X, text=text, features=features, encoder=encoder)


def _owner(data: Any) -> str:
    """What a vocabulary is stored under. A user's folder keeps its own as images are added."""
    if data.folder is None:
        return repr([data.fingerprint, np.flatnonzero(data.train).tolist()])
    split = getattr(data, "split", "tagging")
    # A file of unseen classes may be edited, so it is known by what it says.
    return repr([str(data.folder), split if split in ("tagging", "random") else sorted(set(data.y[data.unseen]))])


def caption_counts(source: str | Path, labels: Iterable) -> Cooccurrence:
    """Count the labels in a file of captions, or in COCO's and Flickr8k's.

    Parameters
    ----------
    source : str or path
        A file of captions, or "captions" for the published ones.
    labels : list of str
        The words or phrases to look for.

    Returns
    -------
    Cooccurrence
    """
    texts = captions() if source == "captions" else read_captions(Path(source).expanduser())
    with quiet_about_unmentioned():
        return Cooccurrence.from_texts(texts, list(labels))
