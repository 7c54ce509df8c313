"""The stages that need no network: edges, Hough lines, wires, the corridor, proposals, scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import corners
from spanwatch.classic_cv.corridor import corridor_mask
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.wires.candidates import candidate_tracks
from spanwatch.classic_cv.wires.edges import NO_EDGE, edge_directions
from spanwatch.classic_cv.wires.scale import at_wire_scale
from spanwatch.classic_cv.wires.textbook import textbook_edges, textbook_wires
from spanwatch.detectors.base import Regions, SvmDetector
from spanwatch.detectors.boxes import object_chances
from spanwatch.detectors.ground import WINDOW
from spanwatch.drawing import draw_overlay
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe

_DRAWN_BOXES = 300


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    caption: str
    pixels: np.ndarray


def wire_stages(photo: Photo, recipe: Recipe, wires: list[Wire]) -> Iterator[Picture]:
    """`wires` are in the pixels of the original, as a result has them."""
    pixels = photo.pixels
    if recipe.wires == "textbook":
        edges, lines = textbook_edges(pixels) > 0, textbook_wires(pixels)
    else:
        sized = at_wire_scale(pixels)
        edges, zoom = edge_directions(sized) != NO_EDGE, len(pixels) / len(sized)
        lines = [Wire(track, 1, 0).rescaled(zoom) for track in candidate_tracks(sized)]
    yield Picture("edges", "Canny edges.", np.dstack([255 * edges.astype(np.uint8)] * 3))
    caption = f"{len(lines)} lines from the Hough votes: where a wire might be."
    yield Picture("hough_lines", caption, draw_overlay(pixels, pixels.shape[1], lines, []))
    small = [wire.rescaled(1 / photo.scale[0]) for wire in wires]
    inside = corridor_mask(pixels.shape, small, WINDOW * max(pixels.shape))[..., None]
    shaded = draw_overlay(np.where(inside, pixels, pixels // 4), photo.width, wires, [])
    yield Picture("corridor", f"{len(wires)} accepted as wires, with their corridor.", shaded)


def proposal_stage(photo: Photo, boxes: np.ndarray) -> Picture:
    """`boxes` are in the photo's working pixels."""
    shown = boxes[:: len(boxes) // _DRAWN_BOXES + 1]
    caption = f"{len(boxes)} proposals" + (
        f", {len(shown)} drawn." if len(shown) < len(boxes) else "."
    )
    return Picture("proposals", caption, _boxed(photo.pixels, shown, np.full(len(shown), 0.3)))


def score_stage(photo: Photo, detector: SvmDetector, regions: Regions) -> Picture:
    chances = object_chances(detector.svm(regions.rows), detector.classes)
    best = np.argsort(chances.max(1))[-_DRAWN_BOXES:]
    boxes = regions.boxes[best] * photo.pixels.shape[1] / regions.image.shape[1]
    caption = "The SVM's score for each region, from blue (0) through green to red (1)."
    return Picture("scores", caption, _boxed(photo.pixels, boxes, chances.max(1)[best]))


def heat_colours(shares: np.ndarray) -> np.ndarray:
    """RGB for values of 0 to 1."""
    levels = np.rint(20 + 215 * np.atleast_2d(shares)).astype(np.uint8)
    return cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1].reshape(*shares.shape, 3)


def _boxed(pixels: np.ndarray, boxes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    canvas, pen = pixels.copy(), 1 + max(pixels.shape) // 1000
    for box, share in zip(boxes, shares, strict=True):
        colour = heat_colours(np.array([share]))[0].tolist()
        cv2.polylines(canvas, [np.rint(corners(box)).astype(np.int32)], True, colour, pen)
    return canvas
