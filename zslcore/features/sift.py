"""Dense SIFT: on a regular grid, 4 x 4 cells with 8 gradient directions each.

Neighbouring descriptors share their cells' sums, so the image is pooled once and the descriptors
are read off. The loops are compiled by numba, which makes them several times faster than NumPy.
"""

import numpy as np
from numba import njit

CELLS = 4
DIRECTIONS = 8
LENGTH = CELLS * CELLS * DIRECTIONS
CLIP = 0.2  # no single edge may dominate a descriptor
FLAT = 1e-3  # patches with less contrast than this fade to zero, so noise is not magnified
CELL_WEIGHT = np.exp(-0.5 * ((np.arange(CELLS) - 1.5) / 2) ** 2)  # the centre counts most
WINDOW = np.outer(CELL_WEIGHT, CELL_WEIGHT).repeat(DIRECTIONS).astype(np.float32)

compiled = njit(nogil=True, fastmath=True, cache=True, error_model="numpy")


def dense_sift(grey: np.ndarray, step: int = 3, bin_size: int = 4) -> np.ndarray:
    """Describe a (height, width) image with values from 0 to 1 every `step` pixels.

    Returns (grid rows, grid columns, 128). Descriptor (r, c) has its first cell centred on pixel
    (r * step, c * step), and its entries are ordered by cell row, cell column and direction.

    >>> dense_sift(np.zeros((19, 22))).shape
    (3, 4, 128)
    """
    missing = [(0, max(0, (CELLS - 1) * bin_size + 1 - side)) for side in grey.shape]
    grey = (np.pad(grey, missing, mode="edge") if np.any(missing) else grey).astype(np.float32, copy=False)
    sigma = bin_size / 6
    bell = np.exp(-0.5 * (np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1) / sigma) ** 2)
    dy, dx = _gradient(_blur(grey[..., None], bell).reshape(grey.shape))
    planes = _split_by_direction(dy, dx, np.arctan2(dy, dx))
    triangle = bin_size - np.abs(np.arange(1 - bin_size, bin_size))  # a pixel is shared between cells
    return _read_descriptors(_blur(planes, triangle), WINDOW, step, bin_size)


def _blur(planes: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Average (height, width, channels) with a kernel down and across, repeating the border."""
    height, width, channels = planes.shape
    rows = np.ascontiguousarray(planes).reshape(height, -1)
    return _convolve(rows, (kernel / kernel.sum()).astype(np.float32), channels).reshape(planes.shape)


@compiled
def _convolve(rows: np.ndarray, kernel: np.ndarray, channels: int) -> np.ndarray:
    height, length = rows.shape
    radius = len(kernel) // 2
    margin = radius * channels
    result = np.zeros((height, length), np.float32)
    line = np.empty(length + 2 * margin, np.float32)
    middle = line[margin:]
    for y in range(height):
        line[:] = 0
        for tap in range(len(kernel)):
            source, weight = rows[min(max(y + tap - radius, 0), height - 1)], kernel[tap]
            for x in range(length):
                middle[x] += weight * source[x]
        for x in range(margin):
            line[x] = middle[x % channels]
            middle[length + x] = middle[length - channels + x % channels]
        target = result[y]
        for tap in range(len(kernel)):
            source, weight = line[tap * channels :], kernel[tap]
            for x in range(length):
                target[x] += weight * source[x]
    return result


@compiled
def _gradient(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.gradient`: central differences, and one-sided ones at the border."""
    height, width = grey.shape
    dy, dx = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            dy[y, x] = (grey[below, x] - grey[above, x]) * (0.5 if below - above == 2 else 1)
            dx[y, x] = (grey[y, right] - grey[y, left]) * (0.5 if right - left == 2 else 1)
    return dy, dx


@compiled
def _split_by_direction(dy: np.ndarray, dx: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Share each pixel's gradient between the two nearest of the eight directions."""
    height, width = angle.shape
    planes = np.zeros((height, width, DIRECTIONS), np.float32)
    for y in range(height):
        for x in range(width):
            position = angle[y, x] * (DIRECTIONS / (2 * np.pi)) + DIRECTIONS
            lower = int(position)
            share, magnitude = position - lower, np.sqrt(dx[y, x] ** 2 + dy[y, x] ** 2)
            planes[y, x, lower % DIRECTIONS] = magnitude * (1 - share)
            planes[y, x, (lower + 1) % DIRECTIONS] = magnitude * share
    return planes


@compiled
def _read_descriptors(pooled: np.ndarray, window: np.ndarray, step: int, bin_size: int) -> np.ndarray:
    """Collect each grid point's 16 cells, then normalise, clip and normalise again."""
    reach = (CELLS - 1) * bin_size + 1
    rows, columns = (pooled.shape[0] - reach) // step + 1, (pooled.shape[1] - reach) // step + 1
    descriptors = np.empty((rows, columns, LENGTH), np.float32)
    for row in range(rows):
        for column in range(columns):
            descriptor = descriptors[row, column]
            for cell in range(CELLS * CELLS):
                sums = pooled[row * step + cell // CELLS * bin_size, column * step + cell % CELLS * bin_size]
                target = descriptor[cell * DIRECTIONS :]
                for direction in range(DIRECTIONS):
                    target[direction] = sums[direction]
            energy = clipped_energy = np.float32(0)
            for i in range(LENGTH):
                descriptor[i] *= window[i]
                energy += descriptor[i] * descriptor[i]
            ceiling = np.float32(CLIP) * np.sqrt(energy)
            for i in range(LENGTH):
                descriptor[i] = min(descriptor[i], ceiling)
                clipped_energy += descriptor[i] * descriptor[i]
            scale = np.float32(1) / max(np.sqrt(clipped_energy), np.float32(FLAT))
            for i in range(LENGTH):
                descriptor[i] *= scale
    return descriptors
