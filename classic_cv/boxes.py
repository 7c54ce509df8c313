"""Arithmetic on boxes: (N, 4) arrays of (x0, y0, x1, y1)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres_and_sizes(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]


def boxes_around(centres: np.ndarray, sizes: float | np.ndarray) -> np.ndarray:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def box_parts(boxes: np.ndarray, grid: int, contexts: Sequence[float]) -> np.ndarray:
    """Each box enlarged by each of `contexts`, and cut into `grid` × `grid` parts."""
    corners = np.indices((grid, grid)).reshape(2, -1)[::-1].T / grid - 0.5
    layout = np.concatenate([c * np.hstack([corners, corners + 1 / grid]) for c in contexts])
    centres, sizes = centres_and_sizes(boxes)
    return (np.tile(centres, 2)[:, None] + np.tile(sizes, 2)[:, None] * layout).reshape(-1, 4)


def bounding_box(points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    return np.concatenate([points.min(0) - margin, points.max(0) + margin])


def corners(box: np.ndarray | Sequence[float]) -> np.ndarray:
    """The four corners of one box, in order round it."""
    x0, y0, x1, y1 = box
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


def clipped(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip(boxes, 0, (width, height, width, height))


def contains(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(len(boxes), len(points)): whether each box holds each point."""
    (x0, y0, x1, y1), (x, y) = boxes.T[:, :, None], points.T
    return (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of `first` shares with each of `second`."""
    a, b = first.T[:, :, None], second.T
    width = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    height = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `first` with each of `second`."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)


def containment(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The share of the smaller box that lies in the other, for each pair."""
    smaller = np.minimum(areas(first)[:, None], areas(second))
    return intersections(first, second) / np.maximum(smaller, 1e-12)


def non_maximum_suppression(
    boxes: np.ndarray, scores: np.ndarray, max_iou: float, limit: int | None = None
) -> np.ndarray:
    """Indices, best first, of up to `limit` boxes that overlap no better box by over `max_iou`."""
    waiting, kept = np.argsort(-scores, kind="stable"), list[int]()
    while len(waiting) and len(kept) != limit:
        kept.append(waiting[0])
        waiting = waiting[1:][iou(boxes[waiting[:1]], boxes[waiting[1:]])[0] <= max_iou]
    return np.array(kept, int)


def encode_offsets(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How each box must shift and grow to become its target, as in R-CNN."""
    (centre, size), (goal, goal_size) = centres_and_sizes(boxes), centres_and_sizes(targets)
    return np.hstack([(goal - centre) / size, np.log(goal_size / size)])


def apply_offsets(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    centre, size = centres_and_sizes(boxes)
    return boxes_around(centre + offsets[:, :2] * size, size * np.exp(offsets[:, 2:]))
