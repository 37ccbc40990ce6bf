"""Know a file by a digest of its bytes, without reading an unchanged file twice."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from zslcore.features.images import BrokenImageError, file_bytes, has_deep_pixels
from zslcore.features.shards import Shards, digest, sha256
from zslcore.parallel import thread_map
from zslcore.storage import file_digest

WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")


def image_keys(images: Collection[Path]) -> list[str]:
    """What the cache knows each image by. A file that cannot be opened has the key ""."""
    return _remembered(images, _image_key, Shards("image keys"))


def weight_files(folder: Path) -> list[Path]:
    """The files of a model's folder that hold its weights."""
    return sorted(path for path in folder.iterdir() if path.suffix in WEIGHT_SUFFIXES)


def weights_key(folder: Path) -> str:
    """What the cache and a saved model know the weights in a folder by."""
    files = weight_files(folder)
    loaded = [file for file in files if file.suffix == ".safetensors"] or files  # the libraries prefer these
    return digest(*_remembered(loaded, file_digest, Shards("weight keys")))


def _remembered(files: Collection[Path], key_of: Callable[[Path], str], shards: Shards) -> list[str]:
    """`key_of` each file, which is kept for as long as the file's place, size and times stay the same."""
    states = [_state(file) for file in files]
    keys = {state: str(stored.vector) for state, stored in shards.read(states)}
    missing = {state: file for state, file in zip(states, files, strict=True) if state not in keys}

    found = {state: key for state, key in zip(missing, thread_map(key_of, missing.values()), strict=True) if key}
    if found:
        shards.add(found, np.array(list(found.values())))
    keys |= found
    return [keys.get(state, "") for state in states]


def _state(file: Path) -> str:
    try:
        status = os.stat(file)
    except OSError:
        return ""
    return digest(os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _image_key(image: Path) -> str:
    """The version of the rule that scales deep pixels is part of the key of just the images that it concerns."""
    try:
        contents = file_bytes(image)
    except BrokenImageError:
        return ""
    return sha256(contents + b"scaling 2" if has_deep_pixels(contents) else contents)
