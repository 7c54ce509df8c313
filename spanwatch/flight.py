"""Process a whole flight: from a card of photos and videos to a work list and a report."""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from spanwatch.cluster import connected, hold, run_on_cluster
from spanwatch.detectors import load_model
from spanwatch.detectors.base import Detector, check_threshold
from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath, picture_folder, printable, replacing, write_file
from spanwatch.networks import check_device_name
from spanwatch.progress import core_count, say, tracked
from spanwatch.recipes import MAX_TILES
from spanwatch.report.publish import publish
from spanwatch.results import Result
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.entries import EntryLinker
from spanwatch.survey.folder import FlightFolder, Run
from spanwatch.survey.inputs import find_sources
from spanwatch.survey.jobs import Job, Seen, Settings, failure, jobs_of, run_job
from spanwatch.survey.journal import Journal, open_journal
from spanwatch.survey.tower_files import read_towers
from spanwatch.survey.workers import DIED, run_locally
from spanwatch.survey.worklist import WorkList

# Each process costs the GPU a context, so there are few, and each takes a group of photos at once.
_GPU_WORKERS, _GPU_GROUP = 6, 8


@dataclass(frozen=True)
class Flight:
    """A finished run. `unreadable` names each file that could not be used, with the cause."""

    folder: FlightFolder
    worklist: WorkList
    unreadable: list[str]

    def results(self) -> Iterator[Result]:
        return self.folder.results()


def detect(
    inputs: StrPath | Sequence[StrPath],
    out: StrPath,
    model: StrPath = "default",
    *,
    threshold: float | None = None,
    margin: float | None = None,
    tiles: int | None = None,
    report: bool = True,
    towers: StrPath | None = None,
    video_fps: float = 1.0,
    workers: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Flight:
    """What `spanwatch detect` does. Calling it again resumes, and redoes only what changed."""
    _check_options(threshold, margin, video_fps, workers)
    check_device_name(device)
    folder = FlightFolder(out)
    sources = find_sources(
        [inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder.path
    )
    line = read_towers(Path(towers)) if towers else []
    _check_not_overwritten(towers, folder)
    detector = load_model(model, "cpu" if scheduler else device)  # a cluster has its own GPUs
    if tiles is not None and (detector.recipe.method != "network" or not 1 <= tiles <= MAX_TILES):
        raise SpanwatchError(f"--tiles takes 1 to {MAX_TILES}, and a YOLO or torchvision model.")
    settings = Settings(detector.model.content, threshold, margin, tiles, report, device)
    salt = f"{version('spanwatch')} {detector.model.hash} {threshold} {margin} {tiles}"
    roots = list(dict.fromkeys(printable(source.root) for source in sources))
    run = Run(roots=roots, classes=detector.classes, towers=line, report=report)
    with folder.locked():
        decisions = Decisions(folder.decisions_file)
        if report:
            picture_folder(folder.pictures)
        keys = {job: job.key(salt) for source in sources for job in jobs_of(source, video_fps)}
        with open_journal(folder.state / "journal.db") as journal:
            todo = [
                job for job, key in keys.items() if not _is_done(journal.get(key), folder, report)
            ]
            if len(todo) < len(keys):
                say(f"Resuming: {len(keys) - len(todo)} of {len(keys)} were done before.")
            with closing(_outcomes(todo, settings, detector, workers, scheduler)) as outcomes:
                for job, outcome in tracked("Detecting", outcomes, len(todo)):
                    _write_pictures(folder, outcome)
                    journal.put(keys[job], outcome)
            unreadable, pictures = _write_results(
                folder, journal, list(keys.values()), detector.model.hash
            )
            journal.keep_only(keys.values())
        _remove_stale(folder, run, pictures)
        write_file(folder.run_file, run.model_dump_json(indent=1))
        return Flight(folder, publish(folder, decisions), unreadable)


def _check_options(
    threshold: float | None, margin: float | None, video_fps: float, workers: int | None
) -> None:
    check_threshold(threshold or 0)
    if not 0 <= (margin or 0) <= 0.5:
        raise SpanwatchError(f"The margin is a share of the photo's side, 0 to 0.5, not {margin}.")
    if not 0.001 <= video_fps <= 1000:
        raise SpanwatchError(
            f"The video rate must be from 0.001 to 1000 a second, not {video_fps}."
        )
    if workers is not None and not 1 <= workers <= 256:
        raise SpanwatchError(f"The number of workers must be from 1 to 256, not {workers}.")


def _check_not_overwritten(towers: StrPath | None, folder: FlightFolder) -> None:
    path = Path(towers or "").resolve()
    if path.parent == folder.path.resolve() and path.stem.lower() in (
        "spans",
        "findings",
        "worklist",
    ):
        raise SpanwatchError(f"{towers} would be overwritten by the results; rename or move it.")


def _is_done(outcome: list[Seen], folder: FlightFolder, report: bool) -> bool:
    """Failures are tried again, as are photos whose pictures for the report are missing."""
    if not outcome or any(seen.row["status"] == "unreadable" for seen in outcome):
        return False
    return not report or all(
        names and all(folder.picture(name).exists() for name in names)
        for names in (seen.row["pictures"] for seen in outcome)
    )


def _outcomes(
    jobs: list[Job],
    settings: Settings,
    detector: Detector,
    workers: int | None,
    scheduler: str | None,
) -> Generator[tuple[Job, list[Seen]], None, None]:
    if scheduler:
        with connected(scheduler) as client:
            for job, outcome in run_on_cluster(client, run_job, jobs, hold(client, settings)):
                yield job, [failure(job, DIED)] if outcome is None else outcome
    elif len(jobs) == 1:  # starting a worker would take longer than the job
        yield jobs[0], run_job(jobs[0], settings)
    elif jobs and detector.is_on_gpu:
        count = workers or min(_GPU_WORKERS, -(-core_count() // 2), -(-len(jobs) // _GPU_GROUP))
        yield from run_locally(jobs, settings, count, _GPU_GROUP)
    elif jobs:
        yield from run_locally(jobs, settings, min(workers or core_count(), len(jobs)))


def _write_pictures(folder: FlightFolder, outcome: list[Seen]) -> None:
    for seen in outcome:
        for name, content in seen.pictures.items():
            write_file(folder.picture(name), content, durable=False)


def _write_results(
    folder: FlightFolder, journal: Journal, keys: list[str], model: str
) -> tuple[list[str], set[str]]:
    """Write results.jsonl in input order. Returns the unreadable files and the pictures in use."""
    linker = EntryLinker(lambda address: journal.get(address[0])[address[1]].keypoints)
    unreadable: dict[str, str] = {}
    pictures = set()
    with replacing(folder.results_file) as file:
        for key in keys:
            for index, seen in enumerate(journal.get(key)):
                result = Result.from_json(seen.row | {"model": model})
                if result.error:
                    if result.file in unreadable:  # the rest of a video that is cut short
                        continue
                    unreadable[result.file] = f"{result.file}: {result.error}"
                linker.link(result, seen.keypoints, (key, index))
                pictures.update(seen.row.get("pictures", ()))
                file.write(json.dumps(result.to_json(), ensure_ascii=False) + "\n")
    return list(unreadable.values()), pictures


def _remove_stale(folder: FlightFolder, run: Run, pictures: set[str]) -> None:
    """Remove what an earlier run wrote and this one does not, lest it pass for current."""
    with suppress(SpanwatchError):  # there was no earlier run
        earlier = folder.run()
        if earlier.report and not run.report:
            folder.report_file.unlink(missing_ok=True)
        if earlier.towers and not run.towers:
            (folder.path / "spans.csv").unlink(missing_ok=True)
    for path in folder.pictures.glob(f"{'[0-9a-f]' * 16}.jpg") if run.report else ():
        if path.stem not in pictures:
            path.unlink()
