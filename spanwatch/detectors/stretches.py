"""Stretches of wire that may be obstructed, and how neighbouring ones become one finding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, contains
from spanwatch.classic_cv.geometry import Wire, resampled, runs, simplified
from spanwatch.classic_cv.wires.selection import TracedWire
from spanwatch.classifiers.expansion import logit

_SHORTEST = 0.03  # of the photo's longer side
_HIDDEN = 0.35
_BARE = -1.5  # log-odds of a crown below which a gap is a crossarm or a fitting
_FLANK = 10  # columns on either side of a gap that show how plain the wire is there


@dataclass(frozen=True, eq=False)
class Stretch:
    """Points `span` of the wire with index `wire`, and the numbers that its score rests on."""

    wire: int
    span: slice
    points: np.ndarray
    evidence: np.ndarray

    def where(self, mask: np.ndarray) -> list[Stretch]:
        """The parts of the stretch in which a mask over its wire's points holds."""
        first = self.span.start
        return [
            Stretch(self.wire, slice(first + a, first + b), self.points[a:b], self.evidence)
            for a, b in runs(mask[self.span])
            if b - a > 1
        ]


def woodedness(crowns: Sequence[np.ndarray]) -> float:
    """The log-odds of the photo's plainest crowns. Beside those, doubtful ones are real too."""
    return min(float(np.quantile(np.concatenate(crowns), 0.93)), 4.0)


def crown_stretches(
    index: int, wire: Wire, points: np.ndarray, crown: np.ndarray, side: int, wooded: float
) -> list[Stretch]:
    """Where the log-odds of a crown at `points`, one for each point of the wire, are positive."""
    step = np.hypot(*(wire.points[1] - wire.points[0]))
    shortest = max(2, _SHORTEST * side / step)
    over = crown > 0
    for start, stop in runs(~over):
        if start > 0 and stop < len(over) and stop - start < shortest:
            over[start:stop] = True
    stretches = []
    for start, stop in runs(over):
        if stop - start >= shortest:
            inside, length = crown[start:stop], np.log((stop - start) * step / side)
            evidence = np.array([inside.mean(), length, logit(wire.score), wooded])
            stretches.append(Stretch(index, slice(start, stop), points[start:stop], evidence))
    return stretches


def hidden_stretches(
    index: int, wire: TracedWire, crown: np.ndarray, wooded: float
) -> list[Stretch]:
    """Gaps in a wire that look like foliage, whether or not the wire comes out again."""
    stretches = []
    for start, stop in runs(wire.hidden > _HIDDEN):
        if stop - start < 2 or crown[start:stop].mean() < _BARE:
            continue
        hidden, span = wire.hidden[start:stop], slice(start, stop)
        flanks = wire.visible[max(0, start - _FLANK) : start], wire.visible[stop : stop + _FLANK]
        weaker, stronger = sorted(np.median(flank) if len(flank) else 0.0 for flank in flanks)
        chances = [hidden.mean(), hidden.max(), wire.visible[span].min(), stronger, wire.score]
        evidence = [
            *logit(np.array(chances)),
            weaker,
            np.log(stop - start),
            np.log(wire.width),
            min(crown[span].mean(), 1),
            wooded,
        ]
        stretches.append(Stretch(index, span, wire.points[span], np.array(evidence)))
    return stretches


def grouped(stretches: Sequence[Stretch], reach: float) -> list[list[int]]:
    """Indices of stretches that belong together: within `reach` px."""
    sparse = [stretch.points[:: len(stretch.points) // 24 + 1] for stretch in stretches]
    groups: list[list[int]] = []
    points = np.concatenate([np.empty((0, 2)), *sparse])
    owners = np.repeat(np.arange(len(sparse)), [len(part) for part in sparse])
    for i, own in enumerate(sparse):
        near = set(owners[contains(boxes_around(own, 2 * reach), points).any(0)].tolist())
        joined = [j for group in groups if near.intersection(group) for j in group]
        groups = [group for group in groups if not near.intersection(group)] + [[*joined, i]]
    return groups


def stretches_inside(box: np.ndarray, wires: Sequence[Wire]) -> list[np.ndarray]:
    """The pieces of wire that lie in a box."""
    lines = [resampled(wire.points, 2) for wire in wires]
    return [
        simplified(line[start:stop])
        for line in lines
        for start, stop in runs(contains(box[None], line)[0])
        if stop - start > 1
    ]
