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
_MIN_VOTES = 23


def edge_directions(image: np.ndarray) -> np.ndarray:
    """Canny edges of an RGB image, each holding its gradient direction code; else NO_EDGE.

    The thresholds are very low: length and straightness pick out wires, not contrast.
    """
    grey = _bluish_grey(image.reshape(-1)).reshape(image.shape[:2])
    bell = cv2.getGaussianKernel(5, 0.9)
    return canny_directions(cv2.sepFilter2D(grey, cv2.CV_32F, bell, bell), 1.0)


@numba.njit(cache=True, nogil=True)
def _bluish_grey(rgb: np.ndarray) -> np.ndarray:
    """Foliage and soil are poor in blue and metal is not, so blue counts for more than in luma."""
    grey = np.empty(len(rgb) // 3, np.uint8)
    for i in range(len(grey)):
        red, green, blue = np.int32(rgb[3 * i]), np.int32(rgb[3 * i + 1]), np.int32(rgb[3 * i + 2])
        grey[i] = np.int32(205 * red + 358 * green + 461 * blue + 512) >> 10
    return grey


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def canny_directions(grey: np.ndarray, threshold: float) -> np.ndarray:
    """Sobel gradient, thinned to its crests, as direction codes; `threshold` is a slope a pixel.

    This is Canny with a single threshold. OpenCV's spends most of its time on hysteresis, which
    then has nothing to do; every loop here is free of branches, so it is vectorised.
    """
    f32 = np.float32
    height, width = grey.shape
    codes = np.full((height, width), NO_EDGE, np.uint8)
    dx, dy = np.zeros((3, width), np.float32), np.zeros((3, width), np.float32)
    power, least = np.zeros((3, width), np.float32), f32((8 * threshold) ** 2)
    for y in range(1, height - 1):
        up, mid, down = grey[y - 1], grey[y], grey[y + 1]
        gx, gy, below = dx[y % 3], dy[y % 3], power[y % 3]
        for x in range(width - 2):
            gx[x + 1] = up[x + 2] - up[x] + f32(2) * (mid[x + 2] - mid[x]) + down[x + 2] - down[x]
        for x in range(width - 2):
            gy[x + 1] = (
                down[x] - up[x] + f32(2) * (down[x + 1] - up[x + 1]) + down[x + 2] - up[x + 2]
            )
        for x in range(width):
            below[x] = gx[x] * gx[x] + gy[x] * gy[x]
        gx, gy, here, above = (
            dx[(y - 1) % 3],
            dy[(y - 1) % 3],
            power[(y - 1) % 3],
            power[(y + 1) % 3],
        )
        out = codes[y - 1]
        for x in range(width - 2):
            u, v, own = gx[x + 1], gy[x + 1], here[x + 1]
            flat, upright = abs(v) < f32(0.4142) * abs(u), abs(u) < f32(0.4142) * abs(v)
            slanted = ~(flat | upright)
            is_crest = (
                (flat & (own > here[x]) & (own >= here[x + 2]))
                | (upright & (own > above[x + 1]) & (own >= below[x + 1]))
                | (slanted & (u * v > 0) & (own > above[x]) & (own > below[x + 2]))
                | (slanted & (u * v < 0) & (own > above[x + 2]) & (own > below[x]))
            )
            code = _direction_of(u, v)
            out[x + 1] = code if is_crest & (own > least) else NO_EDGE
    return codes


@numba.njit(inline="always", fastmath=True, error_model="numpy")
def _direction_of(u: float, v: float) -> int:
    """arctan2 as a direction code, by a polynomial that is good to 0.3 degrees."""
    f32 = np.float32
    ratio = min(abs(u), abs(v)) / (max(abs(u), abs(v)) + f32(1e-12))
    code = ratio * (f32(DIRECTIONS / 8) + f32(0.273 * HALF_TURN / np.pi) * (f32(1) - ratio))
    code = f32(DIRECTIONS / 4) - code if abs(v) > abs(u) else code
    code = f32(HALF_TURN) - code if u < 0 else code
    return int(np.int32((f32(DIRECTIONS) - code if v < 0 else code) + f32(0.5)))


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
                turn = np.uint32(first + step)  # unsigned indices need no wrap-around check
                votes[turn, np.uint32(u * cos[turn] + v * sin[turn] + np.float32(reach))] += 1
        for row in range(_VOTE_SPREAD):
            votes[row + HALF_TURN] += votes[row, ::-1]
            votes[row + _VOTE_SPREAD] += votes[row + _VOTE_SPREAD + HALF_TURN, ::-1]
        for row in range(_VOTE_SPREAD, _VOTE_SPREAD + HALF_TURN):
            counts, most = votes[row], np.int16(0)
            for cell in range(2 * reach - 1):  # vectorised, and few rows get further
                most = max(most, np.int16(counts[cell] + counts[cell + 1]))
            for cell in range(1, 2 * reach - 2 if most >= _MIN_VOTES else 0):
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
