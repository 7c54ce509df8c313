"""An inspector's decisions: kept apart from the results, and laid over whichever are current."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from spanwatch.classic_cv.boxes import iou
from spanwatch.errors import SpanwatchError
from spanwatch.files import write_file
from spanwatch.results import Finding, Result

DECISIONS_VERSION = 1
_SAME_FINDING = 0.3  # IoU
Verdict = Literal["confirmed", "rejected", "added", "checked"]


class Decision(BaseModel):
    """On one finding or, as "checked", on a photo: nothing in it was missed."""

    model_config = ConfigDict(allow_inf_nan=False)

    id: str
    verdict: Verdict
    decided: str
    file: str
    digest: str
    frame: int | None
    taken: str | None
    found_as: str = ""
    label: str = ""
    score: float = 1.0
    box: tuple[float, float, float, float] = (0, 0, 0, 0)
    stretches: list[list[tuple[float, float]]] = []

    def finding(self) -> Finding:
        stretches = [np.array(stretch) for stretch in self.stretches]
        return Finding(self.label, self.score, np.array(self.box), stretches, self.id, self.id)


@dataclass(frozen=True)
class Reviewed:
    """A finding as the inspector left it. `detected` is the current model's own, if it has one."""

    finding: Finding
    decision: Decision | None
    detected: Finding | None

    @property
    def verdict(self) -> str:
        return self.decision.verdict if self.decision else ""


class Decisions:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._index(_read(path) if path.exists() else [])

    def _index(self, decisions: list[Decision]) -> None:
        by_photo: dict[tuple[object, ...], list[Decision]] = defaultdict(list)
        for decision in decisions:
            for key in _photo_keys(decision.file, decision.digest, decision.frame, decision.taken):
                by_photo[key].append(decision)
        self.all, self._by_photo = decisions, by_photo

    def change(self, old: Decision | None, new: Decision | None) -> None:
        """Replace, add or withdraw a decision. It is on the disk when this returns."""
        decisions = [d for d in self.all if d is not old] + ([new] if new else [])
        lines = ",\n".join(decision.model_dump_json() for decision in decisions)
        write_file(self._path, f'{{"version": {DECISIONS_VERSION}, "decisions": [\n{lines}\n]}}\n')
        self._index(decisions)

    def on(self, result: Result) -> list[Decision]:
        keys = _photo_keys(result.file, result.digest, result.frame, result.camera.time)
        return list({id(d): d for key in keys for d in self._by_photo.get(key, ())}.values())

    def checked(self, result: Result) -> Decision | None:
        return next((d for d in self.on(result) if d.verdict == "checked"), None)

    def review(self, result: Result) -> list[Reviewed]:
        """The photo's findings with their decisions, then the decisions that match none."""
        decisions = [d for d in self.on(result) if d.verdict != "checked"]
        matched: dict[int, Decision] = {}
        if decisions and result.findings:
            overlap = iou(
                np.array([f.box for f in result.findings]), np.array([d.box for d in decisions])
            )
            # Rejecting a crossing says nothing of a covering later found in the same place.
            overlap *= [
                [f.label in (d.found_as, d.label) for d in decisions] for f in result.findings
            ]
            while overlap.max() >= _SAME_FINDING:
                i, j = np.unravel_index(overlap.argmax(), overlap.shape)
                matched[int(i)], overlap[i], overlap[:, j] = decisions[j], 0, 0
        return [
            Reviewed(replace(f, label=matched[i].label) if i in matched else f, matched.get(i), f)
            for i, f in enumerate(result.findings)
        ] + [Reviewed(d.finding(), d, None) for d in decisions if d not in matched.values()]


def _photo_keys(
    file: str, digest: str, frame: int | None, taken: str | None
) -> list[tuple[object, ...]]:
    """A photo is the same if its content is or, once geotagged or edited, its name and time."""
    return [(digest, frame), *([(file, taken, frame)] if taken else [])]


def _read(path: Path) -> list[Decision]:
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > DECISIONS_VERSION:
            raise SpanwatchError(f"{path} comes from a newer spanwatch; upgrade to use it.")
        return TypeAdapter(list[Decision]).validate_python(content["decisions"])
    except (ValueError, KeyError, TypeError):
        raise SpanwatchError(
            f"{path} is damaged and was left as it is; repair it, or move it away to start afresh."
        ) from None
