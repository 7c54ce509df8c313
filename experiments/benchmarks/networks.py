"""The `deep` network against a plain float32 pass, on the best device here.

`python -m experiments.benchmarks.networks` needs no data, download or DEAP: the weights are random.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

import spanwatch
from spanwatch.classic_cv.boxes import iou
from spanwatch.detectors.trees import TreeDetector
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.features import FeatureNetwork
from spanwatch.networks.runner import Runner
from spanwatch.progress import in_threads
from spanwatch.recipes import load_recipe

_SIZES = ((256, 384), (1024, 1536))  # as `deep` sees a 3:2 photo, and a large one
_SECONDS, _GPU_THREADS = 4, 8


def forward_passes() -> dict[str, Any]:
    with seeded(0):
        network = FeatureNetwork(load_recipe("deep", network={"pretrained": False})).eval()
    device = Device.named("auto")
    fast, figures = Runner(network, device), dict[str, Any](device=f"{device.name} {device.dtype}")
    network.to(device.name)

    @torch.no_grad()
    def plain(images: np.ndarray) -> list[torch.Tensor]:
        return list(network(device.batch(images).contiguous()))

    for size in _SIZES:
        image = np.random.default_rng(0).integers(0, 255, (1, *size, 3), np.uint8)
        ours, theirs = (
            _rate(fast, image, _GPU_THREADS if fast.pooling else 1),
            _rate(plain, image, 1),
        )
        rates = {"ours": ours, "plain": theirs, "ratio": ours / theirs}
        figures[f"{size[1]}x{size[0]}"] = {name: round(rate, 2) for name, rate in rates.items()}
    return figures


def _rate(run: Callable[[np.ndarray], list[Any]], image: np.ndarray, threads: int) -> float:
    def passes(_: int) -> int:
        count = 0
        while time.perf_counter() - started < _SECONDS:
            count += bool(run(image)[-1].cpu().numel())  # the copy waits for a GPU to finish
        return count

    run(image)
    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(passes, range(threads))) / (time.perf_counter() - started)


def agreement(photos: list[Path]) -> dict[str, Any]:
    """How the shipped model's findings differ between the fast path and float32 on the CPU."""
    fast, exact = (spanwatch.load_model("deep", device) for device in ("auto", "cpu"))
    assert isinstance(exact, TreeDetector) and exact.extractor.deep
    exact.extractor.deep.run = Runner(exact.network, Device("cpu", torch.float32))
    results = in_threads("Comparing", lambda p: (fast.detect(p), exact.detect(p)), photos)
    shifts = [
        abs(one.score - twin.score)
        for ours, theirs in results
        for one in ours.findings
        for twin in theirs.findings
        if one.label == twin.label and iou(one.box[None], twin.box[None])[0, 0] > 0.8
    ]
    counts = [sum(len(result.findings) for result in side) for side in zip(*results, strict=True)]
    return {"findings": counts, "matched": len(shifts), "median_shift": float(np.median(shifts))}


if __name__ == "__main__":
    print(json.dumps(forward_passes()))
