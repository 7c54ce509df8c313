"""The outcome of scoring results against labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanwatch.evaluation.curves import Ranking


@dataclass(frozen=True, eq=False)
class Scored:
    """`rankings` are those behind the headline AP, which `measure` names."""

    metrics: dict[str, Any]
    measure: str
    rankings: dict[str, Ranking]
    errors: np.ndarray  # how wrong each photo is
