"""An RBF support vector classifier that finds its own C and gamma."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from spanwatch.classifiers.expansion import KernelExpansion, class_chances, rbf_kernel
from spanwatch.classifiers.fitness import (
    SCORINGS,
    CrossValidation,
    fit_precomputed,
    one_against_rest,
)
from spanwatch.classifiers.genetic import Point, SearchResult, genetic_search

EXACT_SAMPLES = 12_000  # the kernel matrix of this many takes 1.2 GB
_LANDMARKS = 1500


class GeneticSVC(ClassifierMixin, BaseEstimator):
    """RBF SVM whose C and gamma a genetic search chooses by cross-validation.

    Scores are calibrated on the search's out-of-fold predictions (Platt), so
    `decision_function` gives log-odds. Several classes are told apart one against the rest.
    Above EXACT_SAMPLES the final fit uses a Nyström approximation of the kernel.

    Parameters
    ----------
    population_size, generations : size of the search; with 0 generations it is a random search.
    cv : number of folds. Pass `groups` to `fit` to keep related samples in one fold.
    scoring : "balanced_accuracy" or "average_precision".
    fitness_threshold : the search stops once it is reached.
    search_samples : the search runs on at most this many samples, the final fit on all.
    class_weight : None, "balanced", or a weight for each class; the scores follow it.
    c_range, gamma_range : gamma's is in units of one over the mean squared distance of samples.
    n_jobs : threads for the search; the result does not depend on it.

    Attributes
    ----------
    best_params_, best_score_ : the chosen C and gamma, and their fitness.
    search_ : every point tried, and each generation's best and mean fitness.
    expansion_ : the classifier as plain arrays.
    """

    def __init__(
        self,
        population_size: int = 12,
        generations: int = 8,
        cv: int = 3,
        scoring: str = "balanced_accuracy",
        fitness_threshold: float = 1.0,
        search_samples: int = 3000,
        class_weight: str | dict[Any, float] | None = None,
        c_range: tuple[float, float] = (2.0**-3, 2.0**9),
        gamma_range: tuple[float, float] = (2.0**-6, 2.0**4),
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.population_size = population_size
        self.generations = generations
        self.cv = cv
        self.scoring = scoring
        self.fitness_threshold = fitness_threshold
        self.search_samples = search_samples
        self.class_weight = class_weight
        self.c_range = c_range
        self.gamma_range = gamma_range
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        search: Callable[[CrossValidation], SearchResult] | None = None,
    ) -> Self:
        """Search, fit and calibrate. `search` replaces the genetic search."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        validation = self.validation(X, y, groups)
        self.search_ = (search or self.search)(validation)
        c, gamma = self.search_.best
        self.best_params_ = {"C": c, "gamma": gamma}
        self.best_score_ = self.search_.tried[c, gamma]
        shares, seed = np.bincount(labels) / np.bincount(validation.labels), validation.seed
        importance = compute_sample_weight(self.class_weight, y)
        shares *= np.bincount(labels, importance) / np.bincount(labels)
        slopes, shifts = _platt(validation.decisions(c, gamma), validation.labels, shares)
        del validation
        mean, scale = X.mean(0), np.full(X.shape[1], np.sqrt(gamma))
        fit = _fit_exact if len(X) <= EXACT_SAMPLES else _fit_approximate
        centres, weights, bias = fit((X - mean) * scale, labels, c, importance, seed)
        self.expansion_ = KernelExpansion(
            mean, scale, centres, weights * slopes, bias * slopes + shifts
        )
        return self

    def validation(self, X: np.ndarray, y: np.ndarray, groups: Any = None) -> CrossValidation:
        """The folds on which fitness is measured."""
        self._check_parameters()
        check_consistent_length(X, groups)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("The labels hold one class; an SVM needs examples of at least two.")
        seed = int(check_random_state(self.random_state).randint(2**31))
        chosen = _stratified_sample(labels, self.search_samples, seed)
        sample = X[chosen].astype(np.float64)
        return CrossValidation(
            sample - sample.mean(0),
            labels[chosen],
            None if groups is None else np.asarray(groups)[chosen],
            self.cv,
            self.scoring,
            compute_sample_weight(self.class_weight, y[chosen]),
            seed,
        )

    def search(
        self,
        validation: CrossValidation,
        on_generation: Callable[[], None] = lambda: None,
        evaluate: Callable[[list[Point]], list[float]] | None = None,
    ) -> SearchResult:
        """Run the genetic search alone. `evaluate` can send the work elsewhere."""

        def generation(points: list[Point]) -> list[float]:
            fitness = evaluate(points) if evaluate else self.evaluate(validation, points)
            on_generation()
            return fitness

        size, bounds = (self.population_size, self.generations), self.bounds(validation)
        return genetic_search(generation, bounds, *size, validation.seed, self.fitness_threshold)

    def bounds(self, validation: CrossValidation) -> list[tuple[float, float]]:
        """The ranges of C and of gamma for this data."""
        low, high = (validation.typical_gamma * factor for factor in self.gamma_range)
        return [self.c_range, (low, high)]

    def evaluate(self, validation: CrossValidation, points: list[Point]) -> list[float]:
        """The fitness of each (C, gamma)."""
        with threadpool_limits(1):
            jobs = (delayed(validation.fitness)(*point) for point in points)
            return list(Parallel(self.n_jobs, prefer="threads")(jobs))

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        scores = self.expansion_(validate_data(self, X, reset=False))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return class_chances(scores.reshape(len(scores), -1))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _check_parameters(self) -> None:
        if self.scoring not in SCORINGS:
            raise ValueError(f"scoring must be one of {SCORINGS}, not {self.scoring!r}.")
        if self.population_size < 2 or self.generations < 0 or self.cv < 2:
            raise ValueError("population_size and cv must be at least 2, generations at least 0.")


def _stratified_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """About `size` indices. Rare classes keep more than their share, or they would vanish."""
    rng, counts = np.random.default_rng(seed), np.bincount(labels)
    quota = np.maximum(counts * size // len(labels), size // (3 * len(counts)) + 1)
    parts = [rng.permutation(np.flatnonzero(labels == k))[:n] for k, n in enumerate(quota)]
    return np.sort(np.concatenate(parts))


def _platt(
    scores: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slope and shift to log-odds. `shares` weighs each class, and undoes its sampling."""
    fits = [
        LogisticRegression(C=100).fit(
            column[:, None], target, shares[labels] / shares[labels].mean()
        )
        for column, target in zip(scores.T, one_against_rest(labels).T, strict=True)
    ]
    # Noise in a tiny sample must not turn the ranking round.
    slopes = np.array([max(fit.coef_[0, 0], 0.1) for fit in fits])
    return slopes, np.array([fit.intercept_[0] for fit in fits])


def _fit_exact(
    scaled: np.ndarray, labels: np.ndarray, c: float, importance: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kernel = rbf_kernel(scaled, scaled)
    fits = [fit_precomputed(kernel, t, c, importance) for t in one_against_rest(labels).T]
    weights = np.column_stack([weights for weights, _ in fits])
    support = weights.any(1)
    return scaled[support], weights[support], np.array([bias for _, bias in fits])


def _fit_approximate(
    scaled: np.ndarray, labels: np.ndarray, c: float, importance: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    landmarks = scaled[_stratified_sample(labels, _LANDMARKS, seed)]
    basis = Nystroem(gamma=1.0, n_components=len(landmarks), random_state=seed).fit(landmarks)
    svm = LinearSVC(C=c, loss="hinge", tol=0.1, random_state=seed)
    svm.fit(basis.transform(scaled), labels, importance)
    return basis.components_, basis.normalization_.T @ svm.coef_.T, svm.intercept_
