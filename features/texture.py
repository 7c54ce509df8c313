"""Texture: band-pass and wavelet energy, local binary patterns, grey variance and inertia."""

from __future__ import annotations

import cv2
import numba
import numpy as np

from spanwatch.features.canvas import Canvas
from spanwatch.features.feature import Feature, log_energy, root

_BANDS = 5
_GLCM_LEVELS = 32
_WAVELET_LEVELS = 3
_LBP_LEVELS = 3
_LBP_BINS = 10
_LBP_NOISE = 2  # grey levels that a neighbour must be brighter by


def _band_cells(canvas: Canvas) -> np.ndarray:
    level, maps = canvas.log_grey, []
    for _ in range(_BANDS):
        smaller = cv2.pyrDown(level)
        band = level - cv2.pyrUp(smaller, dstsize=level.shape[::-1])
        size = np.abs(band)
        maps += [size, size * size, band * size]
        level = smaller
    return canvas.means(*maps)


def _describe_bands(means: np.ndarray) -> np.ndarray:
    size, energy, signed = (means[:, i::3] for i in range(3))
    strength = log_energy(size, 2e-3)
    peakedness = 0.5 * log_energy(energy, 8e-6) - strength
    skew = signed / (np.abs(energy) + np.float32(1e-5))  # dark gaps, or bright specks
    return np.hstack([strength, np.diff(strength, axis=1), peakedness, skew])


def _variance_cells(canvas: Canvas) -> np.ndarray:
    grey = canvas.grey * np.float32(1 / 255)
    return canvas.means(grey, grey * grey)


def _describe_variance(means: np.ndarray) -> np.ndarray:
    return log_energy(means[:, 1:] - means[:, :1] ** 2, 1e-4)


def _inertia_cells(canvas: Canvas) -> np.ndarray:
    """A co-occurrence matrix's inertia is the mean squared difference of its pixel pairs."""
    levels = (canvas.grey // (256 // _GLCM_LEVELS)).astype(np.float32)
    padded, (height, width) = np.pad(levels, 1, "edge"), levels.shape
    pairs = (
        padded[dy : dy + height, dx : dx + width] for dy, dx in ((1, 2), (2, 2), (2, 1), (2, 0))
    )
    return canvas.means(*((levels - other) ** 2 for other in pairs))


def _wavelet_cells(canvas: Canvas) -> np.ndarray:
    import pywt

    level, maps = canvas.log_grey, []
    for _ in range(_WAVELET_LEVELS):
        level, details = pywt.dwt2(level, "haar")
        maps += [detail * detail for detail in details]
    return canvas.means(*maps)


def _lbp_cells(canvas: Canvas) -> np.ndarray:
    """Rotation-invariant uniform patterns of 8 neighbours (Ojala et al., 2002), at 3 scales."""
    level, cells = canvas.grey, []
    for _ in range(_LBP_LEVELS):
        patterns = _patterns(cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_REFLECT_101))
        cells.append(canvas.histogram(cv2.LUT(patterns, _UNIFORM_BIN), _LBP_BINS))
        level = cv2.pyrDown(level)
    return np.dstack(cells)


@numba.njit(cache=True, nogil=True)
def _patterns(padded: np.ndarray) -> np.ndarray:
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    patterns = np.zeros((height, width), np.uint8)
    ring = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
    for y in range(height):
        centre, out = padded[y + 1, 1:], patterns[y]
        for bit, (dy, dx) in enumerate(ring):
            neighbour, value = padded[y + dy, dx:], np.uint8(1 << bit)
            for x in range(width):
                out[x] |= value if np.int16(neighbour[x]) >= np.int16(centre[x] + _LBP_NOISE) else 0
    return patterns


def _uniform_bins() -> np.ndarray:
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    changes = (bits != np.roll(bits, 1, axis=1)).sum(1)
    return np.where(changes <= 2, bits.sum(1), _LBP_BINS - 1).astype(np.uint8)


_UNIFORM_BIN = _uniform_bins()
BAND_PASS = Feature(_band_cells, _describe_bands)
LBP = Feature(_lbp_cells, root)
GREY_VARIANCE = Feature(_variance_cells, _describe_variance)
GLCM_INERTIA = Feature(_inertia_cells, lambda means: log_energy(means, 0.05))
WAVELET_ENERGY = Feature(_wavelet_cells, lambda means: log_energy(means, 1e-4))
