"""Described regions with their classes, and the SVM that a recipe fits to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.classifiers.fitness import CrossValidation
from spanwatch.classifiers.genetic import SearchResult
from spanwatch.classifiers.svm import GeneticSVC
from spanwatch.model_file import Model, named
from spanwatch.progress import core_count, progress_bar
from spanwatch.recipes import Svm


@dataclass(frozen=True, eq=False)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    sites: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Examples:
        return Examples(self.features[rows], self.labels[rows], self.sites[rows])

    def __len__(self) -> int:
        return len(self.labels)

    @classmethod
    def of_site(cls, features: np.ndarray, labels: np.ndarray, site: str | None) -> Examples:
        return cls(features, np.asarray(labels, int), np.full(len(labels), str(site)))

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def at_most(self, count: int, seed: int) -> Examples:
        """A random part in which the commonest classes give way first."""
        if len(self) <= count:
            return self
        order = np.random.default_rng(seed).permutation(len(self))
        rank = np.empty(len(self))
        for label in np.unique(self.labels):
            rows = order[self.labels[order] == label]
            rank[rows] = np.arange(len(rows)) / np.sqrt(len(rows))
        return self[np.sort(np.argsort(rank, kind="stable")[:count])]

    def spread(self) -> np.ndarray:
        """Each feature's standard deviation, with a floor so that near-constants stay small."""
        return self.features.std(0) + 0.01


@dataclass(frozen=True, eq=False)
class Groundwork:
    """A model that lacks only its SVM, and the examples for that.

    `harder` finds background that an SVM nearly accepts, for the recipe's rounds of mining.
    """

    examples: Examples
    model: Model
    harder: Callable[[KernelExpansion], Examples] | None = None

    def with_svm(self, settings: Svm, seed: int) -> Model:
        examples, recipe = self.examples, self.model.header.recipe
        svm, summary = fit_svm(examples, settings, seed)
        for _ in range(recipe.mining_rounds):
            if self.harder:
                hard = self.harder(svm).at_most(settings.max_samples // 4, seed)
                kept = examples.at_most(settings.max_samples - len(hard), seed)
                examples = Examples.joined([kept, hard])
                svm, summary = fit_svm(examples, with_found_values(settings, summary), seed)
        return self.model.updated(
            named("svm", svm.arrays()),
            recipe=recipe.model_copy(update={"svm": settings}),
            training=self.model.header.training | {"svm": summary},
        )


def searcher(settings: Svm, seed: int) -> GeneticSVC:
    return GeneticSVC(
        settings.population_size,
        settings.generations,
        settings.folds,
        "average_precision",
        settings.fitness_threshold,
        class_weight="balanced" if settings.balanced else None,
        c_range=(2.0**-3, settings.max_c),
        gamma_range=(2.0**-6, settings.max_gamma),
        n_jobs=core_count(),
        random_state=seed,
    )


def fit_svm(examples: Examples, settings: Svm, seed: int) -> tuple[KernelExpansion, dict[str, Any]]:
    """A calibrated SVM on standardised features, and a summary of the search."""
    examples, svm = examples.at_most(settings.max_samples, seed), searcher(settings, seed)
    spread = examples.spread()
    features = examples.features / spread

    def search(validation: CrossValidation) -> SearchResult:
        if settings.search == "none":
            point = settings.c, settings.gamma or 1 / max(float(features.var(0).sum()), 1e-9)
            return SearchResult({point: validation.fitness(*point)}, [])
        with progress_bar("Genetic search", settings.generations + 1) as advance:
            return svm.search(validation, advance)

    fitted = svm.fit(features, examples.labels, examples.sites, search).expansion_
    expansion = replace(fitted, mean=fitted.mean * spread, scale=fitted.scale / spread)
    summary = {**svm.best_params_, "fitness": svm.best_score_, "regions": len(examples)}
    return KernelExpansion(**expansion.arrays()), summary


def with_found_values(settings: Svm, summary: dict[str, Any]) -> Svm:
    """Settings that reuse the C and gamma of an earlier search."""
    return settings.model_copy(
        update={"search": "none", "c": summary["C"], "gamma": summary["gamma"]}
    )
