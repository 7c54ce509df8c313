"""What a handcrafted feature is, and arithmetic that several share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch.features.canvas import Canvas


@dataclass(frozen=True)
class Feature:
    """`cells` runs once an image; `describe` turns a region's mean of that map into numbers."""

    cells: Callable[[Canvas], np.ndarray]
    describe: Callable[[np.ndarray], np.ndarray]


def root(shares: np.ndarray) -> np.ndarray:
    """Square roots make the Euclidean distance suit histograms (Hellinger)."""
    return np.sqrt(np.maximum(shares, 0))


def log_energy(energy: np.ndarray, floor: float) -> np.ndarray:
    return np.log(np.maximum(energy, 0) + np.float32(floor))


def normalised(histograms: np.ndarray, floor: float) -> np.ndarray:
    return histograms / (histograms.sum(1, keepdims=True) + np.float32(floor))


def alignment(histograms: np.ndarray) -> np.ndarray:
    """How strongly directions agree, in one way and in two; unchanged by turning the image."""
    turns = np.arange(histograms.shape[1])[:, None] * (1, 2) * 2 * np.pi / histograms.shape[1]
    return np.abs(histograms @ np.exp(1j * turns).astype(np.complex64))
