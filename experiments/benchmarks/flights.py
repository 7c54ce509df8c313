"""`detect` against YOLO11n and against the paper's route, and its start-up."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

import spanwatch
from experiments.benchmarks.harness import Bench, Figures, best_seconds, measured
from spanwatch.detectors.base import Detector

_FEW = 4  # photos; the time of such a run is subtracted, to take start-up out


def detection(bench: Bench) -> Figures:
    """Photos a second. Ours and the peer take turns, since the machine's speed drifts."""
    figures = {}
    for name, pattern, count, size in (
        ("540x360", "lines/images/pld*", 396, 640),
        ("4K", "lines/images/ttpla*", 80, 1280),
        ("4000x2250, no wires", "dji/images/*", 80, 1280),
    ):
        cards = bench.card(pattern, _FEW), bench.card(pattern, count + _FEW)
        rounds = [_rates(bench, cards, bench.card(pattern, count // 4), size) for _ in range(2)]
        rates = {key: max(each[key] for each in rounds) for key in rounds[0]}
        figures[name] = rates | {
            "cli_to_yolo11n": rates["cli"] / rates["yolo11n"],
            "python_to_yolo11n": rates["python"] / rates["yolo11n"],
            "time_to_decoding": rates["decoding"] / rates["cli"],
            "time_with_report": rates["cli"] / rates["cli_with_report"],
        }
    return figures


def _rates(bench: Bench, cards: tuple[Path, Path], sample: Path, size: int) -> Figures:
    few, many = cards
    count = len(list(many.iterdir())) - _FEW
    bench.command("detect", few)
    ways = {
        "cli": lambda card: bench.command("detect", card, "--no-report")[0],
        "cli_with_report": lambda card: bench.command("detect", card)[0],
        "python": lambda card: best_seconds(
            lambda: spanwatch.detect(card, bench.folder(), report=False), 1
        ),
    }
    rates = {name: count / (seconds(many) - seconds(few)) for name, seconds in ways.items()}
    return rates | {
        "python_loop": _loop_rate(spanwatch.load_model(), sorted(sample.iterdir())),
        **bench.peer("decoding", many),
        **bench.peer("yolo", sample, size),
    }


def deep(bench: Bench) -> Figures:
    """The shipped network models through the command and through Python, and ResNet50 alone."""
    from experiments.benchmarks import networks

    figures = networks.forward_passes()
    for model in ("deep", "dino"):
        detector = spanwatch.load_model(model)
        for name, pattern, count in (
            ("540x360", "lines/images/pld*", 132),
            ("4K", "lines/images/ttpla*", 60),
        ):
            cards = bench.card(pattern, _FEW), bench.card(pattern, count + _FEW)
            short, long = (
                bench.command("detect", c, "--model", model, "--no-report") for c in cards
            )
            figures[f"{model}, {name}"] = {
                "cli": count / (long[0] - short[0]),
                "python_loop": _loop_rate(detector, sorted(cards[1].iterdir())[: count // 4]),
                "start_up_seconds": short[0],
                "worker_mb": long[2],
            }
    return figures | networks.agreement(sorted(bench.data.glob("lines/images/*")))


def paper(bench: Bench) -> Figures:
    """Seconds a photo by both routes. `paper` trains briefly; its speed does not depend on that."""
    lines = spanwatch.load_dataset(bench.data / "lines")
    few = lines.subset(range(0, len(lines.samples), 20))
    slow = spanwatch.train(few, recipe="paper", held_out=0)
    fast, figures = spanwatch.load_model("deep"), {}
    for family in ("pldm", "pldu", "ttpla"):
        photo = max(bench.data.glob(f"lines/images/{family}*"))
        ours = best_seconds(partial(fast.detect, photo))
        theirs = best_seconds(partial(slow.detect, photo), 1)
        figures[photo.stem] = {"deep": ours, "paper": theirs, "ratio": theirs / ours}
    return figures


def _loop_rate(detector: Detector, photos: list[Path]) -> float:
    detector.detect(photos[0])
    started = time.perf_counter()
    for photo in photos:
        detector.detect(photo)
    return len(photos) / (time.perf_counter() - started)


def start_up(bench: Bench) -> Figures:
    one = bench.card("lines/images/pld*", 1)
    return {
        "help_seconds": min(measured("-m", "spanwatch", "--help")[0] for _ in range(3)),
        "one_photo_seconds": min(bench.command("detect", one)[0] for _ in range(3)),
    }
