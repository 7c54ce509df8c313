"""Tracks: smooth curves with a point every COLUMN pixels, on which strips are cut."""

from __future__ import annotations

import numba
import numpy as np

COLUMN = 6  # px along a wire that one verdict covers
_STIFFNESS = 2000.0


@numba.njit(cache=True)
def fit_track(
    points: np.ndarray, weights: np.ndarray, height: int, width: int, overrun: float
) -> np.ndarray:
    """A smooth curve through weighted points, run on straight by `overrun` px within the frame.

    A Whittaker smoother across the points' main axis: it bridges gaps, follows sag and, refitted
    with Cauchy weights, ignores stray points.
    """
    x, y = points[:, 0], points[:, 1]
    cx, cy = np.sum(x * weights) / weights.sum(), np.sum(y * weights) / weights.sum()
    x, y = x - cx, y - cy
    angle = 0.5 * np.arctan2(2 * np.sum(weights * x * y), np.sum(weights * (x * x - y * y)))
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = x * cos + y * sin, y * cos - x * sin
    start = along.min() - overrun - COLUMN
    grid = np.arange(start, along.max() + overrun + 2 * COLUMN, COLUMN)
    cells = np.rint((along - start) / COLUMN).astype(np.int64)
    trust, offsets = weights, np.zeros(len(grid))
    for _ in range(3):
        mass = np.bincount(cells, trust, len(grid))
        offsets = _smooth(mass, np.bincount(cells, trust * across, len(grid)))
        trust = weights / (1 + (across - offsets[cells]) ** 2)
    track = np.column_stack((cx + grid * cos - offsets * sin, cy + grid * sin + offsets * cos))
    x, y = track[:, 0], track[:, 1]
    inside = np.flatnonzero((x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1))
    return track[inside[0] : inside[-1] + 1] if len(inside) else track[:0]


@numba.njit(cache=True)
def _smooth(mass: np.ndarray, moment: np.ndarray) -> np.ndarray:
    """Solve (diag(mass) + stiffness D'D) z = moment, D being second differences."""
    n = len(mass)
    main, near, far, z = np.zeros(n + 2), np.zeros(n + 2), np.zeros(n + 2), np.zeros(n + 2)
    main[:n], z[:n] = mass + 1e-9, moment
    for i in range(n - 2):
        main[i] += _STIFFNESS
        main[i + 1] += 4 * _STIFFNESS
        main[i + 2] += _STIFFNESS
        near[i] -= 2 * _STIFFNESS
        near[i + 1] -= 2 * _STIFFNESS
        far[i] += _STIFFNESS
    for i in range(n):
        first, second = near[i] / main[i], far[i] / main[i]
        main[i + 1] -= first * near[i]
        near[i + 1] -= first * far[i]
        main[i + 2] -= second * far[i]
        z[i + 1] -= first * z[i]
        z[i + 2] -= second * z[i]
    for i in range(n - 1, -1, -1):
        z[i] = (z[i] - near[i] * z[i + 1] - far[i] * z[i + 2]) / main[i]
    return z[:n]


@numba.njit(cache=True)
def distances_to(track: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's distance across a track; infinite past the track's ends."""
    axis = track[-1] - track[0]
    axis /= max(np.hypot(axis[0], axis[1]), 1e-9)
    knots = track[:, 0] * axis[0] + track[:, 1] * axis[1]
    along = points[:, 0] * axis[0] + points[:, 1] * axis[1]
    offsets = np.interp(along, knots, track[:, 1] * axis[0] - track[:, 0] * axis[1])
    distances = np.abs(points[:, 1] * axis[0] - points[:, 0] * axis[1] - offsets)
    distances[(along < knots[0] - COLUMN) | (along > knots[-1] + COLUMN)] = np.inf
    return distances


@numba.njit(cache=True)
def best_run(gain: np.ndarray) -> tuple[int, int, float]:
    """(start, stop, sum) of the run of values with the greatest sum."""
    best, first, stop, total, start = 0.0, 0, 0, 0.0, 0
    for i in range(len(gain)):
        total += gain[i]
        if total <= 0:
            total, start = 0.0, i + 1
        elif total > best:
            best, first, stop = total, start, i + 1
    return first, stop, best
