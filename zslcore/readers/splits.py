"""Hold out a share of a user's images or classes, by their names, with the copies of an image kept together."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from zslcore.readers.cells import key
from zslcore.storage import file_digest


def stable_share(names: Sequence[str] | np.ndarray, share: float, seed: int, at_least: int) -> np.ndarray:
    """Mark about `share` of the names by their hash, so that adding a name moves no other across.

    Each side gets `at_least` names; with too few for that, none is marked.
    """
    if len(names) < 2 * at_least:
        return np.zeros(len(names), bool)
    digests = (hashlib.sha256(f"{seed} {key(name)}".encode()).digest() for name in names)
    draws = np.array([int.from_bytes(digest[:6]) / 2**48 for digest in digests])
    ranked = np.sort(draws)
    return draws <= np.clip(share, ranked[at_least - 1], ranked[-at_least - 1])


def copies_of_files(files: Sequence[Path]) -> np.ndarray:
    """A number for each file, which is the same for those with the same bytes."""
    sizes = [file.stat().st_size for file in files]
    counts = Counter(sizes)  # only files of one size need reading
    return _numbered([file_digest(file) if counts[size] > 1 else size for file, size in zip(files, sizes, strict=True)])


def copies_of_rows(X: np.ndarray) -> np.ndarray:
    """A number for each row, which is the same for equal rows."""
    return _numbered([hashlib.sha256(row).digest() for row in X])


def _numbered(values: list) -> np.ndarray:
    return pd.factorize(np.array(values, object))[0]


def held_out_images(ids: Sequence[str], groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark about `share` of the images. Copies go where the one with the shortest name goes."""
    by_length = sorted(zip(map(len, ids), ids, groups, strict=True), reverse=True)
    original = {group: name for _, name, group in by_length}
    return stable_share([original[group] for group in range(len(original))], share, seed, 1)[groups]
