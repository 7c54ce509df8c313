"""What training any end-to-end network involves: its photos, budget, checkpoint and summary."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from torch import Tensor, nn

from spanwatch.labels.dataset import Dataset, Sample
from spanwatch.networks.checkpoints import Checkpoint
from spanwatch.networks.devices import Device
from spanwatch.networks.loop import Lessons, fit, shuffled
from spanwatch.networks.weights import parameter_count
from spanwatch.recipes import Recipe
from spanwatch.training.setup import Setup

Batch = TypeVar("Batch")
KEPT_PIXELS = 600_000_000  # of decoded photos, 3 bytes each
_JOIN_AT = 0.6  # of the run; held-out photos are scored up to here, and learned from after
_WATCHED, _SELF_TEST = 100, 24  # photos
_FITTED = 0.9  # a network that scores less on its own training photos has not finished learning
_RESERVE = 0.025  # of the budget, for the last scores and for writing the model
_SVM_RESERVE = 0.15


@dataclass(frozen=True)
class Subject(Generic[Batch]):
    """`batch` takes the chosen samples, all that are in use, the progress and a generator."""

    batch: Callable[[list[Sample], Sequence[Sample], float, np.random.Generator], Batch]
    loss: Callable[[Batch], Tensor]
    measure: Callable[[nn.Module, Sequence[Sample]], dict[str, Any]]  # has a "score"


def train_network(
    network: nn.Module,
    subject: Subject[Any],
    samples: Sequence[Sample],
    watched: Sequence[Sample],
    recipe: Recipe,
    setup: Setup,
) -> dict[str, Any]:
    """Train in place, and return the summary that the model file keeps."""
    everything = [*samples, *watched] if setup.borrowed else samples

    def batch(step: int, progress: float) -> Any:
        used = everything if progress > _JOIN_AT else samples
        chosen = [used[i] for i in shuffled(len(used), recipe.training.batch, step, setup.seed)]
        return subject.batch(chosen, used, progress, np.random.default_rng([setup.seed, step]))

    def watch(current: nn.Module, progress: float) -> dict[str, Any] | None:
        if not watched or (setup.borrowed and progress > _JOIN_AT + 0.01):
            return None
        return subject.measure(current, _spread(watched, _WATCHED))

    facts = f"{Dataset(list(everything), '').digest()} {len(samples)} {recipe} {setup.seed}"
    key = hashlib.sha256(facts.encode()).hexdigest()
    reserve = _RESERVE + _SVM_RESERVE * recipe.detector.endswith("svm")
    spent = time.monotonic() - setup.started + reserve * 60 * recipe.training.minutes
    summary = fit(
        network,
        Lessons(len(everything), batch, subject.loss, watch),
        recipe.training,
        Device.named(setup.device),
        spent,
        Checkpoint(setup.checkpoint, key) if setup.checkpoint else None,
    )
    last, own = (
        summary.pop("watched"),
        subject.measure(network, _spread(samples, _SELF_TEST))["score"],
    )
    return summary | {
        "held_out": last if setup.borrowed else None,
        "own_score": own,
        "undertrained": summary["out_of_time"] and (own or 0) < _FITTED,
        "parameters": parameter_count(network),
        "pretrained": recipe.network.backbone if recipe.network.pretrained else None,
    }


def _spread(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    """A fixed random choice; a regular one could fall in step with the classes."""
    return [samples[i] for i in np.random.default_rng(0).permutation(len(samples))[:count]]
