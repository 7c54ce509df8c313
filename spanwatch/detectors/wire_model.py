"""The learned parts of wire finding, built from a model file's arrays."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from spanwatch.classic_cv.wires.selection import WireVerifier
from spanwatch.classifiers.column_net import column_net
from spanwatch.classifiers.expansion import logistic

# The network's raw offset and log width are of unit size; these turn them into pixels.
OFFSET_UNIT = 4.0
LOG_WIDTH_CENTRE = 1.5
_BATCH = 600  # columns at a time, so that the activations stay in cache


def wire_verifier(arrays: Mapping[str, np.ndarray]) -> WireVerifier:
    whole = partial(logistic, arrays["whole"])
    return WireVerifier(partial(verify_columns, arrays), whole, float(arrays["threshold"][0]))


def verify_columns(weights: Mapping[str, np.ndarray], strips: list[np.ndarray]) -> np.ndarray:
    lengths = np.array([len(strip) for strip in strips])
    batch_of, outputs = np.cumsum(lengths) // _BATCH, []
    for batch in np.unique(batch_of):
        chosen = np.flatnonzero(batch_of == batch)
        columns = np.concatenate([strips[i] for i in chosen]).reshape(-1, strips[0][0].size)
        outputs.append(column_net(weights, columns, lengths[chosen].tolist()))
    raw = np.concatenate(outputs)
    odds = np.exp(raw[:, :3] - raw[:, :3].max(1, keepdims=True))
    widths = np.exp(np.clip(raw[:, 4] + LOG_WIDTH_CENTRE, 0, 4))
    return np.column_stack([odds[:, 1:] / odds.sum(1)[:, None], OFFSET_UNIT * raw[:, 3], widths])
