"""Resample a straightened strip along a track and describe each of its columns."""

from __future__ import annotations

import numba
import numpy as np

from spanwatch.classic_cv.geometry import normals
from spanwatch.classic_cv.wires.tracks import COLUMN

# Dense near the track for hair-thin wires, sparse further out to span the thickest.
_SIDE = np.array([1, 2, 3, 4, 5.25, 6.5, 8, 10, 12.5, 15.5, 19, 24, 30], np.float32)
OFFSETS = np.concatenate([-_SIDE[::-1], [0], _SIDE]).astype(np.float32)
ROWS = len(OFFSETS)
CHANNELS = 6
SIGNED_CHANNEL = 1  # the one whose sign flips when a strip is mirrored
COLOUR_CHANNELS = slice(3, 5)
_SAMPLES = 3  # along each column
_MEMORY = 16  # columns on either side that make the usual cross-section


def describe_strip(image: np.ndarray, track: np.ndarray) -> np.ndarray:
    """(len(track), CHANNELS, ROWS) float32 in about [-1, 1], from an RGB uint8 image.

    The channels are brightness against the column's mean, how steadily the gradient points
    across the track, roughness along it, two colour opponents, and departure from the strip's
    usual cross-section. A wire keeps its cross-section while its background changes.
    """
    return _describe(_sample(image, track, normals(track)))


@numba.njit(cache=True, fastmath=True)
def _sample(image: np.ndarray, track: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Bilinear RGB samples, (len(track) * _SAMPLES, 3, ROWS); the frame's edge is repeated."""
    height, width = image.shape[:2]
    pixels = image.reshape(-1)
    stride, one = np.uint32(3 * width), np.float32(1)
    right, bottom = np.float32(width - 1.01), np.float32(height - 1.01)
    strip = np.empty((len(track) * _SAMPLES, 3, ROWS), np.float32)
    for i in range(len(strip)):
        nx, ny = np.float32(across[i // _SAMPLES, 0]), np.float32(across[i // _SAMPLES, 1])
        ahead = (i % _SAMPLES - _SAMPLES // 2) * COLUMN / _SAMPLES
        cx = np.float32(track[i // _SAMPLES, 0] + ahead * ny)
        cy = np.float32(track[i // _SAMPLES, 1] - ahead * nx)
        for row in range(ROWS):
            x = min(max(cx + OFFSETS[row] * nx, np.float32(0)), right)
            y = min(max(cy + OFFSETS[row] * ny, np.float32(0)), bottom)
            left, top = np.uint32(x), np.uint32(y)
            u, v = x - np.float32(left), y - np.float32(top)
            for c in range(3):
                at = top * stride + np.uint32(3) * left + np.uint32(c)
                upper = pixels[at] * (one - u) + pixels[at + np.uint32(3)] * u
                lower = pixels[at + stride] * (one - u) + pixels[at + stride + np.uint32(3)] * u
                strip[i, c, row] = upper * (one - v) + lower * v
    return strip


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _describe(strip: np.ndarray) -> np.ndarray:
    count = len(strip) // _SAMPLES
    f32 = np.float32
    grey = (strip[:, 0] + strip[:, 1] + strip[:, 2]) * f32(1 / 3)
    colour = np.zeros((count, 3, ROWS), np.float32)
    running = np.zeros((count + 1, 3, ROWS), np.float32)
    for i in range(count):
        for c in range(3):
            for row in range(ROWS):
                for s in range(_SAMPLES):
                    colour[i, c, row] += strip[i * _SAMPLES + s, c, row] * f32(1 / _SAMPLES)
                running[i + 1, c, row] = running[i, c, row] + colour[i, c, row]
    unit = f32(0.12 * grey.mean() + 4)  # contrast is judged against the exposure
    out = np.empty((count, CHANNELS, ROWS), np.float32)
    slope, steepness = np.empty(ROWS, np.float32), np.empty(ROWS, np.float32)
    rough = np.empty(ROWS, np.float32)
    for i in range(count):
        slope[:], steepness[:], rough[:] = 0, 0, 0
        level = f32(0)
        for s in range(i * _SAMPLES, (i + 1) * _SAMPLES):
            here, after = grey[s], grey[min(s + 1, len(grey) - 1)]
            for row in range(ROWS):
                level += here[row] * f32(1 / (_SAMPLES * ROWS))
                rough[row] += abs(after[row] - here[row])
            for row in range(1, ROWS - 1):
                change = here[row + 1] - here[row - 1]
                slope[row] += change
                steepness[row] += abs(change)
        first, stop = max(0, i - _MEMORY), min(count, i + _MEMORY + 1)
        share = f32(1 / (stop - first))
        for row in range(ROWS):
            red, green, blue = colour[i, 0, row], colour[i, 1, row], colour[i, 2, row]
            mean = (red + green + blue) * f32(1 / 3)
            change = f32(0)
            for c in range(3):
                usual = (running[stop, c, row] - running[first, c, row]) * share
                change += abs(colour[i, c, row] - usual)
            out[i, 0, row] = (mean - level) / (abs(mean - level) + f32(1.5) * unit)
            out[i, 1, row] = slope[row] / (steepness[row] + f32(2) * rough[row] + f32(0.5) * unit)
            out[i, 2, row] = (rough[row] - unit) / (rough[row] + unit)
            blueness, greenness = blue - f32(0.5) * (red + green), green - red
            out[i, 3, row] = blueness / (abs(blueness) + f32(1.5) * unit)
            out[i, 4, row] = greenness / (abs(greenness) + f32(1.5) * unit)
            out[i, 5, row] = (change - f32(2) * unit) / (change + f32(2) * unit)
    return out
