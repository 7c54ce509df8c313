"""The one training loop: for the pyramid, the detectors and the classifiers."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.errors import SpanwatchError
from spanwatch.features.resnet_fpn.pyramid import Pyramid
from spanwatch.networks.backbones import Backbone
from spanwatch.networks.checkpoints import Checkpoint
from spanwatch.networks.devices import Device
from spanwatch.progress import progress_bar, say
from spanwatch.recipes import Training

Batch = TypeVar("Batch")
_POINTS = 50  # on the loss curve
_WATCH_SHARE = 0.06  # of the time; scoring is skipped while it has taken more
_MEMORY = 0.05  # share of the steps so far that the average of the weights remembers
_GRACE = 0.02  # of the budget; so a run that is in no hurry does not depend on the clock


@dataclass(frozen=True)
class Lessons(Generic[Batch]):
    """`batch(step, progress)` runs in a thread of its own, one step ahead of `loss`."""

    count: int  # of examples in an epoch
    batch: Callable[[int, float], Batch]
    loss: Callable[[Batch], Tensor]
    watch: Callable[[nn.Module, float], dict[str, Any] | None] | None = None  # has a "score"


@dataclass
class Course:
    """How far a run has come. `losses` and `scores` are rows of (epoch, value)."""

    step: int = 0
    seconds: float = 0.0
    watching: float = 0.0
    losses: list[tuple[float, float]] = field(default_factory=list)
    scores: list[tuple[float, float]] = field(default_factory=list)
    watched: dict[str, Any] | None = None  # the last answer


def fit(
    network: nn.Module,
    lessons: Lessons[Any],
    settings: Training,
    device: Device,
    spent: float = 0.0,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Train in place until the epochs or the minutes run out, and return a summary.

    The schedule follows whichever runs out first. `spent` seconds of the budget are gone already.
    """
    network.to(device.name, memory_format=torch.channels_last)
    average = copy.deepcopy(network).eval() if settings.averaging else network
    both, optimiser = nn.ModuleList([network, average]), _optimiser(network, settings)
    scaler = torch.amp.GradScaler(device.name, enabled=device.dtype == torch.float16)
    course = Course(**(checkpoint.restore(both, optimiser) if checkpoint else {}))
    if course.step:
        say(f"Resuming after {course.step} steps.")
    pairs = list(zip(_changing(average), _changing(network), strict=True)) * settings.averaging
    per_step = settings.batch / lessons.count
    steps = max(math.ceil(settings.epochs / per_step), settings.min_steps)
    budget = max(60 * settings.minutes - spent, 1)
    origin, recent = time.monotonic() - course.seconds, []

    def progress() -> float:
        return max(course.step / steps, (course.seconds / budget - _GRACE) / (1 - _GRACE))

    with ThreadPoolExecutor(1) as ahead, progress_bar("Training", min(_POINTS, steps)) as advance:
        for _ in course.losses:
            advance()
        upcoming = ahead.submit(lessons.batch, course.step, progress())
        while (done := progress()) < 1:
            batch, upcoming = upcoming.result(), ahead.submit(lessons.batch, course.step + 1, done)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * _rate(max(done, 0.5 / steps), settings.warm_up)
            _start_training(network)
            recent.append(_step(partial(lessons.loss, batch), optimiser, scaler, device))
            course.step += 1
            for mean, latest in pairs:
                mean.lerp_(latest, 1 / (1 + _MEMORY * course.step))
            course.seconds = time.monotonic() - origin
            if progress() * _POINTS >= len(course.losses) + 1 or progress() >= 1:
                course.losses.append((round(course.step * per_step, 2), float(np.mean(recent))))
                recent.clear()
                advance()
                _watch(lessons, average.eval(), course, progress())
            if checkpoint and checkpoint.is_due():
                checkpoint.save(both, optimiser, asdict(course))
    network.load_state_dict(average.state_dict())
    network.eval().cpu()
    return {
        "epochs": round(course.step * per_step, 1),
        "out_of_time": course.step < steps,
        "losses": course.losses,
        "scores": course.scores,
        "watched": course.watched,
    }


def shuffled(count: int, batch: int, step: int, seed: int) -> list[int]:
    """The examples of one step, when each epoch goes through all `count` in an order of its own."""
    places = (divmod(place, count) for place in range(step * batch, (step + 1) * batch))
    return [int(_order(count, seed, epoch)[place]) for epoch, place in places]


@lru_cache(2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def _step(
    loss_of: Callable[[], Tensor], optimiser: torch.optim.Optimizer, scaler: Any, device: Device
) -> float:
    try:
        with device.autocast():
            loss = loss_of()
        scaler.scale(loss).backward()
    except torch.OutOfMemoryError:
        raise SpanwatchError("The GPU ran out of memory; lower training.batch or side.") from None
    if not math.isfinite(value := loss.item()):
        raise SpanwatchError(
            f"The loss became {value}, so training stopped; lower training.learning_rate."
        )
    scaler.unscale_(optimiser)
    nn.utils.clip_grad_norm_([w for g in optimiser.param_groups for w in g["params"]], 10.0)
    scaler.step(optimiser)
    scaler.update()
    optimiser.zero_grad()
    return float(value)


def _optimiser(network: nn.Module, settings: Training) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    backbones = (module for module in network.modules() if isinstance(module, Backbone | Pyramid))
    inherited = {weight for backbone in backbones for weight in backbone.parameters()}
    for weight in network.parameters():
        if weight.requires_grad:
            peak = settings.learning_rate * (settings.backbone_rate if weight in inherited else 1)
            groups.setdefault((peak, settings.weight_decay * (weight.ndim > 1)), []).append(weight)
    return torch.optim.AdamW(
        [{"params": w, "peak": peak, "weight_decay": decay} for (peak, decay), w in groups.items()],
        betas=(0.9, 0.99),
        fused=True,
    )


def _rate(progress: float, warm_up: float) -> float:
    """A straight rise, then half a cosine."""
    return min(1, progress / warm_up) * (0.51 + 0.49 * math.cos(math.pi * progress))


def _start_training(network: nn.Module) -> None:
    """A frozen batch-norm keeps its statistics too."""
    for module in network.train().modules():
        if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
            module.eval()


def _changing(network: nn.Module) -> list[Tensor]:
    """The weights that learn, and their layers' statistics."""
    return [
        tensor.detach()
        for module in network.modules()
        if any(weight.requires_grad for weight in module.parameters(False))
        for tensor in (*module.parameters(False), *module.buffers(False))
        if tensor.is_floating_point()
    ]


def _watch(lessons: Lessons[Any], network: nn.Module, course: Course, progress: float) -> None:
    if lessons.watch and course.watching <= _WATCH_SHARE * course.seconds:
        started = time.monotonic()
        if len(course.losses) % 5 == 0 and (answer := lessons.watch(network, progress)):
            course.scores.append((course.losses[-1][0], answer["score"] or 0))
            course.watched = answer
        course.watching += time.monotonic() - started
