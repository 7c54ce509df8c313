"""Detectors: photos to findings."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from spanwatch.files import StrPath
from spanwatch.model_file import Model, damaged, read_model
from spanwatch.networks import check_device, require_deep

if TYPE_CHECKING:
    from spanwatch.detectors.base import Detector

# Imported on demand, so that a detector never pays for another's libraries.
_BY_METHOD = {
    "trees": "TreeDetector",
    "boxes": "BoxDetector",
    "crops": "CropDetector",
    "network": "NetworkDetector",
    "classifier": "NetworkClassifier",
    "photos": "PhotoClassifier",
}


def load_model(name_or_path: StrPath = "default", device: str = "auto") -> Detector:
    """The detector of a shipped model, by name, or of a model file."""
    check_device(device)
    model = read_model(name_or_path)
    try:
        return detector_of(model, device)
    except (KeyError, TypeError, ValueError):
        raise damaged(name_or_path) from None


def detector_of(model: Model, device: str = "auto") -> Detector:
    recipe = model.header.recipe
    if recipe.needs_torch:
        require_deep(f"A model of the recipe {recipe.name}")
    kind = getattr(import_module(f"{__name__}.{recipe.method}"), _BY_METHOD[recipe.method])
    detector: Detector = kind(model, device)
    return detector
