"""The `spanwatch` command. Heavy libraries load only inside the command that needs them."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from spanwatch.cli import inspecting, researching
from spanwatch.errors import SpanwatchError

app = typer.Typer(
    help="Find trees obstructing power lines in drone photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (*inspecting.COMMANDS, *researching.COMMANDS):
    app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spanwatch {version('spanwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except Exception as error:
        if os.environ.get("SPANWATCH_DEBUG"):
            raise
        from spanwatch.progress import say

        say(_sentence(error))
        sys.exit(2)


def _sentence(error: Exception) -> str:
    if isinstance(error, SpanwatchError):
        return str(error)
    if isinstance(error, OSError):
        return (
            f"Cannot use {error.filename or 'a file'} ({error.strerror}); fix that and run again."
        )
    return (
        f"spanwatch failed unexpectedly ({type(error).__name__}: {error}); set SPANWATCH_DEBUG=1 "
        "for details to report."
    )
