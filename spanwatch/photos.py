"""Decode a photo, upright and reduced to the size at which it is analysed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from spanwatch.camera import Camera, read_camera
from spanwatch.errors import UnreadableError

WORKING_SIDE = 2048  # px; a photo is halved until its longer side fits
MAX_PIXELS = 250_000_000
MIN_SIDE = 16
GREY = (114, 114, 114)  # what a network is shown beyond a photo's edge
# Naming the formats keeps a disguised file away from Pillow's other decoders. JPEG includes MPO.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
PhotoFile = str | os.PathLike[str] | IO[bytes]
Image.MAX_IMAGE_PIXELS = None  # our own limit is checked before decoding


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright RGB uint8 pixels at working size, and the upright original's size."""

    pixels: np.ndarray
    width: int
    height: int
    camera: Camera = field(default_factory=Camera)

    @property
    def scale(self) -> np.ndarray:
        """Original pixels to a working pixel, in x and y."""
        return np.array([self.width, self.height]) / self.pixels.shape[1::-1]


def read_photo(file: PhotoFile, side: int = WORKING_SIDE) -> Photo:
    """Decode a file, halved until it fits `side`. Raises UnreadableError with the cause."""
    with _opened(file) as image:
        (width, height), camera = _upright_size(image), read_camera(image)
        step = _reduction(width, height, side)
        image.draft("RGB", (max(1, image.width // step), max(1, image.height // step)))
        image.load()  # Pillow turns a TIFF upright here, and drops its orientation tag
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in _UPRIGHT:
            image = image.transpose(_UPRIGHT[orientation])
        return Photo(_reduced(_rgb(image), width, height, side), width, height, camera)


def photo_size(file: PhotoFile) -> tuple[int, int]:
    """The upright (width, height), from the file's header."""
    with _opened(file) as image:
        return _upright_size(image)


def stored_turn(file: PhotoFile) -> np.ndarray | None:
    """For a picture stored on its side, the map to upright: `points @ turn[:2] + turn[2]`."""
    with _opened(file) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        width, height = _upright_size(image)
    if orientation not in (5, 6, 7, 8):
        return None
    flip_x, flip_y = orientation in (6, 7), orientation in (7, 8)
    return np.array([[0, 1 - 2 * flip_y], [1 - 2 * flip_x, 0], [width * flip_x, height * flip_y]])


def fit_within(pixels: np.ndarray, side: int, enlarge: bool = False) -> np.ndarray:
    """The image resized so that its longer side is `side`; a smaller one only with `enlarge`."""
    factor = side / max(pixels.shape[:2])
    if factor >= 1 and not enlarge:
        return pixels
    size = [max(2, round(length * factor)) for length in pixels.shape[1::-1]]
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # Area averaging by an odd factor is slow, and within a factor of two it adds little.
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def encode_jpeg(pixels: np.ndarray, quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@contextmanager
def _opened(file: PhotoFile) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            check_size(*image.size)
            yield image
    except UnidentifiedImageError:
        raise UnreadableError("empty, or not a JPEG, PNG, TIFF, WebP or BMP picture") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableError(getattr(error, "strerror", None) or f"damaged: {error}") from None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    # Pillow reports a TIFF's size upright already.
    return image.size[::-1] if turned and image.format != "TIFF" else image.size


def photo_from_array(image: np.ndarray, side: int = WORKING_SIDE) -> Photo:
    """Wrap an RGB uint8 array of shape (height, width, 3)."""
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise UnreadableError(
            f"An image must be RGB uint8 of shape (height, width, 3), "
            f"not {image.dtype} {image.shape}."
        )
    height, width = image.shape[:2]
    check_size(width, height)
    return Photo(_reduced(image, width, height, side), width, height)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableError(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels")
    if min(width, height) < MIN_SIDE:
        raise UnreadableError(f"{width}×{height} is under the {MIN_SIDE} pixels a side needs")


def _reduction(width: int, height: int, side: int) -> int:
    step = 1
    while max(width, height) > side * step:
        step *= 2
    return step


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip
        return cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _reduced(pixels: np.ndarray, width: int, height: int, side: int) -> np.ndarray:
    step = _reduction(width, height, side)
    size = (max(2, -(-width // step)), max(2, -(-height // step)))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
