"""A trained RBF SVM as plain arrays, scored with float32 matrix products."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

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
        scaled = self.scaled(features)
        scores = np.empty((len(scaled), len(self.bias)), self.centres.dtype)
        for start in range(0, len(scaled), _BLOCK):
            kernel = rbf_kernel(scaled[start : start + _BLOCK], self.centres, self._lengths)
            scores[start : start + _BLOCK] = kernel @ self.weights + self.bias
        return scores

    def gradient(self, features: np.ndarray, output: int) -> np.ndarray:
        """How one output changes with each feature, a row a sample."""
        scaled = self.scaled(features)
        pulls = rbf_kernel(scaled, self.centres, self._lengths) * self.weights[:, output]
        return 2 * (pulls @ self.centres - pulls.sum(1)[:, None] * scaled) * self.scale

    def scaled(self, features: np.ndarray) -> np.ndarray:
        return ((features - self.mean) * self.scale).astype(self.centres.dtype, copy=False)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return _squared_lengths(self.centres)

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields in float32, as a model file keeps them."""
        return {
            f.name: np.ascontiguousarray(getattr(self, f.name), np.float32) for f in fields(self)
        }


def squared_distances(
    first: np.ndarray, second: np.ndarray, second_lengths: np.ndarray | None = None
) -> np.ndarray:
    distances = (-2 * first) @ second.T
    distances += _squared_lengths(first)[:, None]
    distances += _squared_lengths(second) if second_lengths is None else second_lengths
    return distances


def rbf_kernel(
    first: np.ndarray, second: np.ndarray, second_lengths: np.ndarray | None = None
) -> np.ndarray:
    """The kernel with gamma 1; scale the samples for any other."""
    kernel = squared_distances(first, second, second_lengths)
    return np.exp(np.negative(kernel, out=kernel), out=kernel)


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def sigmoid(scores: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * scores)


def logit(chance: float | np.ndarray) -> np.ndarray:
    """Log-odds, capped so that no single near-certainty outweighs all other evidence."""
    chance = np.clip(chance, 0.005, 0.995)
    return np.log(chance / (1 - chance))


def logistic(coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Probabilities from a logistic regression whose last coefficient is the intercept."""
    return sigmoid(rows @ coefficients[:-1] + coefficients[-1])


def class_chances(odds: np.ndarray) -> np.ndarray:
    """Probabilities that sum to 1, from each class's log-odds or, for two, the second's alone."""
    chances = sigmoid(np.hstack([-odds, odds]) if odds.shape[1] == 1 else odds) + 1e-12
    return chances / chances.sum(1, keepdims=True)
