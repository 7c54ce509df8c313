"""The part of a photo that is searched for wires, and the way back to the original's pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.geometry import rescale, transformed
from spanwatch.classic_cv.margins import without_margins
from spanwatch.photos import Photo


@dataclass(frozen=True, eq=False)
class View:
    """A wire that ends at a blank margin would seem to end in mid-air, as a kerb does."""

    pixels: np.ndarray
    to_photo: np.ndarray
    scale: np.ndarray
    size: tuple[int, int]  # the original's

    @classmethod
    def of(cls, photo: Photo) -> View:
        return cls(*without_margins(photo.pixels), photo.scale, (photo.width, photo.height))

    def in_original(self, points: np.ndarray) -> np.ndarray:
        return rescale(transformed(points, self.to_photo), self.scale)
