"""Whether a photo is good enough to judge."""

from __future__ import annotations

import cv2
import numpy as np

_DARK = 40  # grey level that 98% of a dark photo stays under
_BURNT_SHARE = 0.5
_MIN_SHARPNESS = 0.295
_FAR = 10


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
    """How much of the change over 10 px happens within 2 px, in the direction where it is least.

    Fourth powers let the strongest edges decide, so a sharp wire in an empty sky is sharp.
    Directions in which little changes at all, such as along that wire, have no say.
    """
    if min(grey.shape) <= 2 * _FAR:
        return 1.0
    smooth = cv2.GaussianBlur(grey, (3, 3), 0)  # or sensor noise would pass for detail
    ways = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
    near, far = (np.array([_change(smooth, *(step * way)) for way in ways]) for step in (2, _FAR))
    return float((near / np.maximum(far, 1))[far >= 0.6 * far.max()].min())


def _change(grey: np.ndarray, dy: int, dx: int) -> float:
    height, width = grey.shape
    moved = grey[_FAR + dy : height - _FAR + dy : 3, _FAR + dx : width - _FAR + dx]
    changes = cv2.absdiff(grey[_FAR:-_FAR:3, _FAR:-_FAR], moved)
    counts = cv2.calcHist([changes], [0], None, [256], [0, 256]).ravel()
    return float((counts @ np.arange(256.0) ** 4 / counts.sum()) ** 0.25)
