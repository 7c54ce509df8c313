"""The flight as a crew needs it: one ranked entry a tree, and what could not be judged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from spanwatch.camera import Camera
from spanwatch.labels.vocabulary import is_nothing
from spanwatch.results import Result
from spanwatch.survey.decisions import Decisions
from spanwatch.survey.spans import Line, Place

POOR = frozenset({"blurred", "dark", "overexposed"})


@dataclass(slots=True)
class Sighting:
    """One finding without its geometry, so that a whole flight's fit in little memory."""

    id: str
    entry: str
    photo: int
    file: str
    frame: int | None
    label: str
    score: float
    length: int
    box: tuple[int, ...]
    verdict: str
    flags: tuple[str, ...]
    camera: Camera
    place: Place | None
    priority: tuple[int, float, float]
    count: int = 1  # of the entry's sightings, on the one that stands for them

    def rank(self) -> tuple[object, ...]:
        return self.verdict == "rejected", "oblique" in self.flags, self.priority


@dataclass
class WorkList:
    line: Line
    sightings: list[Sighting] = field(default_factory=list)
    entries: list[Sighting] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)  # photos by `outcome`
    span_photos: Counter[int] = field(default_factory=Counter)
    span_judged: Counter[int] = field(default_factory=Counter)
    decisions_elsewhere: int = 0  # on photos that this run does not have

    @property
    def open_entries(self) -> list[Sighting]:
        return [entry for entry in self.entries if entry.verdict != "rejected"]

    def coverage(self) -> list[tuple[str, int, int, int, str]]:
        """For each span: its name, metres, photos, photos that could be judged, and a verdict."""
        rows = []
        for i, span in enumerate(self.line.spans):
            photos, judged = self.span_photos[i], self.span_judged[i]
            state = "photographed" if judged else "no usable photo" if photos else "no photo"
            rows.append((span.name, round(span.length), photos, judged, state))
        return rows


def outcome(result: Result) -> str:
    """One of "unreadable", "poor", "no_wires", "findings" and "nothing_found"."""
    if result.status != "unreadable" and POOR.intersection(result.flags):
        return "poor"
    if result.status != "ok":
        return result.status
    return "findings" if any(not is_nothing(f.label) for f in result.findings) else "nothing_found"


def build_worklist(results: Iterable[Result], decisions: Decisions, line: Line) -> WorkList:
    work, placed = WorkList(line), set[int]()
    for index, result in enumerate(results):
        place = line.place(result.camera.latitude, result.camera.longitude)
        work.totals[kind := outcome(result)] += 1
        placed.update(id(decision) for decision in decisions.on(result))
        if place:
            work.span_photos[place.index] += 1
            work.span_judged[place.index] += kind in ("findings", "nothing_found")
        work.sightings += [
            Sighting(
                (finding := item.finding).id,
                finding.entry,
                index,
                result.file,
                result.frame,
                finding.label,
                finding.score,
                round(finding.length),
                tuple(round(value) for value in finding.box.tolist()),
                item.verdict,
                tuple(result.flags),
                result.camera,
                place,
                finding.priority(max(result.width, result.height)),
            )
            for item in decisions.review(result)
            if not is_nothing(item.finding.label)  # a classifier's "clear" is no work
        ]
    work.sightings.sort(key=Sighting.rank)
    work.entries = _entries(work.sightings)
    work.decisions_elsewhere = len(decisions.all) - len(placed)
    return work


def _entries(ranked: list[Sighting]) -> list[Sighting]:
    """The inspector's word speaks for a tree, a yes before a no; else its best sighting does."""
    chosen: dict[str, Sighting] = {}
    for sighting in sorted(ranked, key=lambda s: (not s.verdict, s.verdict == "rejected")):
        first = chosen.setdefault(sighting.entry, sighting)
        first.count += first is not sighting
    return sorted(chosen.values(), key=Sighting.rank)
