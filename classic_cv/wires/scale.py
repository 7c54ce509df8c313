"""The size at which wires are looked for: where the photo's finest detail is a pixel or two."""

from __future__ import annotations

import cv2
import numpy as np

SMALLEST = 540  # px on the longer side; below it a gap in a wire spans too few columns
_SOFT, _CRISP = 0.5, 0.75  # crispness: the least of sharp photos, and their usual
_FINE, _COARSE = 2, 6  # px
_LINES = 24  # rows, and columns, that are sampled


def at_wire_scale(image: np.ndarray) -> np.ndarray:
    """A small RGB image enlarged, or a soft one reduced; most are returned as they are."""
    side = max(image.shape[:2])
    if side < 0.8 * SMALLEST:
        factor = min(2.0, SMALLEST / side)
        return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    if side < 1.3 * SMALLEST or (crisp := crispness(image)) >= _SOFT:
        return image
    factor = max(crisp / _CRISP, SMALLEST / side)
    size = [max(2, round(length * factor)) for length in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def crispness(image: np.ndarray) -> float:
    """Fine curvature of the brightness against coarse, in the sharper of x and y.

    It falls about in proportion as a photo is enlarged. Cubes let the strongest edges decide.
    """
    ratios = [0.0]
    for green in (image[..., 1], image[..., 1].T):
        lines = green[:: len(green) // _LINES + 1].astype(np.float32)
        if lines.shape[1] > 2 * _COARSE:
            fine, coarse = (
                np.mean(np.abs(lines[:, : -2 * s] - 2 * lines[:, s:-s] + lines[:, 2 * s :]) ** 3)
                for s in (_FINE, _COARSE)
            )
            ratios.append(float((fine + 1e-3) / (coarse + 1e-3)) ** (1 / 3))
    return max(ratios)
