"""The textbook wire finder: Gaussian blur, Canny, closing and the probabilistic Hough transform."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.classic_cv.geometry import Wire


def textbook_edges(image: np.ndarray, blur: float = 1.5) -> np.ndarray:
    """Closed Canny edges of an RGB uint8 image."""
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), blur)
    return cv2.morphologyEx(cv2.Canny(grey, 60, 160), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def textbook_wires(image: np.ndarray, blur: float = 1.5, min_length: float = 0.5) -> list[Wire]:
    """Straight edges of at least `min_length` times the image's shorter side, scored by length.

    It needs no training, but reports each edge of a wire apart and takes kerbs for wires.
    """
    shortest = min_length * min(image.shape[:2])
    lines = cv2.HoughLinesP(
        textbook_edges(image, blur), 1, np.pi / 360, int(shortest / 2), None, shortest, 5
    )
    segments = np.reshape([] if lines is None else lines, (-1, 2, 2)).astype(float)
    return [
        Wire(ends, 1.0, min(1.0, float(np.hypot(*(ends[1] - ends[0]))) / max(image.shape[:2])))
        for ends in segments
    ]
