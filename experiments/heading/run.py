"""Heading recognition on a proxy: views cut round labelled towers, split by source photo.

python -m experiments.heading.run ../shared [--minutes M]
"""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import spanwatch
from experiments.study import study_parser
from spanwatch.baselines.building import built
from spanwatch.baselines.inception import SLIMMED
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.directions import DIRECTIONS
from spanwatch.networks.devices import Device
from spanwatch.networks.runner import Runner
from spanwatch.networks.weights import parameter_count
from spanwatch.recipes import Recipe, load_recipe
from spanwatch.tables import write_table

HERE, WORK = Path(__file__).parent, Path("build/studies/heading")
PARTS = SLIMMED | {"B blocks": ("repeat_1",), "C blocks": ("repeat_2", "block8"), "whole": ("",)}


def recipes(minutes: float) -> list[Recipe]:
    """`heading` keeps its own schedule; the other networks get `minutes` each."""
    budget, views = {"minutes": minutes}, {"directions": True, "side": 192, "grid": 4}
    plain = {"augment": {"copies": 0}, **views}
    return [
        load_recipe("heading"),
        load_recipe("hog", **plain),
        load_recipe("resnet50", **plain),
        load_recipe("inception", training=budget),
        load_recipe("inception-slim", training=budget),
    ]


def tower_photos(data: Path) -> Dataset:
    samples = [
        s for name in ("towers", "lines") for s in spanwatch.load_dataset(data / name).samples
    ]
    return Dataset([s for s in samples if any(x.label == "tower" for x in s.shapes)], "tower")


def costs(network: nn.Module) -> Iterator[tuple[float, float]]:
    """Millions of parameters, and billions of multiply-adds at 299×299, for each of PARTS."""
    body = network.backbone.body.eval()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        body(torch.zeros(1, 3, 299, 299))
    counts = counter.get_flop_counts()
    for names in PARTS.values():
        keys = (f"{type(body).__name__}.{name}".rstrip(".") for name in names)
        flops = sum(sum(counts[key].values()) for key in keys)
        weights = sum(parameter_count(body.get_submodule(name)) for name in names)
        yield round(weights / 1e6, 3), round(flops / 2e9, 3)


def milliseconds(network: nn.Module, device: Device) -> float:
    run, image, times = Runner(network, device), np.zeros((1, 299, 299, 3), np.uint8), []
    for _ in range(20):
        started = time.perf_counter()
        run(image)
        times.append(time.perf_counter() - started)
    return round(1000 * float(np.median(times)), 1)


def write_costs() -> None:
    names = ("inception", "inception-slim")
    networks = [built(load_recipe(n).for_task("photos"), list(DIRECTIONS), False) for n in names]
    rows = [
        (part, old[0], new[0], old[1], new[1])
        for part, old, new in zip(PARTS, *map(costs, networks), strict=True)
    ]
    header = (
        "part",
        "m_parameters",
        "m_parameters_slim",
        "g_multiply_adds",
        "g_multiply_adds_slim",
    )
    write_table(HERE / "costs.csv", header, rows)
    devices = dict.fromkeys([Device("cpu", torch.float32), Device.named("auto")])
    times = [(d.name, str(d.dtype), *(milliseconds(n, d) for n in networks)) for d in devices]
    write_table(HERE / "latency.csv", ("device", "precision", "ms", "ms_slim"), times)


if __name__ == "__main__":
    parser = study_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=4, help="for each Inception")
    args = parser.parse_args()
    write_costs()
    spanwatch.compare(tower_photos(args.shared / "data"), recipes(args.minutes), WORK)
    shutil.copyfile(WORK / "comparison.csv", HERE / "heading.csv")
    for plot in ("confusion_matrix", "roc"):
        shutil.copyfile(WORK / "heading" / f"{plot}.svg", HERE / f"{plot}.svg")
