"""What another flight might have done to a photo: turned, rescaled, darkened, blurred it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from spanwatch.classic_cv.preprocess import motion_kernel
from spanwatch.photos import encode_jpeg

Changed = tuple[np.ndarray, np.ndarray]  # the new photo, and the 2×3 map from old points to new
_IN_PLACE = np.eye(2, 3)


def turned(image: np.ndarray, degrees: float, frame: str = "whole") -> Changed:
    """The frame is `cut` to fit or, with black corners, stays the `same` or holds the `whole`."""
    size = np.array(image.shape[1::-1])
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, 1)
    whole = np.abs(matrix[:, :2]) @ size
    frames = {"whole": whole, "same": size, "cut": size * (size / whole).min()}
    new_size = np.rint(frames[frame]).astype(int)
    matrix[:, 2] += (new_size - size) / 2
    return cv2.warpAffine(image, matrix, new_size.tolist(), flags=cv2.INTER_CUBIC), matrix


def cut_as_if_turned(image: np.ndarray, degrees: float) -> Changed:
    """Shows how much of the loss from turning and cutting is due to the cut alone."""
    height, width = turned(image, degrees, "cut")[0].shape[:2]
    y, x = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[y : y + height, x : x + width], np.array([[1.0, 0, -x], [0, 1, -y]])


def mirrored(image: np.ndarray) -> Changed:
    return cv2.flip(image, 1), np.array([[-1.0, 0, image.shape[1] - 1], [0, 1, 0]])


def scaled(image: np.ndarray, factor: float) -> Changed:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    shift = (factor - 1) / 2
    matrix = np.array([[factor, 0, shift], [0, factor, shift]])
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=method), matrix


def toned(image: np.ndarray, gain: float, veil: float = 0) -> Changed:
    return cv2.convertScaleAbs(image, alpha=gain, beta=veil), _IN_PLACE


def blurred(image: np.ndarray, length: float) -> Changed:
    return cv2.filter2D(image, -1, motion_kernel(length, 30)), _IN_PLACE


def recompressed(image: np.ndarray, quality: int) -> Changed:
    coded = np.frombuffer(encode_jpeg(image, quality), np.uint8)
    return cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB), _IN_PLACE


CHANGES: dict[str, Callable[[np.ndarray], Changed]] = {
    "unchanged": lambda image: (image, _IN_PLACE),
    "turned 90°": partial(turned, degrees=90),
    "turned 30°, same frame": partial(turned, degrees=30, frame="same"),
    "turned 30°, whole": partial(turned, degrees=30),
    "turned 30°, cut to fit": partial(turned, degrees=30, frame="cut"),
    "cut alike, not turned": partial(cut_as_if_turned, degrees=30),
    "mirrored": mirrored,
    "scaled by 0.5": partial(scaled, factor=0.5),
    "scaled by 3": partial(scaled, factor=3),
    "darkened": partial(toned, gain=0.4),
    "hazy": partial(toned, gain=0.6, veil=0.4 * 220),
    "motion blur of 5 px": partial(blurred, length=5),
    "motion blur of 7 px": partial(blurred, length=7),
    "JPEG quality 60": partial(recompressed, quality=60),
}
