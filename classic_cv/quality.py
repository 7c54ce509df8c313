"""Whether a photo is good enough to judge."""

from __future__ import annotations

import cv2
import numpy as np

_DARK = 40  # grey level that 98% of a dark photo stays under
_BURNT_SHARE = 0.5
_MIN_SHARPNESS = 0.42


def quality_flags(image: np.ndarray) -> list[str]:
    """Any of "dark", "overexposed" and "blurred", for an RGB uint8 image about 1,000 px long."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    below = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256])) / grey.size
    if below[_DARK] > 0.98:
        return ["dark"]
    if 1 - below[247] > _BURNT_SHARE:
        return ["overexposed"]
    return ["blurred"] if sharpness(grey) < _MIN_SHARPNESS else []


def sharpness(grey: np.ndarray) -> float:
    """How much of the change over 6 px happens within 1 px, in the direction where it is least.

    Fourth powers let the strongest edges decide, so a sharp wire in an empty sky is sharp.
    """
    ratios = []
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        fine, coarse = (_change(grey, step * dy, step * dx) for step in (1, 6))
        ratios.append(fine / max(coarse, 1.0))
    return min(ratios)


def _change(grey: np.ndarray, dy: int, dx: int) -> float:
    if min(grey.shape) <= 12:
        return 0.0
    height, width = grey.shape
    moved = grey[6 + dy : height - 6 + dy, 6 + dx : width - 6 + dx]
    counts = cv2.calcHist([cv2.absdiff(grey[6:-6:3, 6:-6], moved[::3])], [0], None, [256], [0, 256])
    return float((counts.ravel() @ np.arange(256.0) ** 4 / counts.sum()) ** 0.25)
