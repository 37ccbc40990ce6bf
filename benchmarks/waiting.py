"""Time the jobs that users wait for: pretrained features, runs side by side, a saved model, and a large CSV.

Usage: python benchmarks/waiting.py [JOB...] [--images N]. It needs the deep extra. See docs/performance.md.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from peers import report, timed
from PIL import Image
from sklearn.linear_model import RidgeCV

from zslcore import DeepFeatures, ImageTextFeatures, average_precision
from zslcore.datasets.catalogue import read
from zslcore.features.deep import DINOV2_SMALL
from zslcore.features.image_text import SIGLIP
from zslcore.numerics import subsample, unit_rows
from zslcore.readers.ready_features import read_features

COMMAND = Path(sys.executable).with_name("zslcore")


def plain_timm():
    import timm

    network = timm.create_model(DINOV2_SMALL, pretrained=True, num_classes=0, img_size=224).eval()
    whole = {"input_size": (3, 224, 224), "crop_pct": 1.0, "crop_mode": "squash"}
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | whole)
    return partial(plain_loop, prepare, network)


def plain_transformers():
    import transformers

    model, processor = (kind.from_pretrained(SIGLIP) for kind in (transformers.AutoModel, transformers.AutoProcessor))
    return partial(
        plain_loop,
        lambda image: processor(images=image, return_tensors="pt")["pixel_values"][0],
        lambda pixels: model.get_image_features(pixel_values=pixels).pooler_output,
    )


def plain_loop(prepare, network, paths):
    import torch

    batches = (paths[start : start + 16] for start in range(0, len(paths), 16))
    with torch.inference_mode():
        return np.vstack([network(torch.stack([prepare(Image.open(p).convert("RGB")) for p in b])) for b in batches])


def quality(X, tags, scenes):
    """mAP of the tags and accuracy on the scenes, by ridge regression with each image left out."""
    targets = np.c_[tags, pd.get_dummies(scenes)].astype(float)
    ridge = RidgeCV([0.3], scoring="r2", store_cv_results=True).fit(unit_rows(X), targets)
    by_tag, by_scene = np.hsplit(ridge.cv_results_[..., 0], [tags.shape[1]])
    right = by_scene.argmax(axis=1) == targets[:, tags.shape[1] :].argmax(axis=1)
    return f"mAP {100 * np.nanmean(average_precision(tags, by_tag)):.2f}, accuracy {100 * right.mean():.2f}"


def pretrained(encoder, make_peer, folder):
    data, peer = read("ucmerced", "tagging"), make_peer()
    rows = subsample(len(data.images), options.images, seed=0)
    small, tags = [data.images[row] for row in rows], data.labels.iloc[rows]
    encoder.transform(small[:4]), peer(small[:4])  # loading a model is not what is timed

    (X, ours), (plain, theirs) = timed(encoder.transform, small), timed(peer, small)
    ours_and_theirs = (quality(vectors, tags, [path.parent.name for path in small]) for vectors in (X, plain))
    report(f"{encoder}, {len(small)} images of 256 x 256", ours, theirs, " against ".join(ours_and_theirs))

    # Enlarged, with a camera's grain, so that the files are as hard to decode as a camera's.
    large, grain = [folder / f"{n}.jpg" for n in range(len(small) // 10)], 3 * inputs.noise(3000, 4000)[..., None]
    for source, path in zip(small, large, strict=False):
        pixels = np.asarray(Image.open(source).resize((4000, 3000))) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    (X, ours), (plain, theirs) = timed(encoder.transform, large), timed(peer, large)
    cosine = np.vecdot(unit_rows(X), unit_rows(plain))
    report(f"{encoder}, {len(large)} of 12 megapixels", ours, theirs, f"cosine {cosine.mean():.4f}")


def side_by_side(folder):
    def start(name):
        command = [COMMAND, "run", "sp_zsr", "-p", "dataset", "cub", "-o", folder / name]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    in_turn, peer = timed(lambda: [start(name).wait() for name in "ab"])
    at_once, ours = timed(lambda: [run.wait() for run in [start(name) for name in "cd"]])
    assert not any(in_turn + at_once)
    first, second = (pd.read_csv(folder / name / "results.csv").query("item.isna()")["value"] for name in "ac")
    report("Two runs at once, against in turn", ours, peer, f"results differ by {(first - second).abs().max():.2f}")


def predict(folder):
    data = read("ucmerced", "tagging")
    own, new = folder / "own", folder / "new"
    rows = np.random.default_rng(0).permutation(len(data.images))
    for target, some in [(own, rows[:200]), (new, rows[200:210])]:
        target.mkdir()
        for row in some:
            shutil.copy(data.images[row], target)
    names = [data.images[row].name for row in rows[:200]]
    data.labels.iloc[rows[:200]].set_axis(names).to_csv(own / "labels.csv", index_label="image")

    quietly = partial(subprocess.run, check=True, capture_output=True)
    for features in ("fisher", "siglip"):
        quietly([COMMAND, "run", "07", "-p", "dataset", own, "-p", "features", features, "-o", folder / features])
        seconds = []
        for attempt in range(3):
            for image in new.iterdir():  # another file's bytes, so that the cache cannot answer
                image.write_bytes(image.read_bytes() + np.random.default_rng().bytes(8))
            output = folder / f"{features}{attempt}.csv"
            seconds.append(timed(quietly, [COMMAND, "predict", folder / features, new, "-o", output])[1])
        print(f"zslcore predict, ten photographs, {features}: {np.median(seconds):.1f} s", flush=True)


def features_csv(folder):
    inputs.write_features(folder, "csv", 40_000, 256, 2)
    path = folder / "features.csv"
    runs = [(timed(lambda: read_features(path).features()), timed(pd.read_csv, path, header=None)) for _ in range(5)]
    (X, _), (plain, _) = runs[0]
    ours, peer = np.median([[seconds for _, seconds in pair] for pair in runs], axis=0)
    report("100 MB of features as CSV", ours, peer, f"the same values: {np.allclose(X, plain)}")


JOBS = {
    "deep": partial(pretrained, DeepFeatures(), plain_timm),
    "siglip": partial(pretrained, ImageTextFeatures(), plain_transformers),
    "side_by_side": side_by_side,
    "predict": predict,
    "features_csv": features_csv,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--images", type=int, default=400, help="how many photographs the encoders are timed on")
    options = parser.parse_args()
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            JOBS[name](Path(scratch))
