"""The corridor: the part of a photo that lies along its wires."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numba
import numpy as np

from spanwatch.classic_cv.boxes import boxes_around
from spanwatch.classic_cv.geometry import Wire, resampled, simplified

_SUBPIXEL_BITS = 3


def corridor_mask(shape: tuple[int, ...], wires: Sequence[Wire], margin: float) -> np.ndarray:
    """True within `margin` px of a wire's surface."""
    mask = np.zeros(shape[:2], np.uint8)
    for wire in wires:
        fixed = np.rint(simplified(wire.points) * 2**_SUBPIXEL_BITS).astype(np.int32)
        thickness = max(1, round(wire.width + 2 * margin))
        cv2.polylines(mask, [fixed], False, 1, thickness, cv2.LINE_8, _SUBPIXEL_BITS)
    return mask.view(bool)


def corridor_windows(wires: Sequence[Wire], size: float, step: float) -> np.ndarray:
    """Square boxes (N, 4) of side `size` that slide along the wires, at most `step` apart.

    Wires of a bundle share their windows.
    """
    centres = np.empty((0, 2))
    for wire in wires:
        fresh = resampled(wire.points, step)
        apart = (np.abs(fresh[:, None] - centres).max(2) > 0.45 * step).all(1)
        centres = np.concatenate([centres, fresh[apart]])
    return boxes_around(centres, size)


@numba.njit(cache=True, nogil=True)
def values_at(
    points: np.ndarray, boxes: np.ndarray, values: np.ndarray, default: float
) -> np.ndarray:
    """Blend the values of the boxes that hold each point; small and centred boxes count most."""
    blended = np.empty(len(points))
    for i, (x, y) in enumerate(points):
        total, weight = 1e-13 * default, 1e-13
        for j in range(len(boxes)):
            x0, y0, x1, y1 = boxes[j, 0], boxes[j, 1], boxes[j, 2], boxes[j, 3]
            if x0 < x < x1 and y0 < y < y1:
                share = min(x - x0, x1 - x) * min(y - y0, y1 - y) / ((x1 - x0) * (y1 - y0)) ** 2
                total, weight = total + share * values[j], weight + share
        blended[i] = total / weight
    return blended


def erase_wires(image: np.ndarray, wires: Sequence[Wire]) -> np.ndarray:
    """A copy with the ground beside each wire mirrored over it, so features see ground alone."""
    return _mirror_into(image, corridor_mask(image.shape, wires, 1.5))


@numba.njit(cache=True, nogil=True)
def _mirror_into(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    height, width = mask.shape
    result = image.copy()
    for y in range(height):
        for x in range(width):
            reach = 0
            pending = mask[y, x]
            while pending and reach < 64:
                reach += 1
                for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    # The mirror image, or the first free pixel where that is on another wire.
                    for far in (reach, 2 * reach - 1):
                        u, v = x + far * dx, y + far * dy
                        if not (0 <= u < width and 0 <= v < height) or mask[v, u]:
                            break
                        for c in range(3):
                            result[y, x, c] = image[v, u, c]
                        pending = False
    return result
