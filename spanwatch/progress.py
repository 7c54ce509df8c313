"""Messages and progress bars, on stderr."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Control characters in users' names are shown, not sent to the terminal."""
    _console.print(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda m: repr(m[0])[1:-1], message))


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step."""
    label = TextColumn("{task.description}", markup=False)
    columns = (
        label,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=_console, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


def tracked(title: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    with progress_bar(title, total) as advance:
        for item in items:
            yield item
            advance()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(title: str, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Map over all cores, in order. OpenCV, NumPy and our compiled loops release the GIL."""
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(min(core_count(), 8))
    try:
        with _torch_on_one_thread(), threadpool_limits(1):
            return list(tracked(title, pool.map(work, items), len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _torch_on_one_thread() -> Iterator[None]:
    """torch gives each new thread the full count again, whatever threadpoolctl has set."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)
