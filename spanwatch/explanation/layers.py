"""A network's feature maps, as sheets of their liveliest channels."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.errors import SpanwatchError
from spanwatch.explanation.stages import Picture
from spanwatch.networks.devices import Device

_SHEET, _TILE = 4, 256  # channels each way, and px across each


def layer_stages(network: nn.Module, image: np.ndarray, names: Sequence[str]) -> Iterator[Picture]:
    """Any module's name will do, and for a pyramid C2, P3, N4, M5 and the like."""
    batch = Device("cpu", torch.float32).batch(image[None])
    modules, maps = dict(network.named_modules()), dict[str, Tensor]()
    convolutions = [name for name, module in modules.items() if isinstance(module, nn.Conv2d)]
    is_pyramid = hasattr(network, "layers")
    if not names and not is_pyramid:
        names = [convolutions[len(convolutions) * share // 8] for share in (0, 1, 3, 6)]

    def keep(name: str, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4:
            maps[name] = output.clone()  # an in-place activation may follow

    hooks = [
        modules[name].register_forward_hook(lambda m, i, output, name=name: keep(name, output))
        for name in names
        if name in modules
    ]
    with torch.no_grad():
        maps.update(network.layers(batch)) if is_pyramid else network(batch)
    for hook in hooks:
        hook.remove()
    for name in names or ["C2", "C4", *list(maps)[-4::2]]:
        if name not in maps:
            close = difflib.get_close_matches(name, [*maps, *convolutions], 5, 0)
            raise SpanwatchError(f"The network has no map named {name}; try {', '.join(close)}.")
        _, channels, height, width = maps[name].shape
        caption = f"{name}: the liveliest of its {channels} channels of {width}×{height}."
        yield Picture(f"layer_{name}", caption, _sheet(maps[name][0].numpy()))


def _sheet(channels: np.ndarray) -> np.ndarray:
    size = _TILE, round(_TILE * channels.shape[1] / channels.shape[2])
    tiles = np.zeros((_SHEET**2, *size[::-1]), np.uint8)
    for tile, index in zip(tiles, np.argsort(-channels.std((1, 2))), strict=False):
        scaled = cv2.normalize(channels[index], None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        tile[:-2, :-2] = cv2.resize(scaled, size, interpolation=cv2.INTER_NEAREST)[:-2, :-2]
    grey = np.block([list(row) for row in np.split(tiles, _SHEET)])
    return cv2.applyColorMap(grey, cv2.COLORMAP_VIRIDIS)[..., ::-1].copy()
