"""How time and memory grow with ten times the input, and the largest inputs' memory."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Callable
from pathlib import Path

import cv2
from PIL import Image

from experiments.benchmarks.harness import Bench, Figures, measured
from experiments.benchmarks.scoring import coco_files

_LOAD = "import sys, spanwatch; spanwatch.load_dataset(sys.argv[1])"


def growth(bench: Bench) -> Figures:
    """Start-up is included. Memory is the main process's and its largest worker's together."""
    jobs: dict[str, tuple[int, Callable[[int], tuple[float, int, int]]]] = {
        "voc_photos": (2000, lambda n: measured("-c", _LOAD, _labelled(bench, n))),
        "coco_photos": (5000, lambda n: measured("-c", _LOAD, coco_files(bench.folder(), n)[0])),
        "training_photos": (36, lambda n: bench.command("train", _labelled(bench, n))),
        "video_seconds": (60, lambda n: bench.command("detect", _video(bench, n))),
        "report_photos": (
            500,
            lambda n: bench.command("detect", bench.card("lines/images/pld*", n)),
        ),
    }
    figures = {}
    for name, (count, run) in jobs.items():
        seconds, main, worker = zip(run(count), run(10 * count), strict=True)
        megabytes = [sum(pair) for pair in zip(main, worker, strict=True)]
        figures[name] = {"sizes": [count, 10 * count], "seconds": seconds, "mb": megabytes}
    return figures


def _labelled(bench: Bench, count: int) -> Path:
    """The insulator photos with their Pascal VOC files, over and over."""
    folder, source = bench.folder(), bench.data / "insulators" / "train"
    pairs = zip(sorted(source.rglob("*.jpg")), sorted(source.rglob("*.xml")), strict=True)
    for number, (photo, labels) in enumerate(itertools.islice(itertools.cycle(pairs), count)):
        (folder / f"{number}.jpg").symlink_to(photo.resolve())
        shutil.copyfile(labels, folder / f"{number}.xml")
    return folder


def _video(bench: Bench, seconds: int) -> Path:
    """A different photo each second, at five frames a second."""
    file, size = bench.folder() / "flight.mp4", (960, 540)
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 5, size)
    photos = itertools.cycle(sorted(bench.data.glob("lines/images/pld*")))
    for photo in itertools.islice(photos, seconds):
        for frame in itertools.repeat(cv2.resize(cv2.imread(str(photo)), size), 5):
            writer.write(frame)
    writer.release()
    return file


def memory(bench: Bench) -> Figures:
    large = bench.folder()
    with Image.open(min(bench.data.glob("lines/images/ttpla*"))) as photo:
        for name in ("a.jpg", "b.tif"):
            photo.resize((8000, 6000)).save(large / name)
    fit = (
        "from sklearn.datasets import make_classification as make; import spanwatch; "
        "spanwatch.classifiers.GeneticSVC(n_jobs=-1).fit("
        "*make(50_000, 512, n_informative=24, random_state=0))"
    )
    seconds, peak, _ = measured("-c", fit)
    return {
        "worker_mb_at_48_megapixels": bench.command("detect", large)[2],
        "svm_50000x512": {"seconds": seconds, "mb": peak},
    }
