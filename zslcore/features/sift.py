"""Dense SIFT: on a regular grid, 4 x 4 cells with 8 gradient directions each.

Neighbouring descriptors share their cells' sums, so the image is pooled once and the descriptors
are read off. The inner loops are compiled by numba, which makes them several times faster than NumPy.
"""

import math

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal.windows import gaussian, triang

CELLS = 4
DIRECTIONS = 8
LENGTH = CELLS * CELLS * DIRECTIONS
CLIP = 0.2  # no single edge may dominate a descriptor
FLAT = 1e-3  # patches with less contrast than this fade to zero, so noise is not magnified
CELL_WEIGHT = gaussian(CELLS, std=2)  # the centre counts most
WINDOW = np.outer(CELL_WEIGHT, CELL_WEIGHT).repeat(DIRECTIONS).astype(np.float32)

compiled = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")


def dense_sift(grey: np.ndarray, step: int = 3, bin_size: int = 4) -> np.ndarray:
    """Describe a (height, width) image with values from 0 to 1 every `step` pixels.

    Returns (grid rows, grid columns, 128). Descriptor (r, c) has its first cell centred on pixel
    (r * step, c * step), and its entries are ordered by cell row, cell column and direction.

    >>> dense_sift(np.zeros((19, 22))).shape
    (3, 4, 128)
    """
    reach = (CELLS - 1) * bin_size + 1
    if min(grey.shape) < reach:
        grey = np.pad(grey, [(0, max(0, reach - side)) for side in grey.shape], mode="edge")

    bell = gaussian(2 * math.ceil(bin_size / 2) + 1, std=bin_size / 6)
    dy, dx = np.gradient(_blur(grey, bell))
    planes = _split_by_direction(np.sqrt(dy**2 + dx**2), np.arctan2(dy, dx))
    pooled = _blur(planes, triang(2 * bin_size - 1), DIRECTIONS)  # a pixel is shared between cells

    pixels = np.arange(grey.size).reshape(grey.shape)
    centres = sliding_window_view(pixels, (reach, reach))[::step, ::step, ::bin_size, ::bin_size]
    descriptors = pooled.reshape(-1, DIRECTIONS).take(centres, axis=0).reshape(len(centres), -1, LENGTH)
    _normalise(descriptors.reshape(-1, LENGTH), WINDOW)
    return descriptors


@compiled
def _normalise(descriptors: np.ndarray, window: np.ndarray) -> None:
    """Weight the cells, clip, and scale to length 1, in place."""
    for row in range(len(descriptors)):  # indexing, unlike iterating, tells numba that a row is contiguous
        descriptor = descriptors[row]
        descriptor *= window
        np.minimum(descriptor, np.float32(CLIP * np.sqrt(descriptor @ descriptor)), descriptor)
        descriptor *= np.float32(1 / max(np.sqrt(descriptor @ descriptor), FLAT))


def _blur(planes: np.ndarray, kernel: np.ndarray, channels: int = 1) -> np.ndarray:
    """Average an image with a kernel down and across, repeating the border."""
    rows = np.ascontiguousarray(planes, np.float32).reshape(len(planes), -1)
    return _convolve(rows, (kernel / kernel.sum()).astype(np.float32), channels).reshape(planes.shape)


@compiled
def _convolve(rows: np.ndarray, kernel: np.ndarray, channels: int) -> np.ndarray:
    height, length = rows.shape
    radius = len(kernel) // 2
    margin = radius * channels
    result = np.zeros(rows.shape, np.float32)
    for y in range(height):
        line = np.zeros(length + 2 * margin, np.float32)
        middle = line[margin:]
        for source_y, weight in enumerate(kernel, y - radius):
            _add(middle, rows[min(max(source_y, 0), height - 1)], weight, length)
        for x in range(margin):
            channel = x % channels
            line[x], middle[length + x] = middle[channel], middle[length - channels + channel]
        for tap, weight in enumerate(kernel):
            _add(result[y], line[tap * channels :], weight, length)
    return result


@compiled
def _add(target: np.ndarray, source: np.ndarray, weight: float, length: int) -> None:
    for x in range(length):
        target[x] += weight * source[x]


@compiled
def _split_by_direction(magnitude: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Share each pixel's gradient between the two nearest of the eight directions."""
    height, width = angle.shape
    planes = np.zeros((height, width, DIRECTIONS), np.float32)
    for (y, x), size in np.ndenumerate(magnitude):
        position = angle[y, x] * (DIRECTIONS / math.tau) + DIRECTIONS
        lower = int(position)
        share = position - lower
        planes[y, x, lower % DIRECTIONS] = size * (1 - share)
        planes[y, x, (lower + 1) % DIRECTIONS] = size * share
    return planes
