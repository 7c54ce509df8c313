"""The tree detector: wires, regions along them, an SVM, and findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch.classic_cv.boxes import bounding_box, boxes_around, clipped
from spanwatch.classic_cv.corridor import corridor_mask, corridor_windows, erase_wires, values_at
from spanwatch.classic_cv.geometry import Wire, normals, resampled, rescale, runs, simplified
from spanwatch.classic_cv.proposals import selective_search
from spanwatch.classic_cv.wires.selection import TracedWire, WireVerifier, traced_wires
from spanwatch.classic_cv.wires.textbook import textbook_wires
from spanwatch.classic_cv.wires.tracks import COLUMN
from spanwatch.classifiers.expansion import KernelExpansion, logistic, sigmoid
from spanwatch.detectors.base import Detector, prepared
from spanwatch.detectors.stretches import Stretch, crown_stretches, grouped, hidden_stretches
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.features.handcrafted import FeatureMaps
from spanwatch.model_file import Model
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding, JudgedWire

# Shares of the photo's longer side.
WINDOW = 0.08
_REACH = {"covering": 0.05, "crossing": 0.15, "adjacent": 0.06}
_NO_CROWN = -4.0  # log-odds where no region says anything


def find_wires(pixels: np.ndarray, recipe: Recipe, verifier: WireVerifier) -> list[TracedWire]:
    """Wires by the recipe's method. The textbook one cannot tell where a wire is hidden."""
    if recipe.wires == "traced":
        return traced_wires(pixels, verifier)
    lines = [(wire, resampled(wire.points, COLUMN)) for wire in textbook_wires(pixels)]
    return [TracedWire(p, w.width, w.score, np.ones(len(p)), np.zeros(len(p))) for w, p in lines]


class Ground:
    """What lies under and beside the wires, ready to be described. All in the photo's pixels."""

    def __init__(self, pixels: np.ndarray, wires: Sequence[Wire], recipe: Recipe) -> None:
        image = prepared(pixels, recipe)
        self.recipe, self.wires, self.size = recipe, wires, pixels.shape[1::-1]
        self.window = WINDOW * max(pixels.shape)
        self.zoom = max(image.shape) / max(pixels.shape)
        self._small_wires = [wire.rescaled(self.zoom) for wire in wires]
        self.image = erase_wires(image, self._small_wires)
        self._maps = FeatureMaps(self.image, recipe.features)

    def regions(self) -> np.ndarray:
        if self.recipe.proposals == "corridor_windows":
            return corridor_windows(self.wires, self.window, self.window / 2)
        corridor = corridor_mask(self.image.shape, self._small_wires, self.window * self.zoom)
        return selective_search(self.image, corridor) / self.zoom

    def describe(self, boxes: np.ndarray) -> np.ndarray:
        return self._maps.describe(boxes * self.zoom, self.recipe.grid, self.recipe.contexts)


@dataclass(frozen=True, eq=False)
class Corridor:
    """A photo's wires, with the log-odds of a crown at each of their points."""

    ground: Ground
    wires: list[TracedWire]
    crowns: list[np.ndarray]


class TreeDetector(Detector):
    """Finds `covering`, `crossing` and `adjacent` trees."""

    needs_wires = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.verifier = wire_verifier(model.part("wires"))
        self.svm = KernelExpansion(**model.part("svm"))
        self._calibration = model.part("findings")

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        wires = find_wires(photo.pixels, self.recipe, self.verifier)
        if not wires:
            return [], []
        corridor = self.corridor(photo.pixels, wires)
        scored = self._scored(corridor, max(photo.pixels.shape), threshold)
        findings = [
            _finding(label, [pairs[i] for i in group], wires, photo)
            for label, pairs in scored.items()
            for group in grouped([s for s, _ in pairs], _REACH[label] * max(photo.pixels.shape))
        ]
        return [
            _judged(*pair, photo) for pair in zip(wires, corridor.crowns, strict=True)
        ], findings

    def corridor(self, pixels: np.ndarray, wires: list[TracedWire]) -> Corridor:
        ground = Ground(pixels, wires, self.recipe)
        regions = ground.regions()
        odds = self.svm(ground.describe(regions))[:, 0]
        return Corridor(
            ground, wires, [values_at(w.points, regions, odds, _NO_CROWN) for w in wires]
        )

    def _scored(
        self, corridor: Corridor, side: int, threshold: float
    ) -> dict[str, list[tuple[Stretch, float]]]:
        def passing(stretches: list[Stretch], kind: str) -> list[tuple[Stretch, float]]:
            scores = (float(logistic(self._calibration[kind], s.evidence)) for s in stretches)
            return [pair for pair in zip(stretches, scores, strict=True) if pair[1] >= threshold]

        cut = float(self._calibration["cut"][0])
        scored: dict[str, list[tuple[Stretch, float]]] = {kind: [] for kind in _REACH}
        sides = []
        for i, (wire, crown) in enumerate(zip(corridor.wires, corridor.crowns, strict=True)):
            free = np.ones(len(crown), bool)
            for stretch, score in passing(hidden_stretches(i, wire, crown), "covering"):
                scored["covering"].append((stretch, score))
                free[stretch.span] = False
            for stretch, score in passing(
                crown_stretches(i, wire, wire.points, crown, cut, side), "crossing"
            ):
                for start, stop in runs(free[stretch.span]) + stretch.span.start:
                    if stop - start > 1:
                        visible = Stretch(
                            i, slice(start, stop), wire.points[start:stop], stretch.evidence
                        )
                        scored["crossing"].append((visible, score))
                free[stretch.span] = False
            sides.append(free)
        if self.margin:
            scored["adjacent"] = passing(self._beside(corridor, sides, cut, side), "crossing")
        return scored

    def _beside(
        self, corridor: Corridor, free: list[np.ndarray], cut: float, side: int
    ) -> list[Stretch]:
        """Crowns within the margin of wire that has no other finding, and of no such finding."""
        ground, margin = corridor.ground, self.margin * side
        size = np.array(ground.size) - 1
        taken = np.concatenate(
            [w.points[~f][::3] for w, f in zip(corridor.wires, free, strict=True)]
        )
        steps = int(np.ceil(margin / ground.window))
        lines = []
        for i, wire in enumerate(corridor.wires):
            for way in (-1, 1):
                reach = way * np.arange(1, steps + 1)[:, None, None] * margin / steps
                probes = wire.points + reach * normals(wire.points)
                apart = (np.abs(probes[0][:, None] - taken).max(2) > ground.window + margin).all(1)
                usable = free[i] & apart & ((probes >= 0) & (probes <= size)).all(2)
                if usable.any():
                    lines.append((i, wire, probes, usable))
        if not lines:
            return []
        # Probes snap to a lattice, so that neighbouring ones share a window.
        pitch = 0.6 * ground.window
        nodes = np.unique(np.rint(np.concatenate([p[u] for _, _, p, u in lines]) / pitch), axis=0)
        windows = boxes_around(nodes * pitch, ground.window)
        odds = self.svm(ground.describe(windows))[:, 0]
        stretches = []
        for i, wire, probes, usable in lines:
            crown = np.full(usable.shape, _NO_CROWN)
            crown[usable] = values_at(probes[usable], windows, odds, _NO_CROWN)
            best = probes[crown.argmax(0), np.arange(crown.shape[1])]
            stretches += crown_stretches(i, wire, best, crown.max(0), cut, side)
        return stretches


def _judged(wire: Wire, crown: np.ndarray, photo: Photo) -> JudgedWire:
    chances = np.column_stack([rescale(wire.points, photo.scale), sigmoid(crown)])
    return JudgedWire(simplified(wire.points), wire.width, wire.score, chances).rescaled(
        photo.scale
    )


def _finding(
    label: str, members: list[tuple[Stretch, float]], wires: list[TracedWire], photo: Photo
) -> Finding:
    pieces = [wires[stretch.wire].points[stretch.span] for stretch, _ in members]
    points = np.concatenate([*pieces, *(stretch.points for stretch, _ in members)])
    box = bounding_box(rescale(points, photo.scale), WINDOW / 3 * max(photo.width, photo.height))
    stretches = [rescale(simplified(piece), photo.scale) for piece in pieces]
    score = max(score for _, score in members)
    return Finding(label, score, clipped(box, photo.width, photo.height), stretches)
