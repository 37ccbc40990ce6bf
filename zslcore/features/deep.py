"""Features from a pretrained network, through timm (the `deep` extra)."""

from functools import lru_cache
from pathlib import Path

from zslcore.features.keys import weights_key
from zslcore.features.pretrained import Network, PretrainedEncoder, deep_extra, hardware

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"


class DeepFeatures(PretrainedEncoder):
    """The pooled output of any timm model.

    The weights download on first use. bfloat16 is used on a processor that has instructions for it.

    Parameters
    ----------
    model : str, default DINOv2-small
        A timm name, such as "resnet50.a1_in1k" or "hf-hub:timm/resnet50.a1_in1k".
    size : int, default 224
        Each whole image is resized to this many pixels square, with no crop, so that objects at the edge count.
    n_jobs : int, default -1
        How many batches are worked on at once; -1 is one for each core.
    verbose : bool, default False
        Whether to show progress.
    device : str, optional
        "cpu", "cuda", "cuda:1" or "mps". By default a GPU if there is one. If PyTorch cannot use it, the processor.
    """

    def __init__(
        self, model: str = DINOV2_SMALL, size: int = 224, n_jobs: int = -1, verbose: bool = False,
        device: str | None = None,
    ) -> None:  # fmt: skip
        self.model = model
        self.size = size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.device = device

    def weights(self) -> str:
        """Which weights make the vectors: a digest of those in a folder, or else the published name that fixes them."""
        source, _, folder = self.model.partition(":")
        return weights_key(Path(folder)) if source == "local-dir" else self.model

    def _network(self) -> Network:
        return _load(self.model, self.size, self.device, self.weights())


@lru_cache(maxsize=1)
def _load(model: str, size: int, wanted_device: str | None, weights: str) -> Network:
    """`weights` is here so that a folder with new weights is loaded again."""
    timm = deep_extra("timm")

    # Transformers are built for one size of image, and a name tells its architecture only once it is built.
    config = timm.create_model(model, pretrained=False, num_classes=0).pretrained_cfg
    sized = {"img_size": size} if config.get("fixed_input_size") else {}

    network = timm.create_model(model, pretrained=True, num_classes=0, **sized)
    device, dtype = hardware(wanted_device)
    for module in network.modules():
        if hasattr(module, "fused_attn") and dtype.itemsize == 2:
            module.fused_attn = False  # in bfloat16 on a processor, two plain matrix products are faster
    return Network(network.eval().to(device, dtype), size, config["mean"], config["std"], wanted_device)
