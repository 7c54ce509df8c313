"""When and where a picture was taken, and where the camera pointed: EXIF and DJI's XMP."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import ExifTags, Image

OBLIQUE_PITCH = -60.0  # degrees; straight down is -90
_DJI_FIELD = re.compile(rb'drone-dji:(\w+)(?:\s*=\s*["\']|>)\s*([-+]?\d+(?:\.\d*)?)')
_STAMP = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)[ T](\d\d?):(\d\d):(\d\d)")


@dataclass(frozen=True)
class Camera:
    """Degrees and metres. `altitude` is above sea level, `relative_altitude` above take-off."""

    time: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None
    relative_altitude: float | None = None
    gimbal_pitch: float | None = None
    gimbal_yaw: float | None = None
    gimbal_roll: float | None = None

    @property
    def is_oblique(self) -> bool:
        return self.gimbal_pitch is not None and self.gimbal_pitch > OBLIQUE_PITCH


def valid_fix(latitude: float | None, longitude: float | None) -> tuple[float | None, float | None]:
    """The position, or (None, None) if it is impossible or is (0, 0), which means no fix."""
    if latitude is None or longitude is None or not (latitude or longitude):
        return None, None
    return (latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 else (None, None)


def parse_time(text: str) -> str | None:
    """The first date and time in a text, as ISO 8601 in the camera's own zone."""
    match = _STAMP.search(text)
    try:
        return datetime(*map(int, match.groups())).isoformat() if match else None  # type: ignore[arg-type]
    except ValueError:
        return None


def read_camera(image: Image.Image) -> Camera:
    exif, tags = image.getexif(), ExifTags.GPS
    gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
    dji = {
        k.decode().lower(): float(v) for k, v in _DJI_FIELD.findall(image.info.get("xmp") or b"")
    }
    fix = valid_fix(
        _degrees(gps.get(tags.GPSLatitude), gps.get(tags.GPSLatitudeRef)),
        _degrees(gps.get(tags.GPSLongitude), gps.get(tags.GPSLongitudeRef)),
    )
    if fix[0] is None:
        longitude = dji.get("gpslongitude", dji.get("gpslongtitude", dji.get("longitude")))
        fix = valid_fix(dji.get("gpslatitude", dji.get("latitude")), longitude)
    altitude = _number(gps.get(tags.GPSAltitude))
    if altitude and gps.get(tags.GPSAltitudeRef) in (1, b"\x01"):
        altitude = -altitude
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    return Camera(
        parse_time(str(taken or exif.get(ExifTags.Base.DateTime))),
        *fix,
        dji.get("absolutealtitude") if altitude is None else altitude,
        dji.get("relativealtitude"),
        *(dji.get(f"gimbal{axis}degree") for axis in ("pitch", "yaw", "roll")),
    )


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, ZeroDivisionError):
        return None


def _degrees(parts: Any, hemisphere: Any) -> float | None:
    numbers = [_number(part) for part in (parts if isinstance(parts, tuple) else (parts,))]
    if not numbers or None in numbers:
        return None
    degrees = sum((number or 0.0) / 60**i for i, number in enumerate(numbers))
    return round(-degrees if str(hemisphere).upper().startswith(("S", "W")) else degrees, 8)
