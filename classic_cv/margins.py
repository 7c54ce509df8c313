"""Blank margins, as round a letterboxed video frame or a straightened photo."""

from __future__ import annotations

import cv2
import numpy as np

_NOISE = 6  # grey levels by which compression may lift a black margin, or lower a white one
_SIDE = 512  # px; the margins are found on a copy of about this size
_LEAST, _MOST = 0.25, 0.95  # of the image; what the picture must take up to be cut out
_FULL = 0.9  # of its outline; shadows and burnt sky leave more ragged shapes
_RIM, _SPECKS = 16, 20  # px of that copy; more further out may be a wire against burnt sky


def without_margins(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The picture inside black or white margins, set level; and the 2×3 map of its points back.

    Margin that is left in the corners takes the picture's mean colour.
    """
    if (outline := _picture_outline(image)) is None:
        return image, np.eye(2, 3)
    inside = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), outline, 1)
    filled = cv2.copyTo(image, inside, np.full_like(image, cv2.mean(image, inside)[:3]))
    corners = cv2.boxPoints(cv2.minAreaRect(outline)).astype(float)
    if cv2.contourArea(corners.astype(np.float32)) > _MOST * inside.size:
        return filled, np.eye(2, 3)
    corners = np.roll(corners, -int(corners.sum(1).argmin()), 0)  # clockwise from the top left
    sides = corners[[1, 3]] - corners[0]
    size = np.hypot(*sides.T).round().astype(int)
    back = np.column_stack([sides.T / size, corners[0]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(filled, back, size.tolist(), None, flags, cv2.BORDER_REPLICATE), back


def _picture_outline(image: np.ndarray) -> np.ndarray | None:
    tips = image[[0, 0, -1, -1], [0, -1, 0, -1]]
    if not (is_black := tips.max() <= _NOISE) and tips.min() < 255 - _NOISE:
        return None
    step = max(image.shape) // _SIDE + 1
    small = image[::step, ::step]
    shown = small.max(2) > _NOISE if is_black else small.min(2) < 255 - _NOISE
    # Eroding drops compression's ringing, and the rim that is blended with the margin.
    inner = cv2.erode(shown.astype(np.uint8), np.ones((3, 3), np.uint8))
    if inner.mean() < _LEAST:
        return None
    outline = cv2.convexHull(cv2.findNonZero(inner))
    beyond = cv2.fillConvexPoly(shown.astype(np.uint8), outline, 0)
    cv2.polylines(beyond, [outline], True, 0, 2 * _RIM)
    is_framed = inner.sum() > _FULL * cv2.contourArea(outline) and beyond.sum() <= _SPECKS
    return step * outline if is_framed else None
