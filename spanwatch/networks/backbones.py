"""timm's networks, with pretrained weights from the hub or from a file."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from spanwatch.errors import SpanwatchError
from spanwatch.recipes import Network

FOLDER_VARIABLE = "SPANWATCH_BACKBONES"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Backbone(nn.Module):
    """A network that takes RGB values of 0 to 255, and gives maps of `channels` channels."""

    def __init__(self, body: nn.Module, channels: Sequence[int], side: int = 128) -> None:
        super().__init__()
        self.body, self.channels, self.input_side = body, list(channels), side
        settings = getattr(body, "pretrained_cfg", _IMAGENET)
        for name in ("mean", "std"):
            values = 255 * torch.tensor(settings[name]).reshape(1, 3, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, images: Tensor) -> Any:
        return self.body((images - self.mean) / self.std)

    @torch.no_grad()
    def convolutions_by_stride(self) -> dict[nn.Module, int]:
        """Each convolution and batch-norm, with the stride of its output."""
        side, strides, was_training = self.input_side, {}, self.training
        hooks = [
            module.register_forward_hook(
                lambda m, _, output: strides.update(
                    {m: 1 << round(math.log2(side / output.shape[-1]))}
                )
            )
            for module in self.modules()
            if isinstance(module, nn.Conv2d | nn.BatchNorm2d)
        ]
        self.eval()(self.mean.expand(1, 3, side, side))
        self.train(was_training)
        for hook in hooks:
            hook.remove()
        return strides

    def freeze(self, stride: int) -> None:
        """Stop the layers down to this stride from learning."""
        for module, own in self.convolutions_by_stride().items() if stride else ():
            module.requires_grad_(own > stride)


class TransformerBackbone(Backbone):
    """A plain vision transformer has one resolution, so late blocks are resampled to `strides`."""

    def __init__(self, body: Any, strides: Sequence[int]) -> None:
        super().__init__(body, [body.embed_dim] * len(strides))
        # The last block serves the pretraining's own task, and tells textures apart less well.
        last = len(body.blocks) - 1
        self.strides, self.blocks = list(strides), list(range(last - len(strides), last))
        body.prune_intermediate_layers(self.blocks)

    def forward(self, images: Tensor) -> list[Tensor]:
        size, patch = images.shape[-2:], self.body.patch_embed.patch_size
        fitting = [max(1, round(length / n)) * n for length, n in zip(size, patch, strict=True)]
        plain = functional.interpolate((images - self.mean) / self.std, fitting, mode="bilinear")
        maps = self.body.forward_intermediates(
            plain, self.blocks, norm=True, intermediates_only=True
        )
        return [
            functional.interpolate(
                level,
                [-(-length // stride) for length in size],
                mode="nearest-exact" if stride < patch[0] else "area",
            )
            for level, stride in zip(maps, self.strides, strict=True)
        ]

    def freeze(self, stride: int) -> None:
        self.requires_grad_(stride < self.body.patch_embed.patch_size[0])


def timm_backbone(settings: Network, strides: Sequence[int], with_weights: bool) -> Backbone:
    """Without `with_weights` it is only the shape, for a model file's arrays to fill."""
    if settings.backbone.startswith("vit_"):
        body = timm_network(settings, with_weights, dynamic_img_size=True, num_classes=0)
        return TransformerBackbone(body, strides)
    with torch.device("meta"):
        offered = timm_network(settings, False, features_only=True).feature_info
    reductions = [level["reduction"] for level in offered.info]
    if not set(strides) <= set(reductions):
        raise SpanwatchError(
            f"The backbone {settings.backbone} has no maps at strides {list(strides)}; use another."
        )
    indices = [len(reductions) - 1 - reductions[::-1].index(stride) for stride in strides]
    body = timm_network(settings, with_weights, features_only=True, out_indices=indices)
    return Backbone(body, body.feature_info.channels())


def timm_network(settings: Network, with_weights: bool, **options: Any) -> nn.Module:
    name = settings.backbone
    if not timm.is_model(name):
        raise SpanwatchError(f"timm has no network named {name}; correct network.backbone.")
    file = weights_file(settings) if with_weights and settings.pretrained else None
    try:
        overlay = {"file": str(file), "custom_load": False} if file else None
        return timm.create_model(name, bool(file), pretrained_cfg_overlay=overlay, **options)
    except (RuntimeError, SafetensorError, TypeError) as error:
        cause = f"{file} does not hold its weights" if file else str(error).partition("\n")[0]
        raise SpanwatchError(f"Cannot build {name} ({cause}); correct the recipe.") from None


def weights_file(settings: Network) -> Path:
    """The recipe's file, or one in the offline folder, or the hub's, downloaded once."""
    name, folder = settings.backbone, os.environ.get(FOLDER_VARIABLE)
    if settings.weights or folder:
        file = Path(settings.weights or Path(folder or "", f"{name}.safetensors"))
        if file.suffix != ".safetensors" or not file.is_file():
            raise SpanwatchError(
                f"There is no safetensors file {file}; put {name}'s weights there."
            )
        return file
    try:
        known = timm.get_pretrained_cfg(name)
    except RuntimeError:  # no such tag
        known = None
    if not (known and known.hf_hub_id):
        raise SpanwatchError(
            f"The hub has no weights for {name}; give a safetensors file as network.weights, or "
            "set network.pretrained = false."
        )
    cached = huggingface_hub.try_to_load_from_cache(known.hf_hub_id, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(known.hf_hub_id, "model.safetensors"))
    except Exception:  # the hub's client has a dozen, from two HTTP libraries
        raise SpanwatchError(
            f"Cannot download {known.hf_hub_id} from Hugging Face; connect once, or save its "
            f"model.safetensors as {name}.safetensors in a folder and set {FOLDER_VARIABLE} to it."
        ) from None
