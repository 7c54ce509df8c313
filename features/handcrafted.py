"""Describe all regions of an image with any mix of the handcrafted features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spanwatch.classic_cv.boxes import box_parts
from spanwatch.features import colour, hog, stripes, texture
from spanwatch.features.canvas import Canvas, integral, pool

FEATURES = {
    "hog": hog.HOG,
    "hog_alignment": hog.HOG_ALIGNMENT,
    "stripes": stripes.STRIPES,
    "stripe_alignment": stripes.STRIPE_ALIGNMENT,
    "hsv": colour.HSV,
    "colour_moments": colour.COLOUR_MOMENTS,
    "band_pass": texture.BAND_PASS,
    "lbp": texture.LBP,
    "grey_variance": texture.GREY_VARIANCE,
    "glcm_inertia": texture.GLCM_INERTIA,
    "wavelet_energy": texture.WAVELET_ENERGY,
}


class FeatureMaps:
    """The maps of some features for one RGB uint8 image, computed once in cells of `cell` px."""

    def __init__(self, image: np.ndarray, features: Sequence[str], cell: int = 8) -> None:
        canvas = Canvas(image, cell)
        self.cell = cell
        self._tables = [
            (FEATURES[n].describe, integral(FEATURES[n].cells(canvas))) for n in features
        ]

    def describe(
        self, boxes: np.ndarray, grid: int = 1, contexts: Sequence[float] = (1.0,)
    ) -> np.ndarray:
        """One float32 row for each box (x0, y0, x1, y1).

        A box is enlarged by each of `contexts` and cut into `grid` × `grid` parts, and every
        part is described by every feature.
        """
        boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        parts = box_parts(boxes, grid, contexts) / self.cell
        rows = np.hstack([describe(pool(table, parts)) for describe, table in self._tables])
        return rows.reshape(len(boxes), len(contexts) * grid**2 * rows.shape[1]).astype(np.float32)


def describe_regions(
    image: np.ndarray,
    boxes: np.ndarray,
    features: Sequence[str],
    grid: int = 1,
    contexts: Sequence[float] = (1.0,),
) -> np.ndarray:
    """`FeatureMaps(image, features).describe(boxes, grid, contexts)` in one call."""
    return FeatureMaps(image, features).describe(boxes, grid, contexts)
