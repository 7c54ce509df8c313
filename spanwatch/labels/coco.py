"""COCO JSON: one file for all photos."""

from __future__ import annotations

from typing import Any

import numpy as np

from spanwatch.errors import UnreadableError
from spanwatch.labels.dataset import Sample, Shape, class_name, make_shape


def coco_classes(content: dict[str, Any]) -> dict[int, str]:
    return {category["id"]: class_name(category["name"]) for category in content["categories"]}


def read_coco(content: dict[str, Any]) -> list[Sample]:
    names = coco_classes(content)
    samples = {
        image["id"]: Sample(
            image["file_name"],
            int(image.get("width") or 0),
            int(image.get("height") or 0),
            external_id=image["id"],
        )
        for image in sorted(content["images"], key=lambda image: image["id"])  # as COCO breaks ties
    }
    for item in content["annotations"]:
        if item["image_id"] not in samples or item["category_id"] not in names:
            raise UnreadableError(f"annotation {item.get('id')} has an unlisted image or category")
        samples[item["image_id"]].shapes.append(_shape(item, names[item["category_id"]]))
    return list(samples.values())


def _shape(item: dict[str, Any], label: str) -> Shape:
    crowd, outlines = bool(item.get("iscrowd")), item.get("segmentation")
    if not item.get("bbox"):
        return make_shape(label, "polygon", np.concatenate(item["segmentation"]), crowd)
    x, y, width, height = item["bbox"]
    box = make_shape(label, "box", [x, y, x + width, y + height], crowd)
    if isinstance(outlines, list) and len(outlines) == 1 and len(outlines[0]) >= 6:
        outline = make_shape(label, "polygon", outlines[0], crowd)
        # Scoring is by the stated box, so an outline serves only where it gives that box.
        if np.abs(outline.box - box.box).max() < 0.02:
            return outline
    return box
