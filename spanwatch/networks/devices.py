"""Where a network runs, and at what precision."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from spanwatch.errors import SpanwatchError


@dataclass(frozen=True)
class Device:
    """`dtype` is what convolutions compute in."""

    name: str
    dtype: torch.dtype

    @classmethod
    def named(cls, name: str) -> Device:
        """One of DEVICES, with the fastest precision that the hardware has natively."""
        if name != "cpu" and torch.cuda.is_available():
            return cls("cuda", torch.float16)
        if name == "cuda":
            raise SpanwatchError(
                "CUDA was asked for, but torch finds no usable NVIDIA GPU; use --device cpu, or "
                "install the GPU's driver and a CUDA build of torch."
            )
        return cls("cpu", torch.bfloat16 if has_native_bfloat16() else torch.float32)

    def autocast(self) -> AbstractContextManager[None]:
        is_half = self.dtype != torch.float32
        context: AbstractContextManager[None] = torch.autocast(
            self.name, self.dtype if is_half else None, is_half
        )
        return context

    def batch(self, images: np.ndarray) -> Tensor:
        """RGB uint8 (N, H, W, 3) as networks take it: floats of 0 to 255, stored channels-last."""
        return torch.tensor(images, device=self.name).permute(0, 3, 1, 2).float()


def has_native_bfloat16() -> bool:
    """Emulated bfloat16 is slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, and leave it afterwards as the caller had it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
