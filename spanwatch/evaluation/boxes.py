"""Score boxes as COCO does: matching at ten IoU thresholds, 100 guesses a photo and class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numba
import numpy as np

from spanwatch.evaluation import curves
from spanwatch.evaluation.curves import Ranking
from spanwatch.evaluation.scored import Scored
from spanwatch.labels.dataset import Shape
from spanwatch.labels.vocabulary import is_ignored
from spanwatch.results import Finding

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_MAX_GUESSES = 100


def score_boxes(
    truth: Sequence[Sequence[Shape]], found: Sequence[Sequence[Finding]], threshold: float
) -> Scored:
    """AP uses every finding; precision, recall and the photo figures those at `threshold`."""
    objects: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    guesses: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    doubtful: list[tuple[float, ...]] = []  # `unsure` regions excuse every class
    for photo, (shapes, findings) in enumerate(zip(truth, found, strict=True)):
        for shape in shapes:
            rows = doubtful if is_ignored(shape) and not shape.crowd else objects[shape.label]
            rows.append((photo, is_ignored(shape), *shape.bounds))
        for finding in findings:
            guesses[finding.label].append((photo, -finding.score, *finding.box.tolist()))
    by_class = {
        label: _rankings(objects[label] + doubtful, guesses[label], len(truth))
        for label in sorted(objects.keys() | guesses.keys())
    }
    at_half = {label: rankings[0] for label, rankings in by_class.items()}
    wanted, flagged, errors = np.zeros((3, len(truth)))
    for ranking in at_half.values():
        passed = ranking.scores >= threshold
        hits, false = (
            np.bincount(ranking.photos, part * passed, len(truth))
            for part in (ranking.hits, ranking.false)
        )
        wanted, flagged, errors = (
            wanted + ranking.wanted,
            flagged + hits + false,
            errors + ranking.wanted - hits + false,
        )
    best = curves.best_threshold(list(at_half.values()))
    metrics = {
        **_figures(list(by_class.values()), threshold),
        "best_f1": best and best[1],
        "best_threshold": best and best[0],
        **curves.photo_rates(wanted > 0, flagged > 0),
        "classes": {label: _figures([rankings], threshold) for label, rankings in by_class.items()},
    }
    return Scored(metrics, "AP50", at_half, errors)


def _figures(classes: list[list[Ranking]], threshold: float) -> dict[str, float | None]:
    at_half = [rankings[0] for rankings in classes]
    return {
        "ap50": curves.average_precision(at_half),
        "ap50_95": curves.average_precision([r for rankings in classes for r in rankings]),
        "ap50_11_point": curves.average_precision(at_half, 11),
        **curves.precision_recall(*sum((r.counts(threshold) for r in at_half), np.zeros(3))),
    }


def _rankings(
    objects: list[tuple[float, ...]], guesses: list[tuple[float, ...]], photos: int
) -> list[Ranking]:
    """One ranking for each IoU threshold."""
    truth, found = (np.reshape(np.array(rows, float), (-1, 6)) for rows in (objects, guesses))
    truth, found = (rows[np.lexsort((rows[:, 1], rows[:, 0]))] for rows in (truth, found))
    found = found[np.arange(len(found)) - np.searchsorted(found[:, 0], found[:, 0]) < _MAX_GUESSES]
    wanted = np.bincount(truth[:, 0].astype(int), 1 - truth[:, 1], photos)
    order = np.argsort(found[:, 1], kind="stable")  # once, not for each threshold
    scores, owners = -found[order, 1], found[order, 0].astype(int)
    return [
        Ranking(scores, owners, outcome == 1, outcome == 0, wanted)
        for outcome in _match(truth, found, _THRESHOLDS)[:, order]
    ]


@numba.njit(cache=True)
def _match(truth: np.ndarray, found: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """By threshold and guess: 1 for a hit, 0 for a false alarm, -1 on an ignored region."""
    outcome = np.zeros((len(thresholds), len(found)), np.int8)
    taken = np.zeros((len(thresholds), len(truth)), np.bool_)
    starts = np.searchsorted(truth[:, 0], found[:, 0])
    stops = np.searchsorted(truth[:, 0], found[:, 0], side="right")
    for i, (_, _, x0, y0, x1, y1) in enumerate(found):
        area, bar, chosen = (x1 - x0) * (y1 - y0), thresholds.copy(), np.full(len(thresholds), -1)
        for j in range(starts[i], stops[i]):
            _, is_crowd, u0, v0, u1, v1 = truth[j]
            shared = max(0, min(x1, u1) - max(x0, u0)) * max(0, min(y1, v1) - max(y0, v0))
            overlap = shared / max(
                1e-12, area if is_crowd else area + (u1 - u0) * (v1 - v0) - shared
            )
            for t in range(len(thresholds)):
                if overlap >= bar[t] and is_crowd and chosen[t] < 0:
                    outcome[t, i] = -1
                elif overlap >= bar[t] and not is_crowd and not taken[t, j]:
                    bar[t], chosen[t] = overlap, j
        for t, j in enumerate(chosen):
            if j >= 0:
                outcome[t, i], taken[t, j] = 1, True
    return outcome
