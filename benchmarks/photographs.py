"""Time the photographs job. It needs the deep extra. See docs/performance.md.

python benchmarks/photographs.py command [N]   the whole command on N photographs, beside plain_script.py
python benchmarks/photographs.py cached [N]    a new name and a click, with N photographs in the cache
python benchmarks/photographs.py regions [N]   what regions add to encoding
"""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from peers import timed

from zslcore import ImageTextFeatures, aerial_sample, read_job
from zslcore.datasets.catalogue import read
from zslcore.features.image_text import as_bytes
from zslcore.features.keys import image_keys
from zslcore.numerics import unit_rows

NAMES = "cars, water, trees, giraffe"
quietly = partial(subprocess.run, check=True, capture_output=True)


def fill(folder, contents, n):
    """n different files. Bytes after the end of a JPEG change its key and not its picture."""
    folder.mkdir()
    for i in range(n):
        (folder / f"{i:06}.jpg").write_bytes(contents[i % len(contents)] + b"%d\xff\xd9" % i)
    return sorted(folder.iterdir())


def fill_cache(images):
    """Synthetic entries, which cost no encoding: the shipped sample's vectors, with noise."""
    sample, rng = aerial_sample(), np.random.default_rng(0)
    shards, keys, regions = ImageTextFeatures()._shards([]), image_keys(images), as_bytes(sample.regions)
    for start in range(0, len(keys), len(sample.X)):
        some = keys[start : start + len(sample.X)]
        X = unit_rows(sample.X + 0.01 * rng.standard_normal(sample.X.shape))
        shards.add(some, X[: len(some)], regions[: len(some)])


def command(scratch, n=250):
    """Past 250 photographs, only the first 250 are encoded. The rest are in the cache, and the script is not run."""
    photographs = [image.read_bytes() for image in read("ucmerced", "tagging").images[::8]]
    os.environ["ZSLCORE_DATA"] = str(scratch / "cache")
    images = fill(scratch / "photos", photographs, n)
    if n > 250:
        fill_cache(images[250:])

    def run(name, names):
        parameters = ["-p", "dataset", scratch / "photos", "-p", "features", "siglip", "-p", "new_names", names]
        arguments = [Path(sys.executable).with_name("zslcore"), "run", "07", *parameters, "-o", scratch / name]
        print(f"{n:,} photographs, {name}: {timed(quietly, arguments)[1]:.1f} s", flush=True)

    run("cold", NAMES)
    run("warm", NAMES)
    run("a new name", f"{NAMES}, bridge")
    if n <= 250:
        script = [sys.executable, Path(__file__).with_name("plain_script.py"), scratch / "photos", NAMES, scratch / "o"]
        print(f"{n:,} photographs, the plain script: {timed(quietly, script)[1]:.1f} s")


def cached(scratch, n=10_000):
    os.environ["ZSLCORE_DATA"] = str(scratch / "cache")
    fill_cache(fill(scratch / "photos", aerial_sample().images, n))
    ImageTextFeatures().transform_text(["cars"])  # loads the model, as a notebook's first name does

    def new_name(name):
        job = read_job(scratch / "photos", features="siglip", new_names=name)
        job.encode()
        job.fit()
        job.predict()
        return job

    for name in ("bridge", "harbour", "roof"):
        job, seconds = timed(new_name, name)
        rows = job.model.estimator.to_review(name, 5)
        clicks = [timed(job.answer, name, row, i % 2)[1] for i, row in enumerate(rows)]
        questions = timed(job.model.estimator.to_review, name, 12)[1]
        print(
            f"{n:,} images: a new name {seconds:.2f} s, a click {np.median(clicks):.2f} s, questions {questions:.2f} s"
        )
        del job
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


def regions(scratch, n=32):
    encoder, images = ImageTextFeatures(), read("ucmerced", "tagging").images[:n]
    encoder.transform_regions(images[:4])
    plain, with_regions = np.median(
        [[timed(step, images)[1] for step in (encoder.transform, encoder.transform_regions)] for _ in range(3)], axis=0
    )
    print(f"{n / plain:.1f} images a second; regions add {with_regions / plain - 1:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"command": command, "cached": cached, "regions": regions}[sys.argv[1]](Path(folder), *map(int, sys.argv[2:]))
