"""Cut a large image into overlapping tiles, and join the boxes that were found in them."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.boxes import areas, bounding_box, clipped, containment, intersections
from spanwatch.classic_cv.proposals import sliding_windows

_OVERLAP = 0.25  # of a tile
_AT_SEAM = 0.02  # of a tile's side; a box this near an inner edge was probably cut by it
_PART = 0.6  # share of a cut box that must lie in another for both to be one object


def tile_grid(width: int, height: int, side: int) -> np.ndarray:
    """Whole-number boxes of at most `side` px that cover the frame and do not overlap."""
    corners = np.dstack(np.meshgrid(range(0, width, side), range(0, height, side))).reshape(-1, 2)
    return clipped(np.hstack([corners, corners + side]), width, height)


def tile_share(count: int) -> float:
    """How much of a frame's side each of `count` overlapping tiles spans."""
    return 1 / (count - (count - 1) * _OVERLAP)


def overlapping_tiles(width: int, height: int, count: int) -> np.ndarray:
    """The whole frame, then, for a `count` above 1, that many tiles each way."""
    frame = np.array([[0, 0, width, height]])
    if count == 1:
        return frame
    size = tile_share(count) * frame[:, 2:] + 0.01
    return np.vstack(
        [frame, sliding_windows((height, width), size, 1 - _OVERLAP).round().astype(int)]
    )


def cut_by_seam(boxes: np.ndarray, tiles: np.ndarray, width: int, height: int) -> np.ndarray:
    """Whether each box reaches an edge of its tile that is not also the frame's."""
    slack = _AT_SEAM * (tiles[:, 2:] - tiles[:, :2]).max(1, keepdims=True)
    inner = tiles != (0, 0, width, height)
    return ((np.abs(boxes - tiles) < slack) & inner).any(1)


def joined_at_seams(
    boxes: np.ndarray, scores: np.ndarray, tiles: np.ndarray, cut: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One class's boxes and scores, with `cut` pieces dropped or joined into whole objects.

    `tiles` holds, for each box, the box of the tile that it was found in.
    """
    whole, whole_scores = boxes[~cut], scores[~cut].copy()
    groups: list[list[int]] = []
    for piece in np.flatnonzero(cut)[np.argsort(-scores[cut], kind="stable")]:
        inside = intersections(boxes[[piece]], whole)[0] > _PART * areas(boxes[piece])
        # A faint guess at something larger must not swallow a plain piece.
        if (whole_scores[inside] > scores[piece] / 2).any():
            continue
        met = [
            group
            for group in groups
            if scores[piece] > scores[group[0]] / 4
            and any(_continues(boxes[[piece, other]], tiles[[piece, other]]) for other in group)
        ]
        joined = sorted([piece, *(i for group in met for i in group)], key=lambda i: -scores[i])
        groups = [group for group in groups if group not in met] + [joined]
    spans = [bounding_box(boxes[group].reshape(-1, 2)) for group in groups]
    return np.vstack([whole, *spans]), np.append(whole_scores, [scores[g[0]] for g in groups])


def _continues(pair: np.ndarray, tiles: np.ndarray) -> bool:
    """Whether two boxes agree in the part of the image that both their tiles saw."""
    low, high = tiles[:, :2].max(0), tiles[:, 2:].min(0)
    first, second = np.clip(pair, np.tile(low, 2), np.tile(high, 2))[:, None]
    return bool((high > low).all() and containment(first, second)[0, 0] > _PART)
