"""YOLOv3's building blocks and its two backbones (Redmon and Farhadi, 2018)."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from spanwatch.networks.backbones import Backbone

_UNITS = (1, 2, 8, 8, 4)  # residual units at strides 2 to 32


def conv_block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


def narrowed(channels: int, width: float) -> int:
    return max(8, round(channels * width / 8) * 8)


class Residual(nn.Module):
    """1×1 then 3×3. With `extra_1x1` the 3×3 stays narrow and a second 1×1 widens its result."""

    def __init__(self, channels: int, extra_1x1: bool = False) -> None:
        super().__init__()
        half = channels // 2
        widen = [conv_block(half, half, 3), conv_block(half, channels, 1)]
        self.branch = nn.Sequential(
            conv_block(channels, half, 1),
            *(widen if extra_1x1 else [conv_block(half, channels, 3)]),
        )
        nn.init.zeros_(self.branch[-1][1].weight)  # a deep net then starts as a shallow one

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


class SpatialPyramidPooling(nn.Module):
    """The maps beside their maxima over 5, 9 and 13 cells: four times the channels."""

    def forward(self, maps: Tensor) -> Tensor:
        pooled = [maps]
        for _ in range(3):  # each pooling of 5 widens the last by 4
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        return torch.cat(pooled, 1)


class Stages(nn.Module):
    """Stages at strides 2, 4, 8, 16 and 32; returns the maps of those at `strides`."""

    def __init__(self, stages: Sequence[nn.Module], strides: Sequence[int]) -> None:
        super().__init__()
        self.stages, self.taken = nn.ModuleList(stages), [s.bit_length() - 2 for s in strides]

    def forward(self, maps: Tensor) -> list[Tensor]:
        outputs = [maps := stage(maps) for stage in self.stages]
        return [outputs[index] for index in self.taken]


def darknet_53(strides: Sequence[int], width: float, extra_1x1: bool) -> Backbone:
    """`extra_1x1` changes the units of the stride-16 stage."""
    channels = [narrowed(32 << i, width) for i in range(6)]
    stages = [
        nn.Sequential(
            conv_block(channels[i], channels[i + 1], 3, 2),
            *(Residual(channels[i + 1], extra_1x1 and i == 3) for _ in range(count)),
        )
        for i, count in enumerate(_UNITS)
    ]
    stages[0].insert(0, conv_block(3, channels[0], 3))
    body = Stages(stages, strides)
    return Backbone(body, [channels[index + 1] for index in body.taken])


def darknet_tiny(strides: Sequence[int], width: float) -> Backbone:
    channels = [narrowed(16 << i, width) for i in range(7)]
    stages = [
        nn.Sequential(nn.MaxPool2d(2), conv_block(channels[i], channels[i + 1], 3))
        for i in range(5)
    ]
    stages[0].insert(0, conv_block(3, channels[0], 3))
    keeping_size = nn.ReplicationPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1)
    stages[-1].extend(nn.Sequential(*keeping_size, conv_block(channels[5], channels[6], 3)))
    body = Stages(stages, strides)
    return Backbone(body, [[*channels[1:5], channels[6]][index] for index in body.taken])
