"""Cheng, Tian and Zheng's slimmed Inception-ResNet-v2, made from timm's."""

from __future__ import annotations

import torch
from torch import Tensor, nn

# timm's names for the modules that are slimmed. Its stem ends with the Inception block mixed_5b.
SLIMMED = {
    "stem": ("conv2d_1a", "conv2d_2a", "conv2d_2b", "conv2d_3b", "conv2d_4a", "mixed_5b"),
    "A blocks": ("repeat",),
    "reduction A": ("mixed_6a",),
    "reduction B": ("mixed_7a",),
}
_FEWEST_CHANNELS, _ROUNDS = 24, 40


class SummedBlock(nn.Module):
    """An A block in which the short branch's result is added between the long branch's two 3×3s.

    The sum has a weight a channel that starts at 0, so the block begins as the pretrained one.
    """

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block, self.share = block, nn.Parameter(torch.zeros(32))

    def forward(self, maps: Tensor) -> Tensor:
        block = self.block
        short, middle = block.branch1(maps), block.branch2[1](block.branch2[0](maps))
        added = short * self.share[:, None, None].to(short.dtype)
        middle = middle + nn.functional.pad(
            added, (0, 0, 0, 0, 0, middle.shape[1] - short.shape[1])
        )
        branches = torch.cat([block.branch0(maps), short, block.branch2[2](middle)], 1)
        return block.act(maps + block.scale * block.conv2d(branches))


def slimmed(network: nn.Module, from_weights: bool) -> nn.Module:
    """Replace the 3×3 convolutions in place; `from_weights` makes each begin close to the old."""
    for part in (name for names in SLIMMED.values() for name in names):
        for name, conv in list(network.get_submodule(part).named_modules(prefix=part)):
            if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
                network.set_submodule(name, separable(conv, from_weights))
    network.repeat = nn.Sequential(*map(SummedBlock, network.repeat))
    return network


def separable(conv: nn.Conv2d, from_weights: bool) -> nn.Sequential:
    """1×1 reduce, depthwise 3×3 and pointwise 1×1, then 1×1 restore."""
    narrow = max(conv.in_channels // 2, _FEWEST_CHANNELS)
    reduce, depthwise, pointwise, restore = layers = (
        nn.Conv2d(conv.in_channels, narrow, 1, bias=False),
        nn.Conv2d(narrow, narrow, 3, conv.stride, conv.padding, groups=narrow, bias=False),
        nn.Conv2d(narrow, narrow, 1, bias=False),
        nn.Conv2d(narrow, conv.out_channels, 1, bias=False),
    )
    if from_weights:
        with torch.no_grad():
            outputs, inputs, taps = _rank_one_terms(conv.weight.flatten(2), narrow)
            for layer, factor in ((reduce, inputs.T), (depthwise, taps.T), (restore, outputs)):
                layer.weight.copy_(factor.reshape(layer.weight.shape))
            nn.init.dirac_(pointwise.weight)
    return nn.Sequential(*layers)


def _rank_one_terms(weight: Tensor, rank: int) -> list[Tensor]:
    """The CP decomposition of (outputs, inputs, taps), by alternating least squares."""
    factors = [torch.randn(side, rank) for side in weight.shape]
    for _ in range(_ROUNDS):
        for axis in range(3):
            first, second = (factors[k] for k in range(3) if k != axis)
            gram = (first.T @ first) * (second.T @ second)
            gram += 1e-3 * gram.diagonal().mean() * torch.eye(rank)  # or terms grow and cancel
            moments = torch.einsum("abc,br,cr->ar", weight.movedim(axis, 0), first, second)
            factors[axis] = torch.linalg.solve(gram, moments.T).T
        lengths = torch.stack([factor.norm(dim=0) for factor in factors]) + 1e-12
        factors = [
            f * lengths.prod(0) ** (1 / 3) / n for f, n in zip(factors, lengths, strict=True)
        ]
    return factors
