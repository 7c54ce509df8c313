"""The feature pyramid (Lin et al., 2017), and Si, Tang and Zhao's improved one."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDES = (4, 8, 16, 32)
_FADE = 0.5  # coarser levels start this much fainter, or the top-down sums would drown the fine


class Pyramid(nn.Module):
    """A backbone's C2 to C5 to four maps of `channels` each, finest first.

    `kind` "resnet50" only narrows each level, with a 1×1 convolution. "fpn" adds the top-down path
    (P2 to P5). "improved_fpn" then goes bottom-up (N2 to N5) and top-down again (M2 to M5).
    """

    def __init__(self, inputs: Sequence[int], channels: int = 256, kind: str = "improved_fpn"):
        super().__init__()

        def convolutions(count: int, stride: int = 1) -> nn.ModuleList:
            return nn.ModuleList(nn.Conv2d(channels, channels, 3, stride, 1) for _ in range(count))

        self.kind = kind
        self.lateral = nn.ModuleList(nn.Conv2d(count, channels, 1) for count in inputs)
        if kind != "resnet50":
            self.to_p = convolutions(4)
        if kind == "improved_fpn":
            self.shrink, self.to_n, self.to_m = convolutions(3, 2), convolutions(3), convolutions(3)
            self.to_m5 = nn.Conv2d(channels, channels, 1)

    def forward(self, c: Sequence[Tensor]) -> list[Tensor]:
        return list(self.paths(c).values())[-1]

    def paths(self, c: Sequence[Tensor]) -> dict[str, list[Tensor]]:
        """The four maps of each path, by its letter, in the order in which they are computed."""
        lateral = [conv(level) for conv, level in zip(self.lateral, c, strict=True)]
        paths = {"C": list(c), "L": lateral}
        if self.kind == "resnet50":
            return paths
        summed = [lateral[-1]]
        for level in lateral[-2::-1]:
            summed.insert(0, level + _enlarged(summed[0], level))
        p = paths["P"] = [conv(level) for conv, level in zip(self.to_p, summed, strict=True)]
        if self.kind == "fpn":
            return paths
        n = paths["N"] = [p[0]]
        for shrink, conv, level in zip(self.shrink, self.to_n, p[1:], strict=True):
            n.append(conv(level + shrink(n[-1]).relu()))
        m = paths["M"] = [self.to_m5(n[-1])]
        for conv, level in zip(self.to_m, n[-2::-1], strict=True):
            m.insert(0, conv(level + _enlarged(m[0], level)))
        return paths

    @torch.no_grad()
    def start_from(self, samples: Sequence[Tensor]) -> None:
        """Begin by passing on the principal components of each level's samples, (N, channels).

        Random weights would scramble the backbone's features, and take long to unlearn that.
        """
        for level, (conv, rows) in enumerate(zip(self.lateral, samples, strict=True)):
            spreads, axes = torch.linalg.eigh(torch.cov(rows.T))
            count = min(conv.out_channels, len(spreads))
            leading = axes.flip(1)[:, :count].T / (spreads[-count:].mean() + 1e-8).sqrt()
            # Mixed, so that scaling each feature alike does not blow up the faint components.
            leading = nn.init.orthogonal_(leading.new_empty(count, count)) @ leading * _FADE**level
            conv.weight[:count, :, 0, 0], conv.bias[:count] = leading, -leading @ rows.mean(0)
        for name, conv in self.named_modules():
            if isinstance(conv, nn.Conv2d) and not name.startswith("lateral"):
                passing = {"to_p": 1, "shrink": 0, "to_n": _FADE}.get(name.partition(".")[0], 1)
                conv.weight.copy_(0.1 * conv.weight + passing * nn.init.dirac_(conv.weight.clone()))
                conv.bias.zero_()


def _enlarged(coarse: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(coarse, size=like.shape[-2:]).to(like.dtype)
