"""Which class names mean a tree, a wire, or nothing at all."""

from __future__ import annotations

import re

from spanwatch.labels.dataset import Dataset, Shape
from spanwatch.recipes import Task

_TREE = re.compile(
    r"(?<![a-z])(trees?|crowns?|vegetation|foliage|obstruct(ions?|ed)|obstacles?|encroachments?"
    r"|crossing|covering|adjacent|shuzhang)(?![a-z])|树|樹|植被"
)
_WIRE = re.compile(
    r"(?<![a-z])(wires?|cables?|conductors?|(power)?lines?)(?![a-z])|[导導电電][线線]"
)
_NOTHING = re.compile(
    r"(clear|none|normal|negative|background|ok|healthy|unobstructed)$|no[nt]?(\b|_)|[无無]|正常"
)
_TOWER = re.compile(r"tower|pylon|pole|塔|[杆桿]")
_UNSURE = ("unsure", "ignore", "__ignore__")


def is_tree(label: str) -> bool:
    return bool(_TREE.search(label)) and not is_nothing(label)


def is_wire(label: str) -> bool:
    return bool(_WIRE.search(label)) and not is_tree(label)


def is_tower(label: str) -> bool:
    return bool(_TOWER.search(label))


def is_nothing(label: str) -> bool:
    """Whether a class says that there is nothing to report."""
    return bool(_NOTHING.match(label))


def is_ignored(shape: Shape) -> bool:
    return shape.crowd or shape.label in _UNSURE


def object_classes(dataset: Dataset) -> list[str]:
    """The classes that have boxes or polygons to learn from."""
    shapes = (shape for sample in dataset.samples for shape in sample.shapes)
    return sorted({shape.label for shape in shapes if shape.has_area and not is_ignored(shape)})


def tree_classes(dataset: Dataset) -> set[str]:
    """The classes that name trees or, if none does, every class but wires."""
    classes = {name for name in object_classes(dataset) if not is_nothing(name)}
    return set(filter(is_tree, classes)) or {name for name in classes if not is_wire(name)}


def task_of(dataset: Dataset) -> Task:
    if dataset.is_whole_photo:
        return "photos"
    return "trees" if any(map(is_tree, dataset.counts())) else "boxes"
