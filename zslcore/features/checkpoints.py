"""Find an image-text model's files, and refuse those that would give meaningless vectors."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from zslcore.features.keys import weight_files
from zslcore.features.pretrained import deep_extra, hardware

KINDS = ("siglip", "clip")  # SigLIP 2 at a fixed size is of the kind "siglip" too
SMALL_FILES = ["*.json", "*.txt", "*.model"]


def model_folder(model: str) -> Path:
    """The folder that holds a model. The network is asked only about a model that has not been downloaded."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _downloaded(model)
    model_kind(folder, model)
    return folder


def model_kind(folder: Path, model: str) -> str:
    """The `model_type` of the config, which must be one whose preprocessing and pooling we follow."""
    kind = json.loads((folder / "config.json").read_bytes()).get("model_type")
    if kind not in KINDS:
        raise ValueError(
            f"{model} is a model of the kind {kind!r}. zslcore handles CLIP, SigLIP and SigLIP 2 at a fixed image size "
            '(not NaFlex). Try features="siglip2".'
        )
    return kind


def _downloaded(model: str) -> Path:
    hub = deep_extra("huggingface_hub")
    tokenizer = hub.try_to_load_from_cache(model, "tokenizer_config.json")
    if isinstance(tokenizer, str) and weight_files(Path(tokenizer).parent):
        return Path(tokenizer).parent

    # The weights come last, so that a folder which has them is complete.
    folder = Path(hub.snapshot_download(model, allow_patterns=SMALL_FILES))
    model_kind(folder, model)
    for pattern in ("model*.safetensors", "pytorch_model*.bin"):
        if not weight_files(folder):
            hub.snapshot_download(model, allow_patterns=pattern)
    return folder


@lru_cache(maxsize=1)
def load_checkpoint(folder: Path, device: str | None, weights: str) -> tuple[Any, Any, Any]:
    """The model, its image processor and its tokenizer. `weights` is here so that new weights are loaded again."""
    transformers = deep_extra("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    device, dtype = hardware(device)
    model, loading = transformers.AutoModel.from_pretrained(folder, dtype=dtype, output_loading_info=True)
    if missing := sorted(loading["missing_keys"]):
        raise ValueError(f"The model in {folder} lacks {len(missing)} of its weights, such as {missing[0]}.")
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    return model.eval().to(device), processor, transformers.AutoTokenizer.from_pretrained(folder)
