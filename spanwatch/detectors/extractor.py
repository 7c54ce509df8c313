"""A recipe's features, handcrafted or from a network or both, for the regions of an image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from spanwatch.features.handcrafted import FEATURES, FeatureMaps
from spanwatch.model_file import Model
from spanwatch.recipes import Recipe

if TYPE_CHECKING:
    from spanwatch.networks.features import NetworkFeatures


@dataclass(frozen=True)
class Extractor:
    recipe: Recipe
    deep: NetworkFeatures | None = None

    @classmethod
    def of(cls, model: Model, device: str) -> Extractor:
        if not model.header.recipe.pyramid:
            return cls(model.header.recipe)
        from spanwatch.networks.devices import Device
        from spanwatch.networks.features import FeatureNetwork, NetworkFeatures

        deep = NetworkFeatures(FeatureNetwork.of(model), Device.named(device))
        return cls(model.header.recipe, deep)

    def arrays(self) -> dict[str, np.ndarray]:
        """What it learned, for the model file."""
        return self.deep.network.arrays() if self.deep else {}


class RegionMaps:
    """What all regions of one image share."""

    def __init__(self, image: np.ndarray, extractor: Extractor) -> None:
        names = [name for name in extractor.recipe.features if name in FEATURES]
        self.recipe, self._deep = extractor.recipe, extractor.deep
        self._handcrafted = FeatureMaps(image, names) if names else None
        self._maps = self._deep.maps(image) if self._deep else None

    def describe(
        self, boxes: np.ndarray, grid: int | None = None, contexts: Sequence[float] | None = None
    ) -> np.ndarray:
        """One row a box: part after part, each with the network's features first."""
        grid, contexts = grid or self.recipe.grid, contexts or self.recipe.contexts
        parts, blocks = len(contexts) * grid**2, []
        if self._deep and self._maps:
            blocks.append(self._deep.describe(self._maps, boxes, grid, contexts))
        if self._handcrafted:
            rows = self._handcrafted.describe(boxes, grid, contexts)
            blocks.append(rows.reshape(len(boxes), parts, rows.shape[1] // parts))
        joined = np.concatenate(blocks, 2)
        return joined.reshape(len(boxes), parts * joined.shape[2])
