"""Teach a trained SVM new examples without its training data, and without forgetting it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from spanwatch.classifiers.expansion import KernelExpansion, rbf_kernel, sigmoid


def adapted(
    svm: KernelExpansion, features: np.ndarray, targets: np.ndarray, stiffness: float = 0.1
) -> KernelExpansion:
    """Add the smoothest correction that fits the new 0/1 `targets` (N, outputs).

    The old support vectors stand in for the old data: the correction is penalised for changing
    the probabilities at them.
    """
    fresh = svm.scaled(features)
    points = np.concatenate([fresh, svm.centres])
    before = rbf_kernel(points, svm.centres) @ svm.weights + svm.bias
    wanted = np.concatenate([targets, sigmoid(before[len(fresh) :])])
    kernel = rbf_kernel(points, fresh).astype(np.float64)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(len(fresh), -1)
        change = kernel @ weights
        odds, own = before + change, change[: len(fresh)]
        value = (np.logaddexp(0, odds) - wanted * odds).sum() + stiffness / 2 * (
            weights * own
        ).sum()
        return value, (kernel.T @ (sigmoid(odds) - wanted) + stiffness * own).ravel()

    found = minimize(
        loss, np.zeros(targets.size), jac=True, method="L-BFGS-B", options={"maxiter": 300}
    )
    weights = np.concatenate([svm.weights, found.x.reshape(len(fresh), -1)])
    return replace(svm, centres=np.concatenate([svm.centres, fresh]), weights=weights)
