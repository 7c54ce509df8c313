"""Place a position on a power line: which span, and how far along it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from geographiclib.geodesic import Geodesic

MAX_OFFSET = 100.0  # metres; a camera further from the line is on no span


class Tower(NamedTuple):
    name: str
    latitude: float
    longitude: float


class Span(NamedTuple):
    """From the lower-numbered tower to the other."""

    start: Tower
    end: Tower
    length: float
    azimuth: float

    @property
    def name(self) -> str:
        return f"{self.start.name} to {self.end.name}"  # Excel would read "1 - 2" as a date


@dataclass(frozen=True, slots=True)
class Place:
    """Metres along a span from its lower-numbered tower, and away from the line."""

    index: int
    span: Span
    distance: float
    offset: float


class Line:
    def __init__(self, towers: Sequence[Tower]) -> None:
        self.towers = list(towers)
        self.spans = [_span(*pair) for pair in itertools.pairwise(towers)]
        self._starts = np.array([span.start[1:] for span in self.spans]).reshape(-1, 2)
        self._ends = np.array([span.end[1:] for span in self.spans]).reshape(-1, 2)

    def place(self, latitude: float | None, longitude: float | None) -> Place | None:
        if latitude is None or longitude is None or not self.spans:
            return None
        index = self._nearest(latitude, longitude)
        span = self.spans[index]
        way = Geodesic.WGS84.Inverse(*span.start[1:], latitude, longitude)
        turn = math.radians(way["azi1"] - span.azimuth)
        along, across = way["s12"] * math.cos(turn), way["s12"] * math.sin(turn)
        distance = min(max(along, 0.0), span.length)
        offset = math.hypot(across, along - distance)
        return Place(index, span, distance, offset) if offset <= MAX_OFFSET else None

    def _nearest(self, latitude: float, longitude: float) -> int:
        """Round one position the earth is flat enough to choose among spans."""
        starts, ends = (
            ((points - (latitude, longitude) + 180) % 360 - 180)
            * (1, math.cos(math.radians(latitude)))
            for points in (self._starts, self._ends)
        )
        steps = ends - starts
        share = np.clip(-(starts * steps).sum(1) / np.maximum((steps**2).sum(1), 1e-20), 0, 1)
        return int(np.hypot(*(starts + share[:, None] * steps).T).argmin())


def _span(first: Tower, second: Tower) -> Span:
    numbers = [[int(n) for n in re.findall(r"\d{1,9}", tower.name)] for tower in (first, second)]
    if all(numbers) and numbers[1] < numbers[0]:
        first, second = second, first
    way = Geodesic.WGS84.Inverse(*first[1:], *second[1:])
    return Span(first, second, way["s12"], way["azi1"])
