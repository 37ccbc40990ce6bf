"""Run a pretrained PyTorch network over images, as fast as this machine allows."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from zslcore.features.images import ImageLike, check_images, map_images, read_square
from zslcore.features.shards import Shards, digest, settings

# A GPU takes one batch at a time: on Apple's, two threads at once can abort the process.
_GPU_TURN = threading.Lock()


@dataclass(frozen=True)
class Network:
    """A function from normalised square images to vectors, with what it expects of its input."""

    forward: Callable
    size: int
    mean: Sequence[float]
    std: Sequence[float]
    device: str | None

    def __call__(self, images: Sequence[ImageLike]) -> np.ndarray:
        torch = deep_extra("torch")
        device, dtype = hardware(self.device)

        pixels = np.array([read_square(image, self.size) for image in images]) / np.float32(255)
        pixels -= self.mean
        pixels /= self.std

        with nullcontext() if device == "cpu" else _GPU_TURN, torch.inference_mode():
            batch = torch.from_numpy(pixels).permute(0, 3, 1, 2).to(device, dtype)
            return self.forward(batch).float().cpu().numpy()


class PretrainedEncoder(TransformerMixin, BaseEstimator):
    """An encoder that needs no fitting. A subclass gives `_network`, and `weights`, which says what it has loaded."""

    algorithm_version = 1  # raise it when the vectors change, so that no cache serves the old ones
    model: str
    n_jobs: int
    verbose: bool
    weights: Callable[[], str]
    _network: Callable[[], Network]

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, images: Any = None, y: Any = None) -> Self:
        """Do nothing: the network is already trained.

        Parameters
        ----------
        images, y : ignored
            Present for scikit-learn's pipelines.
        """
        return self

    def transform(self, images: Iterable[ImageLike]) -> np.ndarray:
        """Turn each image into a vector.

        Parameters
        ----------
        images : list of paths, file contents or arrays
            The pictures, in any size and mode.

        Returns
        -------
        ndarray of shape (n_images, n_features), float32
        """
        return np.array(self._map(self._encode, images))

    def _encode(self, images: list[ImageLike]) -> np.ndarray:
        return self._network()(images)

    def _map(self, encode: Callable, images: Iterable[ImageLike]) -> list:
        images = check_images(images)
        self._network()  # load it once, before the threads all ask for it
        with _one_core_a_batch() if len(images) > 1 and self.n_jobs != 1 else nullcontext():
            return map_images(encode, images, self.n_jobs, self.verbose)

    def _shards(self, kind: Any) -> Shards:
        """The cache of one kind of vectors. Files that do not record their weights serve a published model only."""
        weights, is_folder = self.weights(), os.path.isdir(self.model.removeprefix("local-dir:"))
        return Shards(digest(settings(self), kind), weights, "" if is_folder else weights)


def deep_extra(module: str) -> Any:
    """Import a library of the `deep` extra, or say how to get it."""
    try:
        return import_module(module)
    except ImportError:
        raise ImportError('Pretrained features need the deep extra: pip install ".[deep]" in a clone.') from None


@cache
def hardware(device: str | None = None) -> tuple[str, Any]:
    """The device and the number type to compute in. None is a GPU if there is one.

    bfloat16 is over twice as fast on a processor with instructions for it, and far slower on any other.
    """
    torch = deep_extra("torch")
    device = device or str(torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu")
    if device != "cpu" and _works(device):
        return device, torch.float32
    return "cpu", torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def _works(device: str) -> bool:
    """PyTorch may see a card that its build has no code for, which only a computation shows."""
    try:
        square = deep_extra("torch").ones(2, 2, device=device)
        (square @ square).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0][:200]
        warnings.warn(f"PyTorch cannot use the device {device!r}, so the processor is used. {reason}", stacklevel=2)
        return False
    return True


@contextmanager
def _one_core_a_batch() -> Iterator[None]:
    """Each thread decodes and encodes its own batch, so no core waits for the decoder or for another core."""
    torch = deep_extra("torch")
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
