"""Fisher vectors over dense SIFT, the image representation of COSTA's section 4.1."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from zslcore.features.images import ImageLike, check_images, listing_broken, map_images, read_image
from zslcore.features.sift import LENGTH, dense_sift
from zslcore.numerics import power_normalise
from zslcore.validation import check_positive

VOCABULARY_IMAGES = 1000
BLOCK = 1024  # descriptors handled at once: few enough to stay in the processor's cache


class FisherVectors(TransformerMixin, BaseEstimator):
    """Describe an image by how its SIFT descriptors depart from a Gaussian mixture.

    The vector holds the gradients for the means and then for the variances, after a signed square root and
    L2 normalisation. Images are made grey.

    Parameters
    ----------
    n_components : int, default 96
        The length that PCA cuts each descriptor to.
    n_gaussians : int, default 16
        The size of the mixture.
    step : int, default 3
        Pixels between neighbouring descriptors.
    bin_sizes : sequence of int, default (4, 6, 8)
        The widths of a descriptor's cells, in pixels. Each width is a scale.
    n_jobs : int, default -1
        How many images are worked on at once; -1 is one for each core.
    verbose : bool, default False
        Whether to show progress.
    max_side : int, default 640
        A larger image is scaled down until its longer side has this many pixels.
    n_descriptors : int, default 50_000
        How many descriptors, of at most 1,000 images, the vocabulary is learnt from.
    random_state : int, default 0
        Seeds that sample and the mixture's start.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, 128)
        The PCA's directions.
    means_, variances_ : ndarray of shape (n_gaussians, n_components)
    weights_ : ndarray of shape (n_gaussians,)
        The mixture. With the PCA, it is the vocabulary.

    References
    ----------
    Sánchez, Perronnin, Mensink and Verbeek. Image classification with the Fisher vector. IJCV 2013.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 40, 40))
    >>> FisherVectors(n_components=8, n_gaussians=2).fit(images).transform(images).shape
    (4, 32)
    """

    algorithm_version = 1  # raise it when the vectors change, so that no cache serves the old ones

    def __init__(
        self,
        n_components: int = 96,
        n_gaussians: int = 16,
        step: int = 3,
        bin_sizes: Sequence[int] = (4, 6, 8),
        n_jobs: int = -1,
        verbose: bool = False,
        max_side: int = 640,
        n_descriptors: int = 50_000,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_gaussians = n_gaussians
        self.step = step
        self.bin_sizes = bin_sizes
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.max_side = max_side
        self.n_descriptors = n_descriptors
        self.random_state = random_state

    def fit(self, images: Iterable[ImageLike], y: Any = None) -> Self:
        """Learn the vocabulary.

        Parameters
        ----------
        images : list of paths, file contents or arrays
            Training images only.
        y : ignored
            Present for scikit-learn's pipelines.
        """
        check_positive(step=self.step, bin_sizes=self.bin_sizes, max_side=self.max_side)
        images = check_images(images)
        chosen = np.random.default_rng(self.random_state).permutation(len(images))[:VOCABULARY_IMAGES]
        each = math.ceil(self.n_descriptors / chosen.size)

        def draw(image: ImageLike) -> np.ndarray:
            pixels = np.asarray(read_image(image, self.max_side))
            descriptors = np.concatenate(list(self.descriptors(pixels)))
            # Seeded by the pixels too, or every image would be sampled at the same places.
            rng = np.random.default_rng([self.random_state, int(np.sum(pixels))])
            return descriptors[rng.permutation(len(descriptors))[:each]]

        with listing_broken(images):
            some = [images[i] for i in chosen]
            sample = np.vstack(map_images(lambda batch: list(map(draw, batch)), some, self.n_jobs, self.verbose))
        if len(sample) < max(self.n_components, self.n_gaussians) or not sample.any():
            raise ValueError("These images are too few, too small or too blank to learn a vocabulary from.")

        from sklearn.decomposition import PCA  # slow to import, and a saved vocabulary needs neither
        from sklearn.mixture import GaussianMixture

        sample = sample.astype(float)
        pca = PCA(self.n_components, svd_solver="covariance_eigh").fit(sample)
        mixture = GaussianMixture(
            self.n_gaussians, covariance_type="diag", reg_covar=1e-4, max_iter=30, tol=0.01,
            random_state=self.random_state,
        )  # fmt: skip
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture.fit(pca.transform(sample))
        self.components_ = pca.components_.astype(np.float32)
        # Moving the mixture by the sample's mean saves centring every descriptor later.
        self.means_ = mixture.means_ + pca.components_ @ pca.mean_
        self.variances_ = mixture.covariances_
        self.weights_ = mixture.weights_
        return self

    def transform(self, images: Iterable[ImageLike]) -> np.ndarray:
        """Turn each image into its Fisher vector.

        Parameters
        ----------
        images : list of paths, file contents or arrays
            The pictures, in any size and mode.

        Returns
        -------
        ndarray of shape (n_images, 2 * n_gaussians * n_components), float32
        """
        check_is_fitted(self)

        def vectors(batch: list[ImageLike]) -> list[np.ndarray]:
            return [self.encode(self.descriptors(image)) for image in batch]

        return np.array(map_images(vectors, check_images(images), self.n_jobs, self.verbose))

    def descriptors(self, image: ImageLike) -> Iterator[np.ndarray]:
        """Yield one image's SIFT descriptors, in blocks of shape (n, 128).

        Parameters
        ----------
        image : path, file contents or array
            One picture.
        """
        grey = np.asarray(read_image(image, self.max_side).convert("L"), np.float32) / 255
        for bin_size in self.bin_sizes:
            found = dense_sift(grey, self.step, bin_size).reshape(-1, LENGTH)
            yield from np.array_split(found, max(1, len(found) // BLOCK))

    def encode(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        """Turn one image's descriptors into its Fisher vector.

        Parameters
        ----------
        blocks : iterable of ndarray
            As `descriptors` yields them.
        """
        mean, variance, weight = self.means_, self.variances_, self.weights_[:, None]
        # A Gaussian's log density is linear in (z, z^2, 1), and its gradients need the sums of those.
        square = mean**2
        constant = np.log(weight) - 0.5 * (square / variance + np.log(variance)).sum(1, keepdims=True)
        log_density = np.hstack([mean / variance, -0.5 / variance, constant]).astype(np.float32)

        sums = np.zeros(log_density.shape)
        d = self.n_components
        for block in blocks:
            powers = np.empty((2 * d + 1, len(block)), np.float32)
            z = np.matmul(self.components_, block.T, out=powers[:d])
            np.square(z, out=powers[d:-1])
            powers[-1] = 1
            score = log_density @ powers
            share = np.exp(np.maximum(score - score.max(axis=0), -40))  # tinier numbers are slow
            sums += (powers @ (share / share.sum(axis=0)).T).T

        first, second, mass = sums[:, :d], sums[:, d:-1], sums[:, -1:]
        by_mean = (first - mass * mean) / np.sqrt(variance * weight)
        by_variance = ((second - 2 * mean * first + mass * square) / variance - mass) / np.sqrt(2 * weight)
        gradient = np.reshape([by_mean, by_variance], (1, -1))
        return power_normalise(gradient)[0]
