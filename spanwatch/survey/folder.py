"""A flight's output folder: what lies where, and the lock that keeps two runs apart."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
from pydantic import BaseModel, ValidationError

from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath, writable_folder
from spanwatch.results import RESULTS_VERSION, Result, read_results
from spanwatch.survey.spans import Tower


class Run(BaseModel):
    """What `review` and `export` need to know of the `detect` run."""

    version: int = RESULTS_VERSION
    roots: list[str]
    classes: list[str]
    towers: list[Tower]
    report: bool


class FlightFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.results_file = self.path / "results.jsonl"
        self.decisions_file = self.path / "decisions.json"
        self.report_file = self.path / "report.html"
        self.pictures = self.path / "report_files"
        self.state = self.path / ".spanwatch"
        self.run_file = self.path / "run.json"

    def picture(self, name: str) -> Path:
        return self.pictures / f"{name}.jpg"

    def exists(self) -> bool:
        return self.run_file.is_file() and self.results_file.is_file()

    def results(self) -> Iterator[Result]:
        return read_results(self.results_file)

    def run(self) -> Run:
        if not self.exists():
            raise SpanwatchError(
                f"{self.path} holds no finished run; give the --out folder of `spanwatch detect`."
            )
        try:
            return Run.model_validate_json(self.run_file.read_bytes())
        except ValidationError:
            raise SpanwatchError(f"{self.run_file} is damaged; run detect again.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system lifts the lock when its process ends, however it ends."""
        lock = filelock.FileLock(
            writable_folder(writable_folder(self.path) / self.state.name) / "lock"
        )
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise SpanwatchError(
                f"Another spanwatch detect or review is using {self.path}; end it first."
            ) from None
        try:
            for folder in (self.path, self.pictures):
                for draft in folder.glob(f".{'[0-9a-f]' * 32}.part"):  # left by a killed run
                    draft.unlink()
            yield
        finally:
            lock.release()
