import os
import threading
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from PIL import Image

from zslcore import Cooccurrence, ImageTextFeatures
from zslcore.features.image_text import as_bytes
from zslcore.features.images import read_image
from zslcore.numerics import unit_rows
from zslcore.readers.dataset import RecognitionData, TaggingData

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty ZSLCORE_DATA."""
    monkeypatch.setenv("ZSLCORE_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def real():
    """Gives the folder of a real data set, or skips the test."""

    def folder(name):
        path = Path(os.environ["ZSLCORE_DATA"], name)
        return path if path.is_dir() else pytest.skip(f"ZSLCORE_DATA does not hold {name}")

    return folder


@pytest.fixture
def server():
    """A web server on loopback. Set `reply` to a function from the request's path to (status, body)."""
    state = SimpleNamespace(requests=[], reply=None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            status, body = state.reply(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        state.url = f"http://127.0.0.1:{web.server_port}"
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield state
        web.shutdown()


@pytest.fixture(scope="session")
def tagging():
    """Twelve labels that follow four scene types. The last three are unseen."""
    rng = np.random.default_rng(0)
    chances = np.where(np.arange(12) % 4 == np.arange(4)[:, None], 0.7, 0.04)
    table = pd.DataFrame(
        rng.random((600, 12)) < chances[rng.integers(4, size=600)], columns=list("abcdefghijkl")
    ).astype(int)
    X = table.to_numpy() @ rng.normal(size=(12, 30)) + 2 * rng.normal(size=(600, 30))
    train = table[:400]
    return SimpleNamespace(
        X=X[:400],
        Y=train.iloc[:, :9],
        counts=Cooccurrence.from_labels(train),
        table=train,
        X_test=X[400:],
        truth=table[400:],
    )


@pytest.fixture(scope="session")
def recognition():
    """24 seen and 8 unseen classes, whose means are a noisy linear function of their attributes."""
    rng = np.random.default_rng(0)
    attributes = pd.DataFrame(rng.random((32, 10)), [f"class {i:02}" for i in range(32)])
    means = attributes.to_numpy() @ rng.normal(size=(10, 40)) + 0.5 * rng.normal(size=(32, 40))
    codes = np.repeat(np.arange(32), 25)
    X, y, seen = means[codes] + 1.1 * rng.normal(size=(800, 40)), attributes.index.to_numpy()[codes], codes < 24
    return SimpleNamespace(X=X[seen], y=y[seen], attributes=attributes, X_test=X[~seen], truth=y[~seen])


@pytest.fixture
def tagging_data(tagging):
    """The same, as `load` would give it."""
    X, labels = np.vstack([tagging.X, tagging.X_test]), pd.concat([tagging.table, tagging.truth])
    return TaggingData(name="made up", X=X, labels=labels, train=np.arange(600) < 400)


@pytest.fixture
def recognition_data(recognition):
    X, y = np.vstack([recognition.X, recognition.X_test]), np.append(recognition.y, recognition.truth)
    return RecognitionData(name="made up", X=X, y=y, attributes=recognition.attributes, train=np.arange(800) < 600)


@pytest.fixture
def photos(tmp_path):
    """A folder with twelve small images, photos/img0.png to img11.png."""
    folder = tmp_path / "own" / "photos"
    folder.mkdir(parents=True)
    for i, pixels in enumerate(np.random.default_rng(0).integers(256, size=(12, 40, 40, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(folder / f"img{i}.png")
    return folder.parent


@pytest.fixture
def striped_model(monkeypatch):
    """Call it with twelve things. `ImageTextFeatures` then needs no download, and sees thing i where an image's
    upright stripe i of twelve is bright. A stripe is two regions. Any other name is something that no image has.
    """

    def word(text):
        return unit_rows(np.random.default_rng(list(text.encode())).normal(size=(1, 256)))[0]

    def install(things):
        things_vectors = np.array([word(thing) for thing in things])

        def encode(images):
            rows = [np.asarray(read_image(image).convert("L").resize((12, 1), Image.BOX))[0] for image in images]
            brightness = np.clip((np.array(rows, float) - 70) / 120, 0, 2)[..., None]
            seen = 0.6 * brightness * things_vectors
            regions = np.repeat(word("any photograph") + seen, 2, axis=1)
            return list(zip(unit_rows(word("any photograph") + seen.sum(axis=1)), as_bytes(regions), strict=True))

        def sentences(self, texts):
            names = [text.removeprefix("a photo of a ").removeprefix("a photo containing ") for text in texts]
            return np.array(
                [word(n.removeprefix("there is a ").removesuffix(" in the scene.").rstrip(".")) for n in names]
            )

        monkeypatch.setattr(ImageTextFeatures, "_network", lambda self: None)
        monkeypatch.setattr(ImageTextFeatures, "_encode_regions", lambda self, images: encode(images))
        monkeypatch.setattr(ImageTextFeatures, "_encode", lambda self, images: [x for x, _ in encode(images)])
        monkeypatch.setattr("zslcore.features.pretrained._one_core_a_batch", nullcontext)
        monkeypatch.setattr(ImageTextFeatures, "_encode_sentences", sentences)
        monkeypatch.setattr(ImageTextFeatures, "has_regions", lambda self: True)
        monkeypatch.setattr(ImageTextFeatures, "weights", lambda self: "stripes")

    return install
