"""The inspector's commands."""

from __future__ import annotations

import signal
from collections import Counter
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import spanwatch
from spanwatch.cli.shared import Device, ModelName, OutFolder, Scheduler, finish

if TYPE_CHECKING:
    from spanwatch.flight import Flight

FlightPath = Annotated[Path, Argument(metavar="DIR", help="The --out folder of a detect run.")]


class Format(StrEnum):
    labelme = "labelme"
    onnx = "onnx"


def demo(out: OutFolder = Path("demo-out")) -> None:
    """Run the real pipeline on generated scenes, and write the report."""
    from spanwatch.demo import demo

    _conclude(demo(out))


def detect(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Folders, files or patterns.")],
    out: OutFolder,
    model: ModelName = "default",
    threshold: Annotated[
        float | None, Option(help="Lowest score to report [default: the model's].")
    ] = None,
    margin: Annotated[
        float | None,
        Option(help="Reach of `adjacent`, as a share of the photo's longer side [default: 0.08]."),
    ] = None,
    tiles: Annotated[
        int | None, Option(help="With a detector network, also look at N×N enlarged pieces.")
    ] = None,
    report: Annotated[bool, Option(help="Write the HTML report and its pictures.")] = True,
    towers: Annotated[
        Path | None, Option(help="CSV, KML or GeoJSON of named towers in order.")
    ] = None,
    video_fps: Annotated[float, Option(help="Video frames to examine a second.")] = 1.0,
    workers: Annotated[int | None, Option(help="Processes to use [default: one a core].")] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Find obstructions in photos and videos. Run it again to resume."""
    flight = spanwatch.detect(
        inputs,
        out,
        model,
        threshold=threshold,
        margin=margin,
        tiles=tiles,
        report=report,
        towers=towers,
        video_fps=video_fps,
        workers=workers,
        device=device,
        scheduler=scheduler,
    )
    _conclude(flight)


def review(
    folder: FlightPath,
    port: Annotated[
        int, Option(help="Port on 127.0.0.1 [default: any free one].", show_default=False)
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Confirm, reject and draw findings in the browser. Stop with Ctrl-C."""
    import threading
    import webbrowser

    from spanwatch.progress import say
    from spanwatch.report.server import review_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with review_server(folder, port) as server, suppress(KeyboardInterrupt):
        say(f"Review at {server.url} and stop with Ctrl-C. Each decision is saved at once.")
        if browser:
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()


def export(
    source: Annotated[
        str, Argument(metavar="DIR|MODEL", help="A reviewed flight, or a YOLO model.")
    ],
    out: Annotated[Path, Option(metavar="PATH", help="Where to write.", readable=False)],
    format: Annotated[Format, Option(help="What to write.")] = Format.labelme,
) -> None:
    """Write the reviewed photos with their labels, or a YOLO model as ONNX."""
    if format is Format.onnx:
        finish(f"Wrote {spanwatch.export_onnx(source, out)}", [])
        return
    dataset = spanwatch.export_labelme(source, out)
    finish(f"Wrote {len(dataset.samples)} reviewed photos as {format} in {out}.", dataset.problems)


def _conclude(flight: Flight) -> None:
    work, folder = flight.worklist, flight.folder
    kinds = Counter(entry.label for entry in work.open_entries)
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "nothing found"
    apart = {"no_wires": "with no wires", "poor": "too poor to judge", "unreadable": "unreadable"}
    notes = [f"{work.totals[key]} {text}" for key, text in apart.items() if work.totals[key]]
    if bare := sum(not usable for _, _, _, usable, _ in work.coverage()):
        notes.append(f"{bare} of {len(work.line.spans)} spans have no usable photo")
    best = folder.report_file if folder.run().report else folder.path / "worklist.csv"
    summary = "; ".join([f"{work.totals.total()} examined: {found}", *notes])
    finish(f"{summary}.\nOpen {best}", flight.unreadable)


COMMANDS = (demo, detect, review, export)
