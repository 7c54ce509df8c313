"""Histograms of stripe direction and length, after Wu et al.'s description of birds' nests.

A stripe is a chain of edge pixels of one direction: a twig, a leaf's rim, a furrow.
"""

from __future__ import annotations

import numba
import numpy as np

from spanwatch.features.canvas import Canvas
from spanwatch.features.feature import Feature, alignment, normalised, root

DIRECTIONS = 8
_LENGTH_EDGES = np.array([3, 5, 8, 13, 24])  # px
LENGTHS = len(_LENGTH_EDGES) + 1
_MIN_GRADIENT = 0.015


def _cells(canvas: Canvas) -> np.ndarray:
    return _stripe_cells(*canvas.gradient, canvas.cell)


def _describe_alignment(means: np.ndarray) -> np.ndarray:
    directions = alignment(normalised(means[:, :DIRECTIONS], 5e-3))
    return root(np.hstack([directions, means[:, DIRECTIONS:]]))


@numba.njit(cache=True, nogil=True)
def _stripe_cells(magnitude: np.ndarray, angle: np.ndarray, cell: int) -> np.ndarray:
    height, width = magnitude.shape
    strength, phase = magnitude.reshape(-1), angle.reshape(-1)
    across = np.array([1, width + 1, width, width - 1])
    crests = np.empty(height * width, np.int32)
    count = 0
    for at in range(width + 1, (height - 1) * width - 1):
        step = across[int(phase[at] * np.float32(4 / np.pi) + np.float32(0.5)) & 3]
        crests[count] = at
        floor = max(strength[at - step], strength[at + step], np.float32(_MIN_GRADIENT))
        count += strength[at] > floor
    # Chain lengths from above and from below add up to the whole stripe's.
    codes = np.full(height * width, -9, np.int8)
    reach = np.zeros((2, height * width), np.uint8)
    for at in crests[:count]:
        codes[at] = int(phase[at] * np.float32(DIRECTIONS / np.pi) + 0.5) & (2 * DIRECTIONS - 1)
    for side, way in ((0, 1), (1, -1)):
        for at in crests[:count][::way]:
            longest = 0
            for step in across:
                longest = max(
                    longest, reach[side, at - way * step] * (codes[at - way * step] == codes[at])
                )
            reach[side, at] = min(longest + 1, 100)
    length_bins = np.searchsorted(_LENGTH_EDGES, np.arange(201), side="right")
    cells = np.zeros((height // cell, width // cell, DIRECTIONS + LENGTHS), np.float32)
    for at in crests[:count]:
        row, column = np.uint32(at) // np.uint32(width), np.uint32(at) % np.uint32(width)
        row, column = np.uint32(row) // np.uint32(cell), np.uint32(column) // np.uint32(cell)
        length_bin = length_bins[reach[0, at] + reach[1, at] - 1]
        cells[row, column, codes[at] & (DIRECTIONS - 1)] += length_bin > 0
        cells[row, column, DIRECTIONS + length_bin] += 1
    return cells / np.float32(cell * cell)


STRIPES = Feature(_cells, root)
STRIPE_ALIGNMENT = Feature(_cells, _describe_alignment)
