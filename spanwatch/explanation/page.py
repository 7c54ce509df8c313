"""Gather the pictures that a model has to show, and write them with a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from spanwatch.detectors import load_model
from spanwatch.detectors.base import Detector, SvmDetector
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.explanation.stages import Picture, proposal_stage, score_stage, wire_stages
from spanwatch.files import StrPath, picture_folder, printable, write_file
from spanwatch.photos import Photo, encode_jpeg, read_photo
from spanwatch.results import Result
from spanwatch.templates import template


def explain(
    photo: StrPath,
    out: StrPath,
    model: Detector | StrPath = "default",
    *,
    layers: Sequence[str] = (),
    device: str = "auto",
) -> dict[str, Path]:
    """What `spanwatch explain` does. Returns each picture's file, by its stage's name."""
    try:
        read = read_photo(photo)
    except UnreadableError as error:
        raise UnreadableError(f"Cannot read {photo}: {error}.") from None
    detector = model if isinstance(model, Detector) else load_model(model, device)
    if layers and not detector.recipe.needs_torch:
        raise SpanwatchError("This model has no network layers to draw; try --model deep.")
    pictures, folder = list(_pictures(read, detector, layers)), picture_folder(out)
    files = {picture.name: folder / f"{picture.name}.jpg" for picture in pictures}
    if any(file.exists() and file.samefile(photo) for file in files.values()):
        raise SpanwatchError(f"{photo} would be overwritten; choose another --out.")
    for picture in pictures:
        write_file(files[picture.name], encode_jpeg(picture.pixels, 92))
    page = template("explanation.html").render(
        photo=printable(Path(photo).name), recipe=detector.recipe.name, pictures=pictures
    )
    write_file(folder / "explanation.html", page)
    return files


def _pictures(photo: Photo, detector: Detector, layers: Sequence[str]) -> Iterator[Picture]:
    result, recipe = detector.examine(photo, Result("")), detector.recipe
    regions = detector.regions(photo) if isinstance(detector, SvmDetector) else None
    image = regions.image if regions else detector.network_input(photo)
    if detector.needs_wires:
        yield from wire_stages(photo, recipe, result.wires)
    yield Picture("input", "The picture that features are taken from.", image)
    if isinstance(detector, SvmDetector) and regions and len(regions.boxes):
        if recipe.task != "photos":
            boxes = detector.proposals(photo)
            zoom = photo.pixels.shape[1] / (image.shape[1] if boxes is None else photo.width)
            yield proposal_stage(photo, (regions.boxes if boxes is None else boxes) * zoom)
            yield score_stage(photo, detector, regions)
        if detector.extractor.deep:
            from spanwatch.explanation.heat import heat_stage

            yield heat_stage(photo, detector, regions)
    found = ", ".join(f"{f.label} {f.score:.2f}" for f in result.findings)
    yield Picture("findings", f"Findings: {found or 'none'}.", result.plot())
    if detector.network is not None:
        from spanwatch.explanation.layers import layer_stages

        yield from layer_stages(detector.network, image, layers)
