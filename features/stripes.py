"""Histograms of stripe direction and length, after Wu et al.'s description of birds' nests.

A stripe is a chain of edge pixels of one direction: a twig, a leaf's rim, a furrow.
"""

from __future__ import annotations

import numba
import numpy as np

from spanwatch.classic_cv.wires.edges import HALF_TURN, NO_EDGE, canny_directions
from spanwatch.features.canvas import Canvas
from spanwatch.features.feature import Feature, alignment, normalised, root

DIRECTIONS = 8
_LENGTH_EDGES = np.array([3, 5, 8, 13, 24])  # px
LENGTHS = len(_LENGTH_EDGES) + 1
_LENGTH_BIN = np.digitize(np.arange(200), _LENGTH_EDGES)
_MIN_GRADIENT = 0.015
_COARSE = np.rint(np.arange(256) * DIRECTIONS / HALF_TURN).astype(np.int8) % (2 * DIRECTIONS)
_COARSE[NO_EDGE] = -1


def _cells(canvas: Canvas) -> np.ndarray:
    return _stripe_cells(canny_directions(canvas.log_grey, _MIN_GRADIENT), canvas.cell)


def _describe_alignment(means: np.ndarray) -> np.ndarray:
    directions = alignment(normalised(means[:, :DIRECTIONS], 5e-3))
    return root(np.hstack([directions, means[:, DIRECTIONS:]]))


@numba.njit(cache=True, nogil=True)
def _stripe_cells(edges: np.ndarray, cell: int) -> np.ndarray:
    height, width = edges.shape
    codes, crests, count = _COARSE[edges.reshape(-1)], np.empty(edges.size, np.uint32), 0
    for at in range(width + 1, (height - 1) * width - 1):
        crests[count] = at
        count += codes[at] >= 0
    # Chain lengths from above and from below add up to the whole stripe's.
    reach = np.zeros((2, edges.size), np.uint8)
    for side, way in ((0, 1), (1, -1)):
        for at in crests[:count][::way]:
            longest = 0
            for step in (1, width - 1, width, width + 1):
                before = np.uint32(at - way * step)
                longest = max(longest, reach[side, before] * (codes[before] == codes[at]))
            reach[side, at] = min(longest + 1, 100)
    cells = np.zeros((height // cell, width // cell, DIRECTIONS + LENGTHS), np.float32)
    for at in crests[:count]:
        y, x = np.uint32(at // np.uint32(width)), np.uint32(at % np.uint32(width))
        row, column = y // np.uint32(cell), x // np.uint32(cell)
        length_bin = _LENGTH_BIN[reach[0, at] + reach[1, at] - 1]
        cells[row, column, codes[at] % DIRECTIONS] += length_bin > 0
        cells[row, column, DIRECTIONS + length_bin] += 1
    return cells / np.float32(cell * cell)


STRIPES = Feature(_cells, root)
STRIPE_ALIGNMENT = Feature(_cells, _describe_alignment)
