"""Rebuild a shipped model from the reference data, and measure it out of fold.

    python -m experiments.default_model.rebuild ../shared [--model deep|dino]

Those two build on `default`, so rebuild that first. Each step is kept in build/default_model,
so a second run resumes; delete a step's files to redo it.
"""

from __future__ import annotations

import argparse
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from experiments.default_model import calibration, figures
from experiments.default_model.reference import FOLDS, Reference, load_references
from experiments.default_model.verifier_data import strips_of
from spanwatch.detectors.extractor import Extractor
from spanwatch.files import write_file
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.loading import load_dataset
from spanwatch.model_file import SHIPPED, Header, Model, named, read_model
from spanwatch.progress import in_threads, say
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.training.examples import Groundwork
from spanwatch.training.lessons import DENSE
from spanwatch.training.setup import Setup
from spanwatch.training.trees import TreeTeacher, without_svm

RECIPES = {"default": "handcrafted", "deep": "deep", "dino": "dino"}
SCENES, STEPS, PICKS = 40, 7000, 8
# Model k leaves fold k out. There is no fold FOLDS, so the last model sees everything.
MODELS = range(FOLDS + 1)
DESCRIPTION = (
    "Trained on PLD-UAV (Zhang, Yang, Yu, Zhang and Xia, Remote Sensing 11(11):1342; published "
    "for public use and listed as CC BY 4.0 by Dataset Ninja, but its repository has no licence "
    "file), Norwegian power-line photos (Sander Mikael Løtuft, MIT), TTPLA (University of South "
    "Carolina, Apache-2.0) and DJI photos (Piero Toffanin, BSD-2-Clause). Wires were labelled by "
    "the publishers; crowns are model-labelled; coverings are composites."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
    parser.add_argument("--work", type=Path, default=Path("build/default_model"))
    parser.add_argument("--model", choices=RECIPES, default="default")
    args = parser.parse_args()
    recipe = load_recipe(RECIPES[args.model]).for_task("trees")
    references = load_references(args.shared / "data")

    def step(name: str, build: Callable[[], list[Model]]) -> list[Model]:
        paths = [args.work / f"{name}-{k}.safetensors" for k in MODELS]
        if not all(path.exists() for path in paths):
            say(f"Building: {name}")
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            for path, model in zip(paths, build(), strict=True):
                write_file(path, model.content)
        return [read_model(path) for path in paths]

    models = step("network", lambda: _networks(references))
    models = step("wires", lambda: _with_wire_scorer(references, models))
    models = step(f"{args.model}/svm", lambda: _with_svm(references, models, recipe, args.shared))
    if recipe.pyramid:  # the two kinds of feature err in different places
        defaults = (read_model(args.work / f"default/final-{k}.safetensors") for k in MODELS)
        models = list(map(_with_second_opinion, models, defaults))
    step(f"{args.model}/final", lambda: _with_finding_scorers(references, models))
    own = args.work / args.model
    shutil.copyfile(own / f"final-{FOLDS}.safetensors", SHIPPED / f"{args.model}.safetensors")
    measured = figures.out_of_fold(args.shared, own)
    write_file(own / "figures.json", json.dumps(measured, indent=1) + "\n")
    say(json.dumps(measured))


def _networks(references: list[Reference]) -> list[Model]:
    from experiments.default_model.verifier_training import train_verifier

    strips = Parallel(-1)(delayed(strips_of)(r, SCENES, i) for i, r in enumerate(references))
    folds = [r.fold for r in references]
    networks = Parallel(-1)(
        delayed(train_verifier)(_outside(k, folds, strips), STEPS, k) for k in MODELS
    )
    header = Header(recipe=Recipe(), classes=[], threshold=0.5, description=DESCRIPTION)
    unfitted = named("wires", {"whole": 0, "threshold": 0})
    return [Model(header, named("wires", network) | unfitted) for network in networks]


def _with_wire_scorer(references: list[Reference], models: list[Model]) -> list[Model]:
    cases = _left_out(calibration.wire_cases, references, models)
    folds = [r.fold for r in references]
    fits = [calibration.fit_wires(_outside(k, folds, cases)) for k in MODELS]
    return [model.updated(named("wires", fit)) for model, fit in zip(models, fits, strict=True)]


def _with_svm(
    references: list[Reference], models: list[Model], recipe: Recipe, shared: Path
) -> list[Model]:
    fold_of = {reference.path.name: reference.fold for reference in references}
    samples = [s for name in ("lines", "dji") for s in load_dataset(shared / "data" / name).samples]
    for sample in samples:
        sample.site = str(fold_of[sample.name])
    # The wires only say where to cut regions here; no crown label reaches another fold.
    teacher, finished = TreeTeacher(Dataset(samples, "Labelme"), recipe, models[-1], 0), []
    for k, extractor in zip(MODELS, _extractors(teacher, recipe), strict=True):
        examples = teacher.examples(extractor, PICKS)
        unfinished = Groundwork(
            examples[examples.sites != str(k)], without_svm(models[k], extractor)
        )
        finished.append(unfinished.with_svm(recipe.svm, 0))
    return finished


def _extractors(teacher: TreeTeacher, recipe: Recipe) -> Iterator[Extractor]:
    """One for each of MODELS. The pyramids share one cache of the backbone's maps."""
    if not recipe.pyramid:
        yield from (Extractor(recipe) for _ in MODELS)
        return
    from spanwatch.training.pyramid import PyramidTrainer

    trainer = PyramidTrainer(recipe, Setup())
    lessons = trainer.shelved(lambda index: teacher(index, DENSE), len(teacher.samples))
    for k in MODELS:
        yield Extractor(recipe, trainer.trained([each for each in lessons if each.site != str(k)]))


def _with_second_opinion(model: Model, other: Model) -> Model:
    svm = {name: array for name, array in other.arrays.items() if name.startswith("svm.")}
    renamed = {name.replace("svm", "second"): array for name, array in svm.items()}
    return model.updated(renamed, second_opinion=other.header.recipe)


def _with_finding_scorers(references: list[Reference], models: list[Model]) -> list[Model]:
    cases = _left_out(calibration.finding_cases, references, models)
    folds, finished = [r.fold for r in references], []
    for k, model in enumerate(models):
        kinds = ("crossing", "covering")
        arrays = calibration.fit_findings(
            {kind: _outside(k, folds, [photo[kind] for photo in cases]) for kind in kinds}
        )
        # Half precision halves the file; the figures are measured after this.
        small = {"svm.centres": model.arrays["svm.centres"].astype(np.float16)}
        finished.append(model.updated(named("findings", arrays) | small))
    alarms = _left_out(calibration.worst_false_alarm, references, finished)
    threshold = calibration.default_threshold([score for score in alarms if score is not None])
    return [model.updated(threshold=threshold) for model in finished]


def _left_out(
    work: Callable[..., Any], references: list[Reference], models: list[Model]
) -> list[Any]:
    """`work` on each photo, with the model that never saw it."""
    jobs = [(r, models[r.fold], seed) for seed, r in enumerate(references)]
    return in_threads(work.__name__, lambda job: work(*job), jobs)


def _outside(fold: int, folds: list[int], lists: list[list[Any]]) -> list[Any]:
    return [item for own, items in zip(folds, lists, strict=True) if own != fold for item in items]


if __name__ == "__main__":
    main()
