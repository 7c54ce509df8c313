"""torchvision's SSD300, RetinaNet, Faster R-CNN and Mask R-CNN, on a timm backbone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool, LastLevelP6P7

from spanwatch.baselines.darknet import conv_block, narrowed
from spanwatch.baselines.yolo_loss import Targets
from spanwatch.networks.backbones import timm_backbone
from spanwatch.recipes import Recipe

_DETECTIONS, _LOWEST = 100, 0.001
_SSD_RATIOS = [[2], [2, 3], [2, 3], [2, 3], [2], [2]]
_STRIDES = {"ssd300": (8, 16, 32), "retinanet": (8, 16, 32)}


class Maps(nn.Module):
    """The backbone, then a pyramid or SSD's further stages."""

    def __init__(self, recipe: Recipe, with_weights: bool) -> None:
        super().__init__()
        strides = _STRIDES.get(recipe.detector, (4, 8, 16, 32))
        self.backbone = timm_backbone(recipe.network, strides, with_weights)
        inputs, width = self.backbone.channels, narrowed(256, recipe.network.width)
        self.further, self.pyramid, self.out_channels = nn.ModuleList(), None, width
        if recipe.detector == "ssd300":
            for count in (inputs[-1], width, width):
                steps = conv_block(count, width // 2, 1), conv_block(width // 2, width, 3, 2)
                self.further.append(nn.Sequential(*steps))
            self.out_channels = [*inputs, width, width, width]  # type: ignore[assignment]
        else:
            top = LastLevelP6P7(width, width) if len(strides) == 3 else LastLevelMaxPool()
            self.pyramid = FeaturePyramidNetwork(inputs, width, top)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = list(self.backbone(images))
        for stage in self.further:
            maps.append(stage(maps[-1]))
        named = {str(index): level for index, level in enumerate(maps)}
        return dict(_in_float(self.pyramid(named) if self.pyramid else named))


class AsGiven(GeneralizedRCNNTransform):
    """The images arrive at the size that is wanted."""

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


class TorchvisionDetector(nn.Module):
    """Gives them YOLO's interface. For "mask-rcnn-svm" each box's features are a third output."""

    def __init__(self, recipe: Recipe, classes: int, with_weights: bool) -> None:
        super().__init__()
        self.kind, self.classes = recipe.detector, classes
        self.model = _built(recipe, Maps(recipe, with_weights), classes + 1)
        # Under autocast the heads answer in half precision, too coarse for coordinates.
        for name, module in self.model.named_modules():
            if name in ("head", "rpn.head", "roi_heads.box_predictor", "roi_heads.mask_predictor"):
                module.register_forward_hook(lambda module, inputs, output: _in_float(output))

    @property
    def backbone(self) -> nn.Module:
        return self.model.backbone.backbone

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if "rcnn" in self.kind:
            return self._two_stage(images)
        return self._padded(*zip(*(_parts(each) for each in self.model(list(images))), strict=True))

    def describe(self, images: Tensor, boxes: Tensor) -> Tensor:
        """The box head's features (N, B, F) of boxes (N, B, 4)."""
        return self._described(self.model.backbone(images), images, boxes)

    def loss(self, images: Tensor, targets: Sequence[Targets]) -> Tensor:
        wanted = [
            {"boxes": t.boxes, "labels": t.labels + 1}
            | ({} if t.masks is None else {"masks": t.masks})
            for t in targets
        ]
        return sum(self.model(list(images), wanted).values())

    def _two_stage(self, images: Tensor) -> tuple[Tensor, ...]:
        """Stops before the masks, which nothing here reads."""
        heads, listed = self.model.roi_heads, self.model.transform(list(images))[0]
        maps, sizes = self.model.backbone(listed.tensors), listed.image_sizes
        proposals = self.model.rpn(listed, maps)[0]
        guesses = heads.box_predictor(heads.box_head(heads.box_roi_pool(maps, proposals, sizes)))
        boxes, chances = self._padded(*heads.postprocess_detections(*guesses, proposals, sizes))
        if self.kind != "mask-rcnn-svm":
            return boxes, chances
        return boxes, chances, self._described(maps, images, boxes)

    def _described(self, maps: dict[str, Tensor], images: Tensor, boxes: Tensor) -> Tensor:
        heads, sizes = self.model.roi_heads, [images.shape[-2:]] * len(images)
        rows = heads.box_head(heads.box_roi_pool(maps, list(boxes), sizes))
        return rows.float().unflatten(0, boxes.shape[:2])

    def _padded(
        self, boxes: Sequence[Tensor], scores: Sequence[Tensor], labels: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        chances = [
            functional.one_hot(own, self.classes + 1)[:, 1:] * score[:, None]
            for own, score in zip(labels, scores, strict=True)
        ]
        padded = (
            torch.stack([functional.pad(rows, (0, 0, 0, _DETECTIONS - len(rows))) for rows in part])
            for part in (boxes, chances)
        )
        return next(padded), next(padded)


def _built(recipe: Recipe, maps: Maps, classes: int) -> nn.Module:
    as_given = {"image_mean": [0] * 3, "image_std": [1] * 3}  # the backbone normalises
    limits = {"score_thresh": _LOWEST, "detections_per_img": _DETECTIONS}
    if recipe.detector == "ssd300":
        boxes = DefaultBoxGenerator(_SSD_RATIOS)
        return detection.ssd.SSD(maps, boxes, (300, 300), classes, **as_given, **limits)
    if recipe.detector == "retinanet":
        model = detection.RetinaNet(maps, classes, **limits)
        # torchvision's small starting weights would let nothing through a narrowed head.
        for layer in (layer for head in model.head.children() for layer in head.conv.modules()):
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    else:
        width, share = maps.out_channels, min(recipe.network.width, 1)
        options = {f"box_{key}": value for key, value in limits.items()} | {
            "rpn_post_nms_top_n_test": round(1000 * share),
            "box_batch_size_per_image": round(512 * share),
            "box_head": TwoMLPHead(49 * width, 4 * width),
            "box_predictor": FastRCNNPredictor(4 * width, classes),
        }
        if recipe.detector == "faster-rcnn":
            model = detection.FasterRCNN(maps, **options)
        else:
            options["mask_head"] = MaskRCNNHeads(width, [width] * 4, 1)
            options["mask_predictor"] = MaskRCNNPredictor(width, width, classes)
            model = detection.MaskRCNN(maps, **options)
    model.transform = AsGiven(recipe.side, recipe.side, **as_given)
    return model


def _parts(found: dict[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    return found["boxes"], found["scores"], found["labels"]


def _in_float(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _in_float(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_in_float, value))
    return value.float()
