"""Wires and polylines. Points are (x, y) and boxes (x0, y0, x1, y1), in pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Wire:
    """One wire: its centre line (N, 2), its width in pixels and a score from 0 to 1."""

    points: np.ndarray
    width: float
    score: float

    def rescaled(self, factor: float | np.ndarray) -> Self:
        """The same wire in the image resized by `factor`."""
        width = self.width * float(np.mean(factor))
        return replace(self, points=rescale(self.points, factor), width=width)


def arc_lengths(points: np.ndarray) -> np.ndarray:
    """Distance along the polyline from its start to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def interpolate(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The points that lie the given distances along a polyline."""
    along = arc_lengths(points)
    return np.column_stack([np.interp(distances, along, axis) for axis in points.T])


def resampled(points: np.ndarray, step: float) -> np.ndarray:
    """The polyline with evenly spread points at most `step` apart, both ends included."""
    length = arc_lengths(points)[-1]
    along = np.linspace(0, length, max(2, int(np.ceil(length / step)) + 1))
    return interpolate(points, along)


def simplified(points: np.ndarray, tolerance: float = 0.3) -> np.ndarray:
    """The fewest of the points that keep the polyline within `tolerance` px."""
    kept = cv2.approxPolyDP(points.astype(np.float32), tolerance, False).reshape(-1, 2)
    return kept.astype(float) if len(kept) > 1 else points[[0, -1]]


def normals(points: np.ndarray) -> np.ndarray:
    """Unit vectors across a polyline of two or more points, one a point."""
    across = np.empty(points.shape)
    across[:-1, 0], across[:-1, 1] = points[:-1, 1] - points[1:, 1], points[1:, 0] - points[:-1, 0]
    across[-1] = across[-2]
    return across / np.maximum(np.hypot(across[:, :1], across[:, 1:]), 1e-9)


def rescale(points: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """Points of an image, in the same image resized by `factor` (whole numbers are centres)."""
    return (points + 0.5) * factor - 0.5


def transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Points (..., 2) under a 2×3 affine map."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def runs(mask: np.ndarray) -> np.ndarray:
    """(start, stop) of each run of True in a 1-D mask, as an (N, 2) array."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
