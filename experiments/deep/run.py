"""Handcrafted against network features, each with the default and the tuned SVM.

python -m experiments.deep.run ../shared
"""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

import spanwatch
from experiments.study import TASKS, keep, study_parser, task_data
from spanwatch.detectors import detector_of
from spanwatch.detectors.base import SvmDetector
from spanwatch.explanation.heat import heat_stage
from spanwatch.files import picture_folder, write_file
from spanwatch.labels.dataset import Dataset
from spanwatch.photos import encode_jpeg, fit_within, photo_from_array
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.research.compare import scored_row
from spanwatch.research.comparison_page import write_comparison
from spanwatch.research.data import settled
from spanwatch.scenes import corridor_scene
from spanwatch.training import groundwork
from spanwatch.training.setup import Setup

HERE, WORK = Path(__file__).parent, Path("build/studies/deep")
FEATURES = {
    "handcrafted": "handcrafted",
    "resnet50": "ResNet50",
    "fpn": "ResNet50 + FPN",
    "deep": "ResNet50 + improved FPN",
}
SEARCHES = {"none": "default SVM", "genetic": "tuned SVM"}


def rows_of(recipe: Recipe, train: Dataset, test: Dataset, work: Path) -> list[dict[str, Any]]:
    """Both SVMs learn from the very same features, so a pair differs in nothing else."""
    saved = work / f"{recipe.name}.json"
    if not saved.exists():
        setup, rows = Setup(), []
        ready = groundwork(train, recipe, setup)
        shared_seconds = time.monotonic() - setup.started
        for search, title in SEARCHES.items():
            started, folder = time.monotonic(), f"{recipe.name}-{search}"
            model = ready.with_svm(recipe.svm.model_copy(update={"search": search}), setup.seed)
            seconds = shared_seconds + time.monotonic() - started
            row = scored_row(detector_of(model), seconds, test, picture_folder(work / folder))
            rows.append(row | {"recipe": f"{FEATURES[recipe.name]}, {title}", "folder": folder})
        write_file(saved, json.dumps(rows))
    return list(json.loads(saved.read_bytes()))


def heat_maps(work: Path) -> np.ndarray:
    """Columns: a generated scene, then Grad-CAM with the standard and the improved pyramid."""
    detectors = [
        spanwatch.load_model(work / f"{n}-genetic/model.safetensors") for n in ("fpn", "deep")
    ]
    rows = []
    for kind, seed in (("nothing", 0), ("crossing", 1), ("covering", 2)):
        photo = photo_from_array(corridor_scene(kind, seed).image)
        pictures = [photo.pixels]
        for detector in detectors:
            assert isinstance(detector, SvmDetector)
            regions = detector.regions(photo)
            assert regions is not None
            pictures.append(heat_stage(photo, detector, regions).pixels)
        rows.append(np.hstack([fit_within(picture, 360) for picture in pictures]))
    return np.vstack(rows)


def main(data: Path, tasks: list[str]) -> None:
    for task in tasks:
        (train, test), work = task_data(data, task), picture_folder(WORK / task)
        # Mining would teach the two SVMs different boxes.
        recipes = [settled(load_recipe(name, mining_rounds=0), train) for name in FEATURES]
        rows = [row for recipe in recipes for row in rows_of(recipe, train, test, work)]
        write_comparison(work, rows, len(train.samples), len(test.samples))
        keep(work, HERE, task)
        if task == "trees":
            write_file(HERE / "heat_maps.jpg", encode_jpeg(heat_maps(work)))


if __name__ == "__main__":
    parser = study_parser(__doc__)
    parser.add_argument("--only", nargs="*", choices=TASKS, default=TASKS)
    args = parser.parse_args()
    main(args.shared / "data", args.only)
