"""Labelme JSON: one file a photo."""

from __future__ import annotations

import base64
import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from spanwatch.classic_cv.boxes import bounding_box
from spanwatch.errors import UnreadableError
from spanwatch.labels.dataset import Kind, Sample, Shape, class_name, make_shape

_KINDS: dict[str, Kind] = {
    "rectangle": "box",
    "polygon": "polygon",
    "rotation": "polygon",
    "oriented_rectangle": "polygon",
    "line": "line",
    "linestrip": "line",
    "point": "point",
    "points": "point",
}


def read_labelme(content: dict[str, Any]) -> Sample:
    return Sample(
        str(content.get("imagePath") or ""),
        int(content.get("imageWidth") or 0),
        int(content.get("imageHeight") or 0),
        shapes=[_shape(item) for item in content["shapes"]],
        embedded=bool(content.get("imageData")),
    )


def labelme_json(image_name: str, width: int, height: int, shapes: list[Shape]) -> dict[str, Any]:
    kinds = {"box": "rectangle", "polygon": "polygon", "line": "linestrip", "point": "point"}
    items = [
        {
            "label": shape.label,
            "points": (shape.box.reshape(2, 2) if shape.kind == "box" else shape.points).tolist(),
            "group_id": None,
            "shape_type": kinds[shape.kind],
            "flags": {},
        }
        for shape in shapes
    ]
    return {
        "version": "5.4.1",
        "flags": {},
        "shapes": items,
        "imagePath": image_name,
        "imageData": None,
        "imageHeight": height,
        "imageWidth": width,
    }


def _shape(item: dict[str, Any]) -> Shape:
    kind, points = class_name(item.get("shape_type") or "polygon"), np.array(item["points"], float)
    if kind == "circle":
        turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        rim = np.hypot(*(points[1] - points[0])) * np.column_stack([np.cos(turn), np.sin(turn)])
        return make_shape(item["label"], "polygon", points[0] + rim)
    if kind == "mask":
        mask = np.array(
            Image.open(io.BytesIO(base64.b64decode(item["mask"])), formats=["PNG"]).convert("L")
        )
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if len(outlines) != 1:
            return make_shape(item["label"], "box", points)
        return make_shape(item["label"], "polygon", outlines[0] + bounding_box(points)[:2])
    if kind not in _KINDS:
        raise UnreadableError(f"unknown shape type {kind!r}")
    two_corners = kind == "polygon" and len(points) == 2  # a rectangle, before shapes had types
    return make_shape(item["label"], "box" if two_corners else _KINDS[kind], points)
