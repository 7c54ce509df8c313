"""The whole-photo classifier: one finding, boxed to the frame."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.boxes import box_parts
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classifiers.expansion import class_chances
from spanwatch.detectors.base import Regions, SvmDetector, prepared
from spanwatch.detectors.extractor import Extractor, RegionMaps
from spanwatch.photos import Photo
from spanwatch.results import Finding

_PATCH = 64  # px; small enough for a thin wire to count in one


def frame_of(image: np.ndarray) -> np.ndarray:
    return np.array([[0.0, 0, *image.shape[1::-1]]])


def patches_of(image: np.ndarray) -> np.ndarray:
    return box_parts(frame_of(image), max(2, max(image.shape) // _PATCH), (1,))


def describe_photo(image: np.ndarray, extractor: Extractor) -> np.ndarray:
    """One row: the frame's parts, then the extremes over small patches, wherever they lie."""
    maps = RegionMaps(image, extractor)
    extremes = np.quantile(maps.describe(patches_of(image), 1, (1,)), (0.01, 0.5, 0.99), axis=0)
    return np.hstack([maps.describe(frame_of(image)), extremes.reshape(1, -1)], dtype=np.float32)


def photo_findings(
    chances: np.ndarray, classes: list[str], photo: Photo, threshold: float
) -> list[Finding]:
    scores = {name: round(float(p), 6) for name, p in zip(classes, chances, strict=True)}
    label, frame = classes[chances.argmax()], np.array([0.0, 0, photo.width, photo.height])
    return [Finding(label, scores[label], frame, scores=scores)] * (scores[label] >= threshold)


class PhotoClassifier(SvmDetector):
    def regions(self, photo: Photo) -> Regions:
        image = prepared(photo.pixels, self.recipe)
        row = describe_photo(image, self.extractor)
        return Regions(image, frame_of(image), row, row.shape[1])

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        chances = class_chances(self.svm(self.regions(photo).rows))[0]
        return [], photo_findings(chances, self.classes, photo, threshold)
