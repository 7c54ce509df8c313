"""Labels for whole photos: a folder a class, or a table."""

from __future__ import annotations

from pathlib import Path

from spanwatch.errors import UnreadableError
from spanwatch.labels.dataset import Sample, class_name
from spanwatch.tables import read_table

PHOTO_HEADINGS = (
    "file",
    "filename",
    "image",
    "photo",
    "path",
    "filepath",
    "imagepath",
    "name",
    "文件",
    "文件名",
    "图片",
)
_LABEL_HEADINGS = ("label", "class", "category", "classname", "标签", "类别")
_SPLITS = {"train", "test", "val", "valid", "validation"}


def read_label_table(path: Path) -> list[Sample]:
    labels: dict[str, str] = {}
    for line, (name, label) in read_table(path, {"file": PHOTO_HEADINGS, "label": _LABEL_HEADINGS}):
        if name and labels.setdefault(name, class_name(label)) != class_name(label):
            raise UnreadableError(f"line {line} gives {name} a second label; keep one")
    return [Sample(name, label=label) for name, label in labels.items()]


def read_class_folders(root: Path, pictures: list[Path]) -> list[Sample]:
    """A photo's class is its first folder below `root`, not counting train/ or test/."""
    samples = []
    for path in pictures:
        folders = [f for f in path.relative_to(root).parts[:-1] if f.lower() not in _SPLITS]
        samples.append(
            Sample(path.name, path=path, label=class_name(folders[0]) if folders else "")
        )
    return samples if any(sample.label for sample in samples) else []
