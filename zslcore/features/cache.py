"""Extract features once: a cache keyed on each image's bytes and on the encoder.

Files are plain .npz with a format version (docs/formats.md). Each is written atomically and the
vector files are never changed, so runs can share the cache and a killed run resumes.
"""

import hashlib
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from zslcore.features.deep import DeepFeatures
from zslcore.features.fisher import FisherVectors
from zslcore.features.image_text import ImageTextFeatures
from zslcore.features.images import file_bytes, listing_broken
from zslcore.storage import atomic, data_home

FORMAT_VERSION = 1
VOCABULARY = ("components_", "means_", "variances_", "weights_")
SHARD_IMAGES = 256
SHARD_BYTES = 200_000_000


def make_encoder(features: str, seed: int = 0) -> FisherVectors | DeepFeatures | ImageTextFeatures:
    """The encoder that `features` names: `fisher`, `deep`, `siglip`, a timm model or an image-text model.

    An image-text model is named as on huggingface.co, "publisher/model". timm's names there start with "hf-hub:".
    """
    named = {"fisher": FisherVectors(random_state=seed), "deep": DeepFeatures(), "siglip": ImageTextFeatures()}
    if features in named:
        return named[features]
    return ImageTextFeatures(features) if "/" in features and "hf-hub:" not in features else DeepFeatures(features)


def fit_once(encoder: Any, images: Sequence[Path], owner: str, renew: bool = False) -> Any:
    """Give the encoder the vocabulary stored for `owner` and its settings, fitting it the first time."""
    if not isinstance(encoder, FisherVectors):
        return encoder
    path = data_home() / "features" / "vocabularies" / f"{_digest(owner, _settings(encoder))}.npz"
    stored = None if renew else _load(path, *VOCABULARY)
    if stored is None:
        encoder.fit(images)
        _save(path, **{name: getattr(encoder, name) for name in VOCABULARY})
    else:
        for name, values in zip(VOCABULARY, stored, strict=True):
            setattr(encoder, name, values)
    return encoder


def cached_transform(encoder: Any, images: Sequence[Path], verbose: bool = True) -> np.ndarray:
    """`encoder.transform(images)`, encoding only the images that the cache has not met."""
    learnt = [getattr(encoder, name).tolist() for name in VOCABULARY if hasattr(encoder, name)]
    folder = data_home() / "features" / _digest(_settings(encoder), learnt)
    with listing_broken(images):
        keys = [_key(file_bytes(image)) for image in images]
        wanted = set(keys)
        vectors = dict(_stored(folder, wanted))
        missing = {key: image for key, image in zip(keys, images, strict=True) if key not in vectors}
        with tqdm(total=len(missing), desc="features", unit="image", disable=not (verbose and missing)) as bar:
            for shard in _shards(missing):
                encoded = encoder.transform(list(shard.values()))
                _save(folder / f"{uuid.uuid4().hex}.npz", keys=np.array(list(shard)), vectors=encoded)
                vectors.update(zip(shard, encoded, strict=True))
                bar.update(len(shard))
    return np.array([vectors[key] for key in keys])


def cached_text(encoder: ImageTextFeatures, names: Iterable) -> pd.DataFrame:
    """`encoder.transform_text(names)`, so that names met before need no model to be loaded."""
    names, folder = list(names), data_home() / "features" / _digest(_settings(encoder), "names")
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
        if _key(shard[key]) != key:
            raise OSError(f"{image} changed while features were being extracted. Run again.")
        if len(shard) == SHARD_IMAGES or sum(map(len, shard.values())) > SHARD_BYTES:
            yield shard
            shard = {}
    if shard:
        yield shard


def _key(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def _settings(encoder: Any) -> list:
    settings = encoder.get_params().items()
    return [
        type(encoder).__name__,
        *((k, np.asarray(v).tolist()) for k, v in settings if k not in ("n_jobs", "verbose")),
    ]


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
