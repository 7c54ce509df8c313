"""Boxes that may hold something: sliding windows and selective search."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, iou

MAX_PROPOSALS = 2000
_MAX_ASPECT = 2  # OpenCV's search can crash on a longer strip
_GRAIN, _BLUR = 150, 0.8  # of OpenCV's first segmentation, as its fast mode has them
_CORRIDOR_ZOOM = 2 / 3  # crowns are large; at this size as many are found, in 40% of the time


def sliding_windows(shape: tuple[int, ...], sizes: np.ndarray, stride: float = 0.25) -> np.ndarray:
    """Windows of each (width, height) in `sizes`, `stride` of their own size apart."""
    frame, windows = np.array(shape[1::-1], float), []
    for size in np.minimum(sizes, frame):
        counts = np.ceil((frame - size) / (stride * size)).astype(int) + 1
        xs, ys = (np.linspace(size[k] / 2, frame[k] - size[k] / 2, counts[k]) for k in (0, 1))
        windows.append(boxes_around(np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2), size))
    return np.concatenate(windows)


def window_sizes(examples: np.ndarray, count: int = 24, fit: float = 0.72) -> np.ndarray:
    """Up to `count` window sizes, picked greedily so that most example sizes have one near."""
    examples = examples[:: len(examples) // 1000 + 1]
    boxes = boxes_around(np.zeros_like(examples), examples)
    near, chosen = iou(boxes, boxes) >= fit, list[int]()
    while near.any() and len(chosen) < count:
        chosen.append(int(near.sum(1).argmax()))
        near = near & ~near[chosen[-1]]
    return examples[chosen]


def selective_search(
    image: np.ndarray, corridor: np.ndarray | None = None, limit: int = MAX_PROPOSALS
) -> np.ndarray:
    """OpenCV's fast selective search (Uijlings et al., 2013) on an RGB image, largest first.

    With a `corridor` mask only that part is segmented, and only boxes centred in it are kept.
    Over the `limit`, boxes of all sizes give way alike.
    """
    x, y, width, height, zoom = 0, 0, image.shape[1], image.shape[0], 1.0
    if corridor is not None:
        if not corridor.any():
            return np.empty((0, 4))
        x, y, width, height = cv2.boundingRect(corridor.astype(np.uint8))
        image = (image * corridor[..., None])[y : y + height, x : x + width]
        zoom = _CORRIDOR_ZOOM
    below, right = max(0, width // _MAX_ASPECT - height), max(0, height // _MAX_ASPECT - width)
    padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT)
    padded = cv2.resize(padded, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(cv2.cvtColor(padded, cv2.COLOR_RGB2BGR))
    search.switchToSelectiveSearchFast(round(zoom * _GRAIN), round(zoom * _GRAIN), zoom * _BLUR)
    # OpenCV shuffles its answer with C's rand(); sorting makes ours repeatable.
    found = np.unique(np.reshape(search.process(), (-1, 4)), axis=0) / zoom
    boxes = np.minimum(np.hstack([found[:, :2], found[:, :2] + found[:, 2:]]), (width, height) * 2)
    sizes = boxes[:, 2:] - boxes[:, :2]
    boxes, kept = boxes + np.array([x, y, x, y]), sizes.min(1) >= 8
    if corridor is not None:
        cx, cy = ((boxes[:, :2] + boxes[:, 2:]) // 2).astype(int).T
        kept[kept] = corridor[cy[kept], cx[kept]]
    boxes = boxes[kept][np.argsort(-sizes[kept].prod(1), kind="stable")]
    return boxes[np.linspace(0, len(boxes) - 1, min(limit, len(boxes))).round().astype(int)]


def proposal_recall(proposals: np.ndarray, truth: np.ndarray, min_iou: float = 0.5) -> np.ndarray:
    """For each true box, whether some proposal overlaps it enough."""
    return iou(truth, proposals).max(1, initial=0) >= min_iou
