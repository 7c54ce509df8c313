"""Random variations of a photo, with its labels moved along."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import areas, boxes_around, centres_and_sizes, clipped, corners
from spanwatch.classic_cv.geometry import transformed
from spanwatch.classic_cv.preprocess import motion_kernel
from spanwatch.labels.dataset import Shape
from spanwatch.photos import GREY
from spanwatch.recipes import Augment

_VISIBLE_SHARE = 0.6  # of a box; with less in the frame it is neither a hit nor a miss
_SPOILT = 0.4  # share of the variations that are blurred, and that are hazy


def augment(
    image: np.ndarray, shapes: list[Shape], bounds: Augment, rng: np.random.Generator
) -> tuple[np.ndarray, list[Shape]]:
    """Shift, rotate, mirror, scale, relight and add noise. Shapes are in the image's pixels."""
    matrix = random_motion(image.shape, bounds, rng)
    placed = [moved(shape, matrix, image.shape) for shape in shapes]
    return relight(warp(image, matrix), bounds, rng), [shape for shape in placed if shape]


def random_motion(shape: tuple[int, ...], bounds: Augment, rng: np.random.Generator) -> np.ndarray:
    """An affine matrix (2, 3) about the image's centre."""
    size = np.array(shape[1::-1])
    angle, zoom = bounds.rotation * rng.uniform(-1, 1), (1 + bounds.scale) ** rng.uniform(-1, 1)
    linear = cv2.getRotationMatrix2D((0, 0), angle, zoom)[:, :2]
    if bounds.mirror and rng.random() < 0.5:
        linear = linear * (-1, 1)
    shift = size * (0.5 + bounds.shift * rng.uniform(-1, 1, 2)) - linear @ size / 2
    return np.column_stack([linear, shift])


def warp(
    image: np.ndarray,
    matrix: np.ndarray,
    border: int = cv2.BORDER_REPLICATE,
    size: tuple[int, ...] | None = None,
) -> np.ndarray:
    """By default the edge is smeared outwards: a reflection would show objects with no label."""
    on_centres = matrix + np.column_stack([np.zeros((2, 2)), (matrix[:, :2].sum(1) - 1) / 2])
    return cv2.warpAffine(
        image, on_centres, size or image.shape[1::-1], borderMode=border, borderValue=GREY
    )


def relight(image: np.ndarray, bounds: Augment, rng: np.random.Generator) -> np.ndarray:
    """Blur, change brightness, contrast and colour, then add haze and noise."""
    if bounds.blur and rng.random() < _SPOILT:
        image = _blurred(image, bounds.blur * max(image.shape) * rng.uniform(0.3, 1), rng)
    gain, contrast, saturation = 1 + rng.uniform(-1, 1, 3) * (
        bounds.brightness,
        bounds.contrast,
        bounds.colour,
    )
    tint = 1 + rng.uniform(-1, 1, (3, 1)) * bounds.colour / 4
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * tint * gain * contrast
    level = gain * (1 - contrast) * np.mean(cv2.mean(image)[:3])
    if bounds.haze and rng.random() < _SPOILT:
        veil = bounds.haze * rng.random()
        mix, level = (1 - veil) * mix, (1 - veil) * level + veil * rng.uniform(150, 255)
    image = cv2.transform(image, np.column_stack([mix, np.full(3, level)]))
    if rng.random() < 0.5:
        noise = rng.uniform(0, bounds.gaussian_noise) * rng.standard_normal(
            image.shape[:2], np.float32
        )
        image = cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
        count = int(rng.uniform(0, bounds.salt_and_pepper) * noise.size)
        image.reshape(-1, 3)[rng.integers(noise.size, size=count)] = rng.choice(
            [0, 255], (count, 1)
        )
    return image


def _blurred(image: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """By motion or, less often, by poor focus."""
    if rng.random() < 0.6:
        return cv2.filter2D(image, -1, motion_kernel(max(length, 1), rng.uniform(0, 180)))
    return cv2.GaussianBlur(image, (0, 0), length / 6)


def moved(
    shape: Shape, matrix: np.ndarray, size: Sequence[int], visible: float = _VISIBLE_SHARE
) -> Shape | None:
    """The shape in a warped image of (height, width) `size`, or None if it has left that."""
    points = transformed(shape.points, matrix)
    if shape.kind == "box":
        # The box round a turned box is too loose; the one round its inscribed ellipse fits better.
        extent = np.hypot(*(matrix[:, :2] * centres_and_sizes(shape.box[None])[1]).T)
        points = corners(boxes_around(points.mean(0, keepdims=True), extent)[0])
    whole = replace(shape, points=points)
    if not shape.has_area:
        return whole
    inside = clipped(whole.box, size[1], size[0])
    if not (share := areas(inside) / areas(whole.box)):
        return None
    points = corners(inside) if shape.kind == "box" else np.clip(points, inside[:2], inside[2:])
    return replace(shape, points=points, crowd=bool(shape.crowd or share < visible))
