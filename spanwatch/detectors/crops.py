"""The box detector of the `crops` route, as in R-CNN: every proposal goes through the network."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv import boxes as geometry
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.proposals import selective_search
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.detectors.base import Regions, SvmDetector, prepared
from spanwatch.detectors.boxes import box_findings, object_chances, to_photo
from spanwatch.detectors.extractor import RegionMaps
from spanwatch.model_file import Model
from spanwatch.photos import Photo
from spanwatch.results import Finding


class CropDetector(SvmDetector):
    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.regressor = KernelExpansion(**part) if (part := model.part("regressor")) else None

    def proposals(self, photo: Photo) -> np.ndarray:
        image = prepared(photo.pixels, self.recipe)
        return selective_search(image, limit=self.recipe.max_proposals) * to_photo(image, photo)

    def regions(self, photo: Photo) -> Regions:
        image = prepared(photo.pixels, self.recipe)
        boxes = selective_search(image, limit=self.recipe.max_proposals)
        rows = RegionMaps(image, self.extractor).describe(boxes)
        return Regions(image, boxes, rows, rows.shape[1])

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        regions = self.regions(photo)
        boxes = regions.boxes * to_photo(regions.image, photo)
        if self.regressor:
            moved = geometry.apply_offsets(boxes, np.clip(self.regressor(regions.rows), -0.4, 0.4))
            boxes = geometry.clipped(moved, photo.width, photo.height)
        chances = object_chances(self.svm(regions.rows), self.classes)
        return [], box_findings(boxes, chances, self.classes, self.recipe, threshold)
