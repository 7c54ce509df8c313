"""Single stages against the libraries that people would call for them. They have no command."""

from __future__ import annotations

import sys
import time
from functools import partial

import numpy as np
from sklearn.datasets import make_classification

import spanwatch
from experiments.benchmarks.harness import Bench, Figures, best_seconds
from spanwatch import classic_cv
from spanwatch.classic_cv.boxes import boxes_around, clipped
from spanwatch.classifiers.svm import GeneticSVC
from spanwatch.detectors.ground import WINDOW
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.features import describe_regions
from spanwatch.photos import fit_within, read_photo
from spanwatch.training.pictures import with_obstruction_boxes


def hog(bench: Bench) -> Figures:
    """All three give 8×8 cells of 9 directions for each of 2,000 regions."""
    figures, rng = {}, np.random.default_rng(0)
    for name, pattern in (("540x360", "pldm*"), ("1920x1080", "ttpla*")):
        image = read_photo(min(bench.data.glob(f"lines/images/{pattern}"))).pixels
        size = np.array(image.shape[1::-1])
        boxes = boxes_around(rng.uniform(0, size, (2000, 2)), rng.uniform(32, size / 3, (2000, 2)))
        boxes = clipped(boxes, *size).round()
        np.savez(file := bench.scratch / "hog.npz", image=image, boxes=boxes.astype(int))
        ours = best_seconds(partial(describe_regions, image, boxes, ["hog"], 8))
        # Only OpenCV's contrib build has HOG, and that one is in our own environment.
        peers = bench.peer("scikit_hog", file) | bench.peer(
            "opencv_hog", file, python=sys.executable
        )
        figures[name] = {"seconds": ours} | {f"ratio_{k}": v / ours for k, v in peers.items()}
    return figures


def svm_scoring(bench: Bench) -> Figures:
    """Both are fitted with one C and gamma, so they have the same support vectors."""
    figures = {}
    for count, width in ((1000, 92), (4000, 368)):
        X, y = _samples(count + 10_000, width)
        svm = GeneticSVC(4, 0, search_samples=600, random_state=0).fit(X[:count], y[:count])
        np.savez(file := bench.scratch / "svm.npz", X, y, count, *svm.search_.best)
        ours, theirs = (
            best_seconds(partial(svm.decision_function, X[count:])),
            bench.peer("svc", file),
        )
        figures[f"{len(svm.expansion_.centres)}x{width}"] = {
            "seconds": ours,
            "ratio": theirs["seconds"] / ours,
            "peer_support_vectors": theirs["support_vectors"],
        }
    return figures


def genetic_search(bench: Bench) -> Figures:
    population, generations = 12, 8
    X, y = _samples(3500, 512)
    svm = GeneticSVC(population, generations, n_jobs=-1)
    seconds, accuracies = [], []
    for seed in range(5):  # the peer is too slow to be run more than once
        seconds.append(
            best_seconds(partial(svm.set_params(random_state=seed).fit, X[:1500], y[:1500]), 1)
        )
        accuracies.append(svm.score(X[1500:], y[1500:]))
    bounds = svm.bounds(svm.validation(X[:1500], y[:1500]))
    np.savez(file := bench.scratch / "svm.npz", X=X, y=y, count=1500, bounds=bounds)
    theirs = bench.peer("genetic", file, population, generations)
    return {
        "ours": {"seconds": np.mean(seconds), "accuracies": accuracies},
        "sklearn_genetic_opt": theirs,
        "ratio": theirs["seconds"] / np.mean(seconds),
    }


def _samples(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(
        count, width, n_informative=24, n_redundant=width * 25 // 64, random_state=0
    )
    return X / X.std(0), y


def selective_search(bench: Bench) -> Figures:
    """Recall is of the boxes round crowns on wires, at IoU 0.5. Our time includes the wires."""
    detector, lines = spanwatch.load_model(), spanwatch.load_dataset(bench.data / "lines")
    samples = with_obstruction_boxes(
        lines.subset(range(0, len(lines.samples), 3)), detector.recipe, detector.model
    )
    verifier = wire_verifier(detector.model.part("wires"))
    seconds, ours, images, wanted = 0.0, [], [], []
    for sample in samples:
        if boxes := [shape.box for shape in sample.shapes if not shape.crowd]:
            pixels, started = sample.photo().pixels, time.perf_counter()
            image = fit_within(pixels, detector.recipe.side)
            zoom = image.shape[1] / pixels.shape[1]
            wires = [w.rescaled(zoom) for w in classic_cv.traced_wires(pixels, verifier)]
            corridor = classic_cv.corridor_mask(image.shape, wires, WINDOW * max(image.shape))
            ours.append(classic_cv.selective_search(image, corridor))
            seconds += time.perf_counter() - started
            images.append(image)
            wanted.append(np.array(boxes) * image.shape[1] / sample.width)
    np.savez(file := bench.scratch / "photos.npz", *images)
    peer = bench.peer("selective_search", file, python=sys.executable)
    theirs = [np.array(boxes) for boxes in peer["boxes"]]
    return {
        "photos": len(images),
        "boxes": sum(map(len, wanted)),
        "seconds_a_photo": seconds / len(images),
        "ratio": peer["seconds"] / seconds,
    } | {
        f"{side}_recall": np.concatenate(
            list(map(classic_cv.proposal_recall, found, wanted))
        ).mean()
        for side, found in (("our", ours), ("peer", theirs))
    }
