"""The whole-photo classifier: one finding, boxed to the frame."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.geometry import Wire
from spanwatch.classifiers.expansion import KernelExpansion, class_chances
from spanwatch.detectors.base import Detector, prepared
from spanwatch.features.handcrafted import FeatureMaps, box_parts
from spanwatch.model_file import Model
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding


def describe_photo(image: np.ndarray, recipe: Recipe) -> np.ndarray:
    """One row: the frame's parts, then the extremes over small patches, wherever they lie."""
    maps, frame = FeatureMaps(image, recipe.features), np.array([[0.0, 0, *image.shape[1::-1]]])
    extremes = np.quantile(maps.describe(box_parts(frame, 8, (1,))), (0.03, 0.5, 0.97), axis=0)
    own = maps.describe(frame, recipe.grid, recipe.contexts)
    return np.hstack([own, extremes.reshape(1, -1)], dtype=np.float32)


class PhotoClassifier(Detector):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.svm = KernelExpansion(**model.part("svm"))

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        chances = class_chances(
            self.svm(describe_photo(prepared(photo.pixels, self.recipe), self.recipe))
        )[0]
        scores = {name: round(float(p), 6) for name, p in zip(self.classes, chances, strict=True)}
        label, frame = self.classes[chances.argmax()], np.array([0.0, 0, photo.width, photo.height])
        return [], [Finding(label, scores[label], frame, scores=scores)] * (
            scores[label] >= threshold
        )
