import errno
import hashlib
import io
import os
import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from skimage.feature import fisher_vector
from sklearn.datasets import load_sample_image
from sklearn.mixture import GaussianMixture

from zslcore import FisherVectors, ImageTextFeatures
from zslcore.features import cache as feature_cache
from zslcore.features.cache import cached_features, fit_once
from zslcore.features.images import BrokenImageError, read_image
from zslcore.features.keys import image_keys
from zslcore.features.sift import dense_sift
from zslcore.storage import atomic

PHOTO = load_sample_image("china.jpg")[100:180, 200:300]
GREY = Image.fromarray(PHOTO).convert("L")


def small(**settings):
    return FisherVectors(n_components=8, n_gaussians=3, n_descriptors=2000, **settings)


def keyed(images):
    return dict(zip(image_keys(images), images, strict=True))


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("size", [4, 6])
def test_sift_matches_a_sum_over_pixels(size):
    grey, (row, column) = np.asarray(GREY) / 255, (5, 7)
    dy, dx = np.gradient(gaussian_filter(grey, size / 6, mode="nearest", radius=int(np.ceil(size / 2))))
    y, x = np.indices(grey.shape)
    expected = np.zeros((4, 4, 8))
    for i, j, d in np.ndindex(4, 4, 8):
        turn = np.abs(np.angle((dx + 1j * dy) * np.exp(-1j * d * np.pi / 4))) / (np.pi / 4)
        shares = [1 - turn, 1 - abs(y - 3 * row - i * size) / size, 1 - abs(x - 3 * column - j * size) / size]
        window = np.exp(-((i - 1.5) ** 2 + (j - 1.5) ** 2) / 8)
        expected[i, j, d] = window * (np.hypot(dx, dy) * np.maximum(shares, 0).prod(axis=0)).sum()
    expected = np.minimum(expected.ravel() / np.linalg.norm(expected), 0.2)
    np.testing.assert_allclose(dense_sift(grey, 3, size)[row, column], expected / np.linalg.norm(expected), atol=1e-4)


def test_fisher_vector_matches_scikit_image():
    encoder, mixture = small().fit([PHOTO]), GaussianMixture(3, covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = encoder.weights_, encoder.means_, encoder.variances_
    mixture.precisions_cholesky_ = encoder.variances_**-0.5
    z = np.vstack(list(encoder.descriptors(PHOTO[:40]))).astype(float) @ encoder.components_.T
    # scikit-image also has the weights' gradients, and the opposite sign for the variances'.
    expected = fisher_vector(z, mixture, improved=True)[3:] * np.repeat([1, -1], 24)
    np.testing.assert_allclose(encoder.transform([PHOTO[:40]])[0], expected / np.linalg.norm(expected), atol=2e-3)


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(GREY.rotate(90, expand=True), exif=exif)


@pytest.mark.parametrize(
    "source",
    [
        rotated(),
        *(saved(GREY.convert(mode)) for mode in ("RGB", "RGBA", "LA", "P")),
        *(saved(GREY, format) for format in ("BMP", "GIF", "TIFF", "PPM")),
        saved(GREY, "WEBP", lossless=True),
        saved(GREY.convert("CMYK"), "TIFF"),
        saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)),
        saved(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
        np.asarray(GREY)[..., None].astype(float),
    ],
    ids=lambda source: "",
)
def test_every_mode_gives_the_same_pixels(source):
    np.testing.assert_array_equal(read_image(source).convert("L"), GREY)


def png_of_16_bit_colour(pixels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", pixels.shape[1], len(pixels), 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize("brightest", [260, 1023, 4095, 65535])
def test_a_picture_keeps_its_levels_however_few_of_16_bits_it_uses(brightest):
    picture = np.asarray(ImageOps.autocontrast(Image.fromarray(PHOTO)), int)
    deep = np.rint(picture * brightest / 255).astype(np.uint16)
    np.testing.assert_allclose(read_image(saved(Image.fromarray(deep[..., 0]))), picture[..., 0], atol=1)
    for file in (png_of_16_bit_colour(deep), tiff(deep), tiff(deep, byteorder=">"), tiff(deep, compression="zlib")):
        np.testing.assert_allclose(read_image(file), picture, atol=1)


def test_a_dark_picture_that_fits_in_8_bits_stays_as_it_is():
    dark = np.asarray(GREY) // 3
    np.testing.assert_array_equal(read_image(saved(Image.fromarray(dark.astype(np.uint16)))), dark)


def test_tiny_blank_and_huge_images_give_unit_vectors():
    huge = saved(GREY.resize((8200, 6100)), "JPEG")
    assert max(read_image(huge).size) == 640
    X = small().fit([PHOTO]).transform([np.zeros((1, 1)), np.ones((50, 50)), np.ones((2, 900)), huge])
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1, atol=1e-5)


def test_broken_images_are_all_listed(tmp_path):
    contents = {
        "good.png": saved(GREY),
        "empty.jpg": b"",
        "cut.jpg": saved(GREY, "JPEG")[:600],
        "phone.heic": b"\0\0\0\x18ftypheic" + bytes(20),
        "vast.png": saved(Image.new("1", (12000, 12000))),
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(BrokenImageError, match="(?s)5 of 6.*empty.jpg.*cut.jpg.*phone.heic.*megapixels.*gone.png"):
        small().fit([tmp_path / name for name in [*contents, "gone.png"]])


@pytest.fixture
def encoded(monkeypatch):
    """Counts the images that are really encoded."""
    seen, transform = [], FisherVectors.transform
    monkeypatch.setattr(FisherVectors, "transform", lambda self, images: seen.extend(images) or transform(self, images))
    return seen


def test_cache_encodes_only_what_is_new_or_changed(cache, photos, encoded):
    images = sorted(photos.rglob("*.png"))
    first = cached_features(fit_once(small(), keyed(images[:10]), "me"), images[:10]).X
    before = images[0].stat()
    Image.fromarray(PHOTO).save(images[0])
    os.utime(images[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    second = cached_features(fit_once(small(), keyed(images), "me"), images).X
    assert len(encoded) == 10 + 3
    np.testing.assert_array_equal(first[1:], second[1:10])
    assert not np.allclose(first[0], second[0])
    for changed in (fit_once(small(step=4), keyed(images), "me"), fit_once(small(), keyed(images), "me", renew=True)):
        assert not np.allclose(cached_features(changed, images).X, second)


def test_a_new_algorithm_or_scaling_rule_misses_the_cache(cache, photos, encoded, monkeypatch):
    images = sorted(photos.rglob("*.png"))
    encoder = small().fit(images)
    for version in (1, 1, 2):
        monkeypatch.setattr(FisherVectors, "algorithm_version", version)
        cached_features(encoder, images)
    assert len(encoded) == 24

    Image.fromarray(np.asarray(GREY, np.uint16) * 16).save(images[0])
    first_keys = [hashlib.sha256(image.read_bytes()).hexdigest() for image in images[:2]]
    assert (np.array(image_keys(images[:2])) == first_keys).tolist() == [False, True]


def test_a_full_disk_names_the_folder_and_keeps_the_old_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(OSError, match=f"{tmp_path.name} is full"), atomic(tmp_path / "a.csv") as temporary:
        temporary.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_cache_resumes_and_survives_damage(cache, photos, encoded, monkeypatch):
    images = sorted(photos.rglob("*.png"))
    encoder, save = fit_once(small(), keyed(images), "me"), np.savez
    monkeypatch.setattr(feature_cache, "SHARD_IMAGES", 4)

    def killed_on_the_third(path, **arrays):
        if len(encoded) == 12 and "vectors" in arrays:
            path.write_bytes(b"PK half")
            raise KeyboardInterrupt
        save(path, **arrays)

    monkeypatch.setattr(np, "savez", killed_on_the_third)
    with pytest.raises(KeyboardInterrupt):
        cached_features(encoder, images)
    X = cached_features(encoder, images).X
    assert len(encoded) == 16
    shard = next(
        path for path in cache.glob("features/*/*.npz") if path.parent.name not in ("vocabularies", "image keys")
    )
    with np.load(shard) as stored:
        assert stored["format_version"] == 2
    shard.write_bytes(shard.read_bytes()[:100])
    np.testing.assert_array_equal(cached_features(encoder, images).X, X)


def test_runs_share_the_cache(cache, photos):
    images = sorted(photos.rglob("*.png"))
    encoder = small(n_jobs=1).fit(images)
    with ThreadPoolExecutor(3) as pool:
        for X in pool.map(lambda _: cached_features(encoder, images).X, range(3)):
            np.testing.assert_allclose(X, encoder.transform(images), atol=1e-5)


def test_unreadable_images_are_passed_over_and_the_rest_keep_their_order(cache, photos, encoded):
    images = sorted(photos.rglob("*.png"))
    encoder = small().fit(images)
    expected = encoder.transform(images[3:])
    images[0].unlink()
    images[1].write_bytes(images[1].read_bytes()[:200])
    images[2].write_bytes(images[2].read_bytes()[:200] + bytes(100) + images[2].read_bytes()[300:])  # it ends well

    X, _, unreadable = cached_features(encoder, images)
    assert list(unreadable) == images[:3]
    np.testing.assert_allclose(X, expected, atol=1e-5)


def test_an_unchanged_file_is_not_read_again(cache, photos, monkeypatch):
    images = sorted(photos.rglob("*.png"))
    keys = image_keys(images)
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda path: pytest.fail("it was read"))
    assert image_keys(images[::-1]) == keys[::-1]


def test_regions_come_from_the_cache_and_follow_the_weights(cache, photos, striped_model, monkeypatch):
    striped_model(list("abcdefghijkl"))
    images, encoder = sorted(photos.rglob("*.png")), ImageTextFeatures()
    expected = encoder.transform_regions(images)[1]

    def n_files_after_reading():
        regions = cached_features(encoder, images[::-1], regions=True).regions
        assert np.array_equal([np.asarray(image) for image in regions], expected[::-1])
        return len(list(cache.rglob("*.regions")))

    assert [n_files_after_reading(), n_files_after_reading()] == [1, 1]
    next(cache.rglob("*.regions")).write_bytes(b"cut short")
    assert n_files_after_reading() == 2
    monkeypatch.setattr(ImageTextFeatures, "weights", lambda self: "other weights")
    assert n_files_after_reading() == 3


def test_the_background_survives_what_pandas_does_to_the_names(cache, striped_model):
    striped_model(list("abcdefghijkl"))
    first, second = (ImageTextFeatures().transform_text(names) for names in (["a", "b"], ["c"]))
    joined = pickle.loads(pickle.dumps(pd.concat([first, second]).loc[["c", "a"]]))
    assert np.array_equal(joined.attrs["background"], first.attrs["background"])
