"""Runs in the peers' environment: `peers.py JOB ARGUMENT...` prints one JSON object."""

from __future__ import annotations

import json
import os
import sys
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

CORES = len(os.sched_getaffinity(0))


def yolo(folder: str, size: str) -> dict[str, float]:
    """YOLO11n from its yaml, with random weights: it finds nothing, so it has no NMS to do."""
    os.environ["YOLO_OFFLINE"] = "true"
    import torch
    from ultralytics import YOLO

    model, photos = YOLO("yolo11n.yaml"), sorted(map(str, Path(folder).iterdir()))
    model.predict(photos[0], imgsz=int(size), device="cpu", verbose=False)
    torch.set_num_threads(CORES)  # it would leave a core idle
    started = time.perf_counter()
    for photo in photos:
        model.predict(photo, imgsz=int(size), device="cpu", verbose=False)
    return {"yolo11n": len(photos) / (time.perf_counter() - started)}


def decoding(folder: str) -> dict[str, float]:
    """JPEG decoding alone, at full size, on every core."""
    import cv2

    photos, started = list(map(str, Path(folder).iterdir())), time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda photo: cv2.imread(photo).shape, photos))
    return {"decoding": len(photos) / (time.perf_counter() - started)}


def scikit_hog(file: str) -> dict[str, float]:
    from skimage.feature import hog

    return {"scikit_image": _crop_by_crop(file, lambda crop: hog(crop, cells_per_block=(1, 1)))}


def opencv_hog(file: str) -> dict[str, float]:
    import cv2

    hog = cv2.HOGDescriptor((64, 64), (8, 8), (8, 8), (8, 8), 9)
    return {"opencv": _crop_by_crop(file, hog.compute)}


def _crop_by_crop(file: str, describe: Any) -> float:
    import cv2

    image, boxes = np.load(file).values()

    def run() -> None:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        np.array([describe(cv2.resize(grey[b:d, a:c], (64, 64))) for a, b, c, d in boxes.tolist()])

    return min(timeit.repeat(run, number=1, repeat=3))


def svc(file: str) -> dict[str, float]:
    from sklearn.svm import SVC

    X, y, count, c, gamma = np.load(file).values()
    svm = SVC(C=float(c), gamma=float(gamma)).fit(X[:count], y[:count])
    seconds = timeit.timeit(lambda: svm.decision_function(X[count:]), number=1)
    return {"seconds": seconds, "support_vectors": len(svm.support_)}


def selective_search(file: str) -> dict[str, Any]:
    import cv2

    images, found, started = list(np.load(file).values()), [], time.perf_counter()
    for image in images:
        search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
        search.setBaseImage(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        search.switchToSelectiveSearchFast()
        found.append(search.process())
    seconds = time.perf_counter() - started
    boxes = [np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]).tolist() for b in found]
    return {"seconds": seconds, "boxes": boxes}


def coco(labels: str, predictions: str) -> dict[str, float]:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    started, truth = time.perf_counter(), COCO(labels)
    scorer = COCOeval(truth, truth.loadRes(predictions), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return {"seconds": time.perf_counter() - started, "ap": scorer.stats[0]}


def genetic(file: str, population: str, generations: str) -> dict[str, float]:
    from sklearn.svm import SVC
    from sklearn_genetic import GASearchCV
    from sklearn_genetic.space import Continuous

    X, y, count, bounds = np.load(file).values()
    ranges = zip(("C", "gamma"), bounds, strict=True)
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
    search.fit(X[:count], y[:count])
    seconds = time.perf_counter() - started
    return {
        "seconds": seconds,
        "accuracy": float(np.mean(search.predict(X[count:]) == y[count:])),
    }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
