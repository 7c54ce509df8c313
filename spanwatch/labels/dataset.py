"""Labelled photos, whichever tool labelled them."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import corners
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import file_digest, read_text
from spanwatch.photos import Photo, PhotoFile, read_photo

MAX_LABEL_BYTES = 1 << 30
Kind = Literal["box", "polygon", "line", "point"]


@dataclass(frozen=True, eq=False)
class Shape:
    """A box is its four corners. A `crowd` region counts neither for nor against a detector."""

    label: str
    kind: Kind
    points: np.ndarray
    crowd: bool = False

    @property
    def box(self) -> np.ndarray:
        return np.array(self.bounds)

    @cached_property
    def bounds(self) -> tuple[float, ...]:
        """The box as plain numbers; on a few points, NumPy's overhead is most of the work."""
        return _bounds(self.points)

    def rescaled(self, factor: float | tuple[float, float]) -> Shape:
        return replace(self, points=self.points * factor)

    @property
    def has_area(self) -> bool:
        x0, y0, x1, y1 = self.bounds
        return self.kind in ("box", "polygon") and x0 < x1 and y0 < y1


def _bounds(points: np.ndarray) -> tuple[float, ...]:
    xs, ys = points.T.tolist()
    return min(xs), min(ys), max(xs), max(ys)


def make_shape(label: object, kind: Kind, coordinates: Any, crowd: bool = False) -> Shape:
    """A shape from a file's values. A box may be given by any two opposite corners."""
    points = np.array(coordinates, float).reshape(-1, 2)
    if not len(points) or not all(abs(value) < 1e7 for value in points.ravel().tolist()):
        raise UnreadableError(f"a shape of {label!r} has missing or impossible coordinates")
    if label is None or not (name := class_name(label)):
        raise UnreadableError("a shape has no label")
    return Shape(name, kind, corners(_bounds(points)) if kind == "box" else points, crowd)


def class_name(label: object) -> str:
    """`Cable`, `cable` and `cable ` are one class."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).split()).lower()


def filled(shapes: Iterable[Shape], size: tuple[int, ...], scale: float | np.ndarray) -> np.ndarray:
    """The shapes, times `scale`, as a mask of (height, width) `size`."""
    mask = np.zeros(size[:2], np.uint8)
    for shape in shapes:
        if shape.has_area:
            cv2.fillPoly(mask, [np.rint(shape.points * scale).astype(np.int32)], 1)
    return mask.view(bool)


@dataclass(eq=False)
class Sample:
    """One photo with its shapes, or with one `label` for the whole of it.

    `path` is the picture, or with `embedded` the Labelme file that holds it, or None if missing.
    Samples of one `site` stay on one side of a split.
    """

    name: str
    width: int = 0
    height: int = 0
    path: Path | None = None
    shapes: list[Shape] = field(default_factory=list)
    label: str | None = None
    embedded: bool = False
    site: str | None = None
    external_id: Any = None  # COCO's image id
    source: Sample | None = None  # of a view
    crop: tuple[float, ...] = ()  # a view's box in its source, as shares of the sides

    def file(self) -> PhotoFile:
        if self.path is None:
            raise UnreadableError("its picture was not found")
        if not self.embedded:
            return self.path
        data = re.search(r'"imageData"\s*:\s*"([^"]*)"', read_text(self.path, MAX_LABEL_BYTES))
        return io.BytesIO(base64.b64decode(data[1].replace("\\n", "") if data else ""))

    def photo(self) -> Photo:
        if self.source is None:
            return read_photo(self.file())
        pixels = _source_pixels(self.source)
        x0, y0, x1, y1 = np.rint(np.multiply(self.crop, pixels.shape[1::-1] * 2)).astype(int)
        return Photo(pixels[y0:y1, x0:x1].copy(), self.width, self.height)


@lru_cache(32)
def _source_pixels(source: Sample) -> np.ndarray:
    """Dozens of views are cut from each picture."""
    return source.photo().pixels


@dataclass(eq=False)
class Dataset:
    """`problems` name each file that could not be used, with the cause."""

    samples: list[Sample]
    format: str
    problems: list[str] = field(default_factory=list)
    class_ids: dict[int, str] = field(default_factory=dict)  # as the format numbers them

    @property
    def is_whole_photo(self) -> bool:
        return any(sample.label is not None for sample in self.samples)

    @cached_property
    def class_names(self) -> list[str]:
        return sorted(self.counts())

    def counts(self) -> Counter[str]:
        """Photos a class for whole-photo labels, else boxes a class."""
        if self.is_whole_photo:
            return Counter(sample.label for sample in self.samples if sample.label)
        return Counter(s.label for sample in self.samples for s in sample.shapes if s.has_area)

    def subset(self, indices: Iterable[int]) -> Dataset:
        return replace(self, samples=[self.samples[i] for i in indices])

    def digest(self) -> str:
        """Changes with any photo or label."""
        digest = hashlib.sha256()
        for sample in self.samples:
            shapes = [(s.label, s.kind, s.crowd, s.points.tolist()) for s in sample.shapes]
            content = sample.path and file_digest(sample.path)
            digest.update(
                ascii(
                    (sample.name, content, sample.label, sample.site, sample.crop, shapes)
                ).encode()
            )
        return digest.hexdigest()

    def summary(self) -> str:
        counts = ", ".join(f"{name} {n}" for name, n in sorted(self.counts().items())) or "none"
        text = f"Loaded {len(self.samples)} photos ({self.format}). "
        if self.is_whole_photo:
            return f"{text}Photos a class: {counts}."
        text += f"Boxes a class: {counts}."
        if lines := sum(not s.has_area for sample in self.samples for s in sample.shapes):
            text += f" Lines and points: {lines}."
        bare = sum(not sample.shapes for sample in self.samples)
        return f"{text} Photos without labels: {bare}" + (
            ", taken to show nothing." if bare else "."
        )


def no_pictures(problems: list[str]) -> SpanwatchError:
    return SpanwatchError(
        f"None of the labelled photos can be read ({problems[0]}); put them beside the labels "
        "or in an images folder."
    )
