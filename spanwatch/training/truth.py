"""A training image's objects, and what they make of any box."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv import boxes as geometry
from spanwatch.errors import SpanwatchError
from spanwatch.labels.dataset import Dataset, Sample, Shape
from spanwatch.labels.vocabulary import is_ignored, object_classes
from spanwatch.training.examples import Examples
from spanwatch.training.lessons import Lesson

_HIT, _MISS = 0.55, 0.4  # IoU; boxes in between teach nothing


@dataclass(frozen=True, eq=False)
class Truth:
    shapes: list[Shape]
    boxes: np.ndarray
    labels: np.ndarray  # 1 for the first class
    ignored: np.ndarray

    @classmethod
    def of(cls, shapes: list[Shape], classes: list[str]) -> Truth:
        objects = [s for s in shapes if s.label in classes and not s.crowd]
        boxes, ignored = (
            np.reshape([s.box for s in chosen], (-1, 4))
            for chosen in (objects, filter(is_ignored, shapes))
        )
        labels = np.array([classes.index(s.label) + 1 for s in objects], int)
        return cls(objects, boxes, labels, ignored)

    def judge(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's best IoU with an object, and that object's index."""
        overlap = np.column_stack([geometry.iou(boxes, self.boxes), np.zeros(len(boxes))])
        return overlap.max(1), overlap.argmax(1)

    def classes_of(self, boxes: np.ndarray) -> np.ndarray:
        """0 for background, the object's label, or -1 in doubt."""
        overlap, index = self.judge(boxes)
        clear = (overlap < _MISS) & ~(geometry.containment(boxes, self.ignored) > 0.5).any(1)
        return np.select([overlap >= _HIT, clear], [np.append(self.labels, 0)[index], 0], -1)

    def jittered(self, copies: int, spread: float, rng: np.random.Generator) -> np.ndarray:
        repeated = np.repeat(self.boxes, copies, 0)
        return geometry.apply_offsets(
            repeated, rng.normal(0, spread, repeated.shape) * (1, 1, 1.5, 1.5)
        )

    def lesson(
        self,
        image: np.ndarray,
        proposals: np.ndarray,
        picks: int,
        site: str | None,
        rng: np.random.Generator,
    ) -> Lesson:
        """Up to `picks` boxes each of objects, near misses and other background."""
        boxes = np.concatenate([proposals, *(self.jittered(picks, s, rng) for s in (0.1, 0.4))])
        labels, (overlap, index) = self.classes_of(boxes), self.judge(boxes)
        kinds = labels > 0, (labels == 0) & (overlap > 0.1), (labels == 0) & (overlap <= 0.1)
        rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[:picks] for kind in kinds])
        goals = np.vstack([self.boxes, [0, 0, 1, 1]])[index[rows]]
        offsets = geometry.encode_offsets(boxes[rows], goals)
        return Lesson(image, boxes[rows], labels[rows], site, offsets)


def classes_to_learn(dataset: Dataset) -> list[str]:
    if not (classes := object_classes(dataset)):
        raise SpanwatchError("The labels hold no boxes or polygons; draw some round the objects.")
    return classes


def shapes_in(image: np.ndarray, sample: Sample) -> list[Shape]:
    """The sample's boxes and polygons, in the pixels of a resized copy."""
    return [s.rescaled(image.shape[1] / sample.width) for s in sample.shapes if s.has_area]


def with_every_class(examples: Examples, classes: list[str]) -> Examples:
    if missing := set(range(len(classes) + 1)).difference(examples.labels):
        what = ["background", *classes][min(missing)]
        raise SpanwatchError(
            f"The labels give no usable example of {what}; add photos that show it."
        )
    return examples
