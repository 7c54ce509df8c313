"""What a detector says about one photo, and its form in results.jsonl."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.camera import Camera
from spanwatch.classic_cv.geometry import Wire, arc_lengths
from spanwatch.errors import SpanwatchError

RESULTS_VERSION = 1
TREE_KINDS = ("covering", "crossing", "adjacent")  # most urgent first
Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class JudgedWire(Wire):
    """A wire with rows of (x, y, chance of a crown there) along it. Not kept in results.jsonl."""

    crown: np.ndarray


@dataclass(eq=False)
class Finding:
    """One thing found. `stretches` are the affected pieces of wire, each (N, 2)."""

    label: str
    score: float
    box: np.ndarray
    stretches: list[np.ndarray] = field(default_factory=list)
    id: str = ""
    entry: str = ""  # the id of the first finding of the same tree in the flight
    scores: dict[str, float] | None = None  # of every class, from a whole-photo classifier

    @property
    def length(self) -> float:
        """Pixels of wire affected."""
        return float(sum(arc_lengths(stretch)[-1] for stretch in self.stretches))

    def priority(self, side: int) -> tuple[int, float, float]:
        """Sorts the most urgent first: by kind, crossings then by length, the others by score."""
        kind = TREE_KINDS.index(self.label) if self.label in TREE_KINDS else len(TREE_KINDS)
        return kind, -self.length / side if self.label == "crossing" else 0.0, -self.score


@dataclass(eq=False)
class Result:
    """One photo or video frame, in pixels of the upright original.

    `status` is "ok", "no_wires" or "unreadable" (see `error`). `flags` name reasons not to trust
    it: "blurred", "dark", "overexposed", "oblique" and "grey".
    """

    file: str
    width: int = 0
    height: int = 0
    status: str = "ok"
    wires: list[Wire] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    camera: Camera = field(default_factory=Camera)
    frame: int | None = None
    seconds: float | None = None  # into the video
    model: str = ""
    digest: str = ""
    error: str | None = None
    pixels: np.ndarray | None = field(default=None, repr=False)

    @property
    def key(self) -> str:
        """Names the picture by its file, content and frame; safe as a file name."""
        return _short_hash(self.file, self.digest, self.frame)

    def name_findings(self) -> None:
        """Give each finding an id that is the same whenever it is found again."""
        for finding in self.findings:
            finding.id = _short_hash(self.key, finding.label, np.rint(finding.box).tolist())
            finding.entry = finding.id

    def plot(self) -> np.ndarray:
        """The photo at working size with wires and findings drawn, as RGB uint8."""
        from spanwatch.drawing import draw_overlay

        if self.pixels is None:
            raise SpanwatchError("Only a result that came from detector.detect() holds its photo.")
        return draw_overlay(self.pixels, self.width, self.wires, self.findings)

    def to_json(self) -> Json:
        camera = asdict(self.camera)
        position = {key: camera.pop(key) for key in ("latitude", "longitude")}
        return {
            "version": RESULTS_VERSION,
            **{key: getattr(self, key) for key in _PLAIN_KEYS},
            **({"error": self.error} if self.error else {}),
            "time": camera.pop("time"),
            "position": None if position["latitude"] is None else position,
            "camera": camera,
            "wires": [
                {
                    "points": _pixels(w.points),
                    "width": round(w.width, 1),
                    "score": round(w.score, 4),
                }
                for w in self.wires
            ],
            "findings": [finding_to_json(finding) for finding in self.findings],
        }

    @classmethod
    def from_json(cls, row: Json) -> Result:
        if row.get("version", RESULTS_VERSION) > RESULTS_VERSION:
            raise SpanwatchError("These results come from a newer spanwatch; upgrade to read them.")
        known = {k: v for k, v in (row.get("camera") or {}).items() if hasattr(Camera, k)}
        position = {k: (row.get("position") or {}).get(k) for k in ("latitude", "longitude")}
        return cls(
            **{key: row[key] for key in (*_PLAIN_KEYS, "error") if key in row},
            camera=Camera(row.get("time"), **position, **known),
            wires=[
                Wire(np.array(wire["points"], float), wire["width"], wire.get("score", 1.0))
                for wire in row.get("wires") or []
            ],
            findings=[finding_from_json(finding) for finding in row.get("findings") or []],
        )


_PLAIN_KEYS = ("file", "width", "height", "frame", "seconds", "model", "digest", "status", "flags")


def finding_to_json(finding: Finding) -> Json:
    return {
        "id": finding.id,
        "entry": finding.entry,
        "label": finding.label,
        "score": round(finding.score, 4),
        "box": _pixels(finding.box),
        "stretches": [_pixels(stretch) for stretch in finding.stretches],
        **({"scores": finding.scores} if finding.scores else {}),
    }


def finding_from_json(row: Json) -> Finding:
    stretches = [np.array(stretch, float) for stretch in row.get("stretches") or []]
    box, name = np.array(row["box"], float).reshape(4), row.get("id", "")
    return Finding(
        row["label"],
        float(row["score"]),
        box,
        stretches,
        name,
        row.get("entry") or name,
        row.get("scores"),
    )


def read_results(path: Path) -> Iterator[Result]:
    """The results in a results.jsonl, one at a time."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield Result.from_json(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise SpanwatchError(
                    f"Line {number} of {path} is not a result ({error!r}); run detect again."
                ) from None


def _pixels(values: np.ndarray) -> list[Any]:
    return np.round(np.asarray(values, float), 1).tolist()


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
