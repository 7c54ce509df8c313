"""Decide which parts of the traces are wires."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.wires.candidates import MIN_COLUMNS
from spanwatch.classic_cv.wires.evidence import describe_pieces
from spanwatch.classic_cv.wires.scale import at_wire_scale
from spanwatch.classic_cv.wires.tracing import ColumnVerifier, Trace, trace_centre_lines
from spanwatch.classic_cv.wires.tracks import COLUMN, best_run, distances_to

_GAP_COST = 0.15  # a column of gap, against up to 0.65 for a column of wire
_LONG_WIRE = 0.3  # of the shorter side
_AT_FRAME = 5  # columns; an end this near the frame's edge runs on to it


@dataclass(frozen=True)
class WireVerifier:
    """The learned parts of wire finding."""

    columns: ColumnVerifier
    whole: Callable[[np.ndarray], np.ndarray]  # rows of `describe_pieces` to probabilities
    threshold: float


@dataclass(frozen=True, eq=False)
class TracedWire(Wire):
    """A wire that knows, at each of its points, how likely it is visible or under foliage."""

    visible: np.ndarray
    hidden: np.ndarray


def traced_wires(image: np.ndarray, verifier: WireVerifier) -> list[TracedWire]:
    """The wires of an RGB uint8 image, best first, each bridged across hidden stretches."""
    sized = at_wire_scale(image)
    zoom = np.divide(image.shape[1::-1], sized.shape[1::-1])
    return [wire.rescaled(zoom) for wire in _wires_as_they_are(sized, verifier)]


def _wires_as_they_are(image: np.ndarray, verifier: WireVerifier) -> list[TracedWire]:
    pieces = wire_pieces(trace_centre_lines(image, verifier.columns))
    if not pieces:
        return []
    scores = verifier.whole(describe_pieces(pieces, image.shape))
    wires = [
        TracedWire(piece.points, piece.width, float(score), piece.visible, piece.hidden)
        for score, piece in sorted(zip(scores, pieces, strict=True), key=lambda pair: -pair[0])
        if score >= verifier.threshold
    ]
    # Short pieces are believed only in the company of a long one; alone they are mostly kerbs.
    longest = max((COLUMN * len(wire.points) for wire in wires), default=0)
    return wires if longest >= _LONG_WIRE * min(image.shape[:2]) else []


def wire_pieces(traces: list[Trace]) -> list[Trace]:
    """The stretch of each trace that holds wire, without repeats of a stronger trace."""
    pieces: list[Trace] = []
    for trace in sorted(traces, key=lambda trace: -(trace.visible**2).sum()):
        present, width = trace.visible + trace.hidden, trace.width
        taken = np.zeros(len(present), bool)
        for other in pieces:
            reach = max(2.0, 0.5 * max(width, other.width))
            taken |= distances_to(other.points, trace.points) < reach
        gain = np.where(taken, -_GAP_COST, np.maximum(present - 0.35, -_GAP_COST))
        while True:
            start, stop, total = best_run(gain)
            if total < 0.3 * MIN_COLUMNS:
                break
            gain[start:stop] = -np.inf
            start = 0 if start <= _AT_FRAME else start
            stop = len(gain) if stop >= len(gain) - _AT_FRAME else stop
            if (trace.visible[start:stop] > 0.25).sum() >= MIN_COLUMNS:
                pieces.append(trace[start:stop])
    return pieces
