"""A flight's reviewed photos as labels: for training, and for export to Labelme."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import StrPath, file_digest, writable_folder, write_file
from spanwatch.labels.dataset import Dataset, Sample, make_shape
from spanwatch.labels.labelme import labelme_json
from spanwatch.photos import photo_size
from spanwatch.results import Result
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.folder import FlightFolder


def reviewed_dataset(folder: FlightFolder) -> Dataset:
    """Every photo with a decision. Findings still undecided in it are labelled `unsure`."""
    dataset, decisions = Dataset([], "reviewed photos"), Decisions(folder.decisions_file)
    roots = folder.run().roots
    for result in filter(decisions.on, folder.results()):
        picture = next(_pictures(result, roots, folder), None)
        if picture is None:
            dataset.problems.append(f"{result.file}: the photo is no longer where it was")
            continue
        width, height = photo_size(picture)
        shapes = [
            make_shape(
                item.finding.label if item.verdict else "unsure",
                "box",
                item.finding.box * width / result.width,
            )
            for item in decisions.review(result)
            if item.verdict != "rejected"
        ]
        name = result.file + ("" if result.frame is None else f".{result.frame:06d}")
        name += "" if PurePosixPath(name).suffix == picture.suffix else picture.suffix
        dataset.samples.append(Sample(name, width, height, picture, shapes))
    if not dataset.samples:
        raise SpanwatchError(
            f"{folder.path} has no reviewed photos; run `spanwatch review` on it first."
        )
    return dataset


def export_labelme(flight: StrPath, out: StrPath) -> Dataset:
    """Copy the reviewed photos into `out`, each with a Labelme file. Nothing there is replaced."""
    dataset, files = reviewed_dataset(FlightFolder(flight)), dict[Path, bytes | Path]()
    for sample in dataset.samples:
        target = Path(out, *(part for part in PurePosixPath(sample.name).parts if part.strip("./")))
        if target.with_suffix(".json") in files:  # a.jpg and a.png
            target = target.with_name(target.name + target.suffix)
        labels = labelme_json(target.name, sample.width, sample.height, sample.shapes)
        files[target.with_suffix(".json")] = json.dumps(
            labels, ensure_ascii=False, indent=1
        ).encode()
        files[target] = sample.path or b""
    for target, source in files.items():
        if target.exists() and target.read_bytes() != _content(source):
            raise SpanwatchError(
                f"{target} exists and may hold your edits; export to a new folder."
            )
    for target, source in files.items():
        if not target.exists():
            write_file(writable_folder(target.parent) / target.name, _content(source))
    return dataset


def _content(source: bytes | Path) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def _pictures(result: Result, roots: list[str], folder: FlightFolder) -> Iterator[Path]:
    """The original or else, for a frame or once the card is out, the report's copy."""
    for root in roots if result.frame is None else ():
        with suppress(UnreadableError):
            if file_digest(Path(root, result.file)) == result.digest:
                yield Path(root, result.file)
    if folder.picture(result.key).exists():
        yield folder.picture(result.key)
