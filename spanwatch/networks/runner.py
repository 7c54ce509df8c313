"""Run a trained network as fast as the device allows."""

from __future__ import annotations

import threading
from concurrent.futures import Future

import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.errors import SpanwatchError
from spanwatch.networks.devices import Device
from spanwatch.networks.weights import folded

# Pixels in one batch. A CPU is fastest while the activations stay in its cache.
_BATCH_PIXELS = {"cpu": 8 * 224**2, "cuda": 256 * 224**2}


class Runner:
    """RGB uint8 images (N, H, W, 3) to the network's outputs, each with N rows.

    Batch-norm is folded, and convolutions are channels-last at the device's precision. Any thread
    may call; with `pooling`, as on CUDA, calls that wait together go through as one batch.
    """

    def __init__(self, network: nn.Module, device: Device, pooling: bool | None = None) -> None:
        self.device, self.batch_pixels = device, _BATCH_PIXELS[device.name]
        self.pooling = device.name == "cuda" if pooling is None else pooling
        self.network = at_precision(folded(network), device)
        self._waiting: list[tuple[np.ndarray, Future[list[Tensor]]]] = []
        self._turn = threading.Lock()

    def __call__(self, images: np.ndarray) -> list[Tensor]:
        if not self.pooling:
            return self._in_batches(images)
        answer: Future[list[Tensor]] = Future()
        self._waiting.append((images, answer))
        with self._turn:
            if not answer.done():
                self._serve(images.shape[1:])
        return answer.result()

    def _serve(self, shape: tuple[int, ...]) -> None:
        """Answer every waiting call for images of this shape."""
        calls = [self._waiting.pop(0) for _ in range(len(self._waiting))]
        self._waiting.extend(call for call in calls if call[0].shape[1:] != shape)
        stacks, answers = zip(*(call for call in calls if call[0].shape[1:] == shape), strict=True)
        try:
            outputs = self._in_batches(np.concatenate(stacks))
        except Exception as error:
            for answer in answers:
                answer.set_exception(error)
            return
        shares = [output.split([len(stack) for stack in stacks]) for output in outputs]
        for answer, *own in zip(answers, *shares, strict=True):
            answer.set_result(own)

    def _in_batches(self, images: np.ndarray) -> list[Tensor]:
        pixels, done, parts = images.shape[1] * images.shape[2], 0, []
        while done < len(images):
            batch = images[done : done + max(1, self.batch_pixels // pixels)]
            try:
                with torch.no_grad(), self.device.autocast():
                    parts.append(list(self.network(self.device.batch(batch))))
                done += len(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise SpanwatchError(
                        "The GPU has too little free memory for one photo; use --device cpu."
                    ) from None
                self.batch_pixels = len(batch) // 2 * pixels
        return parts[0] if len(parts) == 1 else [torch.cat(p) for p in zip(*parts, strict=True)]


def at_precision(network: nn.Module, device: Device) -> nn.Module:
    """Cast the heavy layers' weights once; autocast would do so on every call."""
    network.to(device.name, memory_format=torch.channels_last).requires_grad_(False)
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.to(device.dtype)
    return network
