"""What the studies share: their arguments and data, and keeping a comparison's table and plots."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

import spanwatch
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.splits import split_dataset, with_sites

TASKS = ("trees", "nests", "insulators")


def study_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
    return parser


def shared_folder(description: str | None) -> Path:
    shared: Path = study_parser(description).parse_args().shared
    return shared


def task_data(data: Path, task: str) -> tuple[Dataset, Dataset]:
    """Training and test photos: a set's own folders or, for trees, whole folds."""
    if task == "trees":
        lines = with_sites(spanwatch.load_dataset(data / "lines"), data / "folds.csv")
        return split_dataset(lines, 0.4)
    train, test = (spanwatch.load_dataset(data / task / part) for part in ("train", "test"))
    return with_sites(train), test


def keep(comparison: Path, folder: Path, name: str) -> None:
    """The pictures of errors stay behind: they are drawn on photos that are not ours to publish."""
    shutil.copyfile(comparison / "comparison.csv", folder / f"{name}.csv")
    shutil.copyfile(comparison / "pr_curves.svg", folder / f"{name}.svg")
