"""Train a detector, or adapt one."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from spanwatch.detectors import detector_of, load_model
from spanwatch.detectors.base import Detector
from spanwatch.detectors.trees import TreeDetector
from spanwatch.errors import SpanwatchError
from spanwatch.evaluation.scoring import evaluate_detector
from spanwatch.files import StrPath, writable_folder
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.splits import split_dataset, with_sites
from spanwatch.model_file import Model, model_path, read_model
from spanwatch.progress import say
from spanwatch.recipes import Recipe
from spanwatch.research.data import (
    Data,
    check_held_out,
    check_not_inputs,
    labelled_for,
    load,
    settled,
    usable_recipe,
)
from spanwatch.research.evaluate import write_course
from spanwatch.training import trained_model, trees
from spanwatch.training.examples import with_found_values
from spanwatch.training.setup import Setup

_FEWEST_HITS = 20  # held-out objects needed before they may set the threshold


def train(
    data: Data,
    out: StrPath | None = None,
    recipe: Recipe | StrPath | None = None,
    *,
    base: StrPath | None = None,
    seed: int = 0,
    sites: StrPath | None = None,
    held_out: float = 0.25,
    device: str = "auto",
) -> Detector:
    """What `spanwatch train` does; `base` is its `--from`.

    A first model is scored on the held-out photos. The one returned is then fitted to all.
    """
    check_held_out(held_out)
    setup = Setup(seed, device, None if out is None else Path(f"{out}.checkpoint"))
    if base and recipe:
        raise SpanwatchError("An adapted model keeps its own recipe; leave out --recipe or --from.")
    start = _adaptable(base, device) if base else usable_recipe(recipe or "handcrafted", device)
    if out is not None:
        _check_output(Path(out), base)
    dataset = with_sites(load(data), sites)
    if isinstance(start, TreeDetector):
        model = _adapt(dataset, start, seed)
    else:
        dataset = labelled_for([start], dataset, seed)
        fit = _fit if start.detector == "svm" else _fit_network
        model = fit(dataset, settled(start, dataset), setup, held_out)
    facts = {"photos": len(dataset.samples), "labels": dict(dataset.counts()), "seed": seed}
    detector = detector_of(model.updated(training=model.header.training | facts), device)
    detector.problems = dataset.problems
    if out is not None:
        detector.save(out)
        write_course(detector.model, Path(f"{out}.training"))
    if setup.checkpoint and detector.recipe.detector != "svm":
        setup.checkpoint.unlink(missing_ok=True)
    return detector


def _fit(dataset: Dataset, recipe: Recipe, setup: Setup, held_out: float) -> Model:
    training, test = split_dataset(dataset, held_out, setup.seed)
    try:
        first = trained_model(training, recipe, setup) if test.samples else None
    except SpanwatchError:  # too few labels to spare any; all together may still do
        first = None
    if first is None:
        if held_out:
            say("There are too few distinct photos to hold any out, so the model is not scored.")
        return trained_model(dataset, recipe, setup)
    evaluation = evaluate_detector(detector_of(first, setup.device), test)
    say(f"Held out. {evaluation.summary()} Now fitting to all {len(dataset.samples)} photos.")
    found = with_found_values(recipe.svm, first.header.training["svm"])
    model = trained_model(dataset, recipe.model_copy(update={"svm": found}), setup)
    metrics = evaluation.scored.metrics
    scores = evaluation.headline() | {"photos": len(test.samples), "accuracy": metrics["accuracy"]}
    model = model.updated(recipe=recipe, training=model.header.training | {"held_out": scores})
    return _with_threshold(model, metrics, test) if recipe.task == "boxes" else model


def _fit_network(dataset: Dataset, recipe: Recipe, setup: Setup, held_out: float) -> Model:
    """One run must do, so the held-out photos are scored part of the way and then join in."""
    training, test = split_dataset(dataset, held_out, setup.seed)
    model = trained_model(training, recipe, replace(setup, watched=test, borrowed=True))
    summary = model.header.training
    if summary["undertrained"]:
        say("Time ran out before the network fitted its own photos; raise training.minutes.")
    if not (scores := summary["held_out"]) or scores["score"] is None:
        return model
    say(f"Held out, part of the way: {scores['measure']} {scores['score']:.3f}.")
    return model if "svm" in summary else _with_threshold(model, scores, test)


def _with_threshold(model: Model, metrics: dict[str, Any], test: Dataset) -> Model:
    if not metrics.get("best_threshold") or test.counts().total() < _FEWEST_HITS:
        return model
    return model.updated(threshold=min(max(round(metrics["best_threshold"], 2), 0.1), 0.9))


def _adapt(dataset: Dataset, base: TreeDetector, seed: int) -> Model:
    if dataset.is_whole_photo:
        raise SpanwatchError("Adapting needs boxes round the trees, not one class a photo.")
    return trees.adapt(dataset, base, seed)


def _adaptable(name: StrPath, device: str) -> TreeDetector:
    detector = load_model(name, device)
    if not isinstance(detector, TreeDetector):
        raise SpanwatchError(
            f"Only tree models with an SVM can be adapted, and {name} is not one; leave out --from."
        )
    return detector


def _check_output(path: Path, base: StrPath | None) -> None:
    """Before the long work: the place can be written, and holds nothing but an older model."""
    check_not_inputs([path], [base and model_path(base)])
    writable_folder(path.parent)
    if path.is_dir() or (path.exists() and path.stat().st_size and not _is_model(path)):
        raise SpanwatchError(f"{path} exists and is not a model; give --out a new file name.")


def _is_model(path: Path) -> bool:
    try:
        return bool(read_model(path.absolute()))
    except SpanwatchError:
        return False
