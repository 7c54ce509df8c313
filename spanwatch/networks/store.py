"""Keep a frozen backbone's maps on disk while training, so that each is computed once."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from spanwatch.networks.runner import Runner


class MapStore:
    """Called like its runner. Maps beyond `limit` bytes are recomputed each time."""

    def __init__(self, runner: Runner, limit: float) -> None:
        self.runner, self._scratch = runner, tempfile.TemporaryDirectory(prefix="spanwatch-")
        self.folder = Path(self._scratch.name)
        self._room = min(limit, shutil.disk_usage(self.folder).free / 2)
        self._kept: set[Path] = set()
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> list[Tensor]:
        paths = [self.folder / _name(image) for image in images]
        maps = {i: self._read(path) for i, path in enumerate(paths) if path in self._kept}
        if new := [i for i in range(len(images)) if i not in maps]:
            for i, *levels in zip(new, *self.runner(images[new]), strict=True):
                maps[i] = [level.permute(1, 2, 0).contiguous() for level in levels]
                self._write(paths[i], maps[i])
        stacks = zip(*(maps[i] for i in range(len(images))), strict=True)
        return [(torch.stack(s) if len(s) > 1 else s[0][None]).permute(0, 3, 1, 2) for s in stacks]

    def _read(self, path: Path) -> list[Tensor]:
        levels = safetensors.torch.load_file(path, self.runner.device.name)
        return [levels[key] for key in sorted(levels)]

    def _write(self, path: Path, levels: Sequence[Tensor]) -> None:
        with self._lock:
            size = sum(level.nbytes for level in levels)
            if size <= self._room and path not in self._kept:
                safetensors.torch.save_file({str(i): m for i, m in enumerate(levels)}, path)
                self._room -= size
                self._kept.add(path)


def _name(image: np.ndarray) -> str:
    return f"{len(image)}-{hashlib.sha256(image.tobytes()).hexdigest()}"
