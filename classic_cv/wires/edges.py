"""Edge pixels with their directions, and Hough votes gated by those directions."""

from __future__ import annotations

import cv2
import numba
import numpy as np

DIRECTIONS = 240  # codes round the circle, 1.5 degrees each
HALF_TURN = DIRECTIONS // 2
NO_EDGE = 255
TILE = 96  # px; even a sagging wire is straight over this length
_VOTE_SPREAD = 5  # direction codes on either side of a pixel's own
_MIN_VOTES = 26


def edge_directions(image: np.ndarray) -> np.ndarray:
    """Canny edges of an RGB image, each holding its gradient direction code; else NO_EDGE.

    The thresholds are very low: length and straightness pick out wires, not contrast.
    """
    # Foliage and soil are poor in blue and metal is not, so blue counts for more than in luma.
    grey = cv2.transform(image, np.array([[0.2, 0.35, 0.45]]))
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.9)
    dx = cv2.Sobel(blurred, cv2.CV_32F, 1, 0, scale=4)
    dy = cv2.Sobel(blurred, cv2.CV_32F, 0, 1, scale=4)
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 32, 32, L2gradient=True)
    codes = cv2.convertScaleAbs(cv2.phase(dx, dy), alpha=DIRECTIONS / (2 * np.pi))
    return codes | ~edges


def hough_seeds(directions: np.ndarray) -> np.ndarray:
    """Straight runs of edge in each tile, strongest first: rows of (x, y, normal angle, votes)."""
    seeds = np.array(_tile_peaks(directions), np.float64).reshape(-1, 4)
    return seeds[np.argsort(-seeds[:, 3], kind="stable")]


@numba.njit(cache=True, fastmath=True)
def _tile_peaks(directions: np.ndarray) -> list[tuple[float, float, float, float]]:
    height, width = directions.shape
    reach = int(TILE * 0.71) + 4
    # The table overhangs a half turn at both ends, so a pixel's votes never wrap.
    rows = HALF_TURN + 2 * _VOTE_SPREAD
    angles = (np.arange(rows) - _VOTE_SPREAD) * (np.pi / HALF_TURN)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    votes = np.zeros((rows, 2 * reach), np.int16)
    found = np.empty((TILE * TILE + 1, 3), np.int32)
    across, down = -(-width // TILE), -(-height // TILE)
    peaks = []
    for tile in range(across * down):
        x0, x1 = tile % across * width // across, (tile % across + 1) * width // across
        y0, y1 = tile // across * height // down, (tile // across + 1) * height // down
        cx, cy = (x0 + x1) // 2, (y0 + y1) // 2
        count = 0
        for y in range(y0, y1):
            for x in range(x0, x1):
                found[count, 0], found[count, 1] = x - cx, y - cy
                found[count, 2] = directions[y, x]
                count += directions[y, x] != NO_EDGE
        votes[:] = 0
        for i in range(count):
            u, v = np.float32(found[i, 0]), np.float32(found[i, 1])
            first = found[i, 2] % HALF_TURN
            for step in range(2 * _VOTE_SPREAD + 1):
                row = np.uint32(first + step)
                votes[row, np.uint32(u * cos[row] + v * sin[row] + np.float32(reach))] += 1
        for row in range(_VOTE_SPREAD):
            votes[row + HALF_TURN] += votes[row, ::-1]
            votes[row + _VOTE_SPREAD] += votes[row + _VOTE_SPREAD + HALF_TURN, ::-1]
        for row in range(_VOTE_SPREAD, _VOTE_SPREAD + HALF_TURN):
            for cell in range(1, 2 * reach - 2):
                total = votes[row, cell] + votes[row, cell + 1]
                if total >= _MIN_VOTES and _is_peak(votes, row, cell, total):
                    rho = cell + 1.0 - reach
                    peaks.append(
                        (cx + rho * cos[row], cy + rho * sin[row], angles[row], float(total))
                    )
    return peaks


@numba.njit(cache=True)
def _is_peak(votes: np.ndarray, row: int, cell: int, total: int) -> bool:
    for r in range(row - 2, row + 3):
        for c in range(cell - 1, cell + 2):
            if votes[r, c] + votes[r, c + 1] > total:
                return False
    return True
