"""Tower regions and nest candidates, after Xu et al.'s method for birds' nests on towers."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, centres_and_sizes

_DIRECTIONS = 4
_COLOUR_BINS = (18, 8, 8)


def tower_regions(image: np.ndarray, block: int = 48, density: float = 0.4) -> np.ndarray:
    """Mask of the blocks where line segments run in several directions, and their neighbours.

    A direction counts where its segments add up to `density` times the block's side.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    found = cv2.createLineSegmentDetector().detect(grey)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2))
    steps = ends[:, 1] - ends[:, 0]
    direction = np.rint(np.arctan2(steps[:, 1], steps[:, 0]) * _DIRECTIONS / np.pi) % _DIRECTIONS
    blocks = (-(-grey.shape[1] // block), -(-grey.shape[0] // block))
    busy = np.zeros(blocks[::-1], np.uint8)
    for k in range(_DIRECTIONS):
        lines = ends[(direction == k) & (np.hypot(*steps.T) >= block / 4)]
        drawn = np.zeros(grey.shape, np.float32)
        cv2.polylines(drawn, list(np.rint(lines).astype(np.int32)), False, 1)
        busy += cv2.resize(drawn, blocks, interpolation=cv2.INTER_AREA) * block >= density
    towers = cv2.dilate((busy >= 2).astype(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.resize(towers, grey.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0


def colour_counts(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The HSV histogram of the masked pixels."""
    bins = _colour_bins(image)[mask]
    return np.bincount(bins, minlength=int(np.prod(_COLOUR_BINS)))


def nest_candidates(image: np.ndarray, colour_odds: np.ndarray, towers: np.ndarray) -> np.ndarray:
    """Boxes round the connected regions of nest colour that touch a tower.

    `colour_odds` says, for each bin of `colour_counts`, how much commoner it is in nests.
    """
    odds = cv2.GaussianBlur(np.log(colour_odds.astype(np.float32))[_colour_bins(image)], (0, 0), 3)
    boxes = []
    for level in np.linspace(0, 2, 6):
        _, regions, stats, _ = cv2.connectedComponentsWithStats((odds > level).astype(np.uint8))
        on_tower = np.bincount(regions[towers], minlength=len(stats)) > 0
        kept = stats[1:][(on_tower & (stats[:, cv2.CC_STAT_AREA] >= 60))[1:]]
        boxes.append(np.hstack([kept[:, :2], kept[:, :2] + kept[:, 2:4]]))
    centres, sizes = centres_and_sizes(np.concatenate(boxes))
    # Loose twigs reach beyond the solid core.
    return np.concatenate([boxes_around(centres, sizes * growth) for growth in (1.0, 1.4)])


def _colour_bins(image: np.ndarray) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV).astype(np.int32) * _COLOUR_BINS // (181, 256, 256)
    return np.ravel_multi_index(tuple(np.moveaxis(hsv, 2, 0)), _COLOUR_BINS)
