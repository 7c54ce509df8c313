"""From candidate edges to centre lines: look along each, move to the centre, look again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.geometry import normals
from spanwatch.classic_cv.wires.candidates import MIN_COLUMNS, candidate_tracks
from spanwatch.classic_cv.wires.strips import describe_strip
from spanwatch.classic_cv.wires.tracks import distances_to, fit_track

# Described strips to one row a column, all strips stacked: the chance that a wire is visible,
# the chance that foliage hides it, the offset to its centre, and its width.
ColumnVerifier = Callable[[list[np.ndarray]], np.ndarray]

_LOOKS = 3
_OVERRUN = 220.0  # px beyond the evidence, enough to pick a wire up again past a crown
_FAINT = 0.25
_EXCERPT, _BLOCK = 100, 16  # columns


@dataclass(frozen=True, eq=False)
class Trace:
    """A track with the verifier's verdict on each of its columns."""

    points: np.ndarray
    visible: np.ndarray
    hidden: np.ndarray
    offsets: np.ndarray
    widths: np.ndarray

    def __getitem__(self, part: slice) -> Trace:
        return Trace(*(values[part] for values in vars(self).values()))

    @property
    def width(self) -> float:
        return float(self.widths @ self.visible / self.visible.sum())


@dataclass(eq=False)
class _Group:
    """Traces that follow one wire, and the track fitted to the centres that they saw."""

    members: list[Trace]
    evidence: np.ndarray  # rows of (x, y, weight)
    track: np.ndarray


def trace_centre_lines(image: np.ndarray, verify: ColumnVerifier) -> list[Trace]:
    """Traces centred on everything in an RGB image that looks at all like a wire."""
    traces = _look(image, [_excerpt(track) for track in candidate_tracks(image)], verify)
    for look in range(1, _LOOKS):
        groups = _group(traces, *image.shape[:2])
        settled = [group for group in groups if look > 1 and _is_settled(group)]
        moved = [group.track for group in groups if group not in settled]
        traces = [group.members[0] for group in settled] + _look(image, moved, verify)
    return traces


def _excerpt(track: np.ndarray) -> np.ndarray:
    """Blocks of a long track are enough to find its wire's centre; the next look reads it all."""
    every = len(track) // _EXCERPT + 1
    place = np.arange(len(track))
    return track[(place // _BLOCK % every == 0) | (place >= len(track) - _BLOCK)]


def _look(image: np.ndarray, tracks: list[np.ndarray], verify: ColumnVerifier) -> list[Trace]:
    if not tracks:
        return []
    verdicts = verify([describe_strip(image, track) for track in tracks]).astype(np.float64)
    parts = np.split(verdicts, np.cumsum([len(track) for track in tracks[:-1]], dtype=int))
    traces = [Trace(track, *part.T) for track, part in zip(tracks, parts, strict=True)]
    return [trace for trace in traces if (trace.visible > _FAINT).sum() >= MIN_COLUMNS]


def _group(traces: list[Trace], height: int, width: int) -> list[_Group]:
    def fitted(evidence: np.ndarray) -> np.ndarray:
        return fit_track(evidence[:, :2].copy(), evidence[:, 2].copy(), height, width, _OVERRUN)

    groups: list[_Group] = []
    for trace in sorted(traces, key=lambda trace: -trace.visible.sum()):
        centres = trace.points + trace.offsets[:, None] * normals(trace.points)
        evidence = np.column_stack([centres, trace.visible**2])[trace.visible > _FAINT]
        points, slack = evidence[:, :2].copy(), max(2.0, 0.45 * trace.width)
        for group in groups:
            distances = distances_to(group.track, points)
            shared = distances[np.isfinite(distances)]
            if len(shared) >= MIN_COLUMNS and np.count_nonzero(shared < slack) > 0.6 * len(shared):
                group.members.append(trace)
                group.evidence = np.concatenate([group.evidence, evidence])
                if len(track := fitted(group.evidence)) >= MIN_COLUMNS:
                    group.track = track
                break
        else:
            if len(track := fitted(evidence)) >= MIN_COLUMNS:
                groups.append(_Group([trace], evidence, track))
    return groups


def _is_settled(group: _Group) -> bool:
    """Whether another look would see the same strip again."""
    trace = group.members[0]
    if len(group.members) > 1 or len(group.track) > len(trace.points) + 10:
        return False
    return bool(np.abs(trace.offsets) @ trace.visible < 0.8 * trace.visible.sum())
