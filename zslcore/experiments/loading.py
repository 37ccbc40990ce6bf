"""From a data set's name or path to arrays that the protocols can use."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslcore.datasets.catalogue import read
from zslcore.datasets.published import captions
from zslcore.features.cache import cached_features, fit_once, make_encoder, reads_names
from zslcore.features.images import BrokenImageError
from zslcore.features.keys import image_keys
from zslcore.readers.dataset import TaggingData
from zslcore.readers.new_labels import read_captions
from zslcore.tagging.cooccurrence import Cooccurrence, quiet_about_unmentioned
from zslcore.validation import check_matrix, check_unique, listed


def load(
    dataset: str | Path = "scenes", task: str = "tagging", features: Any = None, seed: int = 0,
    split: str | None = None, new_vocabulary: bool = False, read_as: str | None = None, leave_out: Sequence = (),
    text: pd.DataFrame | None = None,
) -> Any:  # fmt: skip
    """Read a data set with its features, which come through the cache.

    Parameters
    ----------
    dataset : str or path, default "scenes"
        The name of a built-in or published data set, or the path of your own.
    task : {"tagging", "recognition"}, default "tagging"
        Many labels per image, or one class per image.
    features : str, array or DataFrame, optional
        "fisher", "deep", "siglip", "siglip2", a timm model, or an image-text model as "publisher/model". Or your own
        vectors: an array in the order of the data's `ids`, or a DataFrame indexed by them. By default Fisher vectors,
        or the set's ready features.
    seed : int, default 0
        Draws the split and the Fisher vocabulary.
    split : str, optional
        For recognition: "standard", "proposed", "random", or a file with one unseen class per line.
    new_vocabulary : bool, default False
        Fit the stored Fisher vocabulary again.
    read_as : str, optional
        Settles a column or a file of your own that can be read in two ways, as in "checked=ignore".
    leave_out : list of paths
        Files or folders inside your own data that are not part of it.
    text : DataFrame, optional
        Your own vectors for the names, in the space of the features: a row for each label or class, indexed by it.

    Returns
    -------
    TaggingData or RecognitionData
        It has `X`, `train`, `ids` and `notes`; then `labels`, or `y`, `attributes` and `unseen`. With an image-text
        model, `text` holds a vector for each label's or class's name, and for tagging `regions` holds the regions.
    """
    data = replace(read(dataset, task, seed, split, read_as, leave_out), source=dataset)
    if not isinstance(features, str | None):
        data = _with_own_vectors(data, features)
    elif data.images:
        data = with_features(data, features, seed, new_vocabulary)
    elif features not in (None, data.features):
        raise ValueError(
            f"{data.name} has no images, only ready features ({data.features}), so it cannot give {features!r}. "
            "Leave features out, or give your own vectors."
        )
    return data if text is None else replace(data, text=_own_text(text, data))


def with_features(
    data: Any, features: str | None, seed: int = 0, new_vocabulary: bool = False, device: str | None = None
) -> Any:
    """The data with its images' vectors, and its names' if the model has any, less the images that cannot be read."""
    if not data.images:
        return data
    features, is_tagging = features or "fisher", isinstance(data, TaggingData)
    keys, training = image_keys(data.images), np.flatnonzero(data.train)
    by_key, held_out = {keys[row]: data.images[row] for row in training}, np.delete(keys, training)

    try:  # no vocabulary meets a test image
        encoder = fit_once(make_encoder(features, seed, device), by_key, _owner(data), held_out, new_vocabulary)
    except BrokenImageError as error:
        reasons = {list(by_key.values())[position]: reason for position, reason in error.reasons.items()}
        return with_features(data.without(reasons), features, seed, new_vocabulary, device)

    X, regions, unreadable = cached_features(encoder, [*data.images, *data.unlabelled], is_tagging)
    data = data.without(unreadable)
    rows, names = slice(len(data.images)), _names(data)
    text = encoder.transform_text(names) if reads_names(features) and len(names) else None
    regions = None if regions is None else regions[rows]
    return replace(data, X=X[rows], regions=regions, text=text, features=features, encoder=encoder)


def _names(data: Any) -> pd.Index:
    return data.labels.columns if isinstance(data, TaggingData) else data.attributes.index


def _with_own_vectors(data: Any, vectors: Any) -> Any:
    if isinstance(vectors, pd.DataFrame):
        vectors = _rows_for(vectors.rename(index=str), data.ids, "features")
    X = check_matrix(vectors, "features", len(data.train))
    data = replace(data, X=X, features="given", text=None, feature_names=[])
    return replace(data, detectors=False) if isinstance(data, TaggingData) else data


def _own_text(text: Any, data: Any) -> pd.DataFrame:
    if not isinstance(text, pd.DataFrame) or text.shape[1] != data.X.shape[1]:
        raise ValueError(f"text must be a DataFrame indexed by name, with the features' {data.X.shape[1]} columns.")
    return _rows_for(text, _names(data), "text")


def _rows_for(table: pd.DataFrame, names: Any, what: str) -> pd.DataFrame:
    check_unique(table.index, what)
    if lacking := [name for name in names if name not in table.index]:
        raise ValueError(f"{what} has no row for {listed(lacking)}. Its index starts with {listed(table.index[:3])}.")
    return table.loc[names]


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
