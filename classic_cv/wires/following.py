"""Grow Hough seeds into long, gently bending edges with a Kalman filter."""

from __future__ import annotations

import numba
import numpy as np

from spanwatch.classic_cv.wires.edges import DIRECTIONS, HALF_TURN, NO_EDGE, TILE
from spanwatch.classic_cv.wires.tracks import best_run

_STEP = 24  # px of edge examined at a time
_MIN_HITS = 10  # of those; clutter seldom lines up for so long
_MAX_MISSES = 7  # steps without an edge before the trail is given up
_MAX_GATE = 6  # px searched on either side of the predicted place
_ALIGNED = 9  # direction codes by which an edge pixel may differ from the trail
_BEND = 3e-5  # variance that the slope gains in a step
_MIN_SUPPORT = 20.0
_SEEDS = 10  # tried for each trail that is wanted


def follow_edges(directions: np.ndarray, seeds: np.ndarray, limit: int) -> list[np.ndarray]:
    """The `limit` best supported edges, each as rows of (x, y, share of pixels that are edge)."""
    taken = np.zeros(directions.shape, np.bool_)
    trails = _follow_all(directions, seeds[: _SEEDS * limit], taken)
    trails.sort(key=lambda trail: -trail[0])
    return [points for _, points in trails[:limit]]


@numba.njit(cache=True)
def _follow_all(
    directions: np.ndarray, seeds: np.ndarray, taken: np.ndarray
) -> list[tuple[float, np.ndarray]]:
    most = int(np.hypot(*directions.shape)) // _STEP + 2
    trails = []
    for x, y, angle, votes in seeds:
        if _claim(directions, taken, x, y, angle, TILE, False) > 0.4 * votes:
            continue
        steps = np.zeros((2 * most + 1, 4))  # x, y, hits, normal angle
        # Going out and back lets the far side settle the slope before the near side needs it.
        end = _follow(directions, steps, most, 1, x, y, angle)
        if steps[end, 2]:
            x, y, angle = steps[end, 0], steps[end, 1], steps[end, 3]
        _follow(directions, steps, end, -1, x, y, angle)
        hits = steps[:, 2]
        first, stop, support = best_run(np.where(hits > 0, hits - _MIN_HITS + 1, -3.0))
        kept = steps[first:stop][steps[first:stop, 2] > 0]
        if support < _MIN_SUPPORT:
            continue
        repeated = 0
        for px, py, _, normal in kept:
            repeated += _claim(directions, taken, px, py, normal, _STEP, True)
        if repeated < 0.7 * kept[:, 2].sum():
            trails.append((support - 0.5 * repeated, kept[:, :3] / np.array([1.0, 1.0, _STEP])))
    return trails


@numba.njit(cache=True)
def _follow(
    directions: np.ndarray,
    steps: np.ndarray,
    index: int,
    way: int,
    x: float,
    y: float,
    angle: float,
) -> int:
    """Fill `steps` from `index` on, going one way. Returns the last index with an edge."""
    height, width = directions.shape
    place_var, covariance, slope_var = 1.0, 0.0, 3e-4
    misses, last, polarity = 0, index, 0
    counts = np.zeros((2, 2 * _MAX_GATE + 1), np.int32)
    while misses <= _MAX_MISSES and 0 <= index < len(steps):
        gate = min(_MAX_GATE, int(2.0 + 1.5 * np.sqrt(place_var)))
        _count_aligned(directions, x, y, angle, gate, counts)
        best, shift, hits, side = -np.inf, 0.0, 0, polarity
        for k in range(2 * gate):
            light, dark = counts[0, k] + counts[0, k + 1], counts[1, k] + counts[1, k + 1]
            if light + dark < _MIN_HITS:
                continue
            offset = k - gate + (counts[0, k + 1] + counts[1, k + 1]) / (light + dark)
            # A thin wire's two edges are close; their opposite polarity keeps them apart.
            merit = max(light, dark) + 0.25 * polarity * (light - dark)
            merit -= 1.5 * offset**2 / (place_var + 0.6)
            if merit > best:
                best, shift, side = merit, offset, 1 if light > dark else -1
                hits = min(_STEP, max(light, dark) + min(light, dark) // 2)
        if best >= 0.7 * _MIN_HITS and hits >= _MIN_HITS:
            total_var = place_var + 0.25 * (_STEP / hits) ** 2
            steps[index, 0], steps[index, 1] = x + shift * np.cos(angle), y + shift * np.sin(angle)
            x += shift * place_var / total_var * np.cos(angle)
            y += shift * place_var / total_var * np.sin(angle)
            angle -= way * shift * covariance / total_var
            steps[index, 2], steps[index, 3] = hits, angle
            slope_var -= covariance**2 / total_var
            covariance *= 1 - place_var / total_var
            place_var *= 1 - place_var / total_var
            misses, last, polarity = 0, index, side
        else:
            steps[index, 2] = 0
            misses += 1
        x, y = x - way * _STEP * np.sin(angle), y + way * _STEP * np.cos(angle)
        if not (-_STEP < x < width + _STEP and -_STEP < y < height + _STEP):
            break
        place_var += 2 * _STEP * covariance + _STEP**2 * slope_var
        covariance += _STEP * slope_var
        slope_var += _BEND
        index += way
    return last


@numba.njit(cache=True, fastmath=True)
def _count_aligned(
    directions: np.ndarray, x: float, y: float, angle: float, gate: int, counts: np.ndarray
) -> None:
    """Count one step's aligned edge pixels by polarity and by offset across the trail."""
    height, width = directions.shape
    cos, sin = np.cos(angle), np.sin(angle)
    polarity = _POLARITY[_direction_code(angle)]
    counts[:] = 0
    for t in range(-_STEP // 2, _STEP // 2):
        for k in range(-gate, gate + 1):
            px, py = x - t * sin + k * cos + 0.5, y + t * cos + k * sin + 0.5
            if 0 <= px < width and 0 <= py < height:
                side = polarity[directions[np.uint32(py), np.uint32(px)]]
                counts[0, k + gate] += side > 0
                counts[1, k + gate] += side < 0


@numba.njit(cache=True, fastmath=True)
def _claim(
    directions: np.ndarray,
    taken: np.ndarray,
    x: float,
    y: float,
    angle: float,
    length: int,
    mark: bool,
) -> int:
    """How many of a segment's edge pixels earlier trails took; with `mark`, take them all."""
    height, width = directions.shape
    cos, sin = np.cos(angle), np.sin(angle)
    code = _direction_code(angle)
    count = 0
    for t in range(-length // 2, length // 2):
        seen = False
        for k in (-0.7, 0.0, 0.7):
            px, py = x - t * sin + k * cos + 0.5, y + t * cos + k * sin + 0.5
            if 0 <= px < width and 0 <= py < height:
                aligned = _POLARITY[code, directions[int(py), int(px)]] != 0
                seen |= aligned and taken[int(py), int(px)]
        count += seen
    if mark:
        for t in range(-length // 2, length // 2):
            for k in (-0.7, 0.0, 0.7):
                px, py = x - t * sin + k * cos + 0.5, y + t * cos + k * sin + 0.5
                if 0 <= px < width and 0 <= py < height:
                    taken[int(py), int(px)] = True
    return count


@numba.njit(cache=True)
def _direction_code(angle: float) -> int:
    return round(angle * HALF_TURN / np.pi) % DIRECTIONS


def _polarity_table() -> np.ndarray:
    """By trail and pixel direction: 1 if they agree, -1 if they are opposite, else 0."""
    turn = (np.arange(NO_EDGE + 1) - np.arange(DIRECTIONS)[:, None]) % DIRECTIONS
    from_opposite = np.abs(turn - HALF_TURN)
    table = (from_opposite >= HALF_TURN - _ALIGNED).astype(np.int8) - (from_opposite <= _ALIGNED)
    table[:, NO_EDGE] = 0
    return table


_POLARITY = _polarity_table()
