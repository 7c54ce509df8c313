"""Train several recipes on one split, and set them side by side."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spanwatch.detectors import detector_of
from spanwatch.detectors.base import Detector
from spanwatch.errors import SpanwatchError
from spanwatch.evaluation.curves import bootstrap_interval, mean_precision
from spanwatch.evaluation.scoring import evaluate_detector
from spanwatch.files import StrPath, picture_folder, write_file
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.splits import split_dataset, with_sites
from spanwatch.progress import say
from spanwatch.recipes import Recipe
from spanwatch.research.comparison_page import worst_pictures, write_comparison
from spanwatch.research.data import Data, check_held_out, labelled_for, load, settled, usable_recipe
from spanwatch.research.evaluate import write_course, write_evaluation
from spanwatch.results import Result
from spanwatch.training import trained_model
from spanwatch.training.setup import Setup

_TIMED_PHOTOS = 12


def compare(
    data: Data,
    recipes: Sequence[Recipe | StrPath],
    out: StrPath,
    *,
    test: Data | None = None,
    seed: int = 0,
    sites: StrPath | None = None,
    held_out: float = 0.25,
    device: str = "auto",
) -> dict[str, Any]:
    """What `spanwatch compare` does. Returns {"rows": one a recipe, "problems": unusable files}."""
    check_held_out(held_out)
    loaded = [
        usable_recipe(recipe, device)
        for recipe in (recipes.split(",") if isinstance(recipes, str) else recipes)
    ]
    folders = [re.sub(r"[^\w-]", "_", recipe.name).lower() for recipe in loaded]
    if not loaded or len(set(folders)) < len(folders):
        raise SpanwatchError("Give one or more recipes, each with a name of its own.")
    folder = picture_folder(out)
    dataset = labelled_for(loaded, with_sites(load(data), sites), seed)
    loaded = [settled(recipe, dataset) for recipe in loaded]
    if len({recipe.task for recipe in loaded}) > 1:
        raise SpanwatchError(
            "These recipes train different kinds of model; give them the same `task`."
        )
    training, testing = (
        (dataset, labelled_for(loaded, load(test), seed))
        if test is not None
        else split_dataset(dataset, held_out, seed)
    )
    if not testing.counts():
        raise SpanwatchError(
            "There are no labels left to score on; add photos from other sites, or give --test."
        )
    stamp, rows = (
        f"{version('spanwatch')} {seed} {device} {training.digest()} {testing.digest()}",
        [],
    )
    for recipe, name in zip(loaded, folders, strict=True):
        key = hashlib.sha256((stamp + recipe.model_dump_json()).encode()).hexdigest()
        if row := _finished(folder / name, key):
            say(f"{recipe.name}: done before.")
        else:
            say(f"{recipe.name}: training on {len(training.samples)} photos.")
            setup = Setup(seed, device, folder / name / "checkpoint", testing)
            row = _run(recipe, training, testing, setup, picture_folder(folder / name)) | {
                "key": key,
                "folder": name,
            }
            write_file(folder / name / "row.json", json.dumps(row))
        rows.append(row)
    write_comparison(folder, rows, len(training.samples), len(testing.samples))
    problems = [*dataset.problems, *(problem for row in rows for problem in row["problems"])]
    return {"rows": rows, "problems": list(dict.fromkeys(problems))}


def _finished(folder: Path, key: str) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, KeyError):
        row: dict[str, Any] = json.loads((folder / "row.json").read_bytes())
        if row["key"] == key and all(
            (folder / picture["file"]).exists() for picture in row["worst"]
        ):
            return row
    return None


def _run(
    recipe: Recipe, training: Dataset, testing: Dataset, setup: Setup, folder: Path
) -> dict[str, Any]:
    (folder / "row.json").unlink(missing_ok=True)  # it would vouch for files about to change
    model = trained_model(training, recipe, setup)
    seconds = time.monotonic() - setup.started
    row = scored_row(detector_of(model, setup.device), seconds, testing, folder)
    (folder / "checkpoint").unlink(missing_ok=True)
    return row


def scored_row(
    detector: Detector, seconds: float, testing: Dataset, folder: Path
) -> dict[str, Any]:
    """A row of the comparison, with the model, its plots and its worst errors in `folder`."""
    recipe = detector.recipe
    detector.save(folder / "model.safetensors")
    evaluation = evaluate_detector(detector, testing)
    say(f"{recipe.name}: {evaluation.summary()}")
    write_evaluation(evaluation, folder)
    write_course(detector.model, folder)
    summary = detector.model.header.training
    rankings, metrics = list(evaluation.scored.rankings.values()), evaluation.scored.metrics
    curve, (low, high) = mean_precision(rankings), bootstrap_interval(rankings) or (None, None)
    return {
        "recipe": recipe.name,
        **evaluation.headline(),
        "ap_low": low,
        "ap_high": high,
        **{key: metrics.get(key) for key in ("ap50_95", "accuracy", "proposal_recall", "problems")},
        "training_seconds": seconds,
        "photos_per_second": _speed(detector, evaluation.dataset),
        "model_mb": len(detector.model.content) / 1e6,
        "million_parameters": summary["parameters"] / 1e6 if "parameters" in summary else None,
        "epochs": summary.get("epochs"),
        "note": _note(recipe, summary),
        "curve": [] if curve is None else curve.tolist(),
        "worst": worst_pictures(evaluation, folder),
    }


def _note(recipe: Recipe, summary: dict[str, Any]) -> str:
    if not recipe.needs_torch:
        return ""
    origin = "pretrained" if recipe.network.pretrained else "not pretrained"
    return f"{recipe.network.backbone}, {origin}" + "; UNDERTRAINED" * summary.get(
        "undertrained", 0
    )


def _speed(detector: Detector, dataset: Dataset) -> float:
    """One photo after another, decoding included."""
    samples = dataset.samples[:: -(-len(dataset.samples) // _TIMED_PHOTOS)]
    started = time.perf_counter()
    for sample in samples:
        detector.examine(sample.photo(), Result(sample.name))
    return len(samples) / (time.perf_counter() - started)
