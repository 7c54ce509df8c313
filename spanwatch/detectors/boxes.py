"""The box detector, for nests, insulators or anything else that a user boxed.

A coarse map says where each class's texture lies. It ranks the proposals; the best are moved by
box regression, judged by the SVM, and thinned by non-maximum suppression.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from spanwatch.classic_cv import boxes as geometry
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.proposals import selective_search, sliding_windows
from spanwatch.classic_cv.towers import nest_candidates, tower_regions
from spanwatch.classifiers.expansion import KernelExpansion, sigmoid
from spanwatch.detectors.base import Regions, SvmDetector, prepared
from spanwatch.detectors.extractor import Extractor, RegionMaps
from spanwatch.features.canvas import integral, pool
from spanwatch.model_file import Model
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding

SPOT = 14  # px between the points of the coarse map
_SPOT_CONTEXTS = (1.2, 3, 7)
_SHORTLIST = 40
_MAX_FINDINGS = 100


class View:
    """One image at the recipe's size, with what every stage reads from it."""

    def __init__(self, image: np.ndarray, extractor: Extractor) -> None:
        self.image, self.extractor, self.recipe = image, extractor, extractor.recipe
        self.height, self.width = image.shape[:2]
        self._heat = np.empty(0)

    @cached_property
    def maps(self) -> RegionMaps:
        return RegionMaps(self.image, self.extractor)

    @cached_property
    def spots(self) -> np.ndarray:
        """The coarse map's points, (rows, columns, 2)."""
        xs, ys = (np.arange(SPOT / 2, side + SPOT / 2, SPOT) for side in (self.width, self.height))
        return np.dstack(np.meshgrid(xs, ys))

    def describe_spots(self, points: np.ndarray) -> np.ndarray:
        return self.maps.describe(geometry.boxes_around(points, SPOT), 1, _SPOT_CONTEXTS)

    def map_texture(self, texture: KernelExpansion) -> np.ndarray:
        """(rows, columns, classes): how much each point looks like the inside of a box."""
        heat = texture(self.describe_spots(self.spots.reshape(-1, 2)))
        return np.clip(heat, 0, 1).reshape(*self.spots.shape[:2], -1)

    def use_heat(self, heat: np.ndarray) -> None:
        # A rim of zeros makes the space beyond the frame count as empty.
        self._heat = integral(np.pad(heat, ((1, 1), (1, 1), (0, 0))))
        self._peak = heat.max((0, 1))

    def proposals(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        if self.recipe.proposals == "selective_search":
            return selective_search(self.image, limit=self.recipe.max_proposals)
        if self.recipe.proposals == "tower_regions":
            return nest_candidates(self.image, arrays["colour_odds"], tower_regions(self.image))
        return sliding_windows(self.image.shape, arrays["sizes"], 0.3)

    def layout(self, boxes: np.ndarray, grid: int = 5) -> np.ndarray:
        """The coarse map in and round each box, with the box's size and place."""
        parts = geometry.box_parts(boxes, grid, (grid / (grid - 2),)) / SPOT + 1
        heat = pool(self._heat, parts).reshape(len(boxes), grid * grid * len(self._peak))
        sizes = np.log(geometry.centres_and_sizes(boxes)[1])
        peaks = np.tile(self._peak, (len(boxes), 1))
        return np.hstack([heat, sizes, sizes[:, :1] - sizes[:, 1:], peaks], dtype=np.float32)

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        own = self.maps.describe(boxes)
        layout = self.layout(boxes, 8)
        # Repeated, or its few numbers would be lost among the many features.
        return np.hstack([own, np.tile(layout, max(1, own.shape[1] // layout.shape[1] // 2))])

    def shortlist(self, proposals: np.ndarray, ranker: KernelExpansion) -> np.ndarray:
        merit = ranker(self.layout(proposals))[:, 0]
        best = np.argsort(-merit, kind="stable")[: 15 * _SHORTLIST]
        return proposals[best][
            geometry.non_maximum_suppression(proposals[best], merit[best], 0.6, _SHORTLIST)
        ]

    def refined(self, boxes: np.ndarray, regressor: KernelExpansion | None) -> np.ndarray:
        if regressor is None:
            return boxes
        for _ in range(2):
            offsets = np.clip(regressor(self.describe(boxes)), -1, 1)
            boxes = geometry.clipped(
                geometry.apply_offsets(boxes, offsets), self.width, self.height
            )
            boxes = boxes[geometry.centres_and_sizes(boxes)[1].min(1) >= 2]
        return boxes


class BoxDetector(SvmDetector):
    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.texture, self.ranker = (
            KernelExpansion(**model.part(n)) for n in ("texture", "ranker")
        )
        self.regressor = KernelExpansion(**part) if (part := model.part("regressor")) else None
        self._proposer = model.part("proposals")

    def proposals(self, photo: Photo) -> np.ndarray:
        view = View(prepared(photo.pixels, self.recipe), self.extractor)
        return view.proposals(self._proposer) * photo.width / view.width

    def regions(self, photo: Photo) -> Regions:
        view = View(prepared(photo.pixels, self.recipe), self.extractor)
        view.use_heat(view.map_texture(self.texture))
        boxes = view.refined(
            view.shortlist(view.proposals(self._proposer), self.ranker), self.regressor
        )
        columns = view.maps.describe(boxes[:0]).shape[1]
        return Regions(view.image, boxes, view.describe(boxes), columns)

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        regions = self.regions(photo)
        boxes = regions.boxes * to_photo(regions.image, photo)
        chances = object_chances(self.svm(regions.rows), self.classes)
        return [], box_findings(boxes, chances, self.classes, self.recipe, threshold)


def to_photo(image: np.ndarray, photo: Photo) -> np.ndarray:
    """What to multiply a box in a resized image by."""
    return np.array([photo.width / image.shape[1], photo.height / image.shape[0]] * 2)


def object_chances(odds: np.ndarray, classes: list[str]) -> np.ndarray:
    """With several classes the SVM's first output is the background."""
    return sigmoid(odds)[:, -len(classes) :]


def box_findings(
    boxes: np.ndarray, chances: np.ndarray, classes: list[str], recipe: Recipe, threshold: float
) -> list[Finding]:
    """Thin each class's boxes by non-maximum suppression; `chances` has a column a class."""
    findings = []
    for label, scores in zip(classes, chances.T, strict=True):
        passed = np.flatnonzero(scores >= max(threshold, 1e-9))
        kept = passed[
            geometry.non_maximum_suppression(
                boxes[passed], scores[passed], recipe.nms_iou, _MAX_FINDINGS
            )
        ]
        # Near-equal boxes vote on the place, which steadies it.
        votes = (geometry.iou(boxes[kept], boxes) > 0.55) * scores
        places = votes @ boxes / votes.sum(1)[:, None]
        findings += [
            Finding(label, float(scores[i]), box) for i, box in zip(kept, places, strict=True)
        ]
    return sorted(findings, key=lambda finding: -finding.score)[:_MAX_FINDINGS]
