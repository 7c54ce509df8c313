"""A unit of work, one photo or a few video frames, and what a worker does with it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING

import cv2
import numpy as np

from spanwatch.classic_cv import overlap
from spanwatch.classic_cv.boxes import boxes_around, centres_and_sizes
from spanwatch.errors import UnreadableError
from spanwatch.files import file_digest
from spanwatch.photos import Photo, encode_jpeg, fit_within, read_photo
from spanwatch.results import Finding, Json, Result
from spanwatch.survey.inputs import Source
from spanwatch.survey.subtitles import subtitle_file
from spanwatch.survey.video import read_frames, sampled_frames

if TYPE_CHECKING:
    from spanwatch.detectors.base import Detector

_FRAMES_A_JOB = 16
_PREVIEW_SIDE, _CROP_SIDE = 1024, 480


@dataclass(frozen=True)
class Settings:
    """Everything but the picture that a result depends on."""

    model: bytes = field(repr=False)
    threshold: float | None
    margin: float | None
    tiles: int | None
    pictures: bool
    device: str


@dataclass(frozen=True, slots=True)
class Job:
    source: Source
    frames: tuple[int, ...] | None = None

    def key(self, salt: str) -> str:
        """Changes with the file's name, the file, its subtitles, and `salt`."""
        facts: list[object] = [salt, self.source.name, self.frames]
        for path in (self.source.path, self.frames and subtitle_file(self.source.path)):
            with suppress(OSError):  # reading it will fail too, and say why
                stat = path.stat() if path else None
                facts.append(stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


@dataclass
class Seen:
    """One picture's line of results, with the report's JPEGs by name."""

    row: Json
    keypoints: bytes = b""
    pictures: dict[str, bytes] = field(default_factory=dict)


def jobs_of(source: Source, video_fps: float) -> list[Job]:
    if not source.is_video:
        return [Job(source)]
    try:
        frames = sampled_frames(source.path, video_fps)
    except UnreadableError:
        frames = [0]  # the worker meets the same error, and reports it
    starts = range(0, len(frames), _FRAMES_A_JOB)
    return [Job(source, tuple(frames[start : start + _FRAMES_A_JOB])) for start in starts]


def run_job(job: Job, settings: Settings) -> list[Seen]:
    detector, done = _detector(settings), []
    try:
        blank = Result(job.source.name, digest=file_digest(job.source.path))
        for frame, seconds, photo in _photos(job):
            result = replace(blank, frame=frame, seconds=seconds and round(seconds, 3))
            done.append(_seen(detector.examine(photo, result, settings.threshold), photo, settings))
    except UnreadableError as error:
        done.append(failure(job, str(error)))
    except Exception as error:  # one photo must not end the flight
        done.append(failure(job, f"could not be analysed ({type(error).__name__}: {error})"))
    return done


def run_jobs(jobs: list[Job], settings: Settings) -> list[list[Seen]]:
    """A thread a job: some decode while the others wait for the network, as one batch."""
    if len(jobs) == 1:
        return [run_job(jobs[0], settings)]
    _detector(settings)  # or each thread would build its own
    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run_job, jobs, repeat(settings)))


def failure(job: Job, cause: str) -> Seen:
    return Seen(Result(job.source.name, status="unreadable", error=cause).to_json())


def crop_box(finding: Finding, width: int, height: int) -> np.ndarray:
    """The part of the photo that a finding's zoomed crop shows."""
    centre, size = centres_and_sizes(finding.box[None])
    frame = np.array([width, height])
    size = np.minimum(max(1.2 * size.max(), 0.25 * frame.max()), frame)
    return boxes_around(np.clip(centre, size / 2, frame - size / 2), size)[0]


def _photos(job: Job) -> Iterator[tuple[int | None, float | None, Photo]]:
    if job.frames is None:
        yield None, None, read_photo(job.source.path)
    else:
        yield from read_frames(job.source.path, job.frames)


def _seen(result: Result, photo: Photo, settings: Settings) -> Seen:
    seen = Seen(result.to_json())
    if result.findings:
        seen.keypoints = overlap.keypoints(fit_within(photo.pixels, overlap.SIDE))
    if settings.pictures:
        seen.pictures[result.key] = encode_jpeg(fit_within(photo.pixels, _PREVIEW_SIDE))
        for finding in result.findings if max(photo.pixels.shape) > _PREVIEW_SIDE else ():
            box = crop_box(finding, result.width, result.height) / np.tile(photo.scale, 2)
            x0, y0, x1, y1 = np.rint(box).astype(int)
            seen.pictures[finding.id] = encode_jpeg(
                fit_within(photo.pixels[y0:y1, x0:x1], _CROP_SIDE)
            )
    seen.row["pictures"] = list(seen.pictures)
    return seen


@lru_cache(maxsize=1)
def _detector(settings: Settings) -> Detector:
    from spanwatch.detectors import detector_of
    from spanwatch.model_file import parse_model

    detector = detector_of(parse_model(settings.model, "The model"), settings.device)
    if settings.margin is not None:
        detector.margin = settings.margin
    detector.tiles = settings.tiles or detector.tiles
    return detector


def use_one_thread() -> None:
    """Photos run side by side, so threads within one would only get in each other's way."""
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)
    threadpool_limits(1)
