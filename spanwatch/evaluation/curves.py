"""Precision-recall curves over scored guesses, and their intervals by resampling photos."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Json = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Guesses, best first: each one's score, photo, and how much it adds to hits and to misses.

    `wanted` is, for each photo, how much there was to find.
    """

    scores: np.ndarray
    photos: np.ndarray
    hits: np.ndarray
    false: np.ndarray
    wanted: np.ndarray

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        photos: np.ndarray,
        hits: np.ndarray,
        false: np.ndarray,
        wanted: np.ndarray,
    ) -> Ranking:
        order = np.argsort(-scores, kind="stable")
        return cls(scores[order], photos[order].astype(int), hits[order], false[order], wanted)

    def curve(self, repeats: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(recall, precision) after each guess, with each photo counted `repeats` times."""
        repeats = np.ones(len(self.wanted)) if repeats is None else repeats
        hits, false = (np.cumsum(part * repeats[self.photos]) for part in (self.hits, self.false))
        return hits / max(self.wanted @ repeats, 1e-12), hits / (hits + false + np.spacing(1))

    def precision_at(self, points: int = 101, repeats: np.ndarray | None = None) -> np.ndarray:
        """The best precision at or beyond each of `points` evenly spread recalls."""
        recall, precision = self.curve(repeats)
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        return envelope[np.searchsorted(recall, np.linspace(0, 1, points))]

    def counts(self, threshold: float) -> np.ndarray:
        """(hits, false, wanted) of the guesses that reach a threshold."""
        passed = self.scores >= threshold
        return np.array([self.hits[passed].sum(), self.false[passed].sum(), self.wanted.sum()])


def mean_precision(rankings: Sequence[Ranking], points: int = 101) -> np.ndarray | None:
    """The curve averaged over the classes that have anything to find; its mean is the AP."""
    curves = [ranking.precision_at(points) for ranking in rankings if ranking.wanted.any()]
    return np.mean(curves, axis=0) if curves else None


def average_precision(rankings: Sequence[Ranking], points: int = 101) -> float | None:
    curve = mean_precision(rankings, points)
    return None if curve is None else float(curve.mean())


def bootstrap_interval(rankings: Sequence[Ranking], rounds: int = 200) -> list[float] | None:
    """The 95% interval of the AP when the photos are drawn again with replacement."""
    rng, values = np.random.default_rng(0), []
    for _ in range(rounds if rankings else 0):
        count = len(rankings[0].wanted)
        repeats = np.bincount(rng.integers(count, size=count), minlength=count).astype(float)
        if found := [r.precision_at(101, repeats).mean() for r in rankings if r.wanted @ repeats]:
            values.append(np.mean(found))
    return np.quantile(values, (0.025, 0.975)).tolist() if values else None


def best_threshold(rankings: Sequence[Ranking]) -> tuple[float, float] | None:
    """(threshold, F1) where the F1 over all classes together is highest."""
    if not any(ranking.hits.any() for ranking in rankings):
        return None
    columns = zip(*((r.scores, r.photos, r.hits, r.false) for r in rankings), strict=True)
    scores, photos, hits, false = map(np.concatenate, columns)
    pooled = Ranking.of(scores, photos, hits, false, np.sum([r.wanted for r in rankings], axis=0))
    recall, precision = pooled.curve()
    f1 = 2 * recall * precision / np.maximum(recall + precision, 1e-12)
    best = np.argmax(f1 * np.append(np.diff(pooled.scores) < 0, True))  # ties pass together
    return float(pooled.scores[best]), float(f1[best])


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def precision_recall(hits: float, false: float, wanted: float) -> Json:
    return {
        "precision": ratio(hits, hits + false),
        "recall": ratio(hits, wanted),
        "f1": ratio(2 * hits, hits + false + wanted),
    }


def photo_rates(truth: np.ndarray, flagged: np.ndarray) -> Json:
    """Whether photos that show something, and only those, were flagged."""
    return {
        "accuracy": ratio((truth == flagged).sum(), len(truth)),
        "miss_rate": ratio((truth & ~flagged).sum(), truth.sum()),
        "false_alarm_rate": ratio((~truth & flagged).sum(), (~truth).sum()),
    }
