"""Tracks along the longest edges of an image: the places where a wire might be."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.wires.edges import edge_directions, hough_seeds
from spanwatch.classic_cv.wires.following import follow_edges
from spanwatch.classic_cv.wires.tracks import fit_track

MIN_COLUMNS = 8
_MOST = 52  # edges; a wire has two, and is found from either
_OVERRUN = 60.0  # px; shows the verifier how the edge ends


def candidate_tracks(image: np.ndarray) -> list[np.ndarray]:
    """Tracks, each (N, 2), along the best supported edges of an RGB image."""
    height, width = image.shape[:2]
    directions = edge_directions(image)
    limit = min(14 + (height + width) // 52, _MOST)
    trails = follow_edges(directions, hough_seeds(directions), limit)
    # A trail's point stands for four columns.
    tracks = [
        fit_track(trail[:, :2].copy(), 4 * trail[:, 2] ** 2, height, width, _OVERRUN)
        for trail in trails
    ]
    return [track for track in tracks if len(track) >= MIN_COLUMNS]
