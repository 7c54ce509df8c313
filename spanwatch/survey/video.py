"""Sample frames from a video."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2

from spanwatch.errors import UnreadableError
from spanwatch.photos import Photo, check_size, photo_from_array
from spanwatch.survey.subtitles import Telemetry, read_telemetry, subtitle_file

MAX_FRAMES = 5_000_000  # a day at 60 frames a second
_SEEK_BEYOND = 120  # frames; a nearer one is reached sooner by decoding on
_MISCOUNT = 3  # frames by which a sound file's header may overstate its length


def sampled_frames(path: Path, rate: float) -> list[int]:
    """The numbers of the frames that sample the video `rate` times a second."""
    with _opened(path) as (_, count, fps):
        step = max(1.0, fps / rate)
        return [int(i * step + 1e-6) for i in range(math.ceil(count / step))]


def read_frames(path: Path, frames: Sequence[int]) -> Iterator[tuple[int, float, Photo]]:
    """(number, seconds, photo) of the given frames, in rising order."""
    with _opened(path) as (capture, count, fps):
        subtitles, position = subtitle_file(path), 0
        telemetry = Telemetry([], [])
        if subtitles:
            telemetry = _telemetry(subtitles, subtitles.stat().st_ctime_ns, count / fps)
        for frame in frames:
            if frame - position > _SEEK_BEYOND or frame == frames[0] > 0:
                capture.set(cv2.CAP_PROP_POS_FRAMES, position := frame)
            while position < frame and capture.grab():
                position += 1
            found, pixels = capture.read()
            position += 1
            if not found:
                if frame and frame >= count - _MISCOUNT:
                    return
                raise UnreadableError(f"damaged or cut short at {frame / fps:.1f} s")
            photo = photo_from_array(pixels)
            rgb = cv2.cvtColor(photo.pixels, cv2.COLOR_BGR2RGB)
            yield (
                frame,
                frame / fps,
                Photo(rgb, photo.width, photo.height, telemetry.at(frame / fps)),
            )


@lru_cache(maxsize=1)
def _telemetry(path: Path, changed: int, duration: float) -> Telemetry:
    return read_telemetry(path, duration)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[cv2.VideoCapture, int, float]]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we name the file and cause ourselves
    # A playlist saved as .mp4 must not make FFmpeg open other files or the network.
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "format_whitelist;mov,avi,matroska")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        file = path.open("rb")  # OpenCV's own opening fails on some names
    except OSError as error:
        raise UnreadableError(str(error.strerror)) from None
    with file:
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])
        try:
            count, fps = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
            if not (capture.isOpened() and count >= 1 and fps > 0):
                raise UnreadableError("empty, cut short, or not a video that FFmpeg can decode")
            if count > MAX_FRAMES:
                raise UnreadableError(f"over the limit of {MAX_FRAMES:,} frames")
            sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
            check_size(*(int(capture.get(side)) for side in sides))
            yield capture, int(count), fps
        finally:
            capture.release()
