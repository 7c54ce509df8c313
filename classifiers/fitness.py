"""Cross-validated fitness of an RBF SVM, with one distance matrix shared by every C and gamma."""

from __future__ import annotations

import numpy as np
import sklearn
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.svm import SVC

from spanwatch.classifiers.expansion import squared_distances

SCORINGS = ("balanced_accuracy", "average_precision")


def one_against_rest(labels: np.ndarray) -> np.ndarray:
    """For labels 0 to K-1, a boolean column for each SVM: one for two classes, else K."""
    count = labels.max() + 1
    return labels[:, None] == (np.arange(count) if count > 2 else np.ones(1))


def fit_precomputed(
    kernel: np.ndarray, target: np.ndarray, c: float, importance: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weight of each training sample, and the bias."""
    weights = np.zeros(len(target))
    if target.all() or not target.any():
        return weights, 1.0 if target.all() else -1.0
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(C=c, kernel="precomputed", random_state=0).fit(kernel, target, importance)
    weights[svm.support_] = svm.dual_coef_[0]
    return weights, float(svm.intercept_[0])


class CrossValidation:
    """Out-of-fold scores of one data set. Samples of a group never straddle two folds."""

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray | None,
        folds: int,
        scoring: str,
        importance: np.ndarray,
        seed: int,
    ) -> None:
        self.labels, self.targets = labels, one_against_rest(labels)
        self.scoring, self.importance, self.seed = scoring, importance, seed
        distances = np.maximum(squared_distances(features, features), 0).astype(np.float32)
        self.typical_gamma = 1 / (float(distances.mean()) or 1.0)
        self._folds = [
            (train, test, distances[np.ix_(np.concatenate([train, test]), train)])
            for train, test in _splits(labels, groups, folds, seed)
        ]

    def decisions(self, c: float, gamma: float) -> np.ndarray:
        scores = np.empty(self.targets.shape)
        for train, test, distances in self._folds:
            kernel = np.exp(distances * np.float32(-gamma))
            among_training = kernel[: len(train)].astype(np.float64)
            for k, target in enumerate(self.targets.T):
                weights, bias = fit_precomputed(
                    among_training, target[train], c, self.importance[train]
                )
                scores[test, k] = kernel[len(train) :] @ weights.astype(np.float32) + bias
        return scores

    def fitness(self, c: float, gamma: float) -> float:
        scores = self.decisions(c, gamma)
        if self.scoring == "average_precision":
            return float(average_precision_score(self.targets, scores))
        right = self.labels == (scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1))
        return float(np.mean(np.bincount(self.labels, right) / np.bincount(self.labels)))


def _splits(
    labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    folds = min(folds, int(np.bincount(labels).min()))
    if folds < 2:  # a class of one sample cannot be held out
        return [(np.arange(len(labels)),) * 2]
    if groups is None or (count := len(np.unique(groups))) < 2:
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(labels, labels))
    splitter = StratifiedGroupKFold(min(folds, count), shuffle=True, random_state=seed)
    return [(train, test) for train, test in splitter.split(labels, labels, groups) if len(test)]
