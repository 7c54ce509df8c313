"""Detectors: photos to findings."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from spanwatch.files import StrPath
from spanwatch.model_file import Model, damaged, read_model

if TYPE_CHECKING:
    from spanwatch.detectors.base import Detector

# Imported on demand, so that a detector never pays for another's libraries.
_BY_TASK = {"trees": "TreeDetector", "boxes": "BoxDetector", "photos": "PhotoClassifier"}


def load_model(name_or_path: StrPath = "default") -> Detector:
    """The detector of a shipped model, by name, or of a model file."""
    model = read_model(name_or_path)
    try:
        return detector_of(model)
    except (KeyError, TypeError, ValueError):
        raise damaged(name_or_path) from None


def detector_of(model: Model) -> Detector:
    task = model.header.recipe.task
    name = _BY_TASK[task]
    detector: Detector = getattr(import_module(f"{__name__}.{task}"), name)(model)
    return detector
