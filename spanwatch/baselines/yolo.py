"""One YOLOv3. Each published variant is a choice of the recipe's options."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from spanwatch.baselines.anchors import coco_anchors
from spanwatch.baselines.darknet import (
    SpatialPyramidPooling,
    conv_block,
    darknet_53,
    darknet_tiny,
    narrowed,
)
from spanwatch.baselines.yolo_loss import Targets, cell_boxes, yolo_loss
from spanwatch.networks.backbones import Backbone, timm_backbone
from spanwatch.recipes import Recipe

ANCHORS = 3  # a scale
_PRIOR = -6.0  # log-odds of an object at the start, or the background would swamp the first steps


class Scale(nn.Module):
    """One scale of the neck, with its prediction head."""

    def __init__(self, inputs: int, width: int, depth: int, spp: bool, outputs: int) -> None:
        super().__init__()
        sizes = [inputs, *(2 * width if i % 2 else width for i in range(depth))]
        layers = [conv_block(a, b, 3 if i % 2 else 1) for i, (a, b) in enumerate(pairwise(sizes))]
        if spp:
            layers[3:3] = [SpatialPyramidPooling(), conv_block(4 * width, width, 1)]
        self.body, self.channels = nn.Sequential(*layers), sizes[-1]
        self.head = nn.Sequential(
            conv_block(self.channels, 2 * width, 3), nn.Conv2d(2 * width, ANCHORS * outputs, 1)
        )
        with torch.no_grad():
            self.head[-1].weight.mul_(0.1)
            self.head[-1].bias.zero_().view(ANCHORS, -1)[:, 4] = _PRIOR


class Yolo(nn.Module):
    def __init__(self, recipe: Recipe, classes: int, with_weights: bool) -> None:
        super().__init__()
        self.options = options = recipe.yolo
        self.backbone = _backbone(recipe, with_weights)
        anchors = torch.tensor(coco_anchors(len(options.strides), recipe.side), dtype=torch.float32)
        self.register_buffer("anchors", anchors)
        self.scales, self.routes = nn.ModuleList(), nn.ModuleList()
        for stride, inputs in zip(options.strides[::-1], self.backbone.channels[::-1], strict=True):
            is_top, is_tiny = not self.scales, options.neck == "tiny"
            width = narrowed(stride * (8 if is_tiny else 16), recipe.network.width)
            if not is_top:
                self.routes.append(conv_block(self.scales[-1].channels, width, 1))
            depth, inputs = int(is_top) if is_tiny else 5, inputs + width * (not is_top)
            self.scales.append(Scale(inputs, width, depth, options.spp and is_top, 5 + classes))

    def raw(self, images: Tensor) -> list[Tensor]:
        """(N, anchor, row, column, x y w h objectness classes...) for each stride, finest first."""
        outputs, above = list[Tensor](), None
        for i, maps in enumerate(reversed(self.backbone(images))):
            if above is not None:
                zoom = self.options.strides[-i] // self.options.strides[-i - 1]
                routed = nn.functional.interpolate(self.routes[i - 1](above), scale_factor=zoom)
                maps = torch.cat([routed.to(maps.dtype), maps], 1)
            above = self.scales[i].body(maps)
            output = self.scales[i].head(above).float().unflatten(1, (ANCHORS, -1))
            outputs.insert(0, output.permute(0, 1, 3, 4, 2))
        return outputs

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Every box with its chances, before non-maximum suppression."""
        boxes, chances = [], []
        for raw, stride, anchors in zip(
            self.raw(images), self.options.strides, self.anchors.split(ANCHORS), strict=True
        ):
            boxes.append(cell_boxes(raw, stride, anchors, self.options).flatten(1, 3))
            chances.append((raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()).flatten(1, 3))
        return torch.cat(boxes, 1), torch.cat(chances, 1)

    def loss(self, images: Tensor, targets: Sequence[Targets]) -> Tensor:
        return yolo_loss(self.raw(images), self.anchors, targets, self.options)


def _backbone(recipe: Recipe, with_weights: bool) -> Backbone:
    network, options = recipe.network, recipe.yolo
    if network.backbone == "darknet-53":
        backbone = darknet_53(options.strides, network.width, options.extra_1x1)
    elif network.backbone == "darknet-tiny":
        backbone = darknet_tiny(options.strides, network.width)
    else:
        backbone = timm_backbone(network, options.strides, with_weights)
    for layer, stride in backbone.convolutions_by_stride().items() if options.dilated else ():
        is_plain = isinstance(layer, nn.Conv2d) and layer.stride == layer.padding == (1, 1)
        if stride == 16 and is_plain:
            layer.dilation = layer.padding = (2, 2)
    return backbone
