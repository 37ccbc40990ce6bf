"""Images, their regions and names as vectors in one space, through transformers (the `deep` extra)."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from zslcore.features.background import NOUNS
from zslcore.features.checkpoints import load_checkpoint, model_folder, model_kind
from zslcore.features.images import ImageLike
from zslcore.features.keys import weights_key
from zslcore.features.pretrained import Network, PretrainedEncoder, deep_extra
from zslcore.features.shards import sha256
from zslcore.numerics import unit_rows

SIGLIP = "google/siglip-base-patch16-224"
SIGLIP_2 = "google/siglip2-base-patch16-224"
PROMPTS = ("{}", "a photo of a {}.", "a photo containing {}.", "there is a {} in the scene.")
BACKGROUND = list(map(str.format, cycle(PROMPTS), NOUNS))  # one sentence a noun is enough, and four times as quick
TEXTS_AT_ONCE = 32
GRID = 7  # regions along each side of an image
N_REGIONS = GRID**2


@dataclass(frozen=True, repr=False)
class Background:
    """The vectors of ordinary nouns, which `np.asarray` gives. As bytes, pandas can compare them in `attrs`."""

    data: bytes
    n_features: int

    @classmethod
    def of(cls, vectors: np.ndarray) -> Background:
        """Wrap an array of shape (n_nouns, n_features)."""
        return cls(vectors.astype(np.float32).tobytes(), vectors.shape[1])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.frombuffer(self.data, np.float32).reshape(-1, self.n_features).copy()


class ImageTextFeatures(PretrainedEncoder):
    """An image-text model, SigLIP or CLIP: an image's product with a name says how well they match.

    Whole images are resized to the model's square, with no crop. The weights download on first use.

    Parameters
    ----------
    model : str, default "google/siglip-base-patch16-224"
        The model's name on huggingface.co, or a folder that holds it. We recommend SigLIP 2:
        "google/siglip2-base-patch16-224".
    n_jobs : int, default -1
        How many batches are worked on at once; -1 is one for each core.
    verbose : bool, default False
        Whether to show progress.
    device : str, optional
        "cpu", "cuda", "cuda:1" or "mps". By default a GPU if there is one. If PyTorch cannot use it, the processor.

    References
    ----------
    Zhai, Mustafa, Kolesnikov and Beyer. Sigmoid loss for language image pre-training. ICCV 2023.
    """

    def __init__(self, model: str = SIGLIP, n_jobs: int = -1, verbose: bool = False, device: str | None = None) -> None:
        self.model = model
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.device = device

    def transform_text(self, names: Iterable) -> pd.DataFrame:
        """Turn each name into a unit vector: the mean over the name itself and three short sentences that use it.

        The vectors are kept in the feature cache, so names that were met before need no model.

        Parameters
        ----------
        names : list of str
            Words or phrases. Underscores count as spaces, and a number in front, as in "001.Albatross", is dropped.

        Returns
        -------
        DataFrame of shape (n_names, n_features), indexed by the names as given
            Its `attrs["background"]` holds the vectors of ordinary nouns, against which the tagger measures a name.
        """
        if isinstance(names, str):
            raise ValueError("Give a list of names, even for one: [name].")
        names = list(names)
        if not names:
            raise ValueError("The list of names is empty.")
        text = pd.DataFrame(self._text_vectors(names, PROMPTS), names)
        text.attrs["background"] = Background.of(self._text_vectors(BACKGROUND, ("{}",)))
        return text

    def transform_regions(self, images: Iterable[ImageLike]) -> tuple[np.ndarray, np.ndarray | None]:
        """`transform`, and from the same pass of the network a vector for each region of a 7 x 7 grid.

        Parameters
        ----------
        images : list of paths, file contents or arrays
            The pictures, in any size and mode.

        Returns
        -------
        X : ndarray of shape (n_images, n_features), float32
        regions : ndarray of shape (n_images, 49, n_features), int8, or None for CLIP
            The grid goes row by row. Only a region's direction counts, so each is scaled to fit in bytes.
        """
        if not self.has_regions():
            return self.transform(images), None
        X, regions = zip(*self._map(self._encode_regions, images), strict=True)
        return np.array(X), np.array(regions)

    def has_regions(self) -> bool:
        """Whether the model pools its patches by attention, as SigLIP does."""
        return model_kind(model_folder(self.model), self.model) == "siglip"

    def weights(self) -> str:
        """Which weights make the vectors: a digest of their files."""
        return weights_key(model_folder(self.model))

    def _encode(self, images: list[ImageLike]) -> np.ndarray:
        return unit_rows(self._network()(images))

    def _encode_regions(self, images: list[ImageLike]) -> list[tuple[np.ndarray, np.ndarray]]:
        vectors = self._network(_whole_and_regions)(images)
        return list(zip(unit_rows(vectors[:, 0]), as_bytes(vectors[:, 1:]), strict=True))

    def _network(self, forward: Any = None) -> Network:
        model, processor, _ = self._checkpoint()
        mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0], [1])
        return Network(partial(forward or _whole, model), model.config.vision_config.image_size, mean, std, self.device)

    def _checkpoint(self) -> tuple[Any, Any, Any]:
        return load_checkpoint(model_folder(self.model), self.device, self.weights())

    def _text_vectors(self, names: Sequence, prompts: tuple[str, ...]) -> np.ndarray:
        shards, keys = self._shards(prompts), [sha256(str(name).encode()) for name in names]
        found = dict(shards.read(keys))
        if missing := {key: name for key, name in zip(keys, names, strict=True) if key not in found}:
            sentences = [prompt.format(as_words(name)) for name in missing.values() for prompt in prompts]
            by_name = self._encode_sentences(sentences).reshape(len(missing), len(prompts), -1)
            found |= shards.add(missing, unit_rows(by_name.mean(axis=1)))
        return np.array([found[key].vector for key in keys])

    def _encode_sentences(self, sentences: list[str]) -> np.ndarray:
        model, _, tokenizer = self._checkpoint()
        # SigLIP reads its answer off the last place, so sentences must be padded as they were in training.
        padding = {"padding": "max_length", "max_length": model.config.text_config.max_position_embeddings}
        vectors = []
        for part in gen_batches(len(sentences), TEXTS_AT_ONCE):
            tokens = tokenizer(sentences[part], **padding, truncation=True, return_tensors="pt")
            with deep_extra("torch").inference_mode():
                vectors.append(model.get_text_features(**tokens.to(model.device)).pooler_output.float().cpu().numpy())
        return unit_rows(np.vstack(vectors))


def as_words(name: object) -> str:
    """A label or a class as it would stand in a sentence.

    >>> as_words("001.Black_footed_Albatross"), as_words("3.5 inch disk")
    ('black footed albatross', '3.5 inch disk')
    """
    return re.sub(r"^\d+\.(?=\D)", "", str(name)).replace("_", " ").strip().lower()


def as_bytes(vectors: np.ndarray) -> np.ndarray:
    """Each vector's direction, in a quarter of the space."""
    return np.rint(127 * vectors / np.abs(vectors).max(axis=-1, keepdims=True)).astype(np.int8)


def _whole(model: Any, pixels: Any) -> Any:
    return model.get_image_features(pixel_values=pixels).pooler_output


def _whole_and_regions(model: Any, pixels: Any) -> Any:
    output = model.get_image_features(pixel_values=pixels)
    regions = pool_regions(model.vision_model.head, output.last_hidden_state)
    return deep_extra("torch").cat([output.pooler_output[:, None], regions], dim=1)


def pool_regions(head: Any, patches: Any) -> Any:
    """SigLIP's own pooling, run once for each region with its attention kept to that region's patches."""
    side = round(patches.shape[1] ** 0.5)
    band = np.arange(side) * GRID // side
    region_of_patch = (band[:, None] * GRID + band).ravel()
    outside = deep_extra("torch").tensor(np.arange(N_REGIONS)[:, None] != region_of_patch, device=patches.device)

    probes = head.probe.expand(len(patches), N_REGIONS, -1)
    pooled, _ = head.attention(probes, patches, patches, attn_mask=outside, need_weights=False)
    return pooled + head.mlp(head.layernorm(pooled))
