"""A trained RBF SVM as plain arrays, scored with float32 matrix products."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_BLOCK = 512  # rows scored at a time, so that the kernel block stays in cache


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """Scores `exp(-|(x - mean) * scale - centre|²) @ weights + bias`, a column an output.

    `scale` holds both the feature scaling and the square root of gamma.
    """

    mean: np.ndarray
    scale: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = ((features - self.mean) * self.scale).astype(self.centres.dtype)
        scores = np.empty((len(scaled), len(self.bias)), self.centres.dtype)
        for start in range(0, len(scaled), _BLOCK):
            kernel = squared_distances(scaled[start : start + _BLOCK], self.centres)
            np.exp(np.negative(kernel, out=kernel), out=kernel)
            scores[start : start + _BLOCK] = kernel @ self.weights + self.bias
        return scores

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields in float32, as a model file keeps them."""
        return {name: np.ascontiguousarray(a, np.float32) for name, a in vars(self).items()}


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = (-2 * first) @ second.T
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return distances


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * scores)
