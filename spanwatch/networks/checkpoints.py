"""Save and restore a training run: weights, their average, the optimiser and the course so far."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from spanwatch.files import write_file

INTERVAL = 60.0  # seconds


@dataclass
class Checkpoint:
    """`key` names the data, recipe and seed; a file with another key is not resumed."""

    path: Path
    key: str
    _due: float | None = None

    def is_due(self) -> bool:
        if self._due is None:
            self._due = time.monotonic() + INTERVAL
        return time.monotonic() >= self._due

    def save(
        self, networks: nn.Module, optimiser: torch.optim.Optimizer, facts: Mapping[str, Any]
    ) -> None:
        started = time.monotonic()
        tensors = {f"weights/{name}": w for name, w in networks.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
        metadata = {"key": self.key, "facts": json.dumps(facts)}
        write_file(self.path, safetensors.torch.save(packed, metadata))
        self._due = time.monotonic() + max(INTERVAL, 40 * (time.monotonic() - started))

    def restore(self, networks: nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, Any]:
        """The facts that were saved, or none if there is nothing to resume."""
        groups: dict[str, dict[str, torch.Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                if (metadata := file.metadata() or {}).get("key") != self.key:
                    return {}
                for key in file.keys():  # noqa: SIM118 - it is not a dict
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except (OSError, SafetensorError):
            return {}
        networks.load_state_dict(groups.pop("weights"))
        weights = [w for group in optimiser.param_groups for w in group["params"]]
        for index, state in groups.items():
            weight = weights[int(index)]
            # The fused optimiser needs its moments laid out in memory as their weights are.
            optimiser.state[weight] = {
                name: torch.empty_like(weight).copy_(value)
                if value.ndim
                else value.to(weight.device)
                for name, value in state.items()
            }
        return dict(json.loads(metadata["facts"]))
