"""YOLO text: one file a photo, in shares of its size, with the class names kept apart."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import yaml

from spanwatch.errors import UnreadableError
from spanwatch.files import read_text
from spanwatch.labels.dataset import Shape, class_name, make_shape

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_OVERHANG = 1.5  # tools let a box poke out of the frame; pixels would be far larger


def holds_class_names(path: Path) -> bool:
    return path.name.lower() in _NAME_LISTS or path.suffix.lower() in (".names", ".yaml", ".yml")


def read_class_names(path: Path) -> dict[int, str]:
    """Empty for a YAML file that is about something else."""
    text = read_text(path, 1 << 20)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(class_name(line) for line in text.splitlines() if line.strip()))
    try:
        content = yaml.load(text, yaml.BaseLoader)  # all strings: a class may be called "no"
    except yaml.YAMLError:
        raise UnreadableError("not valid YAML") from None
    names = content.get("names", []) if isinstance(content, dict) else []
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
        raise UnreadableError("`names` is not a list of class names")
    return {int(number): class_name(name) for number, name in pairs}


def read_yolo(text: str, names: dict[int, str], width: int, height: int) -> list[Shape]:
    shapes = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            index, *values = (float(word) for word in line.split())
        except ValueError:
            raise UnreadableError(f"line {number} is not numbers separated by spaces") from None
        if len(values) < 4 or len(values) % 2 or not index.is_integer():
            raise UnreadableError(f"line {number} is not a class with a box or a polygon")
        if not (np.abs(values) <= _OVERHANG).all():
            raise UnreadableError(f"line {number} is not in shares of the photo's size, 0 to 1")
        if names and int(index) not in names:
            raise UnreadableError(f"line {number} has class {int(index)}, which has no name")
        label, points = (
            names.get(int(index), int(index)),
            np.reshape(values, (-1, 2)) * (width, height),
        )
        if len(points) == 2:
            centre, size = points
            shapes.append(make_shape(label, "box", [centre - size / 2, centre + size / 2]))
        else:
            shapes.append(make_shape(label, "polygon", points))
    return shapes
