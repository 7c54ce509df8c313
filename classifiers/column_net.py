"""A small network that labels each column of a sequence from its neighbours on both sides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

DILATIONS = (1, 3, 9, 27, 5, 1)


def weight_shapes(inputs: int, width: int, outputs: int) -> dict[str, tuple[int, ...]]:
    """The name and shape of every array that `column_net` needs."""
    layers = {"stem": (inputs, 2 * width), "squeeze": (2 * width, width), "head": (width, outputs)}
    for block in range(len(DILATIONS)):
        layers |= {f"mix{block}": (3 * width, width), f"back{block}": (width, width)}
    return {**layers, **{f"{name}_bias": shape[1:] for name, shape in layers.items()}}


def column_net(
    weights: Mapping[str, Any], columns: Any, lengths: Sequence[int], xp: ModuleType = np
) -> Any:
    """Outputs (N, outputs) for sequences of the given lengths, stacked as (N, inputs).

    A column sees only the sum and the distance of its two neighbours, so reversing a sequence
    reverses the outputs exactly. `xp` is numpy to predict and torch to train.
    """

    def dense(name: str, values: Any) -> Any:
        return values @ weights[name] + weights[f"{name}_bias"]

    before = np.concatenate([np.arange(length) for length in lengths])[:, None]
    after = np.repeat(lengths, lengths)[:, None] - 1 - before
    state = dense("squeeze", dense("stem", columns).clip(min=0))
    for block, step in enumerate(DILATIONS):
        left = xp.roll(state, step, 0) * xp.asarray(before >= step, dtype=state.dtype)
        right = xp.roll(state, -step, 0) * xp.asarray(after >= step, dtype=state.dtype)
        mixed = xp.concatenate([state, left + right, abs(left - right)], 1)
        state = state + dense(f"back{block}", dense(f"mix{block}", mixed).clip(min=0))
    return dense("head", state)
