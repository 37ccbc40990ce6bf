"""The encoders of the deep extra. They download models, so they run only when asked for: pytest -m pretrained."""

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from zslcore import DeepFeatures, ImageTextFeatures
from zslcore.features import pretrained
from zslcore.features.deep import check_model_name
from zslcore.features.image_text import PROMPTS, SIGLIP
from zslcore.numerics import unit_rows

pytestmark = pytest.mark.pretrained
PHOTOS = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]


def cosines(ours, theirs):
    return np.vecdot(unit_rows(np.asarray(ours)), unit_rows(theirs.detach().numpy()))


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "hf-hub:timm/vit_small_patch14_dinov2.lvd142m"])
def test_deep_features_match_timm(name):
    import timm
    import torch

    network = timm.create_model(name, pretrained=True, num_classes=0, **({"img_size": 224} if "vit" in name else {}))
    whole = {"input_size": (3, 224, 224), "crop_pct": 1.0, "crop_mode": "squash"}
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | whole)
    expected = network.eval()(torch.stack([prepare(photo) for photo in PHOTOS]))
    assert cosines(DeepFeatures(name).transform(PHOTOS), expected).min() > 0.998


def test_a_mistyped_tag_is_refused_before_any_download():
    with pytest.raises(ValueError, match="Did you mean resnet18.a1_in1k"):
        check_model_name("resnet18.a1_in1kk")


def test_image_text_features_match_transformers_and_name_the_photographs():
    import transformers

    names, encoder = ["temple", "007.Orange_flower"], ImageTextFeatures()
    X, text = encoder.transform(PHOTOS), encoder.transform_text(names)
    assert text.index.tolist() == names and (X @ text.T).to_numpy().argmax(axis=1).tolist() == [0, 1]

    sentences = [prompt.format("orange flower") for prompt in PROMPTS]
    inputs = transformers.AutoProcessor.from_pretrained(SIGLIP)(
        images=PHOTOS, text=sentences, padding="max_length", return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(SIGLIP)(**inputs)
    assert cosines(X, expected.image_embeds).min() > 0.998
    assert cosines(text[1:], expected.text_embeds.mean(axis=0, keepdim=True)) > 0.998


def test_bfloat16_is_not_used_without_its_instructions(monkeypatch):
    import torch

    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    assert pretrained.hardware()[1] == torch.float32
