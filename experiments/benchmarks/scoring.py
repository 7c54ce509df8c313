"""`evaluate` against pycocotools, from the two files to the AP."""

from __future__ import annotations

import json
import time
from functools import partial
from pathlib import Path

import numpy as np

import spanwatch
from experiments.benchmarks.harness import Bench, Figures, best_seconds

_CLASSES, _OBJECTS, _GUESSES = 3, 7, 30  # the last two a photo


def evaluation(bench: Bench) -> Figures:
    """The command is set against the peer's whole process. Only the command draws plots."""
    figures = {}
    for photos in (500, 5000):
        labels, predictions = coco_files(bench.folder(), photos)
        python = best_seconds(partial(spanwatch.evaluate, predictions, labels), 2)
        cli = bench.command("evaluate", predictions, labels)[0]
        started, peer = time.perf_counter(), bench.peer("coco", labels, predictions)
        figures[f"{photos}_photos"] = {
            "cli_seconds": cli,
            "cli_ratio": (time.perf_counter() - started) / cli,
            "python_seconds": python,
            "python_ratio": peer["seconds"] / python,
            "ap_difference": abs(spanwatch.evaluate(predictions, labels)["ap50_95"] - peer["ap"]),
        }
    return figures


def coco_files(folder: Path, photos: int) -> tuple[Path, Path]:
    """Random objects, and guesses that are near them to varying degrees."""
    rng, objects, guesses = np.random.default_rng(0), list[Figures](), []
    for photo in range(photos):
        boxes = np.hstack([rng.uniform(0, 500, (_OBJECTS, 2)), rng.uniform(20, 200, (_OBJECTS, 2))])
        kinds = rng.integers(1, _CLASSES + 1, _OBJECTS).tolist()
        for box, kind in zip(boxes.round(1).tolist(), kinds, strict=True):
            known = {"id": len(objects) + 1, "area": box[2] * box[3], "iscrowd": 0}
            objects.append({"image_id": photo, "category_id": kind, "bbox": box} | known)
        for i in rng.integers(_OBJECTS, size=_GUESSES):
            score = rng.random()
            box = np.abs(boxes[i] + rng.normal(0, 25 * (1.1 - score), 4)).round(1) + 1
            guesses.append(
                {"image_id": photo, "category_id": kinds[i], "bbox": box.tolist(), "score": score}
            )
    labels = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"generated_{i}.jpg", "width": 720, "height": 720}
            for i in range(photos)
        ],
        "categories": [{"id": i, "name": f"class {i}"} for i in range(1, _CLASSES + 1)],
        "annotations": objects,
    }
    files = folder / "labels.json", folder / "predictions.json"
    for file, content in zip(files, (labels, guesses), strict=True):
        file.write_text(json.dumps(content))
    return files
