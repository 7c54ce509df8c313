"""Run a detector over labelled photos, and score results by the measures that suit them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanwatch.classic_cv.proposals import proposal_recall
from spanwatch.detectors.base import Detector
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.evaluation import curves
from spanwatch.evaluation.boxes import score_boxes
from spanwatch.evaluation.scored import Scored
from spanwatch.labels.dataset import Dataset, Sample, no_pictures
from spanwatch.labels.vocabulary import task_of, tree_classes
from spanwatch.progress import in_threads
from spanwatch.results import TREE_KINDS, Result


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`results` and `scored.errors` are in the order of `dataset.samples`."""

    dataset: Dataset
    results: list[Result]
    scored: Scored

    def headline(self) -> dict[str, Any]:
        """The AP that the curves show, with precision, recall and F1 of the same kind."""
        metrics = self.scored.metrics
        own = metrics.get("by_length") or metrics | {"ap": metrics["ap50"]}
        return {"measure": self.scored.measure} | {
            k: own[k] for k in ("ap", "precision", "recall", "f1")
        }

    def summary(self) -> str:
        figures = self.headline() | {"photo accuracy": self.scored.metrics["accuracy"]}
        names = {"ap": figures.pop("measure"), "f1": "F1"}
        text = ", ".join(f"{names.get(k, k)} {v:.3f}" for k, v in figures.items() if v is not None)
        return f"On {len(self.results)} photos: {text}."


def evaluate_detector(detector: Detector, dataset: Dataset) -> Evaluation:
    """The curves use every finding: a cut-off before them would lower the AP."""
    task = detector.recipe.task
    if (task == "photos") != dataset.is_whole_photo:
        kinds = ["boxes or polygons", "one class a photo"][:: 1 if dataset.is_whole_photo else -1]
        raise SpanwatchError(f"This model is scored on {kinds[0]}, but the labels give {kinds[1]}.")
    if (
        task != "trees"
        and dataset.class_names
        and not set(detector.classes) & set(dataset.class_names)
    ):
        raise SpanwatchError(
            f"The model knows {', '.join(detector.classes)} but the labels have "
            f"{', '.join(dataset.class_names)}; use the same class names."
        )

    def predict(sample: Sample) -> tuple[Result, Result, np.ndarray] | str:
        try:
            photo = sample.photo()
        except UnreadableError as error:
            return f"{sample.path or sample.name}: {error}"
        uncut = detector.examine(photo, Result(sample.name), 0)
        result = replace(
            uncut, findings=[f for f in uncut.findings if f.score >= detector.threshold]
        )
        if task == "trees":  # stretches merge after the threshold, so filtering is not the same
            result = detector.examine(photo, Result(sample.name))
        result.pixels = uncut.pixels = None
        boxes = np.reshape(
            [s.box for s in sample.shapes if s.has_area and s.label in detector.classes], (-1, 4)
        )
        proposals = detector.proposals(photo)
        return (
            result,
            uncut,
            np.empty(0) if proposals is None else proposal_recall(proposals, boxes),
        )

    outcomes = in_threads("Detecting", predict, dataset.samples)
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    if len(problems) == len(outcomes):
        raise no_pictures(problems)
    dataset = dataset.subset(
        i for i, outcome in enumerate(outcomes) if not isinstance(outcome, str)
    )
    results, uncut, proposed = zip(*(o for o in outcomes if not isinstance(o, str)), strict=True)
    dataset = replace(dataset, problems=dataset.problems + problems)
    evaluation = evaluate_results(results, dataset, uncut, detector.threshold, task == "trees")
    if len(recalled := np.concatenate(proposed)):
        evaluation.scored.metrics["proposal_recall"] = curves.ratio(recalled.sum(), len(recalled))
    return evaluation


def evaluate_results(
    results: Sequence[Result],
    dataset: Dataset,
    uncut: Sequence[Result] | None = None,
    threshold: float = 0,
    as_trees: bool = False,
) -> Evaluation:
    found = [result.findings for result in uncut or results]
    as_trees = as_trees or any(f.label in TREE_KINDS for findings in found for f in findings)
    if dataset.is_whole_photo:
        from spanwatch.evaluation.photos import score_photos

        scored = score_photos([str(sample.label) for sample in dataset.samples], found)
    elif as_trees or (task_of(dataset) == "trees" and any(result.wires for result in results)):
        from spanwatch.evaluation.trees import score_trees

        scored = score_trees(
            dataset.samples, results, uncut or results, tree_classes(dataset), threshold
        )
    else:
        scored = score_boxes(
            [[s for s in sample.shapes if s.has_area] for sample in dataset.samples],
            found,
            threshold,
        )
    scored.metrics.update(photos=len(results), threshold=threshold, problems=dataset.problems)
    return Evaluation(dataset, list(results), scored)
