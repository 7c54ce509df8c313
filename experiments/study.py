"""What the studies share: their arguments, and keeping a comparison's table and plots."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path


def shared_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="the folder that holds data/ and tools/")
    shared: Path = parser.parse_args().shared
    return shared


def keep(comparison: Path, folder: Path, name: str) -> None:
    """The pictures of errors stay behind: they are drawn on photos that are not ours to publish."""
    shutil.copyfile(comparison / "comparison.csv", folder / f"{name}.csv")
    shutil.copyfile(comparison / "pr_curves.svg", folder / f"{name}.svg")
