"""Features from a pretrained network, through timm (the `deep` extra)."""

import difflib
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from zslcore.features.images import ImageLike, check_images, map_images, read_image

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"
# PyTorch spreads a batch over all the cores itself. Many threads may decode images, but only two run the network.
_NETWORK_TURNS = threading.Semaphore(2)


class DeepFeatures(TransformerMixin, BaseEstimator):
    """The pooled output of any timm model, by default DINOv2-small: (n, d), float32.

    Each whole image is resized to `size` pixels square, with no crop, so that objects at the edge
    still count. The weights download on first use. A GPU is used when there is one.
    """

    def __init__(self, model: str = DINOV2_SMALL, size: int = 224, n_jobs: int = -1, verbose: bool = False) -> None:
        self.model = model
        self.size = size
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, images: Any = None, y: Any = None) -> Self:
        """Do nothing: the network is already trained."""
        return self

    def transform(self, images: Iterable[ImageLike]) -> np.ndarray:
        """Return one vector per image."""
        images = check_images(images)
        _network(self.model, self.size)  # load it once, before the threads all ask for it
        return np.array(map_images(self._encode, images, self.n_jobs, self.verbose))

    def _encode(self, images: list[ImageLike]) -> np.ndarray:
        import torch

        network, device = _network(self.model, self.size)
        square = (self.size, self.size)
        pixels = np.array([read_image(i).convert("RGB").resize(square, Image.Resampling.BICUBIC) for i in images])
        pixels = (pixels / 255 - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
        with _NETWORK_TURNS, torch.inference_mode():
            batch = torch.from_numpy(pixels.astype(np.float32)).permute(0, 3, 1, 2)
            return network(batch.to(device)).cpu().numpy()


def check_model_name(model: str) -> None:
    """Refuse a name that timm does not know, before anything is downloaded."""
    import timm

    if ":" not in model and not timm.is_model(model):
        near = difflib.get_close_matches(model, timm.list_models(), n=1)
        raise ValueError(f"timm has no model called {model!r}." + "".join(f" Did you mean {name}?" for name in near))


@lru_cache(maxsize=1)
def _network(model: str, size: int) -> tuple[Any, str]:
    try:
        import timm
        import torch
    except ImportError:
        raise ImportError('Deep features need the deep extra: pip install ".[deep]" in a clone.') from None
    check_model_name(model)
    fixed = getattr(timm.get_pretrained_cfg(model), "fixed_input_size", False)
    network = timm.create_model(model, pretrained=True, num_classes=0, **({"img_size": size} if fixed else {}))
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    return network.eval().to(device), device
