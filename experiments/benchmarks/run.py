"""Speed against the peers, and memory, all in one run: `make bench`."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from sklearn.datasets import make_classification

import spanwatch
from spanwatch.classifiers.svm import GeneticSVC
from spanwatch.detectors.base import Detector
from spanwatch.files import write_file

HERE = Path(__file__).parent
Figures = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    data: Path
    peers: Path
    scratch: Path

    def peer(self, *arguments: object) -> Figures:
        command = [str(part) for part in (self.peers, HERE / "peers.py", *arguments)]
        figures: Figures = json.loads(subprocess.check_output(command).splitlines()[-1])
        return figures

    def card(self, pattern: str, count: int) -> Path:
        """A folder of `count` photos, the matching ones over and over."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        photos = itertools.cycle(sorted(self.data.glob(pattern)))
        for number, photo in enumerate(itertools.islice(photos, count)):
            shutil.copyfile(photo, folder / f"{number}.jpg")
        return folder

    def detect(self, card: Path, *options: str) -> tuple[float, int, int]:
        out = tempfile.mkdtemp(dir=self.scratch)
        try:
            return measured("-m", "spanwatch", "detect", str(card), "--out", out, *options)
        finally:
            shutil.rmtree(out)


def measured(*arguments: str) -> tuple[float, int, int]:
    """Seconds that Python takes, and the peak MB of it and of its largest child."""
    started = time.perf_counter()
    process = psutil.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    own = child = 0
    while True:
        with suppress(psutil.Error):
            own = max(own, _peak_mb(process.pid))
            child = max([child, *(_peak_mb(other.pid) for other in process.children())])
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                raise SystemExit(f"{arguments} failed")
            return time.perf_counter() - started, own, child


def _peak_mb(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
    return 0


def detection(bench: Bench) -> Figures:
    """Start-up is taken out by subtracting a run of four photos."""
    figures, detector = {}, spanwatch.load_model()
    for name, pattern, count, size in (
        ("540x360", "lines/images/pld*", 792, 640),
        ("4K", "lines/images/ttpla*", 120, 1280),
        ("4000x2250, no wires", "dji/images/*", 120, 1280),
    ):
        few, many = bench.card(pattern, 4), bench.card(pattern, count + 4)
        bench.detect(few)
        rates = {
            kind: count / (bench.detect(many, *options)[0] - bench.detect(few, *options)[0])
            for kind, options in (("cli", ["--no-report"]), ("cli_with_report", []))
        }
        rates["python_loop"] = loop_rate(detector, sorted(many.iterdir())[: count // 4])
        rates["yolo11n"] = bench.peer("yolo", bench.card(pattern, count // 3), size)[
            "photos_per_second"
        ]
        figures[name] = {k: round(v, 1) for k, v in rates.items()} | {
            "ratio": round(rates["cli"] / rates["yolo11n"], 2)
        }
    return figures


def deep(bench: Bench) -> Figures:
    """The shipped deep model through the command and through Python, and its network alone."""
    from experiments.benchmarks import networks

    figures, detector = networks.forward_passes(), spanwatch.load_model("deep")
    for name, pattern, count in (
        ("540x360", "lines/images/pld*", 264),
        ("4K", "lines/images/ttpla*", 80),
    ):
        few, many = bench.card(pattern, 4), bench.card(pattern, count + 4)
        short, long = (bench.detect(card, "--model", "deep", "--no-report") for card in (few, many))
        figures[name] = {
            "cli": round(count / (long[0] - short[0]), 1),
            "python_loop": round(loop_rate(detector, sorted(many.iterdir())[: count // 4]), 1),
            "start_up_seconds": round(short[0], 1),
            "worker_mb": long[2],
        }
    return figures | networks.agreement(sorted(bench.data.glob("lines/images/*")))


def loop_rate(detector: Detector, photos: list[Path]) -> float:
    detector.detect(photos[0])
    started = time.perf_counter()
    for photo in photos:
        detector.detect(photo)
    return len(photos) / (time.perf_counter() - started)


def start_up(bench: Bench) -> Figures:
    one = bench.card("lines/images/pld*", 1)
    return {
        "help_seconds": round(min(measured("-m", "spanwatch", "--help")[0] for _ in range(3)), 2),
        "one_photo_seconds": round(min(bench.detect(one)[0] for _ in range(3)), 2),
    }


def genetic_search(bench: Bench) -> Figures:
    population, generations = 12, 8
    X, y = make_classification(3500, 512, n_informative=24, n_redundant=200, random_state=0)
    X = X / X.std(0)
    svm = GeneticSVC(population, generations, n_jobs=-1, random_state=0)
    started = time.perf_counter()
    svm.fit(X[:1500], y[:1500])
    ours = {"seconds": time.perf_counter() - started, "accuracy": svm.score(X[1500:], y[1500:])}
    bounds = svm.bounds(svm.validation(X[:1500], y[:1500]))
    np.savez(
        file := bench.scratch / "svm.npz",
        X=X[:1500],
        y=y[:1500],
        test=X[1500:],
        truth=y[1500:],
        bounds=bounds,
    )
    theirs = bench.peer("genetic", file, population, generations)
    rounded = [{key: round(value, 3) for key, value in side.items()} for side in (ours, theirs)]
    return {
        "ours": rounded[0],
        "sklearn_genetic_opt": rounded[1],
        "ratio": round(theirs["seconds"] / ours["seconds"], 1),
    }


def memory(bench: Bench) -> Figures:
    large = Path(tempfile.mkdtemp(dir=bench.scratch))
    with Image.open(next(iter(sorted(bench.data.glob("lines/images/ttpla*"))))) as photo:
        for name in ("a.jpg", "b.tif"):
            photo.resize((8000, 6000)).save(large / name)
    fit = (
        "from sklearn.datasets import make_classification as make; import spanwatch; "
        "spanwatch.classifiers.GeneticSVC(n_jobs=-1).fit("
        "*make(50_000, 512, n_informative=24, random_state=0))"
    )
    seconds, peak, _ = measured("-c", fit)
    figures: Figures = {
        "worker_mb_at_48_megapixels": bench.detect(large)[2],
        "svm_50000x512": {"seconds": round(seconds), "mb": peak},
    }
    for count in (1000, 10_000):
        seconds, main, worker = bench.detect(bench.card("lines/images/pld*", count))
        figures[f"{count}_photos"] = {
            "seconds": round(seconds),
            "main_mb": main,
            "worker_mb": worker,
        }
    return figures


BENCHMARKS: list[Callable[[Bench], Figures]] = [detection, deep, start_up, genetic_search, memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds data/")
    parser.add_argument("--peers", type=Path, required=True, help="Python with peers.txt installed")
    parser.add_argument("--only", nargs="*", choices=[job.__name__ for job in BENCHMARKS])
    args, file = parser.parse_args(), Path("build/benchmarks.json")
    figures = json.loads(file.read_bytes()) if args.only and file.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.shared / "data", args.peers, Path(scratch))
        for job in BENCHMARKS:
            if not args.only or job.__name__ in args.only:
                figures[job.__name__] = job(bench)
                print(job.__name__, figures[job.__name__], flush=True)
                write_file(file, json.dumps(figures | {"cores": os.cpu_count()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
