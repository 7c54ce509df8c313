"""Decode a photo, upright and reduced to the size at which it is analysed."""

from __future__ import annotations

import os
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from spanwatch.errors import UnreadableError

WORKING_SIDE = 2048  # px; a photo is halved until its longer side fits
MAX_PIXELS = 250_000_000
MIN_SIDE = 16
# Naming the formats keeps a disguised file away from Pillow's other decoders. JPEG includes MPO.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
Image.MAX_IMAGE_PIXELS = None  # our own limit is checked before decoding


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright RGB uint8 pixels at working size, and the upright original's size."""

    pixels: np.ndarray
    width: int
    height: int

    @property
    def scale(self) -> np.ndarray:
        """Original pixels to a working pixel, in x and y."""
        return np.array([self.width, self.height]) / self.pixels.shape[1::-1]


def read_photo(path: str | os.PathLike[str], side: int = WORKING_SIDE) -> Photo:
    """Decode a file, halved until it fits `side`. Raises UnreadableError with the cause."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            width, height = image.size
            _check_size(width, height)
            step = _reduction(width, height, side)
            image.draft("RGB", (max(1, width // step), max(1, height // step)))
            if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                width, height = height, width
            ImageOps.exif_transpose(image, in_place=True)
            return Photo(_reduced(_rgb(image), width, height, side), width, height)
    except UnidentifiedImageError:
        raise UnreadableError("empty, or not a JPEG, PNG, TIFF, WebP or BMP picture") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableError(getattr(error, "strerror", None) or f"damaged: {error}") from None


def photo_from_array(image: np.ndarray, side: int = WORKING_SIDE) -> Photo:
    """Wrap an RGB uint8 array of shape (height, width, 3)."""
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise UnreadableError(
            f"An image must be RGB uint8 of shape (height, width, 3), not {image.dtype} {image.shape}."
        )
    height, width = image.shape[:2]
    _check_size(width, height)
    return Photo(_reduced(image, width, height, side), width, height)


def _check_size(width: int, height: int) -> None:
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
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _reduced(pixels: np.ndarray, width: int, height: int, side: int) -> np.ndarray:
    step = _reduction(width, height, side)
    size = (max(2, -(-width // step)), max(2, -(-height // step)))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
