"""Run the real pipeline on a generated flight."""

from __future__ import annotations

import io
from pathlib import Path

from PIL import ExifTags, Image

from spanwatch.files import StrPath, writable_folder, write_file
from spanwatch.flight import Flight, detect
from spanwatch.scenes import corridor_scene
from spanwatch.tables import write_table

_KINDS = (
    "nothing",
    "crossing",
    "covering",
    "nothing",
    "adjacent",
    "crossing",
    "no_wires",
    "covering",
)
_NORTH, _EAST, _STEP = 30.0, 120.0, 0.0006  # degrees; an invented line


def demo(out: StrPath = "demo-out") -> Flight:
    """Generate photos and towers in `out`/generated, and process them into `out`."""
    folder = writable_folder(Path(out) / "generated")
    for number, kind in enumerate(_KINDS):
        exif = Image.Exif()
        position = (_NORTH + number * _STEP / 8, _EAST + (number + 0.5) * _STEP)
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        gps.update({1: "N", 2: (position[0], 0, 0), 3: "E", 4: (position[1], 0, 0)})
        photo = io.BytesIO()
        Image.fromarray(corridor_scene(kind, number, kind != "no_wires").image).save(
            photo, "JPEG", quality=92, exif=exif
        )
        write_file(folder / f"generated_{number + 1}.jpg", photo.getvalue())
    towers = [(f"T{i + 1}", _NORTH + 3 * i * _STEP / 8, _EAST + 3 * i * _STEP) for i in range(5)]
    write_table(folder / "towers.csv", ("name", "latitude", "longitude"), towers)
    return detect(folder, out, towers=folder / "towers.csv")
