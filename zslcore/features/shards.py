"""The files of the feature cache (docs/formats.md).

Each is written atomically and never changed, so runs can share the cache and a killed run resumes.
"""

import hashlib
import math
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zslcore.storage import atomic, data_home

FORMAT_VERSION = 2
SAME_VECTORS = ("n_jobs", "verbose", "device")  # settings that do not change the vectors


@dataclass(frozen=True, slots=True)
class StoredRegions:
    """One image's regions, which stay on disk until `np.asarray` asks for them."""

    path: Path
    row: int
    shape: tuple[int, ...]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        size = math.prod(self.shape)
        return np.fromfile(self.path, np.int8, size, offset=self.row * size).reshape(self.shape)


class Stored(NamedTuple):
    """What the cache holds under one key."""

    vector: np.ndarray
    regions: StoredRegions | None


class Shards:
    """A folder of vectors by key, made by one encoder with one set of weights.

    Parameters
    ----------
    name : str
        The folder, within the cache.
    weights : str, default ""
        Files that other weights made are passed over.
    assumed : str, default ""
        The weights of a file of format 1, which does not record them.
    """

    def __init__(self, name: str, weights: str = "", assumed: str = "") -> None:
        self.folder, self.weights, self.assumed = data_home() / "features" / name, weights, assumed

    def read(self, keys: Iterable[str]) -> Iterator[tuple[str, Stored]]:
        """The entries of every file that holds one of these keys."""
        wanted = set(keys)
        for path in sorted(self.folder.glob("[!.]*.npz")):
            index = load_arrays(path, "keys", "weights")
            if index.get("weights", self.assumed) == self.weights and not wanted.isdisjoint(index.get("keys", ())):
                yield from _entries(path)

    def add(self, keys: Iterable[str], vectors: np.ndarray, regions: np.ndarray | None = None) -> dict[str, Stored]:
        """Write one more file, and return its entries."""
        path, arrays = self.folder / f"{uuid.uuid4().hex}.npz", {}
        if regions is not None:
            arrays["regions_shape"] = regions.shape
            with atomic(path.with_suffix(".regions")) as temporary:
                regions.tofile(temporary)
        save_arrays(path, keys=list(keys), vectors=vectors, weights=self.weights, **arrays)
        return dict(_entries(path))


def _entries(path: Path) -> Iterator[tuple[str, Stored]]:
    shard, file = load_arrays(path, "keys", "vectors", "regions_shape"), path.with_suffix(".regions")
    shape = tuple(map(int, shard.get("regions_shape", ())))
    whole = file.exists() and file.stat().st_size == np.prod(shape)
    for row, key in enumerate(shard.get("keys", ())):
        yield key, Stored(shard["vectors"][row], StoredRegions(file, row, shape[1:]) if whole else None)


def settings(encoder: Any) -> list:
    """All that decides an encoder's vectors, apart from what it has learnt. Version 1 goes without saying."""
    parameters = encoder.get_params().items()
    chosen = [(name, np.asarray(value).tolist()) for name, value in parameters if name not in SAME_VECTORS]
    version = [("algorithm_version", encoder.algorithm_version)] if encoder.algorithm_version > 1 else []
    return [type(encoder).__name__, *chosen, *version]


def sha256(contents: bytes) -> str:
    """The key of some bytes."""
    return hashlib.sha256(contents).hexdigest()


def digest(*parts: Any) -> str:
    """A short name for some plain values."""
    return sha256(repr(parts).encode())[:20]


def save_arrays(path: Path, **arrays: Any) -> None:
    """Write an .npz file with the format's version."""
    with atomic(path) as temporary:
        np.savez(temporary, format_version=FORMAT_VERSION, **arrays)


def load_arrays(path: Path, *names: str) -> dict[str, np.ndarray]:
    """Those of the named arrays that the file has. An absent or damaged file has none, and so is made again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            version, arrays = int(stored["format_version"]), {name: stored[name] for name in names if name in stored}
    except FileNotFoundError, zipfile.BadZipFile, EOFError, KeyError, ValueError:
        return {}
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a newer zslcore (format {version}). Upgrade to read it.")
    return arrays
