"""Search for the SVM's C and gamma: genetically, and by grid and at random for the same cost."""

from __future__ import annotations

import itertools
import json
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from spanwatch.classifiers.fitness import CrossValidation
from spanwatch.classifiers.genetic import Point, SearchResult
from spanwatch.classifiers.svm import GeneticSVC
from spanwatch.cluster import connected, hold, run_on_cluster
from spanwatch.errors import SpanwatchError
from spanwatch.evaluation import plots
from spanwatch.files import StrPath, picture_folder, write_file
from spanwatch.labels.splits import with_sites
from spanwatch.progress import progress_bar, say, tracked
from spanwatch.recipes import Recipe
from spanwatch.research.data import (
    Data,
    check_not_inputs,
    labelled_for,
    load,
    settled,
    usable_recipe,
)
from spanwatch.tables import write_table
from spanwatch.training import groundwork
from spanwatch.training.examples import searcher, with_found_values
from spanwatch.training.setup import Setup

Evaluate = Callable[[list[Point]], list[float]]


def tune(
    data: Data,
    out: StrPath,
    recipe: Recipe | StrPath = "handcrafted",
    *,
    seed: int = 0,
    sites: StrPath | None = None,
    scheduler: str | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """What `spanwatch tune` does. Returns the contents of tuning.json."""
    check_not_inputs(
        [Path(out, name) for name in ("tuned.toml", "tuning.json", "tried.csv")],
        [recipe, data, sites],
    )
    recipe, folder = usable_recipe(recipe, device), picture_folder(out)
    if recipe.detector != "svm":
        raise SpanwatchError(
            f"The recipe {recipe.name} is a network with no SVM to tune; train it."
        )
    with connected(scheduler) if scheduler else nullcontext() as client:
        dataset = labelled_for([recipe], with_sites(load(data), sites), seed)
        recipe = settled(recipe, dataset)
        examples = groundwork(dataset, recipe, Setup(seed, device)).examples
        examples = examples.at_most(recipe.svm.max_samples, seed)
        svm = searcher(recipe.svm, seed)
        validation = svm.validation(
            examples.features / examples.spread(), examples.labels, examples.sites
        )
        searches, seconds = _run_searches(svm, validation, _evaluator(svm, validation, client))
    tuning: dict[str, Any] = {
        name: dict(zip(("C", "gamma"), search.best, strict=True))
        | {
            "fitness": search.tried[search.best],
            "tried": len(search.tried),
            "seconds": seconds[name],
        }
        for name, search in searches.items()
    }
    for name, best in tuning.items():
        say(f"{name}: C {best['C']:.4g}, gamma {best['gamma']:.4g}, fitness {best['fitness']:.4f}")
    tuned = recipe.model_copy(
        update={
            "name": f"{recipe.name}-tuned",
            "svm": with_found_values(recipe.svm, tuning["genetic"]),
        }
    )
    tuning |= {"generations": searches["genetic"].history, "problems": dataset.problems}
    write_file(folder / "tuned.toml", tomli_w.dumps(tuned.model_dump()))
    write_file(folder / "tuning.json", json.dumps(tuning, indent=1, ensure_ascii=False) + "\n")
    rows = (
        (name, *point, value) for name, s in searches.items() for point, value in s.tried.items()
    )
    write_table(folder / "tried.csv", ("search", "C", "gamma", "fitness"), rows)
    plots.plot_generations(folder / "fitness", searches["genetic"])
    plots.plot_fitness(folder / "searches", searches)
    plots.plot_landscape(folder / "landscape", searches)
    return tuning


def _evaluator(svm: GeneticSVC, validation: CrossValidation, client: Any) -> Evaluate:
    if client is None:
        return lambda points: svm.evaluate(validation, points)
    held = hold(client, validation)

    def on_cluster(points: list[Point]) -> list[float]:
        fitness: dict[Point, Any] = dict(run_on_cluster(client, _fitness, points, held))
        if None in fitness.values():
            raise SpanwatchError("The search keeps killing workers; give them more memory.")
        return [fitness[point] for point in points]

    return on_cluster


def _fitness(point: Point, validation: CrossValidation) -> float:
    return validation.fitness(*point)


def _run_searches(
    svm: GeneticSVC, validation: CrossValidation, evaluate: Evaluate
) -> tuple[dict[str, SearchResult], dict[str, float]]:
    started = time.perf_counter()
    with progress_bar("Genetic search", svm.generations + 1) as advance:
        searches = {"genetic": svm.search(validation, advance, evaluate)}
    seconds = {"genetic": round(time.perf_counter() - started, 2)}
    budget, bounds = max(4, len(searches["genetic"].tried)), np.array(svm.bounds(validation))
    steps = math.isqrt(budget), budget // math.isqrt(budget)
    low, high = bounds.T
    random = low * (high / low) ** np.random.default_rng(validation.seed).random((budget, 2))
    plans = {
        "grid": list(
            itertools.product(*(np.geomspace(low[k], high[k], steps[k]).tolist() for k in (0, 1)))
        ),
        "random": [tuple(point) for point in random.tolist()],
    }
    for name, points in plans.items():
        started, searches[name] = time.perf_counter(), SearchResult({}, [])
        batches = [
            points[i : i + svm.population_size] for i in range(0, len(points), svm.population_size)
        ]
        for batch in tracked(f"{name.title()} search", batches, len(batches)):
            searches[name].tried.update(zip(batch, evaluate(batch), strict=True))
        seconds[name] = round(time.perf_counter() - started, 2)
    return searches, seconds
