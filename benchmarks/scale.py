"""Time and peak memory of everything, on a small input and on ones ten times the usual size.

Usage: python benchmarks/scale.py [JOB...]. The inputs are synthetic. Each job has a process of its own, so
that imports and thread start-up count; the peak includes the input. See docs/performance.md.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import zslcore

rng = np.random.default_rng(0)


def noise(n, d):
    return rng.standard_normal((n, d), np.float32)


def tagging(n, d, k):
    """Labels that follow 50 scene types. A quarter are unseen."""
    chances = np.where(rng.random((50, k)) < 0.05, 0.5, 0.01).astype(np.float32)
    labels = pd.DataFrame(rng.random((n, k), np.float32) < chances[rng.integers(50, size=n)]).astype(np.int8)
    X = noise(n, d)
    X += labels.to_numpy(np.float32) @ (0.1 * noise(k, d))
    return X, labels.iloc[:, : 3 * k // 4], zslcore.Cooccurrence.from_labels(labels)


def recognition(n, d, seen, batch, unseen):
    attributes = rng.random((seen + unseen, 100), np.float32)
    means = 0.08 * (attributes - 0.5) @ noise(100, d) + 0.1 * noise(seen + unseen, d)
    y, truth = np.arange(n) % seen, seen + np.arange(batch) % unseen
    return (
        np.abs(means[y] + noise(n, d) + 0.5),
        y,
        pd.DataFrame(attributes),
        np.abs(means[truth] + noise(batch, d) + 0.5),
    )


def tagger_job(make, size):
    X, Y, counts = tagging(*size)
    return lambda: make().fit(X, Y, counts).decision_function(X[:30_000])


def svm_job(size):
    X, Y, _ = tagging(*size)
    return lambda: zslcore.LinearSVMs(rescale=True).fit(X, Y)


def few_shot_job(size):
    X, Y, _ = tagging(size[0] // 10, size[1], 4)
    return lambda: zslcore.FewShotSVM(0.001, exact=True).fit(X, Y[0], np.zeros(size[1]), 0).decision_function(X)


def recogniser_job(make, size):
    X, y, attributes, batch = recognition(*size)
    return lambda: make().fit(X, y, attributes).predict(batch)


def photo_folder(n):
    """n small photographs with a label table, a typed line and a folder to predict."""
    folder = Path(os.environ["ZSLCORE_DATA"], "photos")
    (folder / "predict").mkdir(parents=True)
    for i in range(n + 50):
        image = Image.fromarray(rng.integers(256, size=(16, 16), dtype=np.uint8)).resize((128, 128))
        image.save(folder / ("predict" if i >= n else "") / f"{i}.jpg")
    tagging(n, 2, 160)[1].add_prefix("label ").rename("{}.jpg".format).to_csv(folder / "labels.csv")
    (folder / "new_labels.txt").write_text("new: label 1, label 2, not label 3")
    return folder


def reader_job(n):
    from zslcore.datasets.catalogue import read

    return partial(read, photo_folder(n), "tagging")


def array_reader_job(size):
    from zslcore.datasets.catalogue import read

    (X, Y, _), folder = tagging(*size), Path(os.environ["ZSLCORE_DATA"])
    np.save(folder / "features.npy", X)
    Y.add_prefix("label ").to_csv(folder / "labels.csv", index=False)
    return partial(read, folder, "tagging")


def texts_job(n):
    words = np.array([f"word{i}" for i in range(5000)])
    texts = [" ".join(row) for row in words[rng.integers(5000, size=(n, 12))]]
    return partial(zslcore.Cooccurrence.from_texts, texts, words[: min(1000, n // 100)].tolist())


def command_job(notebook, n):
    folder = photo_folder(n)
    command = [Path(sys.executable).with_name("zslcore"), "run", notebook, "-p", "dataset", folder]
    return partial(subprocess.run, [*command, "-o", folder.parent / "out"], check=True, capture_output=True)


# Small; many images; many labels or classes.
TAGGING = (2000, 2048, 100), (100_000, 2048, 100), (10_000, 1024, 1000)  # images, features, labels
# Images, features, seen classes, and the batch with its classes.
RECOGNITION = (2000, 2048, 40, 500, 10), (100_000, 2048, 40, 500, 10), (10_000, 1024, 700, 30_000, 500)
JOBS = {
    "LinearSVMs": (svm_job, TAGGING),
    "FewShotSVM": (few_shot_job, TAGGING),
    **{name: (partial(tagger_job, getattr(zslcore, name)), TAGGING) for name in ("COSTA", "ZeroShotTagger")},
    **{
        name: (partial(recogniser_job, getattr(zslcore, name)), RECOGNITION)
        for name in ("BLZSL", "DAP", "ESZSL", "SSE", "JLSE", "ZeroShotClassifier")
    },
    **{
        name: (partial(recogniser_job, partial(getattr(zslcore, name), zslcore.ESZSL(10, 0.1))), RECOGNITION)
        for name in ("SPZSR", "NeighborhoodPropagation")
    },
    "from_texts": (texts_job, (10_000, 600_000)),
    "read_folder": (reader_job, (400, 40_000)),
    "read_arrays": (array_reader_job, TAGGING),
    **{name: (partial(command_job, name), (400, 40_000)) for name in ("your_own_data", "costa")},
}

if sys.argv[1:2] == ["--one"]:
    prepare, sizes = JOBS[sys.argv[2]]
    job, start = prepare(sizes[int(sys.argv[3])]), time.perf_counter()
    job()
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f" {time.perf_counter() - start:.1f} s, {peak / 1e6:.1f} GB |", end="")
else:
    for name in sys.argv[1:] or JOBS:
        print(f"| `{name}` |", end="", flush=True)
        for size in map(str, range(len(JOBS[name][1]))):
            with tempfile.TemporaryDirectory() as cache:
                subprocess.run(
                    [sys.executable, __file__, "--one", name, size], env=os.environ | {"ZSLCORE_DATA": cache}
                )
        print(flush=True)
