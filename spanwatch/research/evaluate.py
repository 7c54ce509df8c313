"""Score a model or a predictions file, and write the figures and plots."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from spanwatch.detectors import load_model
from spanwatch.detectors.base import Detector
from spanwatch.evaluation.predictions import read_predictions
from spanwatch.evaluation.scoring import Evaluation, evaluate_detector, evaluate_results
from spanwatch.files import StrPath, collector_paused, picture_folder, write_file
from spanwatch.model_file import Model, shipped_models
from spanwatch.progress import say
from spanwatch.research.data import Data, check_not_inputs, labelled_for, load


def evaluate(
    subject: Detector | StrPath, data: Data, out: StrPath | None = None, *, device: str = "auto"
) -> dict[str, Any]:
    """What `spanwatch evaluate` does. Returns the contents of metrics.json."""
    if not isinstance(subject, Detector) and not _is_predictions(subject):
        subject = load_model(subject, device)
    if out is not None:
        check_not_inputs([Path(out, "metrics.json")], [subject, data])
        picture_folder(out)
    dataset = load(data)
    if isinstance(subject, Detector):
        evaluation = evaluate_detector(subject, labelled_for([subject.recipe], dataset, 0))
    else:
        with collector_paused():
            evaluation = evaluate_results(read_predictions(Path(subject), dataset), dataset)
    say(evaluation.summary())
    if out is not None:
        write_evaluation(evaluation, Path(out))
    return evaluation.scored.metrics


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    from spanwatch.evaluation import plots

    scored, metrics = evaluation.scored, evaluation.scored.metrics
    write_file(folder / "metrics.json", json.dumps(metrics, indent=1, ensure_ascii=False) + "\n")
    curves = {
        name: r.precision_at().tolist() for name, r in scored.rankings.items() if r.wanted.any()
    }
    plots.plot_pr_curves(folder / "pr_curve", curves, scored.measure)
    if "confusion_matrix" in metrics:
        plots.plot_roc(folder / "roc", metrics["roc"])
        plots.plot_confusion(folder / "confusion_matrix", **metrics["confusion_matrix"])


def write_course(model: Model, folder: Path) -> None:
    """Plot the loss and the score over an end-to-end network's training."""
    if losses := model.header.training.get("losses"):
        from spanwatch.evaluation import plots

        measure = "Accuracy" if model.header.recipe.task == "photos" else "AP50"
        plots.plot_course(
            picture_folder(folder) / "curves", losses, model.header.training["scores"], measure
        )


def _is_predictions(subject: StrPath) -> bool:
    path = Path(subject)
    is_text = path.is_file() and path.suffix.lower() in (".json", ".jsonl")
    return is_text or (path.is_dir() and subject not in shipped_models())
