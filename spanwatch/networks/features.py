"""A backbone with its pyramid, as a model file keeps it and as detectors use it."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.errors import SpanwatchError
from spanwatch.features.resnet_fpn import regions
from spanwatch.features.resnet_fpn.pyramid import STRIDES, Pyramid
from spanwatch.model_file import Model, named
from spanwatch.networks.backbones import FOLDER_VARIABLE, timm_backbone
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.runner import Runner, at_precision
from spanwatch.networks.store import MapStore
from spanwatch.networks.weights import arrays_of, fingerprint, loaded
from spanwatch.recipes import Recipe


class FeatureNetwork(nn.Module):
    """Images to the pyramid's four maps."""

    def __init__(self, recipe: Recipe, with_weights: bool = True) -> None:
        super().__init__()
        self.settings = recipe.network
        self.backbone = timm_backbone(self.settings, STRIDES, with_weights)
        self.pyramid = Pyramid(self.backbone.channels, self.settings.channels, recipe.pyramid)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.pyramid(self.backbone(images)))

    def layers(self, images: Tensor) -> dict[str, Tensor]:
        paths = self.pyramid.paths(self.backbone(images))
        return {f"{path}{i + 2}": m for path, maps in paths.items() for i, m in enumerate(maps)}

    def arrays(self) -> dict[str, np.ndarray]:
        """A backbone that is just the hub's stays out of the file; only its checksum goes in."""
        arrays, settings = named("pyramid", arrays_of(self.pyramid)), self.settings
        if settings.pretrained and not settings.weights and settings.frozen_stride >= STRIDES[-1]:
            return arrays | named("hub", {"checksum": divmod(fingerprint(self.backbone), 1 << 16)})
        return arrays | named("backbone", arrays_of(self.backbone))

    @classmethod
    def of(cls, model: Model) -> FeatureNetwork:
        own = model.part("backbone")
        with seeded(0):
            network = cls(model.header.recipe, not own)
        loaded(network.pyramid, model.part("pyramid"))
        if own:
            loaded(network.backbone, own)
        elif (network.arrays()["hub.checksum"] != model.arrays["hub.checksum"]).any():
            raise SpanwatchError(
                f"These weights of {network.settings.backbone} are not those that the model was "
                f"trained with; put the right file in the folder that {FOLDER_VARIABLE} names."
            )
        network.eval()
        return network


class NetworkFeatures:
    """Describes regions by the recipe's route. A `store` supplies the backbone's maps."""

    def __init__(
        self, network: FeatureNetwork, device: Device, store: MapStore | None = None
    ) -> None:
        self.network, self.width = network, len(STRIDES) * network.settings.channels
        self.run: regions.Network = (
            Runner(network, device) if store is None else _after(store, network)
        )

    def maps(self, image: np.ndarray) -> regions.Maps:
        return regions.ROUTES[self.network.settings.route](image, self.run)

    def describe(
        self, maps: regions.Maps, boxes: np.ndarray, grid: int, contexts: Sequence[float]
    ) -> np.ndarray:
        """(boxes, parts, `width`)"""
        if not len(boxes):
            return np.empty((0, len(contexts) * grid**2, self.width), np.float32)
        with torch.no_grad():
            return np.asarray(maps.pooled(boxes, grid, contexts).cpu().numpy())


def _after(store: MapStore, network: FeatureNetwork) -> regions.Network:
    device = store.runner.device
    pyramid = at_precision(copy.deepcopy(network.pyramid), device)

    def run(images: np.ndarray) -> list[Tensor]:
        with device.autocast():
            return list(pyramid(store(images)))

    return run
