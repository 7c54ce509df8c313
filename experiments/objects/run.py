"""Nests and insulators, features and preprocessing: python -m experiments.objects.run ../shared"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import spanwatch
from experiments.study import keep, shared_folder, task_data
from spanwatch.classic_cv.preprocess import motion_kernel
from spanwatch.files import writable_folder, write_file
from spanwatch.labels.dataset import Dataset
from spanwatch.photos import encode_jpeg
from spanwatch.recipes import Recipe
from spanwatch.tables import write_table

HERE, WORK = Path(__file__).parent, Path("build/studies/objects")
FEATURE_SETS = ("hog", "stripes", "xu", "handcrafted")
TRAINING_PHOTOS = 120  # for each preprocessing row, of which there are many
Spoil = Callable[[np.ndarray, np.random.Generator], np.ndarray]
DAMAGE: dict[str, tuple[Spoil, dict[str, Any]]] = {
    "noisy": (
        lambda image, rng: image + rng.normal(0, 25, image.shape),
        {
            "mean grey": "mean_grey",
            "luma grey": "luma_grey",
            "wavelet, soft": {"step": "wavelet_denoise", "mode": "soft"},
            "wavelet, hard": {"step": "wavelet_denoise", "mode": "hard"},
        },
    ),
    "blurred": (
        lambda image, rng: cv2.filter2D(image, -1, motion_kernel(15, 20)),
        {"Wiener": {"step": "wiener_deblur", "length": 15, "angle": 20}, "Retinex": "retinex"},
    ),
}


def spoilt_copy(dataset: Dataset, spoil: Spoil, folder: Path) -> Dataset:
    rng, samples = np.random.default_rng(0), []
    for sample in dataset.samples:
        pixels = np.clip(spoil(sample.photo().pixels, rng), 0, 255).astype(np.uint8)
        write_file(path := writable_folder(folder) / sample.name, encode_jpeg(pixels, 95))
        samples.append(replace(sample, path=path))
    return replace(dataset, samples=samples)


def light_recipe(name: str, step: Any) -> Recipe:
    settings = {"name": name, "preprocess": [step] if step else [], "mining_rounds": 0}
    return Recipe.model_validate(settings | {"augment": {"copies": 0}})


def main(data: Path) -> None:
    table = []
    for task in ("nests", "insulators"):
        train, test = task_data(data, task)
        spanwatch.compare(train, FEATURE_SETS, WORK / task, test=test)
        keep(WORK / task, HERE, task)
        few = train.subset(np.linspace(0, len(train.samples) - 1, TRAINING_PHOTOS).astype(int))
        for damage, (spoil, steps) in DAMAGE.items():
            work = WORK / f"{task}-{damage}"
            recipes = [light_recipe(name, step) for name, step in ({"none": None} | steps).items()]
            copies = (
                spoilt_copy(few, spoil, work / "train"),
                spoilt_copy(test, spoil, work / "test"),
            )
            for row in spanwatch.compare(copies[0], recipes, work, test=copies[1])["rows"]:
                figures = (round(row[key], 3) for key in ("ap", "ap_low", "ap_high"))
                table.append((task, damage, row["recipe"], *figures))
    header = ("task", "copies", "step", "ap50", "ap_low", "ap_high")
    write_table(HERE / "preprocessing.csv", header, table)


if __name__ == "__main__":
    main(shared_folder(__doc__) / "data")
