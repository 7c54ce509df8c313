"""What a trainer is told besides the photos and the recipe."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path

from spanwatch.labels.dataset import Dataset


@dataclass(frozen=True)
class Setup:
    """`started` is when the time budget began.

    A network's curve is scored on the `watched` photos. If they are `borrowed` from the training
    photos, they join those for the last part of the run.
    """

    seed: int = 0
    device: str = "auto"
    checkpoint: Path | None = None
    watched: Dataset | None = None
    borrowed: bool = False
    started: float = field(default_factory=time.monotonic)
