"""Images and names as vectors in one space, through transformers (the `deep` extra)."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from zslcore.features.images import ImageLike
from zslcore.features.pretrained import Network, PretrainedEncoder, deep_extra, hardware
from zslcore.numerics import unit_rows

SIGLIP = "google/siglip-base-patch16-224"
PROMPTS = ("{}", "a photo of a {}.", "a photo containing {}.", "there is a {} in the scene.")
TEXTS_AT_ONCE = 64


class ImageTextFeatures(PretrainedEncoder):
    """An image-text model such as SigLIP or CLIP: an image's product with a name says how well they match.

    Whole images are resized to the model's square, with no crop. The weights download on first use.

    Parameters
    ----------
    model : str, default "google/siglip-base-patch16-224"
        The model's name on huggingface.co, or a folder that holds it.
    n_jobs : int, default -1
        How many batches are worked on at once; -1 is one for each core.
    verbose : bool, default False
        Whether to show progress.

    References
    ----------
    Zhai, Mustafa, Kolesnikov and Beyer. Sigmoid loss for language image pre-training. ICCV 2023.
    """

    def __init__(self, model: str = SIGLIP, n_jobs: int = -1, verbose: bool = False) -> None:
        self.model = model
        self.n_jobs = n_jobs
        self.verbose = verbose

    def transform_text(self, names: Iterable) -> pd.DataFrame:
        """Turn each name into a unit vector: the mean over the name itself and three short sentences that use it.

        Parameters
        ----------
        names : list of str
            Words or phrases. Underscores count as spaces, and a number in front, as in "001.Albatross", is dropped.

        Returns
        -------
        DataFrame of shape (n_names, n_features), indexed by the names as given
        """
        if isinstance(names, str):
            raise ValueError("Give a list of names, even for one: [name].")
        names = list(names)
        if not names:
            raise ValueError("The list of names is empty.")
        sentences = [prompt.format(as_words(name)) for name in names for prompt in PROMPTS]
        starts = range(0, len(sentences), TEXTS_AT_ONCE)
        vectors = np.vstack([_encode_text(self.model, sentences[start : start + TEXTS_AT_ONCE]) for start in starts])
        by_name = unit_rows(vectors).reshape(len(names), len(PROMPTS), -1)
        return pd.DataFrame(unit_rows(by_name.mean(axis=1)), names)

    def _encode(self, images: list[ImageLike]) -> np.ndarray:
        return unit_rows(super()._encode(images))

    def _network(self) -> Network:
        return _image_network(self.model)


def as_words(name: object) -> str:
    """A label or a class as it would stand in a sentence.

    >>> as_words("001.Black_footed_Albatross"), as_words("3.5 inch disk")
    ('black footed albatross', '3.5 inch disk')
    """
    return re.sub(r"^\d+\.(?=\D)", "", str(name)).replace("_", " ").strip().lower()


@lru_cache(maxsize=1)
def _model(name: str) -> Any:
    transformers = deep_extra("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device, dtype = hardware()
    model = transformers.AutoModel.from_pretrained(name, dtype=dtype)
    if not hasattr(model, "get_text_features"):
        raise ValueError(f"{name} is not an image-text model, such as {SIGLIP}.")
    return model.eval().to(device)


@lru_cache(maxsize=1)
def _image_network(name: str) -> Network:
    model = _model(name)
    processor = deep_extra("transformers").AutoImageProcessor.from_pretrained(name)

    def forward(pixels: Any) -> Any:
        return model.get_image_features(pixel_values=pixels).pooler_output

    return Network(forward, model.config.vision_config.image_size, processor.image_mean, processor.image_std)


@lru_cache(maxsize=1)
def _tokenizer(name: str) -> Any:
    return deep_extra("transformers").AutoTokenizer.from_pretrained(name)


def _encode_text(name: str, sentences: list[str]) -> np.ndarray:
    model = _model(name)
    # SigLIP reads its answer off the last place, so sentences must be padded as they were in training.
    length = model.config.text_config.max_position_embeddings
    tokens = _tokenizer(name)(sentences, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    with deep_extra("torch").inference_mode():
        return model.get_text_features(**tokens.to(model.device)).pooler_output.float().cpu().numpy()
