"""Batches of varied pictures with their boxes, for a detector network to learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import corners
from spanwatch.classic_cv.corridor import corridor_mask
from spanwatch.classic_cv.tiles import tile_share
from spanwatch.detectors.base import prepared
from spanwatch.detectors.ground import WINDOW
from spanwatch.detectors.trees import find_wires
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.labels.augment import moved, random_motion, relight, warp
from spanwatch.labels.dataset import Dataset, Sample, Shape, filled
from spanwatch.labels.vocabulary import is_ignored, tree_classes
from spanwatch.model_file import Model
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.end_to_end import KEPT_PIXELS
from spanwatch.training.truth import shapes_in

_VISIBLE = 0.3  # share of an object that must be in the frame for it to count
_PLAIN_FROM = 0.85  # of the run; the last pictures look like those that the model will meet
_MOSAIC_ZOOM = 0.75
Picture = tuple[np.ndarray, list[Shape]]


class Pictures:
    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self.recipe = recipe
        # Kept a little larger than they are shown, so that zooming in has detail to show.
        side = min(2048, round(1.25 * recipe.side / tile_share(recipe.tiles)))
        larger = recipe.model_copy(update={"side": side})
        self._image = lru_cache(KEPT_PIXELS // side**2)(
            lambda s: prepared(s.photo().pixels, larger)
        )
        aspect = np.median([sample.width / sample.height for sample in samples])
        self._frame = np.minimum((aspect, 1 / aspect), 1)

    def batch(
        self,
        chosen: list[Sample],
        others: Sequence[Sample],
        progress: float,
        rng: np.random.Generator,
    ) -> list[Picture]:
        """Pictures of one size. Mosaics are filled up from `others`."""
        settings, is_late = self.recipe.training, progress > _PLAIN_FROM
        side = self.recipe.side * (1 + settings.multi_scale * rng.uniform(-1, 0.5) * (not is_late))
        size, pictures = np.maximum(2, np.ceil(side * self._frame / 32 - 0.05)).astype(int) * 32, []
        for sample in chosen:
            if rng.random() < settings.mosaic and not is_late:
                four = [sample, *(others[i] for i in rng.integers(len(others), size=3))]
                image, shapes = self._mosaic(four, size, side, rng)
            else:
                image, shapes = self._placed(sample, size, side, rng)
            pictures.append((relight(image, self.recipe.augment, rng), shapes))
        return pictures

    def _mosaic(
        self, four: list[Sample], size: np.ndarray, side: float, rng: np.random.Generator
    ) -> Picture:
        canvas, shapes = np.empty((*size[::-1], 3), np.uint8), []
        (x, y), (width, height) = (size * rng.uniform(0.35, 0.65, 2)).astype(int), size
        quarters = (0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)
        for sample, (x0, y0, x1, y1) in zip(four, quarters, strict=True):
            quarter = np.array([x1 - x0, y1 - y0])
            canvas[y0:y1, x0:x1], own = self._placed(sample, quarter, side * _MOSAIC_ZOOM, rng)
            shapes += [replace(s, points=s.points + np.array([x0, y0])) for s in own]
        return canvas, shapes

    def _placed(
        self, sample: Sample, size: np.ndarray, side: float, rng: np.random.Generator
    ) -> Picture:
        """A window of `size` on the photo, when that is about `side` px long."""
        image = self._image(sample)
        zoom = side / max(image.shape) / tile_share(self.recipe.tiles if rng.random() < 0.7 else 1)
        matrix, own = (
            zoom * random_motion(image.shape, self.recipe.augment, rng),
            image.shape[1::-1],
        )
        spare = np.abs(np.abs(matrix[:, :2]) @ own - size)
        matrix[:, 2] += (size - zoom * np.array(own) + spare * rng.uniform(-1, 1, 2)) / 2
        shapes = (moved(s, matrix, size[::-1].tolist(), _VISIBLE) for s in shapes_in(image, sample))
        window = warp(image, matrix, cv2.BORDER_CONSTANT, tuple(size.tolist()))
        return window, [
            s for s in shapes if s and s.has_area and np.ptp(s.points, axis=0).min() > 1
        ]


def with_obstruction_boxes(dataset: Dataset, recipe: Recipe, base: Model) -> list[Sample]:
    """Drawn boxes stay. A crown's outline gives a box round each part of it that is on a wire."""
    classes, verifier = tree_classes(dataset), wire_verifier(base.part("wires"))

    def boxed(sample: Sample) -> Sample:
        photo, shapes = sample.photo(), list[Shape]()
        size, wires = photo.pixels.shape, find_wires(photo.pixels, recipe, verifier)
        corridor = corridor_mask(size, wires, WINDOW / 3 * max(size))
        for shape in sample.shapes:
            is_doubtful = is_ignored(shape) or shape.label == "adjacent"
            if not shape.has_area or not (is_doubtful or shape.label in classes):
                continue
            label = "covering" if shape.label == "covering" else "crossing"
            if shape.kind == "box":
                shapes.append(Shape(label, "box", shape.points, is_doubtful))
                continue
            part = (filled([shape], size, 1 / photo.scale) & corridor).astype(np.uint8)
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(part)[2][1:]:
                points = corners(np.array([x, y, x + width, y + height])) * photo.scale
                is_sliver = min(width, height) < WINDOW / 3 * max(size)
                shapes.append(Shape(label, "box", points, is_doubtful or is_sliver))
        return replace(sample, shapes=shapes)

    return in_threads("Finding wires", boxed, dataset.samples)
