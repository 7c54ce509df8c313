"""What speaks for or against a traced piece being a wire, as numbers for a classifier."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.wires.tracing import Trace
from spanwatch.classic_cv.wires.tracks import COLUMN


def describe_pieces(pieces: list[Trace], shape: tuple[int, ...]) -> np.ndarray:
    """One row a piece. Wires are long, leave the frame, and run beside other wires."""
    size = np.array(shape[1::-1])
    ends = np.array([piece.points[[0, -1]] for piece in pieces])
    chords = ends[:, 1] - ends[:, 0]
    lengths = np.hypot(*chords.T)
    at_frame = (np.minimum(ends, size - ends).min(2) < 2 * COLUMN).sum(1)
    sureness = np.array([p.visible.sum() / max(1.0, (1 - p.hidden).sum()) for p in pieces])
    peak = np.array([np.sort(p.visible)[len(p.visible) * 3 // 4] for p in pieces])
    widths = np.log([piece.width for piece in pieces])
    strength = sureness**3 * np.minimum(1, lengths / size.min())
    directions = chords / lengths[:, None]
    parallel = np.exp(-(1 - (directions @ directions.T) ** 2) / 0.01)
    alike = np.exp(-((widths - widths[:, None]) ** 2) / 0.15)
    np.fill_diagonal(parallel, 0)
    return np.column_stack(
        [
            np.arctanh(1.98 * np.column_stack([sureness.clip(0, 1), peak]) - 0.99),  # log-odds
            np.log(lengths / size.min()),
            np.log(lengths),
            at_frame,
            (parallel * strength).max(1),
            (parallel * alike * strength).max(1),
            strength.max() - strength,
            widths,
            [piece.hidden.mean() for piece in pieces],
        ]
    )
