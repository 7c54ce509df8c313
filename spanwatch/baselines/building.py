"""From a recipe to its end-to-end network."""

from __future__ import annotations

from torch import nn

from spanwatch.baselines.classifier import Classifier
from spanwatch.baselines.torchvision_detectors import TorchvisionDetector
from spanwatch.baselines.yolo import Yolo
from spanwatch.model_file import Model
from spanwatch.networks.devices import seeded
from spanwatch.networks.weights import loaded
from spanwatch.recipes import Recipe

BOXED_KINDS = ["covering", "crossing"]  # what a box round a tree on a wire can be


def built(recipe: Recipe, classes: list[str], with_weights: bool = True) -> nn.Module:
    """Without `with_weights` nothing is downloaded: it is the shape for a model file to fill."""
    kind = {"yolo": Yolo, "classifier": Classifier}.get(recipe.detector, TorchvisionDetector)
    return kind(recipe, len(classes), with_weights)


def network_classes(model: Model) -> list[str]:
    return BOXED_KINDS if model.header.recipe.task == "trees" else model.header.classes


def stored_network(model: Model) -> nn.Module:
    with seeded(0):
        network = built(model.header.recipe, network_classes(model), False)
    return loaded(network, model.part("network"))
