"""Kernel ridge regression on landmarks: a fast helper model for the stages before the SVM."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve

from spanwatch.classifiers.expansion import KernelExpansion, rbf_kernel

_BLOCK = 4096


def fit_kernel_ridge(
    features: np.ndarray,
    targets: np.ndarray,
    landmarks: int,
    seed: int,
    sharpness: float = 1.0,
    penalty: float = 0.1,
) -> KernelExpansion:
    """Least squares from (N, F) to (N, K) over RBFs at a random few of the standardised samples."""
    mean, spread = features.mean(0), features.std(0) + 0.01
    scale = np.sqrt(sharpness / (2 * features.shape[1])) / spread
    scaled = ((features - mean) * scale).astype(np.float32)
    centres = scaled[np.random.default_rng(seed).permutation(len(scaled))[:landmarks]]
    bias = targets.mean(0)
    normal = penalty * rbf_kernel(centres, centres).astype(np.float64) + 1e-4 * np.eye(len(centres))
    moment = np.zeros((len(centres), targets.shape[1]))
    for start in range(0, len(scaled), _BLOCK):
        kernel = rbf_kernel(scaled[start : start + _BLOCK], centres).astype(np.float64)
        normal += kernel.T @ kernel
        moment += kernel.T @ (targets[start : start + _BLOCK] - bias)
    fitted = KernelExpansion(mean, scale, centres, solve(normal, moment, assume_a="sym"), bias)
    return KernelExpansion(**fitted.arrays())
