"""Finished jobs, saved as they come in, so that an interrupted run resumes."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.survey.jobs import Seen

_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        # Locked exclusively, the log needs no shared memory, which network drives lack.
        database.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS seen (job TEXT, row TEXT, keypoints BLOB);
            CREATE INDEX IF NOT EXISTS by_job ON seen (job);"""
        )

    def put(self, job: str, outcome: list[Seen]) -> None:
        with self._database:
            self._database.execute("DELETE FROM seen WHERE job = ?", (job,))
            rows = [(job, json.dumps(seen.row), seen.keypoints) for seen in outcome]
            self._database.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)

    def get(self, job: str) -> list[Seen]:
        query = "SELECT row, keypoints FROM seen WHERE job = ? ORDER BY rowid"
        return [
            Seen(json.loads(row), points) for row, points in self._database.execute(query, (job,))
        ]

    def keep_only(self, jobs: Iterable[str]) -> None:
        stale = {job for (job,) in self._database.execute("SELECT job FROM seen")}.difference(jobs)
        with self._database:
            self._database.executemany("DELETE FROM seen WHERE job = ?", [(job,) for job in stale])


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    try:
        with closing(sqlite3.connect(path)) as database:
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        fix = f"delete {path}" if error.sqlite_errorname in _DAMAGED else "free some disk space"
        raise SpanwatchError(
            f"Cannot save progress in {path.parent.parent} ({error}); "
            f"{fix} and run the same command again."
        ) from None
