"""Describe all regions of an image with any mix of the handcrafted features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spanwatch.features import colour, hog, stripes, texture
from spanwatch.features.canvas import Canvas, pool

FEATURES = {
    "hog": hog.HOG,
    "hog_alignment": hog.HOG_ALIGNMENT,
    "stripes": stripes.STRIPES,
    "stripe_alignment": stripes.STRIPE_ALIGNMENT,
    "hsv": colour.HSV,
    "colour_moments": colour.COLOUR_MOMENTS,
    "band_pass": texture.BAND_PASS,
    "lbp": texture.LBP,
}


def describe_regions(
    image: np.ndarray,
    boxes: np.ndarray,
    features: Sequence[str],
    grid: int = 1,
    contexts: Sequence[float] = (1.0,),
    cell: int = 8,
) -> np.ndarray:
    """One float32 row for each box (x0, y0, x1, y1) of an RGB uint8 image.

    A box is enlarged by each of `contexts` and cut into `grid` × `grid` parts, and every part is
    described by every feature. The maps behind them are computed once, in cells of `cell` px.
    """
    canvas = Canvas(image, cell)
    parts = _parts(np.asarray(boxes, np.float64).reshape(-1, 4), grid, contexts) / cell
    blocks = [FEATURES[name].describe(pool(FEATURES[name].cells(canvas), parts)) for name in features]
    each = len(contexts) * grid * grid
    return np.hstack([block.reshape(-1, each * block.shape[1]) for block in blocks], dtype=np.float32)


def _parts(boxes: np.ndarray, grid: int, contexts: Sequence[float]) -> np.ndarray:
    corners = np.indices((grid, grid)).reshape(2, -1)[::-1].T / grid - 0.5
    layout = np.concatenate([c * np.hstack([corners, corners + 1 / grid]) for c in contexts])
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    return (np.tile(centres, 2)[:, None] + np.tile(sizes, 2)[:, None] * layout).reshape(-1, 4)
