"""Recognise the labels in a folder or file, and join them to their pictures."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

from defusedxml import ElementTree

from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import StrPath, collector_paused, printable, read_text, walk_files
from spanwatch.labels import coco, labelme, whole_photo, xml_formats, yolo
from spanwatch.labels.dataset import MAX_LABEL_BYTES, Dataset, Sample
from spanwatch.labels.pairing import Pictures, is_picture, pictures_near, stem_key
from spanwatch.photos import photo_size, stored_turn

_YOLO_LINE = re.compile(r"\s*\d+(\.0*)?[\s,;]+[-+.\d]")


def load_dataset(data: Dataset | StrPath) -> Dataset:
    """Read Labelme, Pascal VOC, YOLO, COCO, CVAT, a folder a class, or a CSV of photo labels."""
    if isinstance(data, Dataset):
        return data
    path = Path(os.path.abspath(data))  # noqa: PTH100 - resolving links would lose the layout
    if not path.exists():
        raise SpanwatchError(
            f"{data} does not exist; give a folder of labelled photos or a label file."
        )
    with collector_paused():
        dataset = _Loader(path).load()
    if not dataset.samples:
        cause = f" ({dataset.problems[0]})" if dataset.problems else ""
        raise SpanwatchError(
            f"No labelled photos could be read from {data}{cause}; give Labelme, VOC, YOLO, COCO "
            "or CVAT labels, a folder a class, or a CSV with file and label columns."
        )
    return dataset


class _Loader:
    def __init__(self, path: Path) -> None:
        self.root = path if path.is_dir() else path.parent
        everything = list(walk_files(self.root))
        whole = path.is_dir() or yolo.holds_class_names(path)
        self.files = everything if whole else [path]
        self.own_pictures = [file for file in everything if is_picture(file)]
        if path.is_dir() and len(self.own_pictures) == len(everything):  # given images/ itself
            siblings = (
                f for f in path.parent.glob("*/") if f.name.lower() in ("labels", "annotations")
            )
            self.files += [file for folder in sorted(siblings) for file in walk_files(folder)]
        self.pictures = Pictures(self.own_pictures or pictures_near(self.root))
        self.found: dict[str, list[Sample]] = {}
        self.problems: list[str] = []
        self.spoilt: set[str] = set()
        self.class_ids: dict[int, str] = {}
        self.takes_bare_pictures = whole
        self._names_by_folder: dict[Path, dict[int, str]] = {}

    def load(self) -> Dataset:
        readers = {".json": self._read_json, ".xml": self._read_xml, ".txt": self._read_text}
        for file in self.files:
            if reader := readers.get(file.suffix.lower()):
                known = len(self.problems)
                with self._reporting(file):
                    reader(file)
                if len(self.problems) > known:  # its photo must not pass for one that shows nothing
                    self.spoilt.add(stem_key(file.stem))
        if not self.found and not self.problems:
            self._read_whole_photo_labels()
        if not self.found:
            return Dataset([], "", self.problems)
        # Tools often save the same labels in two formats; counting both would double each box.
        kind = max(self.found, key=lambda kind: len(self.found[kind]))
        samples = self._without_repeats(
            [s for k in sorted(self.found, key=kind.__ne__) for s in self.found[k]]
        )
        if self.takes_bare_pictures and kind in ("Labelme", "Pascal VOC", "YOLO"):
            samples += self._bare_pictures(samples)
        if len({sample.name for sample in samples}) < len(samples):
            for sample in samples:
                if sample.path:
                    sample.name = printable(
                        Path(os.path.relpath(sample.path, self.root)).as_posix()
                    )
        return Dataset(samples, kind, self.problems, self.class_ids)

    @contextmanager
    def _reporting(self, file: object) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.problems.append(printable(f"{file}: {error}"))
        except KeyError as error:
            self.problems.append(printable(f"{file}: {error} is missing"))
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            SyntaxError,
            OSError,
            RecursionError,
        ) as error:
            self.problems.append(printable(f"{file}: malformed ({error})"))

    def _read_json(self, file: Path) -> None:
        content = json.loads(read_text(file, MAX_LABEL_BYTES))
        if isinstance(content, dict) and "shapes" in content:
            self._add_own("Labelme", labelme.read_labelme(content), file)
        elif isinstance(content, dict) and {"images", "annotations"} <= content.keys():
            self._add_listed("COCO", coco.read_coco(content), file)
            self.class_ids = coco.coco_classes(content)

    def _read_xml(self, file: Path) -> None:
        root = ElementTree.fromstring(read_text(file, MAX_LABEL_BYTES).lstrip())
        if root.tag == "annotation":
            self._add_own("Pascal VOC", xml_formats.read_voc(root), file)
        elif root.tag == "annotations":
            self._add_listed("CVAT", xml_formats.read_cvat(root), file)
            self.class_ids = xml_formats.cvat_classes(root)

    def _read_text(self, file: Path) -> None:
        if yolo.holds_class_names(file):
            return
        text, picture = read_text(file, MAX_LABEL_BYTES), self.pictures.find(file.stem, file)
        if picture is None:
            if _YOLO_LINE.match(text) and len(text.split("\n")[0].split()) >= 5:
                raise UnreadableError("no picture of that name was found, and YOLO needs its size")
            return
        (width, height), names = photo_size(picture), self._class_names(file.parent)
        self.class_ids |= names
        shapes = yolo.read_yolo(text, names, width, height)
        sample = Sample(printable(picture.name), width, height, picture, shapes)
        self.found.setdefault("YOLO", []).append(sample)

    def _class_names(self, folder: Path) -> dict[int, str]:
        """From the nearest names file, up to two levels above the data."""
        if folder not in self._names_by_folder:
            files = sorted(filter(yolo.holds_class_names, folder.glob("[!.]*")))
            names = next(filter(None, map(yolo.read_class_names, files)), {})
            if not names and folder != folder.parent and folder.parent not in self.root.parents[2:]:
                names = self._class_names(folder.parent)
            self._names_by_folder[folder] = names
        return self._names_by_folder[folder]

    def _read_whole_photo_labels(self) -> None:
        for file in self.files:
            if file.suffix.lower() in (".csv", ".tsv"):
                with self._reporting(file):
                    self._add_listed("CSV", whole_photo.read_label_table(file), file)
        if not self.found and self.takes_bare_pictures:
            samples = whole_photo.read_class_folders(self.root, self.own_pictures)
            if len({sample.label for sample in samples}) > 1:
                self.problems = [p for p in self.problems if "no header row" not in p]
            if not self.problems:
                for sample in samples:
                    with self._reporting(sample.path):
                        self._add("a folder a class", sample)

    def _add_own(self, kind: str, sample: Sample, file: Path) -> None:
        """The file's own name outranks the name inside it, which renaming leaves stale."""
        stated = file.parent.joinpath(*PureWindowsPath(sample.name).parts)
        own_name = file.stem + stated.suffix * is_picture(stated)
        sample.path = self.pictures.find(own_name, file) or (
            Path(os.path.normpath(stated)) if is_picture(stated) and stated.is_file() else None
        )
        if not sample.path and not sample.embedded:  # these are guesses
            sample.path = self.pictures.find(sample.name, file) or self._guess(
                file.stem, file, sample
            )
        sample.name = sample.path.name if sample.path else own_name
        sample.embedded = sample.embedded and sample.path is None
        sample.path = file if sample.embedded else sample.path
        self._add(kind, sample)

    def _add_listed(self, kind: str, samples: list[Sample], file: Path) -> None:
        for sample in samples:
            with self._reporting(f"{file}: {sample.name}"):
                stated = file.parent / sample.name.replace("\\", "/")
                exact = is_picture(stated) and stated.is_file()
                sample.path = (
                    stated
                    if exact
                    else self.pictures.find(sample.name, file)
                    or self._guess(sample.name, file, sample)
                )
                self._add(kind, sample)

    def _add(self, kind: str, sample: Sample) -> None:
        if sample.label == "":
            raise UnreadableError("it has no class")
        if sample.path:
            _fit_to_picture(sample)
        sample.name = printable(sample.name)
        self.found.setdefault(kind, []).append(sample)

    def _guess(self, name: str, file: Path, sample: Sample) -> Path | None:
        """A namesake in a sibling folder is another photo if its shape is not the stated one."""
        if not (path := self._beside.find(name, file)) or not sample.width * sample.height:
            return path
        stated, actual = sorted((sample.width, sample.height)), sorted(photo_size(path))
        return path if _same_aspect(stated, actual) else None

    @cached_property
    def _beside(self) -> Pictures:
        """Pictures in sibling folders of any name, as a last resort."""
        return Pictures(
            filter(is_picture, self.root.parent.glob("*/[!.]*")) if not self.own_pictures else ()
        )

    def _without_repeats(self, samples: list[Sample]) -> list[Sample]:
        kept: dict[object, Sample] = {}
        for sample in samples:
            first = kept.setdefault(sample.path or sample.name, sample)
            if len(first.shapes) != len(sample.shapes) or first.label != sample.label:
                self.problems.append(f"{sample.name}: labelled twice, differently; used the first")
        return list(kept.values())

    def _bare_pictures(self, samples: list[Sample]) -> list[Sample]:
        """Pictures with no label file, in folders where others have one."""
        used = {sample.path for sample in samples}
        folders, bare = {path.parent for path in used if path}, []
        for path in self.own_pictures:
            if (
                path.parent in folders
                and path not in used
                and stem_key(path.name) not in self.spoilt
            ):
                with self._reporting(path):
                    bare.append(Sample(printable(path.name), *photo_size(path), path))
        return bare


def _same_aspect(first: Sequence[int], second: Sequence[int]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.01


def _fit_to_picture(sample: Sample) -> None:
    """Bring the shapes into the upright picture's frame, by the size that the labels state."""
    stated, (width, height) = (sample.width, sample.height), photo_size(sample.file())
    if 0 not in stated and stated != (width, height) and sample.shapes:
        turn = stored_turn(sample.file())
        if turn is not None and stated == (height, width):
            sample.shapes = [
                replace(s, points=s.points @ turn[:2] + turn[2]) for s in sample.shapes
            ]
        elif _same_aspect(stated, (width, height)):  # resized since
            factor = (width / stated[0], height / stated[1])
            sample.shapes = [s.rescaled(factor) for s in sample.shapes]
        elif any((s.box[2:] > (width + 2, height + 2)).any() for s in sample.shapes):
            raise UnreadableError(
                f"drawn on {stated[0]}×{stated[1]}, but the picture is {width}×{height}"
            )
    sample.width, sample.height = width, height
