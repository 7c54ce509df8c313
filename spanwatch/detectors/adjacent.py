"""Crowns that stand beside a wire."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, contains
from spanwatch.classic_cv.geometry import normals
from spanwatch.detectors.ground import NO_CROWN, Crowns
from spanwatch.detectors.stretches import Stretch, crown_stretches, woodedness


def adjacent_stretches(
    crowns: Crowns, free: list[np.ndarray], margin: float, wooded: float
) -> list[Stretch]:
    """Where a crown lies within `margin` px of `free` wire, and is not part of another finding."""
    ground = crowns.ground
    taken = np.concatenate([w.points[~f][::3] for w, f in zip(ground.wires, free, strict=True)])
    taken = boxes_around(taken, 2 * (ground.window + margin))
    steps = int(np.ceil(margin / ground.window))
    reaches = np.arange(1, steps + 1)[:, None, None] * margin / steps
    sides = []
    for index, wire in enumerate(ground.wires):
        for way in (-1, 1):
            probes = wire.points + way * reaches * normals(wire.points)
            apart = ~contains(taken, probes[0]).any(0)
            usable = free[index] & apart & ((probes >= 0) & (probes < ground.size)).all(2)
            if usable.any():
                sides.append((index, probes, usable))
    if not sides:
        return []
    lines = [probes[usable] for _, probes, usable in sides]
    pitch = 0.6 * ground.window  # probes snap to a lattice, so that neighbours share a window
    nodes = np.unique(np.rint(np.concatenate(lines) / pitch), axis=0) * pitch
    odds = crowns.along(lines, boxes_around(nodes, ground.window))
    stretches = []
    for (index, probes, usable), values in zip(sides, odds, strict=True):
        crown = np.full(usable.shape, NO_CROWN)
        crown[usable] = values
        best = probes[crown.argmax(0), np.arange(crown.shape[1])]
        stretches += crown_stretches(
            index,
            ground.wires[index],
            best,
            crown.max(0),
            max(ground.size),
            max(wooded, woodedness([crown.max(0)])),
        )
    return stretches
