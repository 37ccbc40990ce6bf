"""What a release stored still opens. Each folder of released/ was written by that commit, from made-up data."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from zslcore import FisherVectors, ImageTextFeatures, pick, table
from zslcore.experiments.recorded import read_results
from zslcore.features.cache import cached_features, fit_once
from zslcore.features.keys import image_keys

RELEASE = Path(__file__).parent / "released" / "6c05969"


def test_the_feature_cache_opens_with_nothing_fitted_or_encoded(cache, tmp_path, monkeypatch):
    shutil.copytree(RELEASE, cache)
    images = [tmp_path / f"{i}.pgm" for i in range(4)]
    for i, image in enumerate(images):
        image.write_bytes(b"P5 32 32 255\n" + bytes((i + 3) * j * j % 251 for j in range(1024)))
    training = dict(zip(image_keys(images), images, strict=True))

    with monkeypatch.context() as patch:
        for step in ("fit", "transform"):
            patch.setattr(FisherVectors, step, lambda *_: pytest.fail("the cache was not used"))
        for _ in range(2):  # the first opening adds the vocabulary's list of images
            encoder = fit_once(FisherVectors(4, 2, n_descriptors=200), training, "me")
            stored = cached_features(encoder, images).X
    np.testing.assert_allclose(stored, encoder.transform(images), atol=2e-3)


def test_results_open_whole():
    results = read_results(RELEASE / "results.csv")
    assert set(pick(results, None)["item"]) == {"NA", "007", "sky", "sea"}
    assert table(results).to_dict() == {"mAP": {"COSTA": f"{results['value'][0]:.1f}"}}


def test_vectors_that_do_not_record_their_weights_serve_a_published_model(cache, tmp_path, striped_model):
    shutil.copytree(RELEASE.with_name("ed2246d"), cache)
    (image := tmp_path / "0.pgm").write_bytes(b"P5 32 32 255\n" + bytes(1024))
    striped_model(list("abcdefghijkl"))
    assert cached_features(ImageTextFeatures(), [image]).X.tolist() == [[0.5] * 4]
    assert cached_features(ImageTextFeatures(), [image], regions=True).X.shape == (1, 256)  # it had none, so is encoded
