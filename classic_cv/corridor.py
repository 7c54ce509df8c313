"""The corridor: the part of a photo that lies along its wires."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numba
import numpy as np

from spanwatch.classic_cv.geometry import Wire, arc_lengths, interpolate

_SUBPIXEL_BITS = 3


def corridor_mask(shape: tuple[int, ...], wires: Sequence[Wire], margin: float) -> np.ndarray:
    """True within `margin` px of a wire's surface."""
    mask = np.zeros(shape[:2], np.uint8)
    for wire in wires:
        corners = cv2.approxPolyDP(wire.points.astype(np.float32), 0.3, False)
        fixed = np.rint(corners * 2**_SUBPIXEL_BITS).astype(np.int32)
        thickness = max(1, round(wire.width + 2 * margin))
        cv2.polylines(mask, [fixed], False, 1, thickness, cv2.LINE_8, _SUBPIXEL_BITS)
    return mask.view(bool)


def window_distances(wire: Wire, step: float) -> np.ndarray:
    """Evenly spread distances along a wire, at most `step` apart, both ends included."""
    length = arc_lengths(wire.points)[-1]
    return np.linspace(0, length, int(np.ceil(length / step)) + 1)


def corridor_windows(wires: Sequence[Wire], size: float, step: float) -> np.ndarray:
    """Square boxes (N, 4) of side `size` that slide along each wire in turn."""
    centres = [interpolate(wire.points, window_distances(wire, step)) for wire in wires]
    return boxes_around(np.concatenate([np.empty((0, 2)), *centres]), size)


def boxes_around(centres: np.ndarray, size: float) -> np.ndarray:
    return np.hstack([centres - size / 2, centres + size / 2])


def erase_wires(image: np.ndarray, wires: Sequence[Wire]) -> np.ndarray:
    """A copy with the ground beside each wire mirrored over it, so features see ground alone."""
    return _mirror_into(image, corridor_mask(image.shape, wires, 1.5))


@numba.njit(cache=True)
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
