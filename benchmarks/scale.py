"""Time and peak memory of every estimator, reader and notebook, on small inputs and on ten times the usual.

Usage: python benchmarks/scale.py [JOB...] [--sizes SIZE...] [--keep DIR]. See docs/performance.md.
Each figure comes from a fresh process, so its workers' start-up counts. The peak includes the input.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import pandas as pd

import zslcore
from zslcore.datasets.catalogue import read
from zslcore.own_data.evidence import counts_from
from zslcore.readers.new_labels import read_new_labels

SIZES = ("small", "tall", "wide", "images")
# Images, features, labels.
TAGGING = {"small": (2000, 2048, 100), "tall": (100_000, 2048, 100), "wide": (10_000, 1024, 1000)}
NAMED = {"small": (2000, 768, 100), "tall": (50_000, 768, 100), "wide": (10_000, 768, 1000)}
AS_TEXT = {"small": (400, 512, 100), "tall": (40_000, 256, 100), "wide": (5000, 2048, 1000)}  # at most 100 MB
# Images, features, seen classes, and the batch with its classes.
RECOGNITION = {
    "small": (2000, 2048, 40, 500, 10),
    "tall": (100_000, 2048, 40, 5000, 10),
    "wide": (10_000, 1024, 700, 30_000, 500),
}
ANNOTATED = {"small": (400, 100), "tall": (40_000, 100), "wide": (10_000, 1000)}  # images, labels
IMAGES = {"small": (1000,), "images": (40_000,)}
# The largest inputs that the readers accept, for notebook 7: 300 new labels join the 1,200. Run only when asked.
TAGGING["limit"], RECOGNITION["limit"] = (100_000, 3072, 1200), (100_000, 3072, 1000, 100_000, 500)


def written(write, *size):
    """The folder that `write` fills, the first time that it is asked for."""
    folder = options.keep / "_".join([write.__name__, *map(str, size)]).replace("/", "")
    if not folder.exists():
        partly = Path(tempfile.mkdtemp(dir=options.keep))
        write(partly, *size)
        partly.rename(folder)
        sys.exit(RESTART)
    return folder


def tagging_job(name, *size):
    stored = np.load(written(inputs.write_tagging, *size) / "features.npz")
    X, labels = stored["X"], pd.DataFrame(stored["Y"])
    Y, counts, make = (
        labels.iloc[:, : size[2] * 3 // 4],
        zslcore.Cooccurrence.from_labels(labels),
        getattr(zslcore, name),
    )
    if name == "LinearSVMs":
        return lambda: make(rescale=True).fit(X, Y).decision_function(X[:30_000])
    if name == "FewShotSVM":
        return lambda: make(1e-3, exact=True).fit(X, Y[0], np.zeros(size[1])).decision_function(X[:30_000])
    return lambda: make().fit(X, Y, counts).decision_function(X[:30_000])


def recognition_job(name, *size):
    folder = written(inputs.write_recognition, *size) / "own"
    stored, batch = np.load(folder / "features.npz"), np.load(folder / "predict" / "batch.npy")
    X, y, attributes = stored["X"], stored["y"].astype(int), pd.DataFrame(stored["attributes"])
    make = getattr(zslcore, name)
    return lambda: make().fit(X, y, attributes).predict(batch)


def names_job(step, n, d, k):
    """A tagger from names: its fit, or one round of review. A name is its label's mean image, with noise."""
    X, labels = inputs.tagging(n, d, k)
    text = labels.T.astype(np.float32) @ X / labels.sum().to_numpy()[:, None] + 0.1 * inputs.noise(k, d)
    fit, label = partial(zslcore.ZeroShotTagger().fit, X, labels.iloc[:, : k * 3 // 4], text=text), labels.columns[-1]
    if step == "fit":
        return lambda: fit().predict(X[:30_000])
    tagger = fit()
    return lambda: tagger.update(label, labels[label].reset_index(drop=True)[tagger.to_review(label, 10)]).ranking(
        label
    )


def encoder_job(name, n):
    folder = written(inputs.write_drawings, n)
    images = sorted(folder.rglob("*.jpg"))[: n if name == "FisherVectors" else n // 40]
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=options.keep)  # so that compilation counts
    make = getattr(zslcore, name)
    return lambda: make().fit(images).transform(images)


def reader_job(write, form, *size):
    return partial(read, written(write, form, *size), "recognition" if form == "class folders" else "tagging")


def counts_job(kind, n, k):
    """From the file that describes the new labels to their counts."""
    Y, path = inputs.label_table(n, k), Path(tempfile.mkdtemp(dir=options.keep), "new.csv")
    counts, known = zslcore.Cooccurrence.from_labels(Y).to_frame(), Y.iloc[:, : k * 3 // 4]
    new = counts.drop(index=known.columns)
    tables = {
        "typed lines": lambda: pd.Series(inputs.typed_lines(known.columns), name="description"),
        "captions": lambda: pd.Series(inputs.captions(15 * n, k), name="caption"),
        "hit counts": lambda: counts.stack().rename_axis(["label", "other"]).rename("count"),
        "partial counts": lambda: new[known.columns].assign(total=new.max(axis=1)).rename_axis("label"),
    }
    tables[kind]().to_csv(path)
    names = ",".join(new.index) if kind == "captions" else None
    return lambda: counts_from(read_new_labels(path, known.columns, names), known)


def notebook_job(notebook, task, *size):
    """The whole command. Images are encoded by the first notebook that meets them, and then come from the cache."""
    write = inputs.write_drawings if len(size) == 1 else getattr(inputs, f"write_{task}")
    folder = written(write, *size)
    parameters = {"dataset": folder} | ({"task": task} if notebook == "07" else {})
    if write is inputs.write_recognition:
        parameters |= {"dataset": folder / "own"} if notebook == "07" else {"split": folder / "unseen.txt"}
    if notebook == "04" and size == RECOGNITION["wide"]:
        parameters["trials"] = 1  # each repeats two of SPZSR's predictions, which have a job of their own
    command = [Path(sys.executable).with_name("zslcore"), "run", notebook, "-o", tempfile.mkdtemp(dir=options.keep)]
    command += [str(word) for pair in parameters.items() for word in ("-p", *pair)]
    return partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


RESTART = 75  # the exit status after writing an input, whose memory must not count
RECOGNISERS = (
    "BLZSL", "DAP", "ESZSL", "SSE", "JLSE", "SJE", "ALE", "DeViSE", "KodirovUDA", "MultiViewPropagation", "SPZSR",
    "NeighborhoodPropagation", "ZeroShotClassifier",
)  # fmt: skip
FORMS = "yes/no CSV", "yes/no xlsx", "tags CSV", "row per label CSV", "COCO", "VOC", "YOLO", "class folders"
JOBS = {
    **{name: (partial(encoder_job, name), IMAGES) for name in ("FisherVectors", "DeepFeatures")},
    **{n: (partial(tagging_job, n), TAGGING) for n in ("LinearSVMs", "FewShotSVM", "COSTA", "ZeroShotTagger")},
    **{f"names, {step}": (partial(names_job, step), NAMED) for step in ("fit", "review")},
    **{name: (partial(recognition_job, name), RECOGNITION) for name in RECOGNISERS},
    **{form: (partial(reader_job, inputs.write_annotations, form), ANNOTATED) for form in FORMS},
    **{f"features.{s}": (partial(reader_job, inputs.write_features, s), TAGGING) for s in ("npy", "mat")},
    **{f"features.{s}": (partial(reader_job, inputs.write_features, s), AS_TEXT) for s in ("csv", "arff")},
    **{k: (partial(counts_job, k), ANNOTATED) for k in ("typed lines", "captions", "hit counts", "partial counts")},
    "01": (partial(notebook_job, "01", "tagging"), IMAGES),
    **{n: (partial(notebook_job, n, "tagging"), TAGGING | IMAGES) for n in ("00", "02", "03")},
    "04": (partial(notebook_job, "04", "recognition"), RECOGNITION | IMAGES),
    "05": (partial(notebook_job, "05", "tagging"), TAGGING | IMAGES),
    "07": (partial(notebook_job, "07", "tagging"), TAGGING | IMAGES),
    "09": (partial(notebook_job, "09", "tagging"), TAGGING),
    "05 recognition": (partial(notebook_job, "05", "recognition"), RECOGNITION),
    "07 recognition": (partial(notebook_job, "07", "recognition"), RECOGNITION | IMAGES),
}


def measure(name, size):
    prepare, sizes = JOBS[name]
    job = prepare(*sizes[size])
    start = time.perf_counter()
    job()
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"{time.perf_counter() - start:.1f} s, {peak * 1024 / 1e9:.1f} GB")


def cell(name, size):
    if size not in JOBS[name][1]:
        return ""
    command = [sys.executable, __file__, name, "--sizes", size, "--keep", options.keep, "--here"]
    run = partial(subprocess.run, command, stdout=subprocess.PIPE, text=True)
    while (done := run(env=os.environ | {"ZSLCORE_DATA": str(options.keep / "cache")})).returncode == RESTART:
        pass
    return "failed" if done.returncode else done.stdout.strip()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--sizes", nargs="+", default=SIZES, choices=[*SIZES, "limit"])
    parser.add_argument("--keep", type=Path, help="a folder in which the inputs stay for the next run")
    parser.add_argument("--here", action="store_true", help="run one job in this process, as a profiler needs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = (options.keep or Path(scratch)).absolute()
        options.keep.mkdir(exist_ok=True)
        if options.here:
            sys.exit(measure(options.jobs[0], options.sizes[0]))
        print("| Job |", *(f"{size} |" for size in options.sizes), "\n|---|" + "---|" * len(options.sizes))
        for name in options.jobs:
            print(f"| {name} |", *(f"{cell(name, size)} |" for size in options.sizes), flush=True)
