"""Draw wires and findings on a photo."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import corners
from spanwatch.classic_cv.geometry import Wire

if TYPE_CHECKING:
    from spanwatch.results import Finding

COLOURS = {
    "wire": (0, 229, 255),
    "covering": (255, 45, 85),
    "crossing": (255, 159, 10),
    "adjacent": (255, 234, 0),
    "other": (214, 110, 255),
    "truth": (60, 255, 90),
}


def draw_overlay(
    pixels: np.ndarray, width: int, wires: Sequence[Wire], findings: Sequence[Finding]
) -> np.ndarray:
    """A drawn copy of `pixels`; the coordinates belong to the same photo `width` px wide."""
    canvas, scale = pixels.copy(), pixels.shape[1] / width
    pen = max(1, round(max(pixels.shape) / 700))

    def draw(
        points: np.ndarray, colour: tuple[int, ...], weight: int, closed: bool = False
    ) -> None:
        line = np.rint(points * scale).astype(np.int32)
        cv2.polylines(canvas, [line], closed, colour, weight * pen, cv2.LINE_AA)

    for wire in wires:
        draw(wire.points, COLOURS["wire"], 1)
    for finding in reversed(findings):
        colour = COLOURS.get(finding.label, COLOURS["other"])
        for stretch in finding.stretches:
            draw(stretch, colour, 2)
        if finding.label == "truth":  # a label's outline, which needs no box or score
            continue
        draw(corners(finding.box), colour, 2, closed=True)
        x, y = np.rint(finding.box[:2] * scale + (4 * pen, 14 * pen)).astype(int).tolist()
        text = f"{finding.label} {finding.score:.2f}"
        cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, colour, pen)
    return canvas
