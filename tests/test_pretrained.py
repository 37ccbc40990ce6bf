"""The encoders of the deep extra. They download models, so they run only when asked for: pytest -m pretrained."""

import json
import shutil
import socket
import time

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from zslcore import DeepFeatures, ImageTextFeatures, load_model, read_job
from zslcore.features.cache import cached_features
from zslcore.features.checkpoints import load_checkpoint, model_folder
from zslcore.features.image_text import PROMPTS, SIGLIP
from zslcore.numerics import unit_rows
from zslcore.parallel import connect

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
    with pytest.raises(RuntimeError, match="a1_in1kk"):
        DeepFeatures("resnet18.a1_in1kk").transform(PHOTOS)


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


@pytest.fixture
def tiny(tmp_path, cache):
    """A folder with a small SigLIP of random weights."""
    import transformers

    folder, sizes = tmp_path / "tiny", {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    shutil.copytree(model_folder(SIGLIP), folder, ignore=shutil.ignore_patterns("*.safetensors"))
    sizes["num_attention_heads"] = 2
    transformers.SiglipModel(transformers.SiglipConfig(text_config=sizes, vision_config=sizes)).save_pretrained(folder)
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, change):
    from safetensors.torch import load_file, save_file

    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    save_file(change(weights), folder / "model.safetensors")


def test_a_region_is_the_models_own_pooling_of_its_patches(tiny):
    import torch
    import transformers

    encoder, vision = ImageTextFeatures(str(tiny)), transformers.AutoModel.from_pretrained(tiny).vision_model
    X, regions = encoder.transform_regions(PHOTOS)
    pixels = transformers.AutoImageProcessor.from_pretrained(tiny)(PHOTOS, return_tensors="pt")["pixel_values"]
    with torch.inference_mode():
        patches = vision(pixels).last_hidden_state.unflatten(1, (14, 14))
        second_row_fourth_column = vision.head(patches[:, 2:4, 6:8].flatten(1, 2))
    assert regions.shape == (2, 49, 32) and cosines(regions[:, 10], second_row_fourth_column).min() > 0.998
    np.testing.assert_allclose(X, encoder.transform(PHOTOS), atol=1e-5)


def test_regions_come_from_dask_workers(tiny, photos):
    from distributed import LocalCluster

    images, encoder = sorted(photos.rglob("*.png")), ImageTextFeatures(str(tiny))
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
        connect(cluster.scheduler_address),
    ):
        regions = cached_features(encoder, images, regions=True).regions
    np.testing.assert_allclose([np.asarray(image) for image in regions], encoder.transform_regions(images)[1], atol=2)


def test_new_weights_in_a_folder_miss_the_cache_and_stop_a_saved_model(tiny, photos, tmp_path):
    job = read_job(photos, features=str(tiny), new_names="boat")
    job.encode()
    job.fit()
    job.save(job.predict(), tmp_path / "run")
    assert len(load_model(tmp_path / "run").predict(photos)) == 12

    edit_weights(tiny, lambda weights: {name: tensor.flip(0) for name, tensor in weights.items()})
    assert not np.allclose(cached_features(job.data.encoder, job.collection.images).X, job.collection.X, atol=0.01)
    with pytest.raises(ValueError, match="not those that this model was fitted with"):
        load_model(tmp_path / "run").predict(photos)


@pytest.mark.parametrize("kind", ["blip", "siglip2", "align"])
def test_a_kind_that_we_do_not_handle_is_refused_from_its_config(tmp_path, kind):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    with pytest.raises(ValueError, match=f"of the kind '{kind}'"):
        ImageTextFeatures(str(tmp_path)).transform(PHOTOS)


def test_missing_weights_are_refused(tiny):
    edit_weights(tiny, lambda weights: {name: tensor for name, tensor in weights.items() if "probe" not in name})
    with pytest.raises(ValueError, match="lacks 1 of its weights"):
        ImageTextFeatures(str(tiny)).transform(PHOTOS)


def test_a_model_without_normalisation_gives_numbers(tiny):
    edit_json(tiny / "preprocessor_config.json", do_normalize=False, image_mean=None, image_std=None)
    assert np.isfinite(ImageTextFeatures(str(tiny)).transform(PHOTOS)).all()


def test_a_device_that_does_not_work_falls_back_to_the_processor(tiny):
    with pytest.warns(UserWarning, match="cannot use the device 'cuda:63'"):
        X = ImageTextFeatures(str(tiny), device="cuda:63").transform(PHOTOS)
    np.testing.assert_allclose(X, ImageTextFeatures(str(tiny), device="cpu").transform(PHOTOS), atol=1e-5)


def test_a_downloaded_model_needs_no_network(monkeypatch):
    model_folder(SIGLIP)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was used"))
    load_checkpoint.cache_clear()
    assert ImageTextFeatures().transform_text([f"thing number {time.time()}"]).shape == (1, 768)
