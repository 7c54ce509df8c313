"""Apply an inspector's key presses to a flight's decisions."""

from __future__ import annotations

import json
import threading
import uuid
from datetime import datetime
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from spanwatch.classic_cv.boxes import bounding_box, clipped
from spanwatch.detectors.stretches import stretches_inside
from spanwatch.errors import SpanwatchError
from spanwatch.progress import say
from spanwatch.report.page import photo_view
from spanwatch.report.publish import publish
from spanwatch.results import Finding, Json, Result, finding_to_json
from spanwatch.survey.decisions import Decision, Decisions, Verdict
from spanwatch.survey.folder import FlightFolder

_PUBLISH_AFTER = 0.5  # seconds without a decision; rewriting a large flight's exports takes a few


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    action: Literal["confirm", "reject", "add", "check", "undo"]
    photo: str
    finding: str | None = None
    label: str | None = None
    box: tuple[float, float, float, float] | None = None


class Review:
    """A decision is saved before `apply` returns; the exports follow a moment later."""

    def __init__(self, folder: FlightFolder) -> None:
        self.folder, self.classes = folder, folder.run().classes
        self.decisions = Decisions(folder.decisions_file)
        self._offsets: dict[str, int] = {}
        with folder.results_file.open("rb") as file:
            for result in folder.results():
                self._offsets[result.key] = file.tell()
                file.readline()
        self._deciding, self._publishing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None
        self._is_stale = True

    def apply(self, action: Action) -> Json:
        """The photo as the page should now show it. Raises ValueError if the action is unsound."""
        if action.photo not in self._offsets or action.label not in (None, *self.classes):
            raise ValueError("There is no such photo or kind of finding; reload the page.")
        with self._deciding, self.folder.results_file.open("rb") as file:
            file.seek(self._offsets[action.photo])
            result = Result.from_json(json.loads(file.readline()))
            self.decisions.change(*self._change(result, action))
            self._is_stale = True
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_PUBLISH_AFTER, self.publish)
            self._timer.start()
            return photo_view(result, self.decisions, self.folder)

    def publish(self) -> None:
        with self._publishing:
            if self._is_stale:
                self._is_stale = False
                try:
                    publish(self.folder, self.decisions)
                except SpanwatchError as error:  # most often the CSV is open in Excel
                    self._is_stale = True
                    say(f"{error} The decisions themselves are saved.")

    def _change(self, result: Result, action: Action) -> tuple[Decision | None, Decision | None]:
        if result.status == "unreadable":
            raise ValueError("An unreadable photo cannot be reviewed.")
        if action.action == "add":
            return None, _decision(result, "added", _drawn(result, action))
        if action.finding is None and action.action in ("check", "undo"):
            mark = _decision(result, "checked") if action.action == "check" else None
            return self.decisions.checked(result), mark
        item = next(
            (i for i in self.decisions.review(result) if i.finding.id == action.finding), None
        )
        if item is None or action.action == "check":
            raise ValueError("There is no such finding; reload the page.")
        if action.action == "undo":
            return item.decision, None
        kept: Verdict = "added" if item.verdict == "added" else "confirmed"
        decision = _decision(
            result, "rejected" if action.action == "reject" else kept, item.finding
        )
        decision.label = action.label or decision.label
        if item.detected:
            decision.found_as = item.detected.label
        elif item.decision:
            decision.found_as = item.decision.found_as
        return item.decision, decision


def _drawn(result: Result, action: Action) -> Finding:
    if action.box is None or action.label is None:
        raise ValueError("A drawn finding needs a box and a kind.")
    box = clipped(bounding_box(np.reshape(action.box, (2, 2))), result.width, result.height)
    if (box[2:] - box[:2]).min() < 2:
        raise ValueError("The box is empty; draw it larger.")
    return Finding(
        action.label, 1.0, box, stretches_inside(box, result.wires), uuid.uuid4().hex[:16]
    )


def _decision(result: Result, verdict: Verdict, finding: Finding | None = None) -> Decision:
    about = (
        finding_to_json(finding) | {"found_as": finding.label} if finding else {"id": result.key}
    )
    return Decision(
        verdict=verdict,
        decided=datetime.now().astimezone().isoformat(timespec="seconds"),
        file=result.file,
        digest=result.digest,
        frame=result.frame,
        taken=result.camera.time,
        **about,
    )
