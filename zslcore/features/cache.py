"""Extract features once: a cache keyed on each image's bytes and on the encoder.

Files are plain .npz with a format version (docs/formats.md). Each is written atomically and the
vector files are never changed, so runs can share the cache and a killed run resumes.
"""

import hashlib
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from zslcore.features.deep import DeepFeatures
from zslcore.features.fisher import FisherVectors
from zslcore.features.image_text import PROMPTS, ImageTextFeatures
from zslcore.features.images import file_bytes, has_deep_pixels, listing_broken
from zslcore.storage import atomic, data_home

FORMAT_VERSION = 1
VOCABULARY = ("components_", "means_", "variances_", "weights_")
SHARD_IMAGES = 256
SHARD_BYTES = 200_000_000


def make_encoder(features: str, seed: int = 0) -> FisherVectors | DeepFeatures | ImageTextFeatures:
    """The encoder that `features` names: `fisher`, `deep`, `siglip`, a timm model or an image-text model.

    An image-text model is named as on huggingface.co, "publisher/model". timm's names there start with "hf-hub:".
    """
    named: dict[str, Any] = {
        "fisher": FisherVectors(random_state=seed),
        "deep": DeepFeatures(),
        "siglip": ImageTextFeatures(),
    }
    if features in named:
        return named[features]
    return ImageTextFeatures(features) if "/" in features and "hf-hub:" not in features else DeepFeatures(features)


def image_keys(images: Sequence[Path]) -> list[str]:
    """What the cache knows each image by: a digest of its bytes."""
    with listing_broken(images):
        return [_image_key(file_bytes(image)) for image in images]


def fit_once(
    encoder: Any, training: Mapping[str, Path], owner: str, held_out: Iterable[str] = (), renew: bool = False
) -> Any:
    """Give the encoder the vocabulary stored for `owner` and its settings, or else fit and store one.

    A stored vocabulary serves while none of its images is held out, and most are still training images.
    Images are given by their `image_keys`.
    """
    if not isinstance(encoder, FisherVectors):
        return encoder
    path = data_home() / "features" / "vocabularies" / f"{_digest(owner, _settings(encoder))}.npz"
    stored, listed = _load(path, *VOCABULARY), _load(path, "images")
    fitted_on = set(listed[0].astype(str) if listed else training)  # the first release's files do not list them

    leaks = not fitted_on.isdisjoint(set(held_out) - training.keys())
    outdated = len(fitted_on & training.keys()) < len(fitted_on) / 2
    if renew or stored is None or leaks or outdated:
        encoder.fit(list(training.values()))
        stored, listed = [getattr(encoder, name) for name in VOCABULARY], None

    encoder.__dict__.update(zip(VOCABULARY, stored, strict=True))
    if not listed:
        _save(path, images=np.array(list(training), bytes), **dict(zip(VOCABULARY, stored, strict=True)))
    return encoder


def cached_transform(
    encoder: Any, images: Sequence[Path], verbose: bool = True, keys: Sequence[str] | None = None
) -> np.ndarray:
    """`encoder.transform(images)`, encoding only the images that the cache has not met.

    Give their `image_keys` if they are at hand, which saves reading every file again.
    """
    learnt = [getattr(encoder, name).tolist() for name in VOCABULARY if hasattr(encoder, name)]
    folder = data_home() / "features" / _digest(_settings(encoder), learnt)
    keys = keys or image_keys(images)
    vectors = dict(_stored(folder, set(keys)))
    missing = {key: image for key, image in zip(keys, images, strict=True) if key not in vectors}

    progress = tqdm(total=len(missing), desc="features", unit="image", disable=not (verbose and missing))
    with listing_broken(images), progress:
        for shard in _shards(missing):
            encoded = encoder.transform(list(shard.values()))
            _save(folder / f"{uuid.uuid4().hex}.npz", keys=np.array(list(shard)), vectors=encoded)
            vectors.update(zip(shard, encoded, strict=True))
            progress.update(len(shard))
    return np.array([vectors[key] for key in keys])


def cached_text(encoder: ImageTextFeatures, names: Iterable) -> pd.DataFrame:
    """`encoder.transform_text(names)`, so that names met before need no model to be loaded."""
    names, folder = list(names), data_home() / "features" / _digest(_settings(encoder), PROMPTS)
    keys = [_key(str(name).encode()) for name in names]
    vectors = dict(_stored(folder, set(keys)))
    if missing := {key: name for key, name in zip(keys, names, strict=True) if key not in vectors}:
        encoded = encoder.transform_text(missing.values()).to_numpy()
        _save(folder / f"{uuid.uuid4().hex}.npz", keys=np.array(list(missing)), vectors=encoded)
        vectors.update(zip(missing, encoded, strict=True))
    return pd.DataFrame(np.array([vectors[key] for key in keys]), names)


def _stored(folder: Path, wanted: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    for path in sorted(folder.glob("[!.]*.npz")):
        index = _load(path, "keys")
        if index and not wanted.isdisjoint(index[0]) and (shard := _load(path, "keys", "vectors")):
            yield from zip(*shard, strict=True)


def _shards(missing: dict[str, Path]) -> Iterator[dict[str, bytes]]:
    shard: dict[str, bytes] = {}
    for key, image in missing.items():
        shard[key] = file_bytes(image)
        if _image_key(shard[key]) != key:
            raise OSError(f"{image} changed while features were being extracted. Run again.")
        if len(shard) == SHARD_IMAGES or sum(map(len, shard.values())) > SHARD_BYTES:
            yield shard
            shard = {}
    if shard:
        yield shard


def _key(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _image_key(contents: bytes) -> str:
    """The version of the rule that scales deep pixels is part of the key of just the images that it concerns."""
    return _key(contents + b"scaling 2" if has_deep_pixels(contents) else contents)


def _settings(encoder: Any) -> list:
    """All that decides the vectors. Version 1 goes without saying."""
    parameters = encoder.get_params().items()
    settings = [(name, np.asarray(value).tolist()) for name, value in parameters if name not in ("n_jobs", "verbose")]
    version = [("algorithm_version", encoder.algorithm_version)] if encoder.algorithm_version > 1 else []
    return [type(encoder).__name__, *settings, *version]


def _digest(*parts: Any) -> str:
    return _key(repr(parts).encode())[:20]


def _save(path: Path, **arrays: Any) -> None:
    with atomic(path) as temporary:
        np.savez(temporary, format_version=FORMAT_VERSION, **arrays)


def _load(path: Path, *names: str) -> list[np.ndarray] | None:
    """The named arrays, or None when the file is absent or damaged, so that it is made again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            version, arrays = int(stored["format_version"]), [stored[name] for name in names]
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError):
        return None
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a newer zslcore (format {version}). Upgrade to read it.")
    return arrays
