"""Run jobs in worker processes on this machine. A worker that dies costs the job it was on."""

from __future__ import annotations

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice

import loky
import psutil

from spanwatch.survey.jobs import Job, Seen, Settings, failure, run_jobs, use_one_thread

DIED = "the worker died on it, perhaps out of memory; run again to retry"
_QUEUED = 2  # groups of jobs that a worker holds, so that it never waits for the next
# glibc would hand each photo's arrays back to the system, and fault them in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
_settings: Settings


class _Worker:
    """One process with a queue of its own, so the job that it died on is known."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pending: deque[tuple[list[Job], Future[list[list[Seen]]]]] = deque()
        self._start()

    def _start(self) -> None:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        # loky replaces a process whose memory has grown, as it does when Numba first compiles.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        self._pool = loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=(self.settings, os.getpid()), env=threads | _KEEP_MEMORY
        )

    def submit(self, jobs: list[Job]) -> None:
        try:
            future = self._pool.submit(_work, jobs)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        self.pending.append((jobs, future))

    def collect(self) -> list[tuple[Job, list[Seen]]]:
        jobs, future = self.pending.popleft()
        try:
            return list(zip(jobs, future.result(), strict=True))
        except BrokenExecutor:
            waiting, self.pending = [others for others, _ in self.pending], deque()
            self.stop()
            self._start()
            # Which job of a group was the cause shows only when each runs alone.
            for others in waiting + [[job] for job in jobs if len(jobs) > 1]:
                self.submit(others)
            return [(job, [failure(job, DIED)]) for job in jobs if len(jobs) == 1]

    def stop(self) -> None:
        self._pool.shutdown(kill_workers=True)


def run_locally(
    jobs: Iterable[Job], settings: Settings, count: int, group: int = 1
) -> Iterator[tuple[Job, list[Seen]]]:
    """Each job with its outcome, in the order in which they finish.

    Each of `count` workers takes a `group` of jobs at once.
    """
    workers, waiting = [_Worker(settings) for _ in range(count)], iter(jobs)
    try:
        while True:
            while len((idle := min(workers, key=lambda w: len(w.pending))).pending) < _QUEUED:
                if not (taken := list(islice(waiting, group))):
                    break
                idle.submit(taken)
            if not (busy := {w.pending[0][1]: w for w in workers if w.pending}):
                return
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                yield from busy[future].collect()
    finally:
        for worker in workers:
            worker.stop()


def _begin(settings: Settings, parent: int) -> None:
    global _settings
    _settings = settings
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    use_one_thread()


def _exit_with(parent: int) -> None:
    while psutil.pid_exists(parent) and parent in (p.pid for p in psutil.Process().parents()):
        time.sleep(1)
    os._exit(1)


def _work(jobs: list[Job]) -> list[list[Seen]]:
    return run_jobs(jobs, _settings)
