"""Recognise a tree that an earlier photo or frame already showed."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.boxes import bounding_box, containment, corners
from spanwatch.classic_cv.geometry import transformed
from spanwatch.classic_cv.overlap import motion_between
from spanwatch.results import Result

_RECENT = 2  # the latest photos with findings, which are always compared
_NEARBY = 3  # and this many more, taken near the same place
_CELL = 0.0005  # degrees, about 55 m
_SAME_TREE = 0.5


@dataclass(frozen=True, slots=True)
class _Sighting:
    """A photo's entries, and where each was first seen, mapped into that photo."""

    address: tuple[str, int]
    position: tuple[float, float] | None
    entries: list[tuple[str, str]]  # label, entry
    outlines: np.ndarray


class EntryLinker:
    """Gives findings of one tree the same `entry`. Photos are registered by their ground.

    A finding joins an entry only if it overlaps the entry's first sighting, so a long wood
    becomes several entries instead of one that drifts along the line.
    """

    def __init__(self, keypoints_at: Callable[[tuple[str, int]], bytes]) -> None:
        self._keypoints_at = keypoints_at
        self._recent: deque[_Sighting] = deque(maxlen=_RECENT)
        self._by_cell: dict[tuple[int, int], deque[_Sighting]] = defaultdict(
            lambda: deque(maxlen=64)
        )

    def link(self, result: Result, keypoints: bytes, address: tuple[str, int]) -> None:
        if not result.findings:
            return
        latitude, longitude = result.camera.latitude, result.camera.longitude
        position = None if latitude is None or longitude is None else (latitude, longitude)
        boxes = np.array([f.box for f in result.findings]) / max(result.width, result.height)
        outlines, waiting = np.array([corners(box) for box in boxes]), set(range(len(boxes)))
        for earlier in self._candidates(position):
            motion = motion_between(self._keypoints_at(earlier.address), keypoints)
            if motion is None:
                continue
            moved = transformed(earlier.outlines, motion)
            shared = containment(boxes, np.array([bounding_box(outline) for outline in moved]))
            for i, j in sorted(np.argwhere(shared >= _SAME_TREE), key=lambda pair: -shared[*pair]):
                label, entry = earlier.entries[j]
                taken = any(finding.entry == entry for finding in result.findings)
                if i in waiting and not taken and result.findings[i].label == label:
                    result.findings[i].entry, outlines[i] = entry, moved[j]
                    waiting.remove(i)
            if not waiting:
                break
        entries = [(finding.label, finding.entry) for finding in result.findings]
        self._recent.appendleft(_Sighting(address, position, entries, outlines.astype(np.float32)))
        if position:
            self._by_cell[_cell(position)].append(self._recent[0])

    def _candidates(self, position: tuple[float, float] | None) -> Iterator[_Sighting]:
        def distance(other: _Sighting) -> float:
            return math.dist(position, other.position) if position and other.position else 0.0

        yield from (other for other in self._recent if distance(other) < 6 * _CELL)
        if position:
            row, column = _cell(position)
            cells = [(row + i, column + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
            near = [s for cell in cells for s in self._by_cell.get(cell, ())]
            others = [s for s in near if not any(s is recent for recent in self._recent)]
            yield from sorted(others, key=distance)[:_NEARBY]


def _cell(position: tuple[float, float]) -> tuple[int, int]:
    return int(position[0] // _CELL), int(position[1] // _CELL)
