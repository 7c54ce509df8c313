"""Score a whole-photo classifier: accuracy, confusion matrix, ROC and P-R for each class."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import auc, confusion_matrix, roc_curve

from spanwatch.evaluation import curves
from spanwatch.evaluation.curves import Ranking
from spanwatch.evaluation.scored import Scored
from spanwatch.labels.vocabulary import is_nothing
from spanwatch.results import Finding

_NO_ANSWER = "(no answer)"


def score_photos(labels: Sequence[str], found: Sequence[Sequence[Finding]]) -> Scored:
    best = [max(findings, key=lambda f: f.score, default=None) for findings in found]
    truth, said = np.array(labels), np.array([f.label if f else _NO_ANSWER for f in best])
    names, rankings, classes, roc = sorted({*labels, *said.tolist()}), {}, {}, {}
    for name in sorted(set(labels)):
        is_class = truth == name
        chances = np.array([_chance(finding, name, len(set(labels))) for finding in best])
        rankings[name] = Ranking.of(
            chances, np.arange(len(truth)), is_class, ~is_class, 1.0 * is_class
        )
        hits, false = ((said == name) & is_class).sum(), ((said == name) & ~is_class).sum()
        classes[name] = {"ap": curves.average_precision([rankings[name]])}
        classes[name] |= curves.precision_recall(hits, false, is_class.sum())
        if not is_class.all():
            false_rate, true_rate, _ = roc_curve(is_class, chances)
            roc[name] = {
                "auc": auc(false_rate, true_rate),
                "fpr": false_rate.tolist(),
                "tpr": true_rate.tolist(),
            }
    # Where no class says "nothing", the first in the alphabet is taken for the negative.
    negative = list(filter(is_nothing, names)) or list(classes)[:1]
    everything = list(rankings.values())
    metrics = {
        # The one box is the frame, so every IoU threshold gives the same figure.
        **dict.fromkeys(("ap50", "ap50_95"), curves.average_precision(everything)),
        "ap50_11_point": curves.average_precision(everything, 11),
        **{
            k: float(np.mean([c[k] or 0 for c in classes.values()]))
            for k in ("precision", "recall", "f1")
        },
        **curves.photo_rates(~np.isin(truth, negative), ~np.isin(said, [*negative, _NO_ANSWER])),
        "accuracy": float((truth == said).mean()),
        "negative_classes": negative,
        "roc_auc": curves.ratio(sum(curve["auc"] for curve in roc.values()), len(roc)),
        "roc": roc,
        "confusion_matrix": {"labels": names, "counts": _confusion(truth, said, names)},
        "classes": classes,
    }
    return Scored(
        metrics, "AP", rankings, (truth != said) * np.array([f.score if f else 1 for f in best])
    )


def _confusion(truth: np.ndarray, said: np.ndarray, names: list[str]) -> list[list[int]]:
    return (
        confusion_matrix(truth, said, labels=names).tolist() if len(names) > 1 else [[len(truth)]]
    )


def _chance(finding: Finding | None, name: str, class_count: int) -> float:
    if finding is None:
        return 0.0
    if finding.scores:
        return finding.scores.get(name, 0.0)
    return finding.score if finding.label == name else (1 - finding.score) / max(1, class_count - 1)
