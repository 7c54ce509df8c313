"""The work list as CSV, GeoJSON and KML. Every position is the camera's."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from spanwatch.drawing import COLOURS
from spanwatch.files import replacing
from spanwatch.survey.worklist import Sighting, WorkList
from spanwatch.tables import write_table
from spanwatch.templates import template

COLUMNS = (
    "rank", "file", "frame", "label", "score", "review", "flags", "sightings", "span", "from_tower",
    "distance_m", "offset_m", "latitude", "longitude", "position_of", "altitude_m", "time",
    "wire_length_px", "x0", "y0", "x1", "y1", "id", "entry",
)  # fmt: skip
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_exports(work: WorkList, folder: Path) -> None:
    entries = work.open_entries
    for name, sightings in (("findings.csv", work.sightings), ("worklist.csv", entries)):
        write_table(folder / name, COLUMNS, (row.values() for row in _rows(sightings, work)))
    _write_geojson(folder / "worklist.geojson", _rows(entries, work))
    _write_kml(folder / "worklist.kml", _rows(entries, work))
    if work.line.spans:
        header = ("span", "length_m", "photos", "usable_photos", "coverage")
        write_table(folder / "spans.csv", header, work.coverage())


def _rows(sightings: list[Sighting], work: WorkList) -> Iterator[dict[str, Any]]:
    ranks = {entry.entry: (rank, entry.count) for rank, entry in enumerate(work.entries, 1)}
    for s in sightings:
        (rank, count), camera, place = ranks[s.entry], s.camera, s.place
        on_line = (None,) * 4
        values = (
            *(rank, s.file, s.frame, s.label, s.score, s.verdict, " ".join(s.flags), count),
            *(
                (
                    place.span.name,
                    place.span.start.name,
                    round(place.distance, 1),
                    round(place.offset, 1),
                )
                if place
                else on_line
            ),
            *(camera.latitude, camera.longitude, None if camera.latitude is None else "camera"),
            *(camera.altitude, camera.time, s.length, *s.box, s.id, s.entry),
        )
        yield dict(zip(COLUMNS, values, strict=True))


def _write_geojson(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    with replacing(path) as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, row in enumerate(rows):
            point = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
            feature = {
                "type": "Feature",
                "geometry": row["position_of"] and point,
                "properties": row,
            }
            file.write(("," if number else "") + "\n" + json.dumps(feature, ensure_ascii=False))
        file.write("\n]}\n")


def _write_kml(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    styles = {name: f"ff{b:02x}{g:02x}{r:02x}" for name, (r, g, b) in COLOURS.items()}
    located = (row for row in rows if row["position_of"])
    with replacing(path) as file:
        file.writelines(
            template("worklist.kml").generate(rows=located, styles=styles, shown=_shown)
        )


def _shown(value: object) -> str:
    """Google Earth reads a balloon's values as HTML, so they are escaped for that as well."""
    return escape(_NOT_XML.sub("?", str(value)))
