"""Pascal VOC (one file a photo) and CVAT for images (one file for all)."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from spanwatch.classic_cv.boxes import corners
from spanwatch.errors import UnreadableError
from spanwatch.labels.dataset import Kind, Sample, Shape, class_name, make_shape

_CVAT_KINDS: dict[str, Kind] = {"polygon": "polygon", "polyline": "line", "points": "point"}


def read_voc(root: Element) -> Sample:
    shapes = []
    for item in root.findall("object"):
        box = [item.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        shapes.append(make_shape(item.findtext("name"), "box", box))
    width, height = (int(float(root.findtext(f"size/{tag}") or 0)) for tag in ("width", "height"))
    return Sample((root.findtext("filename") or "").strip(), width, height, shapes=shapes)


def cvat_classes(root: Element) -> dict[int, str]:
    return dict(
        enumerate(class_name(name.text) for name in root.iterfind("meta//labels/label/name"))
    )


def read_cvat(root: Element) -> list[Sample]:
    if root.find("track") is not None:
        raise UnreadableError('it holds video tracks; export as "CVAT for images"')
    return [
        Sample(
            image.attrib["name"],
            int(image.get("width", 0)),
            int(image.get("height", 0)),
            shapes=[_cvat_shape(item) for item in image if item.tag != "tag"],
        )
        for image in root.findall("image")
    ]


def _cvat_shape(item: Element) -> Shape:
    def numbers(*names: str) -> np.ndarray:
        return np.array([float(item.attrib[name]) for name in names])

    label, turn = item.get("label"), np.radians(float(item.get("rotation", 0)))
    if item.tag in _CVAT_KINDS:
        points = item.attrib["points"].replace(";", ",").split(",")
        return make_shape(label, _CVAT_KINDS[item.tag], points)
    if item.tag == "mask":
        corner = numbers("left", "top")
        return make_shape(label, "box", [corner, corner + numbers("width", "height")])
    if item.tag == "ellipse":
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        outline = numbers("cx", "cy") + numbers("rx", "ry") * circle
    elif item.tag == "box":
        outline = corners(numbers("xtl", "ytl", "xbr", "ybr"))
        if not turn:
            return make_shape(label, "box", outline)
    else:
        raise UnreadableError(f"unknown shape type {item.tag!r}")
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    return make_shape(label, "polygon", (outline - outline.mean(0)) @ rotation + outline.mean(0))
