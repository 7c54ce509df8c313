"""The eight ways in which a drone may have to move, and views of towers that are labelled so."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from spanwatch.classic_cv.boxes import areas, centres_and_sizes, clipped
from spanwatch.errors import SpanwatchError
from spanwatch.labels.dataset import Dataset, Sample
from spanwatch.labels.vocabulary import is_ignored, is_tower, object_classes

# In the order of their numbers, 0 to 7, with where the tower lies from the view's centre.
DIRECTIONS = {
    "down": (0, 1),
    "down-left": (-1, 1),
    "left": (-1, 0),
    "up-left": (-1, -1),
    "down-right": (1, 1),
    "right": (1, 0),
    "up-right": (1, -1),
    "up": (0, -1),
}
_WORDS = {"left|左": (-1, 0), "right|右": (1, 0), "up|top|上": (0, -1), "down|bottom|下": (0, 1)}
_OPPOSITES = {"left": "right", "right": "left", "左": "右", "右": "左"}
_ROUNDS = 6  # views of each tower in each direction
_OFF_CENTRE, _CENTRED = (0.2, 0.32), 0.05  # shares of the view's side
_SMALLEST_VIEW = 48  # px


def mirrored_class(name: str) -> str:
    return re.sub("|".join(_OPPOSITES), lambda side: _OPPOSITES[side[0]], name)


def as_directions(dataset: Dataset, seed: int) -> Dataset:
    """Whole-photo labels under the directions' own names; or, from tower boxes, labelled views."""
    if dataset.is_whole_photo:
        names = {name: _direction_named(name) for name in dataset.class_names}
        return replace(
            dataset, samples=[replace(s, label=names[str(s.label)]) for s in dataset.samples]
        )
    classes = object_classes(dataset)
    towers = set(filter(is_tower, classes)) or set(classes if len(classes) == 1 else ())
    rng = np.random.default_rng(seed)
    views = [view for sample in dataset.samples for view in _views(sample, towers, rng)]
    if not views:
        raise SpanwatchError(
            "No photo has a box labelled tower with room to shift a view all round it; add such "
            "photos, or give a folder for each direction."
        )
    return replace(dataset, samples=views, format=f"views of {dataset.format} boxes")


def _direction_named(name: str) -> str:
    way = np.sum([(0, 0), *(w for words, w in _WORDS.items() if re.search(words, name))], axis=0)
    for number, (direction, own) in enumerate(DIRECTIONS.items()):
        if tuple(way) == own or name == str(number):
            return direction
    raise SpanwatchError(f"{name!r} is no direction; use 0 to 7, or {', '.join(DIRECTIONS)}.")


def _views(sample: Sample, towers: set[str], rng: np.random.Generator) -> list[Sample]:
    """Each size of view is cut in all eight directions and never leaves the photo, so that
    neither its scale nor any padding gives the answer away."""
    shapes = [s for s in sample.shapes if s.label in towers and s.has_area and not is_ignored(s)]
    frame = np.array([sample.width, sample.height])
    boxes = clipped(np.reshape([shape.box for shape in shapes], (-1, 4)), *frame)
    boxes = boxes[np.argsort(-areas(boxes))]
    if not len(boxes) or (areas(boxes[1:]) > areas(boxes[0]) / 2).any():  # which one is meant?
        return []
    (centre,), (tower,) = centres_and_sizes(boxes[:1])
    room = np.minimum(centre, frame - centre) / (0.5 + _OFF_CENTRE[1])
    room = np.minimum(room, 1.5 * room.min())
    if (tower > room).any() or room.min() < _SMALLEST_VIEW:
        return []
    views = []
    for number in range(_ROUNDS):
        size = room * rng.uniform(min(1, max(0.7, *(tower / room))), 1)
        for direction, way in DIRECTIONS.items():
            away = np.where(
                way, way * rng.uniform(*_OFF_CENTRE, 2), _CENTRED * rng.uniform(-1, 1, 2)
            )
            corner = centre - size * (0.5 + away)
            crop = tuple((np.append(corner, corner + size) / np.tile(frame, 2)).tolist())
            name, (width, height) = f"{sample.name} {direction} {number}", size.astype(int).tolist()
            facts = {
                "name": name,
                "width": width,
                "height": height,
                "label": direction,
                "source": sample,
            }
            views.append(
                replace(sample, **facts, shapes=[], crop=crop, site=sample.site or sample.name)
            )
    return views
