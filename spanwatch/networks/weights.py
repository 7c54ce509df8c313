"""A network's weights as a model file's arrays, and batch-norm folded into them."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

_PROBE_SIDE = 128


def arrays_of(network: nn.Module) -> dict[str, np.ndarray]:
    weights = network.state_dict().items()
    return {name: w.cpu().numpy().copy() for name, w in weights if w.is_floating_point()}


def loaded(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> nn.Module:
    """Raises KeyError or ValueError if the arrays are not this network's."""
    for name, weight in network.state_dict().items():
        if weight.is_floating_point():
            weight.copy_(torch.from_numpy(arrays[name].reshape(weight.shape)))
    return network.eval()


def fingerprint(network: nn.Module) -> int:
    return zlib.crc32(b"".join(array.tobytes() for _, array in sorted(arrays_of(network).items())))


def parameter_count(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


@torch.no_grad()
def folded(network: nn.Module) -> nn.Module:
    """A copy for inference, with each batch-norm merged into the convolution that feeds it."""
    side = getattr(network, "input_side", _PROBE_SIDE)
    plain = copy.deepcopy(network).cpu().eval()
    probe = torch.linspace(0, 255, 3 * side**2).reshape(1, 3, side, side)
    names = {module: name for name, module in plain.named_modules()}
    outputs: list[tuple[nn.Module, Tensor]] = []
    pairs: dict[nn.Module, nn.Module] = {}

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            outputs[:] = [(module, output)]
        elif outputs and outputs[0][1] is inputs[0]:
            pairs[outputs.pop()[0]] = module

    watched = [m for m in names if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [module.register_forward_hook(note) for module in watched]
    before = plain(probe)
    for hook in hooks:
        hook.remove()
    for conv, norm in pairs.items():
        plain.set_submodule(names[conv], fuse_conv_bn_eval(conv, norm))
        plain.set_submodule(names[norm], getattr(norm, "act", nn.Identity()))  # timm's have one
    # Where a convolution feeds something besides its batch-norm, folding would be wrong.
    is_same = all(
        (old - new).abs().max() <= 1e-3 * old.abs().max() + 1e-5
        for old, new in zip(before, plain(probe), strict=True)
    )
    return plain if is_same else copy.deepcopy(network).eval()
