"""Whether two pictures show the same ground, and how one maps onto the other."""

from __future__ import annotations

import cv2
import numpy as np

SIDE = 320  # px; pictures are compared at this size
_KEYPOINT = np.dtype([("point", np.float32, 2), ("bits", np.uint8, 32)])
_MIN_MATCHES = 10


def keypoints(image: np.ndarray) -> bytes:
    """ORB keypoints of an RGB image about SIDE px long, placed in shares of its longer side."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    orb = cv2.ORB.create(400, 1.25, 3, 16, scoreType=cv2.ORB_FAST_SCORE, patchSize=21)
    found, bits = orb.detectAndCompute(grey, None) if min(grey.shape) > 40 else ((), None)
    packed = np.empty(len(found), _KEYPOINT)
    if found:
        packed["point"], packed["bits"] = np.array([k.pt for k in found]) / max(grey.shape), bits
    return packed.tobytes()


def motion_between(first: bytes, second: bytes) -> np.ndarray | None:
    """The shift, turn and zoom (2, 3) from one picture's `keypoints` to another's, if any."""
    ours, theirs = np.frombuffer(first, _KEYPOINT), np.frombuffer(second, _KEYPOINT)
    if min(len(ours), len(theirs)) < _MIN_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(ours["bits"].copy(), theirs["bits"].copy(), 2)
    good = {a.trainIdx: a.queryIdx for a, b in pairs if a.distance < 0.8 * b.distance}
    if len(good) < _MIN_MATCHES:
        return None
    source, target = ours["point"][list(good.values())], theirs["point"][list(good)]
    matrix, agree = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=4 / SIDE, maxIters=300
    )
    if matrix is None or agree.sum() < _MIN_MATCHES or not 0.5 < np.hypot(*matrix[0, :2]) < 2:
        return None
    # Points along one wire or kerb, or in a caption, would match in unrelated pictures too.
    spread = np.linalg.eigvalsh(np.cov(source[agree.ravel() > 0].T))
    return matrix if spread[0] > 0.02**2 else None
