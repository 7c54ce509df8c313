"""Load DATA for a command, and settle what a recipe will learn from it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from spanwatch.detectors import load_model
from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.directions import as_directions
from spanwatch.labels.loading import load_dataset
from spanwatch.labels.vocabulary import task_of
from spanwatch.networks import check_device, require_deep
from spanwatch.progress import say
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.survey.folder import FlightFolder
from spanwatch.survey.reviewed import reviewed_dataset

Data = Dataset | StrPath
_PROBED_PHOTOS = 30


def load(data: Data) -> Dataset:
    """Labels in any format, or a reviewed flight. Says what was loaded."""
    is_flight = not isinstance(data, Dataset) and FlightFolder(data).exists()
    dataset = reviewed_dataset(FlightFolder(str(data))) if is_flight else load_dataset(data)
    say(dataset.summary())
    return dataset


def labelled_for(recipes: Sequence[Recipe], dataset: Dataset, seed: int) -> Dataset:
    """The labels as these recipes learn them: as directions, if any of them asks for that."""
    if not any(recipe.directions for recipe in recipes):
        return dataset
    dataset = as_directions(dataset, seed)
    say(dataset.summary())
    return dataset


def settled(recipe: Recipe, dataset: Dataset) -> Recipe:
    task = task_of(dataset) if recipe.task == "auto" else recipe.task
    if recipe.task == "auto" and task == "trees" and not _shows_wires(dataset):
        say("Hardly any of these photos show wires, so the trees are learned as plain boxes.")
        task = "boxes"
    if (task == "photos") != dataset.is_whole_photo:
        raise SpanwatchError(
            f"The recipe {recipe.name} trains a model of {task}, which these labels cannot; "
            "leave `task` out of it, or use another recipe."
        )
    return recipe.for_task(task)


def _shows_wires(dataset: Dataset) -> bool:
    detector, step = load_model("default"), len(dataset.samples) // _PROBED_PHOTOS + 1
    wired = [bool(detector.find(sample.photo(), 1)[0]) for sample in dataset.samples[::step]]
    return sum(wired) >= len(wired) / 5


def usable_recipe(recipe: Recipe | StrPath, device: str) -> Recipe:
    """Before any long work: the recipe is valid, and what it runs on is here."""
    recipe = load_recipe(recipe)
    if recipe.needs_torch:
        require_deep(f"The recipe {recipe.name}")
    check_device(device)
    return recipe


def check_held_out(share: float) -> None:
    if not 0 <= share <= 0.9:
        raise SpanwatchError(f"The held-out share must be from 0 to 0.9, not {share}.")


def check_not_inputs(outputs: Sequence[Path], inputs: Sequence[object]) -> None:
    given = {Path(path).resolve() for path in inputs if isinstance(path, str | Path)}
    for path in outputs:
        if path.resolve() in given:
            raise SpanwatchError(
                f"{path} is an input and would be overwritten; choose another --out."
            )
