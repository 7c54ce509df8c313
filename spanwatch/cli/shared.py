"""Options and endings that several commands have."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

OutFolder = Annotated[Path, Option(metavar="DIR", help="Where to write.", readable=False)]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where networks run.")]
ModelName = Annotated[
    str, Option(metavar="NAME|FILE", help="default, deep, dino, or a model file.")
]
Scheduler = Annotated[str | None, Option(metavar="URL", help="Run on this Dask cluster.")]


def finish(summary: str, problems: Sequence[str]) -> None:
    """Name each input that could not be used; any such makes the exit code 1."""
    from spanwatch.progress import say

    for problem in problems:
        say(f"Could not use {problem}")
    say(summary)
    if problems:
        raise Exit(1)
