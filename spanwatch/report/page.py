"""The report: one page that opens from disk, with its data inside and its pictures beside it."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from spanwatch.drawing import COLOURS
from spanwatch.files import replacing
from spanwatch.results import Json, Result, finding_to_json
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.folder import FlightFolder
from spanwatch.survey.jobs import crop_box
from spanwatch.survey.worklist import Sighting, WorkList, outcome
from spanwatch.templates import template

_SCRIPTS = ("cards.js", "map.js", "print.js", "review.js", "gallery.js")


def write_report(folder: FlightFolder, work: WorkList, decisions: Decisions) -> None:
    here = Path(__file__).parent
    script = "\n".join((here / name).read_text("utf-8") for name in _SCRIPTS)
    flight = {
        "classes": folder.run().classes,
        "colours": {name: "#{:02x}{:02x}{:02x}".format(*rgb) for name, rgb in COLOURS.items()},
        "towers": work.line.towers,
        "spans": work.coverage(),
        "decisionsElsewhere": work.decisions_elsewhere,
    }
    page = template("report.html").generate(
        flight=flight,
        entries=map(_entry, work.entries),
        photos=(photo_view(result, decisions, folder) for result in folder.results()),
        style=Markup((here / "report.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with replacing(folder.report_file) as file:
        file.writelines(page)


def photo_view(result: Result, decisions: Decisions, folder: FlightFolder) -> Json:
    """A photo as the page shows it: the findings as the inspector left them."""
    row = result.to_json()
    shown = ("file", "width", "height", "frame", "seconds", "flags", "time", "position", "status")
    return {key: row[key] for key in shown} | {
        "key": result.key,
        "outcome": outcome(result),
        "error": result.error,
        "checked": decisions.checked(result) is not None,
        "wires": [wire["points"] for wire in row["wires"]],
        "findings": list(_findings(result, decisions, folder)),
    }


def _findings(result: Result, decisions: Decisions, folder: FlightFolder) -> Iterator[Json]:
    for item in decisions.review(result):
        yield finding_to_json(item.finding) | {
            "verdict": item.verdict,
            "detected": item.detected is not None,
            "crop": crop_box(item.finding, result.width, result.height).round(1).tolist(),
            "cropped": folder.picture(item.finding.id).exists(),
        }


def _entry(entry: Sighting) -> Json:
    place = entry.place
    where = place and [place.span.name, place.span.start.name, round(place.distance)]
    return {"photo": entry.photo, "id": entry.id, "count": entry.count, "place": where}
