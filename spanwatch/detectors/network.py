"""YOLO and torchvision's detectors, for objects or for trees on wires."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from spanwatch.baselines.building import network_classes, stored_network
from spanwatch.classic_cv import boxes as geometry
from spanwatch.classic_cv.geometry import Wire, simplified
from spanwatch.classic_cv.tiles import cut_by_seam, joined_at_seams, overlapping_tiles
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.detectors.base import Detector, prepared
from spanwatch.detectors.boxes import box_findings, object_chances, to_photo
from spanwatch.detectors.stretches import stretches_inside
from spanwatch.detectors.trees import find_wires
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.model_file import Model
from spanwatch.networks.devices import Device
from spanwatch.networks.runner import Runner
from spanwatch.photos import GREY, Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding

_CANDIDATES, _FAINTEST = 1500, 0.001  # the boxes beyond these move no figure


class NetworkDetector(Detector):
    """With `tiles` above 1 it also looks at that many enlarged pieces each way."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.network, self.tiles = stored_network(model), self.recipe.tiles
        svm = KernelExpansion(**part) if (part := model.part("svm")) else None
        run = Runner(self.network, Device.named(device))
        self.finder = BoxFinder(run, self.recipe, network_classes(model), svm)
        self.needs_wires = self.recipe.task == "trees"
        if self.needs_wires:
            self.verifier = wire_verifier(model.part("wires"))

    def network_input(self, photo: Photo) -> np.ndarray:
        return padded(super().network_input(photo))

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        if not self.needs_wires:
            return [], self.finder.find(photo, self.tiles, threshold)
        wires = [
            Wire(simplified(wire.points), wire.width, wire.score).rescaled(photo.scale)
            for wire in find_wires(photo.pixels, self.recipe, self.verifier)
        ]
        boxed = self.finder.find(photo, self.tiles, threshold) if wires else []
        placed = [replace(f, stretches=stretches_inside(f.box, wires)) for f in boxed]
        return wires, [finding for finding in placed if finding.stretches]


@dataclass(frozen=True)
class BoxFinder:
    """A network's boxes for a photo, tile by tile. An `svm` replaces the network's scores."""

    run: Runner
    recipe: Recipe
    classes: list[str]
    svm: KernelExpansion | None = None

    def find(self, photo: Photo, count: int, threshold: float) -> list[Finding]:
        height, width = photo.pixels.shape[:2]
        tiles = overlapping_tiles(width, height, count)
        found = [(f, tile) for tile in tiles for f in self._in_tile(photo.pixels, tile, threshold)]
        findings = [finding for finding, _ in found]
        if len(tiles) > 1 and found:
            findings = self._joined(found, width, height, threshold)
        return [replace(f, box=f.box * to_photo(photo.pixels, photo)) for f in findings]

    def _in_tile(self, pixels: np.ndarray, tile: np.ndarray, threshold: float) -> list[Finding]:
        x0, y0, x1, y1 = tile
        image = prepared(pixels[y0:y1, x0:x1], self.recipe)
        boxes, chances, *rows = (
            output[0].cpu().numpy() for output in self.run(padded(image)[None])
        )
        kept, classes = np.argsort(-chances.max(1), kind="stable")[:_CANDIDATES], self.classes
        kept = kept[chances[kept].max(1) >= _FAINTEST]
        boxes, chances = geometry.clipped(boxes[kept], *image.shape[1::-1]), chances[kept]
        if self.svm:
            rescored = object_chances(self.svm(rows[0][kept]), classes)
            # Tree labels seldom show both kinds; the SVM then has one output, and the box its kind.
            chances = rescored if rescored.shape == chances.shape else rescored * (chances > 0)
        scale, seen = (
            np.tile((tile[2:] - tile[:2]) / image.shape[1::-1], 2),
            geometry.centres_and_sizes(boxes)[1].min(1) >= 1,
        )
        boxes = boxes[seen] * scale + (x0, y0, x0, y0)
        return box_findings(boxes, chances[seen], classes, self.recipe, max(threshold, _FAINTEST))

    def _joined(
        self, found: list[tuple[Finding, np.ndarray]], width: int, height: int, threshold: float
    ) -> list[Finding]:
        findings = []
        for label in sorted({finding.label for finding, _ in found}):
            own = [(f.box, f.score, tile) for f, tile in found if f.label == label]
            boxes, scores, tiles = map(np.array, zip(*own, strict=True))
            cut = cut_by_seam(boxes, tiles, width, height)
            boxes, scores = joined_at_seams(boxes, scores, tiles, cut)
            findings += box_findings(boxes, scores[:, None], [label], self.recipe, threshold)
        return findings


def padded(image: np.ndarray) -> np.ndarray:
    """Grown with grey, below and to the right, to a multiple of the largest stride."""
    below, right = (-side % 32 for side in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=GREY)
