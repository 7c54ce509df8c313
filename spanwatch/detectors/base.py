"""What every detector does with a photo, whatever it looks for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from spanwatch.classic_cv.geometry import Wire
from spanwatch.classic_cv.preprocess import STEPS
from spanwatch.classic_cv.quality import quality_flags
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.detectors.extractor import Extractor
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.files import StrPath, file_digest, printable, writable_folder, write_file
from spanwatch.model_file import Model
from spanwatch.photos import Photo, fit_within, photo_from_array, read_photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding, Result


class Detector(ABC):
    """Photos to findings.

    `margin` is how far beside a wire a crown is `adjacent`, as a share of the photo's longer
    side; 0 turns that finding off.
    """

    needs_wires = False
    margin = 0.08
    tiles = 1
    network: Any = None  # the torch module, if there is one

    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model, self.device = model, device
        self.recipe = model.header.recipe
        self.classes = model.header.classes
        self.threshold = model.header.threshold
        self.problems: list[str] = []  # files that `train` could not use; not saved with the model

    @property
    def is_on_gpu(self) -> bool:
        if not self.recipe.needs_torch:
            return False
        from spanwatch.networks.devices import Device

        return Device.named(self.device).name == "cuda"

    def detect(self, photo: StrPath | np.ndarray, threshold: float | None = None) -> Result:
        """Look at a photo file, or an RGB uint8 array. `threshold` overrides the model's own."""
        if isinstance(photo, np.ndarray):
            return self.examine(photo_from_array(photo), Result(""), threshold)
        path = Path(photo)
        try:
            blank = Result(printable(path.name), digest=file_digest(path))
            return self.examine(read_photo(path), blank, threshold)
        except UnreadableError as error:
            raise UnreadableError(f"Cannot read {path}: {error}.") from None

    def examine(self, photo: Photo, result: Result, threshold: float | None = None) -> Result:
        """Fill in `result`, which so far only says which picture this is."""
        threshold = self.threshold if threshold is None else threshold
        check_threshold(threshold)
        # NumPy's idle threads spin, and would take the cores from torch's.
        with _thread_pools().limit(limits=1, user_api="blas") if self.network else nullcontext():
            wires, findings = self.find(photo, threshold)
        result.width, result.height, result.pixels = photo.width, photo.height, photo.pixels
        result.camera, result.model, result.wires = photo.camera, self.model.hash, wires
        result.findings = sorted(findings, key=lambda f: f.priority(max(photo.width, photo.height)))
        result.status = "no_wires" if self.needs_wires and not wires else "ok"
        result.flags = quality_flags(fit_within(photo.pixels, 1024))
        if self.needs_wires and photo.camera.is_oblique:
            result.flags.append("oblique")
        if self.needs_wires and not np.ptp(photo.pixels[::16, ::16], axis=2).any():
            result.flags.append("grey")  # crowns are much harder to tell without colour
        result.name_findings()
        return result

    @abstractmethod
    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        """Wires, and findings that score at least `threshold`, in pixels of the original."""

    def proposals(self, photo: Photo) -> np.ndarray | None:
        """Every box that the detector would consider, if it looks for whole objects in boxes."""
        return None

    def network_input(self, photo: Photo) -> np.ndarray:
        """The image that `network` is given."""
        return prepared(photo.pixels, self.recipe)

    def save(self, path: StrPath) -> None:
        write_file(writable_folder(Path(path).parent) / Path(path).name, self.model.content)


@dataclass(frozen=True, eq=False)
class Regions:
    """Boxes in `image`, and the SVM's row for each. The extractor gave its first `columns`."""

    image: np.ndarray
    boxes: np.ndarray
    rows: np.ndarray
    columns: int


class SvmDetector(Detector):
    """Regions, their features, and an SVM's verdict on each."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.svm = KernelExpansion(**model.part("svm"))
        self.extractor = Extractor.of(model, device)
        self.network = self.extractor.deep and self.extractor.deep.network

    @abstractmethod
    def regions(self, photo: Photo) -> Regions | None:
        """What the SVM is shown, if anything."""


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def check_threshold(threshold: float) -> None:
    if not 0 <= threshold <= 1:
        raise SpanwatchError(f"The threshold must be from 0 to 1, not {threshold}.")


def prepared(pixels: np.ndarray, recipe: Recipe) -> np.ndarray:
    """The image that features are taken from: preprocessed, then at the recipe's size."""
    for step in recipe.preprocess:
        pixels = STEPS[step["step"]](pixels, **{k: v for k, v in step.items() if k != "step"})
    return fit_within(pixels, recipe.side, enlarge=True)
