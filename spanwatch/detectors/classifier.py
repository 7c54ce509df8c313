"""The whole-photo classifier that is a network from end to end."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.baselines.building import stored_network
from spanwatch.classic_cv.geometry import Wire
from spanwatch.detectors.base import Detector, prepared
from spanwatch.detectors.photos import photo_findings
from spanwatch.model_file import Model
from spanwatch.networks.devices import Device
from spanwatch.networks.runner import Runner
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding


class NetworkClassifier(Detector):
    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.network = stored_network(model)
        self.run = Runner(self.network, Device.named(device))

    def network_input(self, photo: Photo) -> np.ndarray:
        return squared(photo.pixels, self.recipe)

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        chances = self.run(self.network_input(photo)[None])[0][0].cpu().numpy()
        return [], photo_findings(chances, self.classes, photo, threshold)


def squared(pixels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Stretched, not cropped or padded, so that everything keeps its place in the frame."""
    return cv2.resize(prepared(pixels, recipe), (recipe.side, recipe.side))
