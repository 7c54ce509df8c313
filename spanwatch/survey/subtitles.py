"""Time, position and gimbal angles from the .SRT file that a DJI drone writes beside a video."""

from __future__ import annotations

import bisect
import math
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from spanwatch.camera import Camera, parse_time, valid_fix

MAX_SUBTITLE_BYTES = 256 << 20
_MAX_LAG = 2.0  # seconds between a frame and the cue that speaks for it
_NUMBER = r"([-+]?\d{1,6}(?:\.\d+)?)"
_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{1,3})\s*-->")
_GPS = re.compile(rf"(?:GPS|RTK)\s*\(\s*{_NUMBER}\s*,\s*{_NUMBER}\s*(?:,\s*{_NUMBER}\s*(M)?\s*)?\)")
_GIMBAL = re.compile(rf"G\.PRY\s*\(\s*{_NUMBER}[^,]*,\s*{_NUMBER}[^,]*,\s*{_NUMBER}")
_FIELD = re.compile(rf"(?<![\w.])([A-Za-z_]+)\s*[: ]\s*{_NUMBER}(?=[\s\],mM<])")  # not cut short


@dataclass(frozen=True)
class Telemetry:
    """The cues of one subtitle file, by the second of the video at which each starts."""

    starts: list[float]
    cues: list[str]

    @classmethod
    def parse(cls, text: str, duration: float = math.inf) -> Telemetry:
        """Whatever can be read; a damaged cue is left out."""
        timed, origin = [], None
        for cue in re.split(r"\n\s*\n|\n(?=\d+\s*\n\d+:\d\d:\d\d)", text):
            if match := _START.search(cue):
                hours, minutes, seconds, thousandths = map(int, match.groups())
                timed.append((3600 * hours + 60 * minutes + seconds + thousandths / 1000, cue))
            elif stamp := parse_time(cue):  # some models write clock times only
                origin = origin or datetime.fromisoformat(stamp)
                timed.append(((datetime.fromisoformat(stamp) - origin).total_seconds(), cue))
        timed.sort(key=lambda pair: pair[0])
        # Cues that all start after the video's end count from an earlier part of the recording.
        shift = timed[0][0] if timed and timed[0][0] > duration + _MAX_LAG else 0
        return cls([start - shift for start, _ in timed], [cue for _, cue in timed])

    def at(self, seconds: float) -> Camera:
        """The camera at that moment; empty where no cue is near."""
        index = max(0, bisect.bisect_right(self.starts, seconds + 1e-3) - 1)
        if not self.cues or abs(lag := seconds - self.starts[index]) > _MAX_LAG:
            return Camera()
        camera = _read_cue(self.cues[index])
        if camera.time is None:
            return camera
        moment = datetime.fromisoformat(camera.time) + timedelta(seconds=math.floor(lag + 1e-3))
        return replace(camera, time=moment.isoformat())


def subtitle_file(video: Path) -> Path | None:
    return next(
        (p for s in (".SRT", ".srt", ".Srt") if (p := video.with_suffix(s)).is_file()), None
    )


def read_telemetry(path: Path, duration: float = math.inf) -> Telemetry:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return Telemetry.parse(file.read(MAX_SUBTITLE_BYTES), duration)


def _read_cue(cue: str) -> Camera:
    fields = {name.lower(): float(value) for name, value in _FIELD.findall(cue)}
    latitude, longitude = fields.get("latitude"), fields.get("longitude", fields.get("longtitude"))
    if gps := _GPS.search(cue):
        # The Matrice 300, known by the unit after its height, puts latitude first.
        latitude, longitude = (float(gps[i]) for i in ((1, 2) if gps[4] else (2, 1)))
    elif latitude and longitude and abs(latitude) <= math.pi / 2 and abs(longitude) <= math.pi:
        # As degrees this would be open sea; the Mavic Air 2 can write radians.
        latitude, longitude = round(math.degrees(latitude), 7), round(math.degrees(longitude), 7)
    gimbal = _GIMBAL.search(cue)
    pitch, roll, yaw = (
        map(float, gimbal.groups())
        if gimbal
        else map(fields.get, ("gb_pitch", "gb_roll", "gb_yaw"))
    )
    return Camera(
        parse_time(cue),
        *valid_fix(latitude, longitude),
        fields.get("abs_alt", fields.get("altitude")),
        fields.get("rel_alt", fields.get("barometer", fields.get("h"))),
        pitch,
        yaw,
        roll,
    )
