"""Run work on an existing Dask cluster."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from spanwatch.errors import SpanwatchError

Item = TypeVar("Item")
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A Dask client, once the cluster has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise SpanwatchError(
            '--scheduler needs Dask; in the checkout, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise SpanwatchError(
            f"No Dask scheduler answers at {scheduler}; check the address, such as tcp://host:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise SpanwatchError(
                f"The cluster at {scheduler} has no workers; start some."
            ) from None
        yield client


def hold(client: Any, value: object) -> Any:
    """Send a value once. Unlike scattered data, it is rebuilt if its worker dies."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a "large graph"
        return client.submit(_unchanged, value, pure=False)


def run_on_cluster(
    client: Any, work: Callable[[Item, Any], Any], items: Iterable[Item], held: Any
) -> Iterator[tuple[Item, Any | None]]:
    """Each item with `work(item, held value)`, as they finish; None if it kept killing workers."""
    from distributed import KilledWorker, as_completed

    waiting, running, sent = iter(items), as_completed(loop=client.loop), {}

    def send(count: int) -> None:
        for item in itertools.islice(waiting, count):
            future = client.submit(work, item, held, pure=False)
            sent[future] = item
            running.add(future)

    send(4 * max(2, sum(client.nthreads().values())))
    for future in running:
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = None
        send(1)
        yield sent.pop(future), outcome


def _unchanged(value: Item) -> Item:
    return value
