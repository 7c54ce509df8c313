"""Runs in the peers' environment: `peers.py JOB ARGUMENT...` prints one JSON object."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path

import numpy as np


def yolo(folder: str, size: str) -> dict[str, float]:
    """YOLO11n from its yaml, with random weights: it finds nothing, so it has no NMS to do."""
    os.environ["YOLO_OFFLINE"] = "true"
    import torch
    from ultralytics import YOLO

    model, photos = YOLO("yolo11n.yaml"), sorted(map(str, Path(folder).iterdir()))
    model.predict(photos[0], imgsz=int(size), device="cpu", verbose=False)
    torch.set_num_threads(os.cpu_count() or 1)  # it would leave a core idle
    started = time.perf_counter()
    for photo in photos:
        model.predict(photo, imgsz=int(size), device="cpu", verbose=False)
    return {"photos_per_second": len(photos) / (time.perf_counter() - started)}


def genetic(file: str, population: str, generations: str) -> dict[str, float]:
    from sklearn.svm import SVC
    from sklearn_genetic import GASearchCV
    from sklearn_genetic.space import Continuous

    data = np.load(file)
    ranges = zip(("C", "gamma"), data["bounds"], strict=True)
    search = GASearchCV(
        SVC(),
        cv=3,
        scoring="balanced_accuracy",
        param_grid={name: Continuous(*pair, distribution="log-uniform") for name, pair in ranges},
        population_size=int(population),
        generations=int(generations),
        n_jobs=-1,
        verbose=False,
    )
    started = time.perf_counter()
    search.fit(data["X"], data["y"])
    seconds = time.perf_counter() - started
    return {
        "seconds": seconds,
        "accuracy": float(np.mean(search.predict(data["test"]) == data["truth"])),
    }


if __name__ == "__main__":
    outcome = yolo(*sys.argv[2:]) if sys.argv[1] == "yolo" else genetic(*sys.argv[2:])
    print(json.dumps(outcome))
