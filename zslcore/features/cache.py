"""Extract features once: a cache keyed on each image's bytes, on the encoder and on its weights."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from zslcore.features.deep import DeepFeatures
from zslcore.features.fisher import FisherVectors
from zslcore.features.image_text import SIGLIP, SIGLIP_2, ImageTextFeatures
from zslcore.features.images import BrokenImageError, broken
from zslcore.features.keys import image_keys
from zslcore.features.shards import Shards, Stored, digest, load_arrays, save_arrays, settings
from zslcore.storage import data_home

VOCABULARY = ("components_", "means_", "variances_", "weights_")
SHARD_IMAGES = 256


class Features(NamedTuple):
    """The features of the images that could be read, in their order, and the reason for each of the others.

    `regions` has an item for each row of `X`, which `np.asarray` reads from the cache.
    """

    X: np.ndarray
    regions: np.ndarray | None
    unreadable: dict[Path, str]


def make_encoder(
    features: str, seed: int = 0, device: str | None = None
) -> FisherVectors | DeepFeatures | ImageTextFeatures:
    """The encoder that `features` names: `fisher`, `deep`, `siglip`, `siglip2`, a timm model or an image-text model.

    An image-text model is a folder, or is named as on huggingface.co: "publisher/model". timm's own names for those
    start with "hf-hub:" or "local-dir:".
    """
    named: dict[str, Any] = {
        "fisher": FisherVectors(random_state=seed),
        "deep": DeepFeatures(device=device),
        "siglip": ImageTextFeatures(SIGLIP, device=device),
        "siglip2": ImageTextFeatures(SIGLIP_2, device=device),
    }
    if features in named:
        return named[features]
    is_path = Path(features).name != features and not features.startswith(("hf-hub:", "local-dir:"))
    return ImageTextFeatures(features, device=device) if is_path else DeepFeatures(features, device=device)


def reads_names(features: str | None) -> bool:
    """Whether `features` names an image-text model, for which a name is evidence."""
    return isinstance(make_encoder(features or "fisher"), ImageTextFeatures)


def fit_once(
    encoder: Any, training: Mapping[str, Path], owner: str, held_out: Iterable[str] = (), renew: bool = False
) -> Any:
    """Give the encoder the vocabulary stored for `owner` and its settings, or else fit and store one.

    A stored vocabulary serves while none of its images is held out, and most are still training images.
    Images are given by their `image_keys`.
    """
    if not isinstance(encoder, FisherVectors):
        return encoder
    path = data_home() / "features" / "vocabularies" / f"{digest(owner, settings(encoder))}.npz"
    vocabulary = load_arrays(path, *VOCABULARY, "images")
    listed = vocabulary.pop("images", None)
    fitted_on = set(training if listed is None else listed.astype(str))  # the first release's files do not list them

    leaks = not fitted_on.isdisjoint(set(held_out) - training.keys())
    outdated = len(fitted_on & training.keys()) < len(fitted_on) / 2
    if renew or not vocabulary or leaks or outdated:
        encoder.fit(list(training.values()))
        vocabulary, listed = {name: getattr(encoder, name) for name in VOCABULARY}, None

    encoder.__dict__.update(vocabulary)
    if listed is None:
        save_arrays(path, images=np.array(list(training), bytes), **vocabulary)
    return encoder


def cached_features(encoder: Any, images: Sequence[Path], regions: bool = False) -> Features:
    """Encode the images that the cache has not met, and pass over those that cannot be read.

    `regions` asks for each image's regions too, if the encoder gives any.
    """
    regions = regions and isinstance(encoder, ImageTextFeatures) and encoder.has_regions()
    shards, keys = _shards_of(encoder), image_keys(images)
    found = {key: stored for key, stored in shards.read(keys) if stored.regions or not regions}
    pairs = list(zip(keys, images, strict=True))
    missing = pd.Series({key: image for key, image in pairs if key not in found})

    reasons: dict[str, str] = {}
    with tqdm(total=len(missing), desc="features", unit="image", disable=missing.empty) as progress:
        for start in range(0, len(missing), SHARD_IMAGES):
            some = missing.iloc[start : start + SHARD_IMAGES]
            try:  # a quick look first, so that a file which is cut short does not load the network on every run
                encoded, problems = _encode(encoder, some, shards, quick=True)
            except BrokenImageError:
                encoded, problems = _encode(encoder, some, shards, quick=False)
            found |= encoded
            reasons |= problems
            progress.update(len(some))

    rows = [found[key] for key in keys if key not in reasons]
    return Features(
        np.array([row.vector for row in rows]),
        np.fromiter((row.regions for row in rows), object) if regions else None,
        {image: reasons[key] for key, image in pairs if key in reasons},
    )


def _shards_of(encoder: Any) -> Shards:
    if isinstance(encoder, FisherVectors):
        return Shards(digest(settings(encoder), [getattr(encoder, name).tolist() for name in VOCABULARY]))
    return encoder._shards([])


def _encode(encoder: Any, images: pd.Series, shards: Shards, quick: bool) -> tuple[dict[str, Stored], dict[str, str]]:
    """Encode and store the files that can be read, and say why the others cannot. All are known by their keys."""
    problems = {images.index[position]: reason for position, reason in broken(images, quick).items()}
    images = images.drop(list(problems))
    if images.empty:
        return {}, problems

    encoded = encoder.transform_regions(images) if hasattr(encoder, "has_regions") else [encoder.transform(images)]
    if image_keys(images) != list(images.index):
        raise OSError("Some images changed while their features were being extracted. Run again.")
    return shards.add(images.index, *encoded), problems
