"""The ground along a photo's wires: where to look at it, and how it is described."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from spanwatch.classic_cv.corridor import corridor_mask, corridor_windows, erase_wires, values_at
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.proposals import selective_search
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.detectors.base import prepared
from spanwatch.detectors.extractor import Extractor, RegionMaps

WINDOW = 0.08  # of the photo's longer side
NO_CROWN = -4.0  # log-odds where no region says anything
Judge = tuple[Extractor, KernelExpansion]


class Ground:
    """What lies under and beside the wires, ready to be described. All in the photo's pixels."""

    def __init__(self, pixels: np.ndarray, wires: Sequence[Wire], extractor: Extractor) -> None:
        self.extractor, self.recipe = extractor, extractor.recipe
        image = prepared(pixels, self.recipe)
        self.wires, self.size = wires, pixels.shape[1::-1]
        self.window = WINDOW * max(pixels.shape)
        self.zoom = max(image.shape) / max(pixels.shape)
        self._small_wires = [wire.rescaled(self.zoom) for wire in wires]
        self.image = erase_wires(image, self._small_wires)

    @cached_property
    def maps(self) -> RegionMaps:
        return RegionMaps(self.image, self.extractor)

    def regions(self) -> np.ndarray:
        if self.recipe.proposals == "corridor_windows":
            return corridor_windows(self.wires, self.window, self.window / 2)
        corridor = corridor_mask(self.image.shape, self._small_wires, self.window * self.zoom)
        return selective_search(self.image, corridor, self.recipe.max_proposals) / self.zoom

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        return self.maps.describe(boxes * self.zoom)


class Crowns:
    """Tells crowns from other ground in one photo, by the mean log-odds of its judges."""

    def __init__(self, pixels: np.ndarray, wires: Sequence[Wire], judges: Iterable[Judge]) -> None:
        self._views = [(Ground(pixels, wires, extractor), svm) for extractor, svm in judges]
        self.ground = self._views[0][0]

    def along(self, lines: Sequence[np.ndarray], regions: np.ndarray) -> list[np.ndarray]:
        """The log-odds of a crown at each point of each line, from the regions that hold it."""
        odds = np.mean([svm(ground.describe(regions))[:, 0] for ground, svm in self._views], axis=0)
        return [values_at(points, regions, odds, NO_CROWN) for points in lines]
