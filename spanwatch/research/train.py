"""Train a detector, or adapt one."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from spanwatch.detectors import detector_of, load_model
from spanwatch.detectors.base import Detector
from spanwatch.errors import SpanwatchError
from spanwatch.evaluation.scoring import evaluate_detector
from spanwatch.files import StrPath, writable_folder
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.splits import split_dataset, with_sites
from spanwatch.model_file import Model, model_path, read_model
from spanwatch.progress import say
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.research.data import Data, check_held_out, check_not_inputs, load, settled, trainer
from spanwatch.training import trees
from spanwatch.training.examples import with_found_values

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
) -> Detector:
    """What `spanwatch train` does; `base` is its `--from`.

    A first model is scored on the held-out photos. The one returned is then fitted to all.
    """
    check_held_out(held_out)
    if base and recipe:
        raise SpanwatchError("An adapted model keeps its own recipe; leave out --recipe or --from.")
    start = _adaptable(base) if base else load_recipe(recipe or "handcrafted")
    if out is not None:
        _check_output(Path(out), base)
    dataset = with_sites(load(data), sites)
    if isinstance(start, Model):
        model = _adapt(dataset, start, seed)
    else:
        model = _fit(dataset, settled(start, dataset), seed, held_out)
    facts = {"photos": len(dataset.samples), "labels": dict(dataset.counts()), "seed": seed}
    detector = detector_of(model.updated(training=model.header.training | facts))
    detector.problems = dataset.problems
    if out is not None:
        detector.save(out)
    return detector


def _fit(dataset: Dataset, recipe: Recipe, seed: int, held_out: float) -> Model:
    fit = trainer(recipe).train
    training, test = split_dataset(dataset, held_out, seed)
    try:
        first: Model | None = fit(training, recipe, seed) if test.samples else None
    except SpanwatchError:  # too few labels to spare any; all together may still do
        first = None
    if first is None:
        if held_out:
            say("There are too few distinct photos to hold any out, so the model is not scored.")
        model: Model = fit(dataset, recipe, seed)
        return model
    evaluation = evaluate_detector(detector_of(first), test)
    say(f"Held out. {evaluation.summary()} Now fitting to all {len(dataset.samples)} photos.")
    found = with_found_values(recipe.svm, first.header.training["svm"])
    model = fit(dataset, recipe.model_copy(update={"svm": found}), seed)
    metrics, changes = evaluation.scored.metrics, dict[str, Any]()
    if (
        recipe.task == "boxes"
        and metrics["best_threshold"]
        and test.counts().total() >= _FEWEST_HITS
    ):
        changes["threshold"] = min(max(round(metrics["best_threshold"], 2), 0.1), 0.9)
    scores = evaluation.headline() | {"photos": len(test.samples), "accuracy": metrics["accuracy"]}
    return model.updated(
        recipe=recipe, training=model.header.training | {"held_out": scores}, **changes
    )


def _adapt(dataset: Dataset, base: Model, seed: int) -> Model:
    if dataset.is_whole_photo:
        raise SpanwatchError("Adapting needs boxes round the trees, not one class a photo.")
    return trees.adapt(dataset, base, seed)


def _adaptable(name: StrPath) -> Model:
    model = load_model(name).model
    if model.header.recipe.task != "trees":
        raise SpanwatchError(
            f"Only tree models can be adapted, and {name} is not one; leave out --from."
        )
    return model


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
