"""What the benchmarks share: inputs, the peers' interpreter, and measuring time and memory."""

from __future__ import annotations

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

PEERS = Path(__file__).with_name("peers.py")
Figures = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    data: Path
    peers: Path
    scratch: Path

    def peer(self, *arguments: object, python: str | None = None) -> Figures:
        command = [str(part) for part in (python or self.peers, PEERS, *arguments)]
        figures: Figures = json.loads(subprocess.check_output(command).splitlines()[-1])
        return figures

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def card(self, pattern: str, count: int) -> Path:
        """A folder of `count` photos, the matching ones over and over."""
        folder, photos = self.folder(), itertools.cycle(sorted(self.data.glob(pattern)))
        for number, photo in enumerate(itertools.islice(photos, count)):
            shutil.copyfile(photo, folder / f"{number}.jpg")
        return folder

    def command(self, *arguments: object) -> tuple[float, int, int]:
        """Measure a spanwatch command, with an `--out` that is thrown away."""
        folder = self.folder()
        try:
            return measured("-m", "spanwatch", *arguments, "--out", folder / "out")
        finally:
            shutil.rmtree(folder)


def best_seconds(work: Callable[[], object], rounds: int = 3) -> float:
    """The first call compiles or fills caches, so the best of several counts."""
    return min(timeit.repeat(work, "import gc; gc.enable()", number=1, repeat=rounds))


def measured(*arguments: object) -> tuple[float, int, int]:
    """Seconds that Python takes, and the peak MB of it and of its largest child."""
    started = time.perf_counter()
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    own = child = 0
    while True:
        with suppress(psutil.Error):
            own = max(own, _peak_mb(process.pid))
            child = max([child, *(_peak_mb(other.pid) for other in process.children())])
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.05):
                raise SystemExit(f"{arguments} failed")
            return time.perf_counter() - started, own, child


def _peak_mb(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
    return 0
