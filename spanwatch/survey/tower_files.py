"""Read a line's towers, in order, from CSV, KML or GeoJSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from spanwatch.camera import valid_fix
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import read_text
from spanwatch.survey.spans import Tower
from spanwatch.tables import MAX_TABLE_BYTES, read_table

MAX_TOWERS = 20_000
_COLUMNS = {
    "name": (
        "name",
        "tower",
        "towername",
        "towerid",
        "towerno",
        "towernumber",
        "pole",
        "structure",
        "杆塔",
        "杆塔号",
        "塔号",
        "杆号",
        "名称",
        "id",
        "number",
        "no",
        "编号",
    ),
    "latitude": ("latitude", "lat", "y", "纬度", "緯度"),
    "longitude": ("longitude", "lon", "lng", "long", "x", "经度", "經度"),
}
_Row = tuple[str, object, object, object]  # where in the file, name, latitude, longitude


def read_towers(path: Path) -> list[Tower]:
    read = {".kml": _kml, ".geojson": _geojson, ".json": _geojson}.get(path.suffix.lower(), _csv)
    try:
        towers = [_tower(*row) for row in read(path)]
        if not 2 <= len(towers) <= MAX_TOWERS:
            raise UnreadableError(
                f"it has {len(towers)} towers, and a line needs 2 to {MAX_TOWERS:,}"
            )
    except UnreadableError as error:
        raise SpanwatchError(f"Cannot use the towers in {path}: {error}.") from None
    except (
        ValueError,
        SyntaxError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise SpanwatchError(
            f"Cannot use the towers in {path}: it is malformed ({error})."
        ) from None
    return towers


def _tower(where: str, name: object, latitude: object, longitude: object) -> Tower:
    if name is None or not str(name).strip():
        raise UnreadableError(f"{where} has no name; give every tower one")
    north, east = valid_fix(_degrees(latitude, "NS"), _degrees(longitude, "EW"))
    if north is None or east is None:
        raise UnreadableError(
            f"{where} has latitude {latitude!r} and longitude {longitude!r}; give WGS 84 decimal "
            "degrees, and check that the two are not swapped"
        )
    return Tower(str(name).strip(), north, east)


def _degrees(value: object, hemispheres: str) -> float | None:
    text = str(value).strip().upper().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    match = re.fullmatch(rf"([-+]?\d*\.?\d+(?:E[-+]?\d+)?)\s*°?\s*([{hemispheres}]?)", text)
    if not match:
        return None
    return -abs(float(match[1])) if match[2] == hemispheres[1] else float(match[1])


def _csv(path: Path) -> Iterator[_Row]:
    for line, (name, latitude, longitude) in read_table(path, _COLUMNS):
        yield f"line {line}", name, latitude, longitude


def _kml(path: Path) -> Iterator[_Row]:
    root = ElementTree.fromstring(read_text(path, MAX_TABLE_BYTES).lstrip())
    for number, mark in enumerate(root.iterfind(".//{*}Placemark"), 1):
        if (point := mark.findtext(".//{*}Point/{*}coordinates")) is not None:
            longitude, latitude = point.split(",")[:2]
            yield f"placemark {number}", mark.findtext("{*}name"), latitude, longitude


def _geojson(path: Path) -> Iterator[_Row]:
    for number, feature in enumerate(json.loads(read_text(path, MAX_TABLE_BYTES))["features"], 1):
        geometry = feature["geometry"] or {}
        if str(geometry.get("type")).endswith(("LineString", "Polygon")):  # the line itself
            continue
        point = np.ravel(geometry.get("coordinates", ())).tolist()
        if len(point) not in (2, 3):
            raise UnreadableError(f"feature {number} is not one point")
        fields = {
            k.casefold().replace("_", ""): v for k, v in (feature["properties"] or {}).items()
        }
        names = (fields[key] for key in _COLUMNS["name"] if fields.get(key) is not None)
        yield f"feature {number}", next(names, feature.get("id")), point[1], point[0]
