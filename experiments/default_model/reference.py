"""The reference photos with their labels in the form that training needs."""

from __future__ import annotations

import csv
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

FOLDS = 5
DJI_FOLD = 2  # the four photos overlap, so they are left out together
BORDER = 8  # px; some outlines stop this short of the frame
# The Norwegian polygons were drawn with a margin round each wire.
_TRUE_WIDTH_SHARE = {"norway": 0.65}
_WIDEST_OUTLINE = 40


@dataclass(frozen=True)
class Reference:
    """One labelled photo."""

    path: Path
    fold: int

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def family(self) -> str:
        return self.name.split("_")[0]

    def labels(self) -> list[dict[str, Any]]:
        file = self.path.parents[1] / "labels" / f"{self.name}.json"
        return list(json.loads(file.read_bytes())["shapes"])

    def shapes(self, label: str) -> list[np.ndarray]:
        return [np.array(shape["points"]) for shape in self.labels() if shape["label"] == label]

    def outlines(self) -> np.ndarray:
        """The mask of the wires' edges, two a wire."""
        return np.array(Image.open(self.path.parents[1] / "edges" / f"{self.name}.png")) > 0

    def mask(self, label: str, shape: tuple[int, ...], scale: float = 1.0) -> np.ndarray:
        """The label's polygons filled, in an image `scale` times the photo's size."""
        return _fill([points * scale for points in self.shapes(label)], shape)

    def centre_points(self, shape: tuple[int, ...]) -> np.ndarray:
        """Points on the wires' centre lines: rows of (x, y, direction x, direction y, width)."""
        if polygons := self.shapes("wire"):
            bodies = [_fill([points], shape) for points in polygons]
        elif self.family != "DJI":
            bodies = _bodies_between(self.outlines())
        else:
            bodies = []
        points = np.concatenate([np.empty((0, 5)), *map(_centre_line, bodies)])
        points[:, 4] *= _TRUE_WIDTH_SHARE.get(self.family, 1.0)
        return points


def load_references(data: Path) -> list[Reference]:
    """The `lines` and `dji` photos: all that the shipped model may train on."""
    folds = read_folds(data)
    lines = [Reference(path, folds[path.stem]) for path in sorted(data.glob("lines/images/*"))]
    return lines + [Reference(path, DJI_FOLD) for path in sorted(data.glob("dji/images/*"))]


@cache
def read_folds(data: Path) -> dict[str, int]:
    with (data / "folds.csv").open(newline="") as file:
        return {row["photo"]: int(row["fold"]) for row in csv.DictReader(file)}


def _fill(polygons: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    canvas = np.zeros(shape[:2], np.uint8)
    for points in polygons:
        cv2.fillPoly(canvas, [np.rint(points).astype(np.int32)], 1)
    return canvas > 0


def _bodies_between(outlines: np.ndarray) -> list[np.ndarray]:
    """Wires from their outlines: going in from open ground, every second region is one."""
    free = (~outlines[BORDER:-BORDER, BORDER:-BORDER]).astype(np.uint8)
    count, regions = cv2.connectedComponents(free, connectivity=4)
    radius = cv2.distanceTransform(free, cv2.DIST_L2, 3)
    masks = [(regions == i).astype(np.uint8) for i in range(1, count)]
    thin = [mask for mask in masks if radius[mask > 0].max() <= _WIDEST_OUTLINE / 2]
    reached = free - sum(thin, np.zeros_like(free))
    bodies, inside = [], True
    while thin:
        near = cv2.dilate(reached, np.ones((5, 5), np.uint8))
        touches = [(mask & near).sum() >= min(20, mask.sum()) for mask in thin]
        if not any(touches):
            break
        layer = [mask for mask, touch in zip(thin, touches, strict=True) if touch]
        thin = [mask for mask, touch in zip(thin, touches, strict=True) if not touch]
        bodies += layer if inside else []
        reached, inside = sum(layer, reached), not inside
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return [np.pad(cv2.dilate(body, cross), BORDER) > 0 for body in bodies]


def _centre_line(body: np.ndarray) -> np.ndarray:
    x0, y0, width, height = cv2.boundingRect(body.astype(np.uint8))
    crop = np.pad(body[y0 : y0 + height, x0 : x0 + width], 1)
    skeleton = skeletonize(crop)
    points = np.argwhere(skeleton)[:, ::-1].astype(float)
    if len(points) < 20:
        return np.empty((0, 5))
    widths = 2 * cv2.distanceTransform(crop.astype(np.uint8), cv2.DIST_L2, 5)[skeleton] - 1
    tree = KDTree(points)
    wide = tree.query(points, min(41, len(points)))[1]
    spread = points[wide] - points[wide].mean(1, keepdims=True)
    direction = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread)[1][:, :, 1]
    centres = points[wide[:, :5]].mean(1) + np.array([x0 - 1, y0 - 1])
    return np.column_stack([centres, direction, np.median(widths[wide], axis=1)])
