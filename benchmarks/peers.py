"""Time each job beside what a user would assemble instead, on real data, with a quality check.

Usage: python benchmarks/peers.py [JOB...] [--vlfeat PYTHON]. See docs/performance.md.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from PIL import Image
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from zslcore import BLZSL, FisherVectors, LinearSVMs, structured_prediction
from zslcore.course.lineups import COSTA_VARIANTS
from zslcore.datasets.catalogue import read
from zslcore.experiments.loading import load
from zslcore.experiments.tagging import TaggingProtocol
from zslcore.metrics import average_precision, class_accuracy
from zslcore.numerics import unit_rows
from zslcore.svm import tuned_svms


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def report(job, ours, peer, quality):
    print(f"{job}: {ours:.2f} s against {peer:.2f} s, {peer / ours:.1f}x. {quality}", flush=True)


def _fisher_against_vlfeat(job, paths, train, Y):
    with tempfile.TemporaryDirectory() as folder:
        given, returned = Path(folder, "job.npz"), Path(folder, "out.npz")
        np.savez(given, paths=[str(path) for path in paths], train=train)
        command = [options.vlfeat, "-W", "ignore", Path(__file__).with_name("vlfeat_peer.py"), given, returned]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})
        peer = dict(np.load(returned))
    X, seconds = timed(FisherVectors().fit(np.array(paths)[train]).transform, paths)
    scores = [tuned_svms().fit(F[train], Y[train]).decision_function(F[~train]) for F in (X, peer["X"])]
    ours, theirs = (100 * np.nanmean(average_precision(Y[~train], s)) for s in scores)
    report(job, seconds, float(peer["seconds"]), f"mAP {ours:.2f} against {theirs:.2f}")


def fisher_small():
    data = read("miniplaces", "tagging")
    _fisher_against_vlfeat("Fisher vectors, 128 x 128", data.images, data.train, data.labels)


def fisher_large():
    """MiniPlaces has no large photographs, so 400 of them are enlarged."""
    data, rows = read("miniplaces", "tagging"), np.random.default_rng(0).permutation(3873)[:400]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{row}.jpg") for row in rows]
        for row, path in zip(rows, paths, strict=True):
            Image.open(data.images[row]).resize((640, 480)).save(path, quality=90)
        _fisher_against_vlfeat("Fisher vectors, 640 x 480", paths, data.train[rows], data.labels.iloc[rows])


def _one_svc(X, y, C):
    if y.min() == y.max():
        return np.zeros(X.shape[1] + 1)
    with warnings.catch_warnings(action="ignore"):
        svc = LinearSVC(C=C).fit(X, y)
    return np.append(svc.coef_, svc.intercept_)


def linear_svcs(X, Y, C):
    return np.array(Parallel(2)(delayed(_one_svc)(X, y, C) for y in Y.T))


def objectives(W, X, Y, C):
    slack = np.maximum(0, 1 - (2 * Y - 1) * (X @ W[:, :-1].T + W[:, -1]))
    return (W**2).sum(axis=1) / 2 + C * (slack**2).sum(axis=0)


def _svms_against_linear_svc(job, X, Y):
    svm, ours = timed(LinearSVMs().fit, X, Y)
    W, peer = timed(linear_svcs, X, Y, 1)
    excess = objectives(np.c_[svm.coef_, svm.intercept_], X, Y, 1) / objectives(W, X, Y, 1) - 1
    report(job, ours, peer, f"worst label's objective {excess.max():+.4%}")


def _miniplaces():
    data = load("miniplaces")
    return data.X[data.train], data.labels[data.train].to_numpy(int)


def svm_miniplaces():
    _svms_against_linear_svc("SVMs, MiniPlaces", *_miniplaces())


def svm_cub():
    data = load("cub", "recognition")
    _svms_against_linear_svc(
        "SVMs, CUB", unit_rows(data.X[data.train]), pd.get_dummies(data.y[data.train]).to_numpy(int)
    )


def choose_c():
    (X, Y), Cs = _miniplaces(), [0.01, 0.1, 1, 10, 100]
    half = np.random.default_rng(0).permutation(len(X)) < len(X) // 2

    def held_out_map(C, train):
        W = linear_svcs(X[train], Y[train], C)
        return np.nansum(average_precision(Y[~train], X[~train] @ W[:, :-1].T))

    def loop():
        C = max(Cs, key=lambda C: held_out_map(C, half) + held_out_map(C, ~half))
        linear_svcs(X, Y, C)
        return C

    svm, ours = timed(LinearSVMs(Cs).fit, X, Y)
    C, peer = timed(loop)
    report("Choosing C", ours, peer, f"C = {svm.C_} against {C}")


@threadpool_limits.wrap(1, "blas")  # its best: otherwise BLAS's threads and KMeans' fight
def plain_algorithm_1(S, E, lambda_s, lambda_t, random_state):
    votes, K = np.zeros(S.shape), S.shape[1]
    for seed in range(100 * random_state, 100 * random_state + 100):
        kmeans = KMeans(K, n_init=1, random_state=seed).fit(E)
        average = np.array([S[kmeans.labels_ == k].mean(axis=0) for k in range(K)])
        class_of = linear_sum_assignment(average, maximize=True)[1]
        labels, means = class_of[kmeans.labels_], kmeans.cluster_centers_[np.argsort(class_of)]
        for _ in range(5):
            for c in np.unique(labels):
                members = E[labels == c]
                gain = lambda_s * S[labels == c, c] - lambda_t * ((members - means[c]) ** 2).sum(axis=1)
                threshold = ((np.sort(gain)[::-1].cumsum() - 1) / np.arange(1, len(gain) + 1)).max()
                means[c] = np.maximum(gain - threshold, 0) @ members
            labels = ((means**2).sum(axis=1) - 2 * E @ means.T).argmin(axis=1)
        votes[np.arange(len(S)), labels] += 1
    return votes


def structured():
    data = load("cub", "recognition")
    base = BLZSL(rho=0.1).fit(data.X[data.train], data.y[data.train], data.attributes)
    arguments = base.decision_function(data.X[data.unseen]), base.transform(data.X[data.unseen]), 0.3, 0.001

    def over_ten_seeds(algorithm):
        runs = [timed(algorithm, *arguments, random_state=seed) for seed in range(10)]
        accuracy = [100 * class_accuracy(data.y[data.unseen], base.classes_[v.argmax(axis=1)]) for v, _ in runs]
        return np.median([seconds for _, seconds in runs]), f"{np.mean(accuracy):.2f} ± {np.std(accuracy, ddof=1):.2f}"

    (ours, a), (peer, b) = over_ten_seeds(structured_prediction), over_ten_seeds(plain_algorithm_1)
    report("structured_prediction", ours, peer, f"accuracy {a} against {b}")


def costa_table():
    protocol = TaggingProtocol(load("miniplaces"))
    for split in ("L1O", "ZS75", "ZS50"):
        for fold in protocol.folds(split):
            protocol.svms(fold)
    print(f"COSTA's whole table, given the SVMs: {timed(protocol.evaluate, COSTA_VARIANTS)[1]:.2f} s")


def start_up():
    def median(*command):
        return np.median([timed(subprocess.run, command, check=True, capture_output=True)[1] for _ in range(7)])

    peer = median(sys.executable, "-c", "import sklearn.svm")
    report("import zslcore", median(sys.executable, "-c", "import zslcore"), peer, "")
    report("from zslcore import COSTA", median(sys.executable, "-c", "from zslcore import COSTA"), peer, "")
    report("zslcore --help", median(Path(sys.executable).with_name("zslcore"), "--help"), peer, "")


JOBS = [fisher_small, fisher_large, svm_miniplaces, svm_cub, choose_c, structured, costa_table, start_up]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(job.__name__ for job in JOBS))
    parser.add_argument("--vlfeat", help="the Python of an environment with cyvlfeat")
    options = parser.parse_args()
    for job in JOBS:
        if options.jobs and job.__name__ not in options.jobs:
            continue
        if job.__name__.startswith("fisher") and not options.vlfeat:
            print(f"{job.__name__}: skipped, since --vlfeat was not given")
        else:
            job()
