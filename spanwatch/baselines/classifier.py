"""Whole-photo classifiers: any of timm's or torchvision's, or a backbone with a position head."""

from __future__ import annotations

import safetensors.torch
import torch
import torchvision
from safetensors import SafetensorError
from torch import Tensor, nn

from spanwatch.baselines.inception import slimmed
from spanwatch.errors import SpanwatchError
from spanwatch.networks.backbones import Backbone, timm_backbone, timm_network, weights_file
from spanwatch.recipes import Network, Recipe

_TORCHVISION = "torchvision/"
_LANDMARKS = 8


class PositionHead(nn.Module):
    """Learns a few things to look for, and classifies by where in the frame each one is.

    A mean over the map, which most classifiers take, forgets just that.
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.finder = nn.Conv2d(channels, _LANDMARKS, 3, padding=1)
        self.judge = nn.Sequential(nn.Linear(4 * _LANDMARKS, 64), nn.SiLU(), nn.Linear(64, classes))

    def forward(self, maps: list[Tensor]) -> Tensor:
        heat = self.finder(maps[-1]).float()
        chances, moments = heat.flatten(2).softmax(2).view_as(heat), []
        for along in (chances.sum(2), chances.sum(3)):
            places = torch.linspace(-1, 1, along.shape[2], device=along.device)
            moments += [(along * places).sum(2), (along * places**2).sum(2) - 1 / 3]
        return self.judge(4 * torch.cat(moments, 1))


class Classifier(nn.Module):
    """Square images of the recipe's side to one output, the classes' chances."""

    def __init__(self, recipe: Recipe, classes: int, with_weights: bool) -> None:
        super().__init__()
        settings, self.input_side = recipe.network, recipe.side
        if settings.head == "position":
            self.backbone = timm_backbone(settings, (16,), with_weights)
            self.head = PositionHead(self.backbone.channels[0], classes)
            return
        if settings.backbone.startswith(_TORCHVISION):
            body = _torchvision_network(settings, classes, with_weights)
        else:
            body = timm_network(settings, with_weights, num_classes=classes)
        if settings.slim:
            body = slimmed(body, with_weights and settings.pretrained)
        self.backbone, self.head = Backbone(body, [], recipe.side), nn.Identity()

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self._logits(images).softmax(1),)

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self._logits(images), labels, label_smoothing=0.02)

    def _logits(self, images: Tensor) -> Tensor:
        output = self.head(self.backbone(images))
        return getattr(output, "logits", output).float()  # in training, some add a second answer


def _torchvision_network(settings: Network, classes: int, with_weights: bool) -> nn.Module:
    name = settings.backbone.removeprefix(_TORCHVISION)
    if name not in torchvision.models.list_models(torchvision.models):
        raise SpanwatchError(f"torchvision has no classifier {name}; correct network.backbone.")
    network = torchvision.models.get_model(name, num_classes=classes)
    if with_weights and settings.pretrained:
        own, file = network.state_dict(), weights_file(settings)
        try:
            stored = safetensors.torch.load_file(file)
            # The last layer has as many outputs as there were classes, so it starts anew.
            network.load_state_dict(
                own | {k: w for k, w in stored.items() if w.shape == own[k].shape}
            )
        except (KeyError, SafetensorError):
            raise SpanwatchError(f"{file} does not hold {name}'s weights; give another.") from None
    return network
