"""The peer for Fisher vectors. It runs in VLFeat's own environment, started by peers.py.

Usage: python vlfeat_peer.py JOB.npz OUT.npz. The job holds the image paths and which are for training.
"""

import multiprocessing
import sys
import time

import numpy as np
from cyvlfeat.fisher import fisher
from cyvlfeat.sift import dsift
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture


def descriptors(path):
    grey = np.asarray(Image.open(path).convert("L"), np.float32)
    scales = [
        dsift(gaussian_filter(grey, size / 6), step=3, size=size, fast=True, float_descriptors=True)
        for size in (4, 6, 8)
    ]
    return np.vstack([found for _, found in scales]) / np.float32(512)


def vector(path):
    return fisher(descriptors(path) @ projection - offset, means, variances, weights, improved=True, fast=True)


job = np.load(sys.argv[1])
paths, rng = job["paths"].tolist(), np.random.default_rng(0)
training = rng.permutation(job["paths"][job["train"]])[:1000]
sample = np.vstack([rng.permutation(descriptors(path))[: 50_000 // len(training)] for path in training]).astype(float)
pca = PCA(96).fit(sample)
mixture = GaussianMixture(16, covariance_type="diag", reg_covar=1e-4, max_iter=30, tol=0.01, random_state=0)
mixture.fit(pca.transform(sample))
learnt = pca.components_.T, pca.components_ @ pca.mean_, mixture.means_, mixture.covariances_, mixture.weights_
projection, offset, means, variances, weights = (np.ascontiguousarray(array, np.float32) for array in learnt)

start = time.perf_counter()
with multiprocessing.get_context("fork").Pool(2) as pool:
    X = np.array(pool.map(vector, paths, chunksize=4))
np.savez(sys.argv[2], X=X, seconds=time.perf_counter() - start)
