"""Anchor sizes: YOLOv3's own, or fitted to the labels."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, iou

_COCO_SIDE = 416
# By the number of scales: (width, height) in px at _COCO_SIDE.
_COCO = {
    2: [(10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319)],
    3: [(10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119),
        (116, 90), (156, 198), (373, 326)],
}  # fmt: skip
_RESTARTS, _ROUNDS, _MAX_SIZES = 8, 50, 5000


def coco_anchors(scales: int, side: int) -> np.ndarray:
    """Three a scale, smallest first. For other than 2 or 3 scales the nine are spread out."""
    known = np.array(_COCO.get(scales, _COCO[3]), float)
    places = np.linspace(0, len(known) - 1, 3 * scales)
    spread = [np.interp(places, range(len(known)), column) for column in known.T]
    return np.column_stack(spread) * side / _COCO_SIDE


def size_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of boxes of these (width, height), were they to share a centre."""
    return iou(*(boxes_around(np.zeros_like(sizes), sizes) for sizes in (first, second)))


def fitted_anchors(sizes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means with 1 - IoU as the distance, so that large boxes do not dominate. Smallest first."""
    sizes = rng.permutation(sizes)[:_MAX_SIZES]
    # Slightly varied copies keep the anchors apart when the labels have few distinct sizes.
    sizes = np.tile(sizes, (-(-10 * count // len(sizes)), 1))
    sizes, trials = sizes * rng.uniform(0.95, 1.05, sizes.shape), []
    for _ in range(_RESTARTS):
        centres = rng.permutation(sizes)[:count]
        for _ in range(_ROUNDS):
            nearest = size_iou(sizes, centres).argmax(1)
            for k in np.unique(nearest):
                centres[k] = np.median(sizes[nearest == k], axis=0)
        trials.append(centres)
    best = max(trials, key=lambda centres: size_iou(sizes, centres).max(1).mean())
    return np.asarray(best[np.argsort(best.prod(1))])
