"""Histograms of oriented gradients (Dalal and Triggs, 2005), on log brightness."""

from __future__ import annotations

import cv2
import numba
import numpy as np

from spanwatch.features.canvas import Canvas
from spanwatch.features.feature import Feature, alignment, log_energy, normalised, root

BINS = 9


def _cells(canvas: Canvas) -> np.ndarray:
    return _vote(*canvas.gradient, canvas.cell)


def _block_normalised_cells(canvas: Canvas) -> np.ndarray:
    cells = _cells(canvas)
    contrast = cv2.blur(cells.sum(2), (3, 3))
    return cells / (contrast[..., None] + np.float32(0.004))


def _alignment_cells(canvas: Canvas) -> np.ndarray:
    cells = _cells(canvas)
    local = alignment(normalised(cells.reshape(-1, BINS), 1e-3)).reshape(*canvas.grid, -1)
    return np.dstack([cells, local])


def _describe_alignment(means: np.ndarray) -> np.ndarray:
    directions, local = means[:, :BINS], means[:, BINS:]
    strength = log_energy(directions.sum(1, keepdims=True), 1e-3)
    return np.hstack([root(alignment(normalised(directions, 1e-3))), root(local), strength])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _vote(magnitude: np.ndarray, angle: np.ndarray, cell: int) -> np.ndarray:
    height, width = magnitude.shape
    # A full turn of bins and two more, folded afterwards, spares a modulo a pixel.
    turn = np.zeros((height // cell, width // cell, 2 * BINS + 2), np.float32)
    column_of = (np.arange(width) // cell).astype(np.uint32)
    for y in range(height):
        row = turn[y // cell]
        for x in range(width):
            place = angle[y, x] * np.float32(BINS / np.pi)
            lower = np.uint32(place)
            upper_share = (place - np.float32(lower)) * magnitude[y, x]
            row[column_of[x], lower] += magnitude[y, x] - upper_share
            row[column_of[x], lower + np.uint32(1)] += upper_share
    cells = turn[:, :, :BINS] + turn[:, :, BINS : 2 * BINS]
    cells[:, :, :2] += turn[:, :, 2 * BINS :]
    return cells / np.float32(cell * cell)


HOG = Feature(_block_normalised_cells, root)
HOG_ALIGNMENT = Feature(_alignment_cells, _describe_alignment)
