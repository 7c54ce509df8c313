"""An image with the maps that several features share, and pooling of cell maps over boxes."""

from __future__ import annotations

from functools import cached_property

import cv2
import numba
import numpy as np


class Canvas:
    """An RGB uint8 image cut into square cells. Each derived map is computed once."""

    def __init__(self, image: np.ndarray, cell: int) -> None:
        below, right = (-side % cell for side in image.shape[:2])
        self.image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)
        self.cell = cell
        self.grid = (self.image.shape[0] // cell, self.image.shape[1] // cell)

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)

    @cached_property
    def log_grey(self) -> np.ndarray:
        """Log brightness, whose differences are the same in sun and in shade."""
        return cv2.LUT(self.grey, np.log(np.arange(256, dtype=np.float32) + 12))

    @cached_property
    def gradient(self) -> tuple[np.ndarray, np.ndarray]:
        """Magnitude, and direction in radians from 0 to 2π, of the log brightness."""
        dx = cv2.Sobel(self.log_grey, cv2.CV_32F, 1, 0, scale=1 / 8)
        dy = cv2.Sobel(self.log_grey, cv2.CV_32F, 0, 1, scale=1 / 8)
        return cv2.cartToPolar(dx, dy)

    def means(self, *maps: np.ndarray) -> np.ndarray:
        """Cell means (rows, columns, channels) of float32 maps of the image, at any resolution."""
        return np.dstack(
            [cv2.resize(m, self.grid[::-1], interpolation=cv2.INTER_AREA) for m in maps]
        )

    def histogram(
        self, bins: np.ndarray, count: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Each cell's share of pixels in each of `count` bins; bin `count` is not counted."""
        return _histogram(bins, weights, count, *self.grid)


@numba.njit(cache=True, nogil=True)
def _histogram(
    bins: np.ndarray, weights: np.ndarray | None, count: int, rows: int, columns: int
) -> np.ndarray:
    height, width = bins.shape
    cells = np.zeros((rows, columns, count + 1), np.float32)
    column_of = (np.arange(width) * columns // width).astype(np.uint32)
    for y in range(height):
        row = cells[y * rows // height]
        for x in range(width):
            row[column_of[x], bins[y, x]] += np.float32(1) if weights is None else weights[y, x]
    return cells[:, :, :count] * np.float32(rows * columns / (height * width))


@numba.njit(cache=True, nogil=True, fastmath=True)
def integral(cells: np.ndarray) -> np.ndarray:
    """The summed-area table of a cell map (rows, columns, C), for `pool`."""
    rows, columns, channels = cells.shape
    table = np.zeros((rows + 1, columns + 1, channels))
    for y in range(rows):
        along = np.zeros(channels)
        for x in range(columns):
            for c in range(channels):
                along[c] += cells[y, x, c]
                table[y + 1, x + 1, c] = table[y, x + 1, c] + along[c]
    return table


@numba.njit(cache=True, nogil=True, fastmath=True)
def pool(table: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The mean of a cell map over each box, given in cells: (N, C).

    Boxes may cut cells and overhang the map; what lies outside does not count.
    """
    rows, columns, channels = table.shape[0] - 1, table.shape[1] - 1, table.shape[2]
    means = np.empty((len(boxes), channels), np.float32)
    total = np.empty(channels)
    for i in range(len(boxes)):
        x0, y0 = min(max(boxes[i, 0], 0), columns - 0.1), min(max(boxes[i, 1], 0), rows - 0.1)
        x1, y1 = min(max(boxes[i, 2], x0 + 0.1), columns), min(max(boxes[i, 3], y0 + 0.1), rows)
        total[:] = 0
        for x, y, sign in ((x0, y0, 1.0), (x1, y0, -1.0), (x0, y1, -1.0), (x1, y1, 1.0)):
            left, top = min(int(x), columns - 1), min(int(y), rows - 1)
            u, v = x - left, y - top
            for c in range(channels):
                upper = table[top, left, c] * (1 - u) + table[top, left + 1, c] * u
                lower = table[top + 1, left, c] * (1 - u) + table[top + 1, left + 1, c] * u
                total[c] += sign * (upper * (1 - v) + lower * v)
        for c in range(channels):
            means[i, c] = total[c] / ((x1 - x0) * (y1 - y0))
    return means
