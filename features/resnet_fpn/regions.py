"""The two routes from regions to network features: one pass a photo, or one pass a region."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import roi_align

from spanwatch.classic_cv import boxes as geometry
from spanwatch.classic_cv.tiles import tile_grid
from spanwatch.features.resnet_fpn.pyramid import STRIDES

# RGB uint8 images (N, H, W, 3) to a map (N, C, H / stride, W / stride) for each of STRIDES.
Network = Callable[[np.ndarray], Sequence[Tensor]]
CROP = 224
_CROPS_AT_ONCE = 256
_WHOLE = 1024  # px; an image up to this long goes through the network in one piece
_TILE, _MARGIN = 384, 64
_SPAN = 3  # a box is pooled at the resolution where it is this many cells across, or up to twice


class PhotoMaps:
    """Runs the network once and pools every region with RoIAlign.

    A large image is run in tiles, and only those that some region needs.
    """

    def __init__(self, image: np.ndarray, network: Network) -> None:
        self.network, self.size = network, image.shape[1::-1]
        below, right = (-side % STRIDES[-1] for side in image.shape[:2])
        self.image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT)
        side = _WHOLE if max(self.image.shape) <= _WHOLE else _TILE
        self.waiting = tile_grid(self.image.shape[1], self.image.shape[0], side)
        self.levels: list[Tensor] = []

    def pooled(self, boxes: np.ndarray, grid: int, contexts: Sequence[float]) -> Tensor:
        """(boxes, parts, 4 × channels): each part's mean on each level."""
        parts = _inside(geometry.box_parts(boxes, grid, contexts), *self.size)
        centres, sizes = geometry.centres_and_sizes(parts)
        reach = geometry.boxes_around(centres, 1.5 * sizes + STRIDES[-1])  # as far as samples blend
        needed = geometry.intersections(self.waiting, reach).any(1)
        for tile in self.waiting[needed]:
            self._run(tile)
        self.waiting = self.waiting[~needed]
        rows = _aligned(self.levels, np.column_stack([np.zeros(len(parts)), parts]))
        return rows.unflatten(0, (len(boxes), -1))

    def _run(self, tile: np.ndarray) -> None:
        height, width = self.image.shape[:2]
        x0, y0, x1, y1 = geometry.clipped(tile + _MARGIN * np.array([-1, -1, 1, 1]), width, height)
        maps = self.network(self.image[None, y0:y1, x0:x1])
        if tuple(tile) == (0, 0, width, height):
            self.levels = [level.float().contiguous() for level in maps]
            return
        self.levels = self.levels or [
            torch.zeros(1, level.shape[1], height // stride, width // stride, device=level.device)
            for level, stride in zip(maps, STRIDES, strict=True)
        ]
        for whole, level, stride in zip(self.levels, maps, STRIDES, strict=True):
            (a, b, c, d), (e, f, g, h) = tile // stride, (tile - (x0, y0, x0, y0)) // stride
            whole[..., b:d, a:c] = level[..., f:h, e:g]


class CropMaps:
    """Warps each region to 224×224 and runs the network on it, as R-CNN does."""

    def __init__(self, image: np.ndarray, network: Network) -> None:
        self.image, self.network = image, network

    def pooled(self, boxes: np.ndarray, grid: int, contexts: Sequence[float]) -> Tensor:
        """(boxes, parts, 4 × channels): each part's mean on each level."""
        windows = _inside(geometry.box_parts(boxes, 1, contexts), *self.image.shape[1::-1])
        rows = []
        for start in range(0, len(windows), _CROPS_AT_ONCE):
            crops = np.stack([self._crop(w) for w in windows[start : start + _CROPS_AT_ONCE]])
            means = [functional.adaptive_avg_pool2d(m, grid).float() for m in self.network(crops)]
            rows.append(torch.cat(means, 1).flatten(2).transpose(1, 2))
        return torch.cat(rows).reshape(len(boxes), len(contexts) * grid**2, -1)

    def _crop(self, window: np.ndarray) -> np.ndarray:
        x0, y0, x1, y1 = np.rint(window).astype(int)
        return cv2.resize(self.image[y0:y1, x0:x1], (CROP, CROP), interpolation=cv2.INTER_AREA)


Maps = PhotoMaps | CropMaps
ROUTES: dict[str, Callable[[np.ndarray, Network], Maps]] = {"photo": PhotoMaps, "crops": CropMaps}


def _inside(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    """The boxes cut to the frame, keeping at least 2 px each way."""
    low = np.clip(boxes[:, :2], 0, (width - 2, height - 2))
    return np.hstack([low, np.clip(boxes[:, 2:], low + 2, (width, height))])


def _aligned(levels: Sequence[Tensor], rois: np.ndarray) -> Tensor:
    """RoIAlign to one bin. Large boxes read a shrunk map, so that any box costs the same."""
    steps = np.log2(np.sqrt(geometry.areas(rois[:, 1:])) / _SPAN / STRIDES[0]).astype(int)
    boxes, columns = torch.from_numpy(rois).to(levels[0]), []
    for index, level in enumerate(levels):
        halvings = np.maximum(steps - index, 0)
        rows = level.new_empty(len(rois), level.shape[1])
        for count in range(halvings.max() + 1):
            if len(chosen := np.flatnonzero(halvings == count)):
                scale = 1 / (STRIDES[index] << count)
                rows[chosen] = roi_align(level, boxes[chosen], 1, scale, aligned=True).flatten(1)
            if count < halvings.max():
                level = functional.avg_pool2d(level, 2, ceil_mode=True)
        columns.append(rows)
    return torch.cat(columns, 1)
