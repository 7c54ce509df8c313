"""Read the predictions of any tool: results.jsonl, COCO results, or a text file a photo."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, iou
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import read_text, walk_files
from spanwatch.labels import yolo
from spanwatch.labels.coco import coco_classes
from spanwatch.labels.dataset import MAX_LABEL_BYTES, Dataset, Sample, class_name
from spanwatch.labels.pairing import shared_folders, stem_key
from spanwatch.progress import say
from spanwatch.results import Finding, Result, read_results


def read_predictions(path: Path, dataset: Dataset) -> list[Result]:
    """One result a labelled photo; where the predictions lack one, nothing was found."""
    if (path / "results.jsonl").is_file():
        path = path / "results.jsonl"
    photos = _Photos(dataset)
    read = _texts if path.is_dir() else _own if path.suffix.lower() == ".jsonl" else _coco
    try:
        read(path, photos)
    except UnreadableError as error:
        raise SpanwatchError(f"Cannot read the predictions in {path}: {error}.") from None
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise SpanwatchError(
            f"{path} is not results.jsonl, COCO results or a folder of text files ({error!r})."
        ) from None
    if photos.unknown and not photos.matched:
        raise SpanwatchError(
            f"{path} names none of the labelled photos; check that the two belong together."
        )
    return photos.results


class _Photos:
    """Finds the labelled photo that a prediction names."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.matched, self.unknown = dataset, 0, 0
        self.results = [Result(s.name, s.width, s.height) for s in dataset.samples]
        self._by_id = {
            s.external_id: i for i, s in enumerate(dataset.samples) if s.external_id is not None
        }
        self.has_ids = bool(self._by_id)
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for i, sample in enumerate(dataset.samples):
            self._by_stem[stem_key(sample.name)].append(i)

    def index(self, name: str | int) -> int | None:
        if name in self._by_id or (self._by_id and isinstance(name, int)):
            found = self._by_id.get(name)
        else:
            found = max(
                self._by_stem.get(stem_key(str(name)), ()),
                key=lambda i: self._likeness(i, name),
                default=None,
            )
        self.matched, self.unknown = (
            self.matched + (found is not None),
            self.unknown + (found is None),
        )
        return found

    def _likeness(self, index: int, name: str | int) -> int:
        sample = self.dataset.samples[index]
        return shared_folders(
            PureWindowsPath(sample.path or sample.name).parts, PureWindowsPath(str(name)).parts
        )


def _own(path: Path, photos: _Photos) -> None:
    missing = set(range(len(photos.results)))
    for result in read_results(path):
        if (index := photos.index(result.file)) is not None:
            missing.discard(index)
            findings = [replace(f, label=class_name(f.label)) for f in result.findings]
            photos.results[index] = replace(result, findings=findings)
    if missing and photos.matched:
        say(f"{len(missing)} labelled photos are not in the results, and count as nothing found.")


def _coco(path: Path, photos: _Photos) -> None:
    content = json.loads(read_text(path, MAX_LABEL_BYTES))
    for item in content["annotations"] if isinstance(content, dict) else content:
        if (index := photos.index(item["image_id"])) is not None:
            x, y, width, height = item["bbox"]
            box = np.array([x, y, x + width, y + height], float)
            finding = Finding(class_name(item["category_id"]), float(item["score"]), box)
            photos.results[index].findings.append(finding)
    names = coco_classes(content) if isinstance(content, dict) else {}
    _name_classes(photos, names or (photos.dataset.class_ids if photos.has_ids else {}))


def _texts(folder: Path, photos: _Photos) -> None:
    files = list(walk_files(folder))
    texts = [f for f in files if f.suffix.lower() == ".txt" and not yolo.holds_class_names(f)]
    if not texts:
        raise UnreadableError("it holds no results.jsonl and no .txt files")
    for file in texts:
        if (index := photos.index(str(file.with_suffix(".jpg")))) is not None:
            photos.results[index].findings += _lines(file, photos.dataset.samples[index])
    lists = map(yolo.read_class_names, filter(yolo.holds_class_names, files))
    _name_classes(photos, next(lists, {}))


def _name_classes(photos: _Photos, names: dict[int, str]) -> None:
    numbered = [f for result in photos.results for f in result.findings if f.label.isdecimal()]
    names = names or (_likely_numbering(photos) if numbered else {})
    for finding in numbered:
        finding.label = names.get(int(finding.label), finding.label)


def _likely_numbering(photos: _Photos) -> dict[int, str]:
    """Tools number classes as the labels list them or by the alphabet, from 0 or from 1.

    The predictions that sit on labelled objects show which; if they do not, we do not guess.
    """
    dataset, seen = photos.dataset, Counter[tuple[int, str]]()
    for sample, result in zip(dataset.samples, photos.results, strict=True):
        found = [finding for finding in result.findings if finding.label.isdecimal()]
        if found and sample.shapes:
            overlap = iou(
                np.array([f.box for f in found]), np.array([s.box for s in sample.shapes])
            )
            seen.update(
                (int(found[i].label), sample.shapes[j].label) for i, j in np.argwhere(overlap > 0.5)
            )
    listed = [name for _, name in sorted(dataset.class_ids.items())] or dataset.class_names
    options = [
        dict(enumerate(order, start)) for start in (0, 1) for order in (listed, sorted(listed))
    ]
    agreeing = [sum(seen[pair] for pair in option.items()) for option in options]
    if max(agreeing) < 0.5 * seen.total():
        raise UnreadableError(
            "its class numbers fit no order of the labels' classes; name them in a classes.txt"
        )
    best = options[int(np.argmax(agreeing))]
    say(
        f"Class numbers taken as: {', '.join(f'{number} {name}' for number, name in best.items())}."
    )
    return best


def _lines(file: Path, sample: Sample) -> Iterator[Finding]:
    """`class score x0 y0 x1 y1` in pixels, or YOLO's `class x y width height score` in shares."""
    for number, line in enumerate(read_text(file, MAX_LABEL_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        word, *numbers = line.strip().rsplit(maxsplit=5)
        try:
            values = np.array(numbers, float).reshape(5)
        except ValueError:
            raise UnreadableError(
                f"line {number} of {file.name} is not a class and five numbers"
            ) from None
        if values.max() <= 1.5:
            size = (sample.width, sample.height)
            score, box = values[4], boxes_around(values[:2] * size, values[2:4] * size)
        else:
            score, box = values[0], values[1:]
        if not (0 <= score <= 1 and np.isfinite(box).all() and (box[2:] >= box[:2]).all()):
            raise UnreadableError(f"line {number} of {file.name} is not `class score x0 y0 x1 y1`")
        yield Finding(class_name(word), float(score), box)
