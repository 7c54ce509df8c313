"""Train the wire verifier's network. This is the only step that needs torch."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from experiments.default_model.verifier_data import HIDDEN, IGNORED, VISIBLE, Strip
from spanwatch.classic_cv.wires.strips import CHANNELS, COLOUR_CHANNELS, ROWS, SIGNED_CHANNEL
from spanwatch.classifiers.column_net import column_net, weight_shapes
from spanwatch.detectors.wire_model import LOG_WIDTH_CENTRE, OFFSET_UNIT

WIDTH = 56
_BATCH_COLUMNS = 4096


def train_verifier(strips: list[Strip], steps: int, seed: int) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    weights = {
        name: _initial(name, shape).requires_grad_()
        for name, shape in weight_shapes(CHANNELS * ROWS, WIDTH, 5).items()
    }
    inner = {name for name, w in weights.items() if w.ndim == 2 and name != "head"}
    optimisers = [
        torch.optim.Muon([w for n, w in weights.items() if n in inner], 0.012, weight_decay=0.03),
        torch.optim.AdamW([w for n, w in weights.items() if n not in inner], 0.004),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda s: min((s + 1) / 50, 1.3 * (1 - s / steps), 1))
        for o in optimisers
    ]
    for _ in range(steps):
        columns, labels, lengths = _batch(strips, rng)
        halves = {name: w.bfloat16() for name, w in weights.items()}
        _loss(column_net(halves, columns, lengths, torch).float(), labels).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    return {name: w.detach().numpy() for name, w in weights.items()}


def _initial(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    if len(shape) == 1:
        return torch.zeros(shape)
    return (
        torch.randn(shape) * (0.2 if name.startswith(("back", "head")) else 1.2) / shape[0] ** 0.5
    )


def _batch(
    strips: list[Strip], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
    """Strips of exactly _BATCH_COLUMNS in all, half of them mirrored across the track."""
    chosen, lengths = [], list[int]()
    while (room := _BATCH_COLUMNS - sum(lengths)) > 0:
        columns, labels = (part[:room].copy() for part in strips[rng.integers(len(strips))])
        if rng.random() < 0.5:
            columns = columns[:, :, ::-1]
            columns[:, SIGNED_CHANNEL] *= -1
            labels[:, 1] *= -1
        chosen.append((columns, labels))
        lengths.append(len(columns))
    columns, labels = (torch.from_numpy(np.concatenate(p)) for p in zip(*chosen, strict=True))
    # Jittered channels keep the network from leaning on one site's colours and contrast.
    gains = (1 + 0.15 * torch.randn(len(lengths), CHANNELS, 1)) / 127
    gains[torch.rand(len(lengths)) < 0.2, COLOUR_CHANNELS] = 0
    columns = columns.bfloat16() * gains.bfloat16().repeat_interleave(torch.tensor(lengths), 0)
    return columns.flatten(1), labels.float(), lengths


def _loss(outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    classes = labels[:, 0].long()
    balance = torch.ones(3).index_fill(0, torch.tensor(HIDDEN), 2.0)
    loss = functional.cross_entropy(outputs[:, :3], classes, balance, ignore_index=IGNORED)
    slack = 1 + labels[:, 2].exp() / 6  # a thick wire's centre is labelled less exactly
    offset = functional.smooth_l1_loss(
        OFFSET_UNIT * outputs[:, 3] / slack, labels[:, 1] / slack, reduction="none", beta=0.3
    )
    width = (outputs[:, 4] + LOG_WIDTH_CENTRE - labels[:, 2]).abs()
    return loss + ((0.4 * offset + 0.5 * width) * (classes == VISIBLE)).mean()
