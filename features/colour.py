"""Colour: HSV histograms, and moments of colour opponents."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.features.canvas import Canvas
from spanwatch.features.feature import Feature, log_energy, root

# OpenCV's hue runs to 180. The bins are narrow from orange to green, where plants and soil lie.
_HUE_EDGES = (8, 16, 23, 30, 38, 50, 75, 100, 130, 165)
_SATURATION_EDGES = (25, 55, 95, 150)
_VALUE_EDGES = (30, 60, 100, 150, 205)
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [-1, 1, 0], [0.5, 0.5, -1]], np.float32)


def _halved(canvas: Canvas) -> np.ndarray:
    """Cameras store colour at half resolution, so the rest would be wasted work."""
    return cv2.resize(canvas.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _hsv_cells(canvas: Canvas) -> np.ndarray:
    hue, saturation, value = cv2.split(cv2.cvtColor(_halved(canvas), cv2.COLOR_RGB2HSV))

    def binned(channel: np.ndarray, edges: tuple[int, ...], count: int) -> np.ndarray:
        return cv2.LUT(channel, (np.digitize(np.arange(256), edges) % count).astype(np.uint8))

    hues, saturations, values = len(_HUE_EDGES), len(_SATURATION_EDGES) + 1, len(_VALUE_EDGES) + 1
    colourful = np.minimum(saturation * np.float32(1 / 50), 1)  # grey has no hue
    return np.dstack(
        [
            canvas.histogram(binned(hue, _HUE_EDGES, hues), hues, colourful),
            canvas.histogram(binned(saturation, _SATURATION_EDGES, saturations), saturations),
            canvas.histogram(binned(value, _VALUE_EDGES, values), values),
        ]
    )


def _moment_cells(canvas: Canvas) -> np.ndarray:
    logs = cv2.LUT(_halved(canvas), np.log((np.arange(256, dtype=np.float32) + 12) / 100))
    light, green, yellow = cv2.split(cv2.transform(logs, _OPPONENTS))
    squares = (light * light, green * green, yellow * yellow)
    return canvas.means(
        light, green, yellow, *squares, light * green, light * yellow, green * yellow
    )


def _describe_moments(means: np.ndarray) -> np.ndarray:
    centre, first, second = means[:, :3], [0, 0, 1], [1, 2, 2]
    variance = np.maximum(means[:, 3:6] - centre**2, 0) + np.float32(1e-4)
    covariance = means[:, 6:] - centre[:, first] * centre[:, second]
    # In a crown the lit leaves are greener and yellower than the gaps between them.
    correlation = covariance / np.sqrt(variance[:, first] * variance[:, second])
    return np.hstack([centre, log_energy(variance, 0), correlation])


HSV = Feature(_hsv_cells, root)
COLOUR_MOMENTS = Feature(_moment_cells, _describe_moments)
