"""The tree detector: wires, regions along them, an SVM, and findings."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from spanwatch.classic_cv.boxes import bounding_box, clipped
from spanwatch.classic_cv.geometry import Wire, resampled, simplified
from spanwatch.classic_cv.wires.selection import TracedWire, WireVerifier, traced_wires
from spanwatch.classic_cv.wires.textbook import textbook_wires
from spanwatch.classic_cv.wires.tracks import COLUMN
from spanwatch.classifiers.expansion import KernelExpansion, logistic, sigmoid
from spanwatch.detectors.adjacent import adjacent_stretches
from spanwatch.detectors.base import Regions, SvmDetector
from spanwatch.detectors.extractor import Extractor
from spanwatch.detectors.ground import WINDOW, Crowns, Ground
from spanwatch.detectors.stretches import (
    Stretch,
    crown_stretches,
    grouped,
    hidden_stretches,
    woodedness,
)
from spanwatch.detectors.view import View
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.model_file import Model
from spanwatch.photos import Photo
from spanwatch.recipes import Recipe
from spanwatch.results import Finding, JudgedWire

Group = tuple[list[Stretch], float]  # with its score
Sighting = tuple[View, list[TracedWire], Crowns, list[np.ndarray]]
# Stretches this near, as a share of the photo's longer side, are one finding.
_REACH = {"covering": 0.05, "crossing": 0.12, "adjacent": 0.06}


def find_wires(pixels: np.ndarray, recipe: Recipe, verifier: WireVerifier) -> list[TracedWire]:
    """Wires by the recipe's method. The textbook one cannot tell where a wire is hidden."""
    if recipe.wires == "traced":
        return traced_wires(pixels, verifier)
    lines = [(wire, resampled(wire.points, COLUMN)) for wire in textbook_wires(pixels)]
    return [TracedWire(p, w.width, w.score, np.ones(len(p)), np.zeros(len(p))) for w, p in lines]


class TreeDetector(SvmDetector):
    """Finds `covering`, `crossing` and `adjacent` trees."""

    needs_wires = True

    def __init__(self, model: Model, device: str = "auto") -> None:
        super().__init__(model, device)
        self.verifier = wire_verifier(model.part("wires"))
        self._scorers = model.part("findings")
        self.judges = {"svm": (self.extractor, self.svm)}  # by their parts of the model
        if second := model.header.second_opinion:
            self.judges["second"] = Extractor(second), KernelExpansion(**model.part("second"))
        # Scoring asks for one photo's findings at two thresholds.
        self._seen: WeakKeyDictionary[Photo, Sighting] = WeakKeyDictionary()

    def find(self, photo: Photo, threshold: float) -> tuple[list[Wire], list[Finding]]:
        if photo not in self._seen:
            view = View.of(photo)
            if not (wires := find_wires(view.pixels, self.recipe, self.verifier)):
                return [], []
            self._seen[photo] = view, wires, *self.crowns(view.pixels, wires)
        view, wires, judge, crowns = self._seen[photo]
        findings = [
            _finding(label, group, wires, view)
            for label, groups in self._groups(judge, wires, crowns, threshold).items()
            for group in groups
        ]
        return [_judged(*pair, view) for pair in zip(wires, crowns, strict=True)], findings

    def crowns(
        self, pixels: np.ndarray, wires: list[TracedWire]
    ) -> tuple[Crowns, list[np.ndarray]]:
        """The photo's judge, and the log-odds of a crown at each point of each wire."""
        judge = Crowns(pixels, wires, self.judges.values())
        return judge, judge.along([wire.points for wire in wires], judge.ground.regions())

    def regions(self, photo: Photo) -> Regions | None:
        if not (wires := find_wires(photo.pixels, self.recipe, self.verifier)):
            return None
        ground = Ground(photo.pixels, wires, self.extractor)
        rows = ground.describe(boxes := ground.regions())
        return Regions(ground.image, boxes * ground.zoom, rows, rows.shape[1])

    def _groups(
        self, judge: Crowns, wires: list[TracedWire], crowns: list[np.ndarray], threshold: float
    ) -> dict[str, list[Group]]:
        """Each point of wire goes to the most urgent kind that claims it."""
        side, wooded = max(judge.ground.size), woodedness(crowns)
        free = [np.ones(len(crown), bool) for crown in crowns]

        def claim(stretches: list[Stretch], kind: str, scorer: str) -> list[Group]:
            """A group passes on its best stretch, and takes whatever of its wire is still free."""
            groups = []
            for indices in grouped(stretches, _REACH[kind] * side):
                members = [stretches[i] for i in indices]
                score = logistic(
                    self._scorers[scorer], np.array([s.evidence for s in members])
                ).max()
                parts = [part for s in members for part in s.where(free[s.wire])]
                if score >= threshold and parts:
                    groups.append((parts, float(score)))
            for stretch in (part for parts, _ in groups for part in parts):
                free[stretch.wire][stretch.span] = False
            return groups

        hidden, over = [], []
        for i, (wire, crown) in enumerate(zip(wires, crowns, strict=True)):
            hidden += hidden_stretches(i, wire, crown, wooded)
            over += crown_stretches(i, wire, wire.points, crown, side, wooded)
        groups = {"covering": claim(hidden, "covering", "covering")}
        groups["crossing"] = claim(over, "crossing", "crossing")
        if self.margin:
            beside = adjacent_stretches(judge, free, self.margin * side, wooded)
            groups["adjacent"] = claim(beside, "adjacent", "crossing")
        return groups


def _judged(wire: Wire, crown: np.ndarray, view: View) -> JudgedWire:
    chances = np.column_stack([view.in_original(wire.points), sigmoid(crown)])
    width = wire.width * float(view.scale.mean())
    return JudgedWire(view.in_original(simplified(wire.points)), width, wire.score, chances)


def _finding(label: str, group: Group, wires: list[TracedWire], view: View) -> Finding:
    members, score = group
    pieces = [wires[stretch.wire].points[stretch.span] for stretch in members]
    points = np.concatenate([*pieces, *(stretch.points for stretch in members)])
    box = bounding_box(view.in_original(points), WINDOW / 3 * max(view.size))
    stretches = [view.in_original(simplified(piece)) for piece in pieces]
    return Finding(label, score, clipped(box, *view.size), stretches)
