"""Fit the small scorers that follow the network and the SVM, on their out-of-fold outputs."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve

from experiments.default_model.examples import Scene, edited, load_scene
from experiments.default_model.reference import FOLDS, Reference
from experiments.default_model.verifier_data import HIDDEN, IGNORED, NONE, label_track
from spanwatch.classic_cv.wires.evidence import describe_pieces
from spanwatch.classic_cv.wires.selection import traced_wires, wire_pieces
from spanwatch.classic_cv.wires.tracing import trace_centre_lines
from spanwatch.classifiers.expansion import logistic
from spanwatch.detectors.stretches import crown_stretches, hidden_stretches, woodedness
from spanwatch.detectors.trees import TreeDetector
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.model_file import Model, parse_model

_VARIATIONS = 7
_FALSE_ALARMS = 0.08
_RIM = 0.02  # of the diagonal; crown outlines are no more exact than this

Case = tuple[np.ndarray, bool, float]  # evidence, whether it was right, weight


@dataclass
class Cases:
    evidence: np.ndarray
    right: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, cases: list[Case]) -> Cases:
        evidence, right, weights = map(np.array, zip(*cases, strict=True))
        return cls(evidence, right, weights / weights.mean())

    def fit(self, strength: float) -> np.ndarray:
        """Coefficients for `logistic`."""
        mean, spread = self.evidence.mean(0), self.evidence.std(0) + 1e-6
        model = LogisticRegression(C=strength, max_iter=1000)
        model.fit((self.evidence - mean) / spread, self.right, self.weights)
        slopes = model.coef_[0] / spread
        return np.append(slopes, model.intercept_[0] - slopes @ mean)

    def f1_at(self, scores: np.ndarray, thresholds: np.ndarray, beta: float = 1) -> np.ndarray:
        precision, recall, cuts = precision_recall_curve(
            self.right, scores, sample_weight=self.weights
        )
        f = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-9)
        return f[np.searchsorted(cuts, thresholds)]


def wire_cases(reference: Reference, model: Model, seed: int) -> list[Case]:
    """Traced pieces, and whether each lies on a labelled wire."""
    verify, cases = wire_verifier(model.part("wires")).columns, []
    for scene, weight in _scenes(reference, seed):
        index = KDTree(scene.centres[:, :2])
        if pieces := wire_pieces(trace_centre_lines(scene.image, verify)):
            for piece, row in zip(pieces, describe_pieces(pieces, scene.image.shape), strict=True):
                labels = label_track(scene, index, piece.points)[:, 0]
                if (labels == IGNORED).mean() < 0.5:
                    right = (labels > NONE).sum() > (labels == NONE).sum()
                    cases.append((row, right, weight * len(labels) ** 0.5))
    return cases


def finding_cases(reference: Reference, model: Model, seed: int) -> dict[str, list[Case]]:
    """Stretches of "crossing" and of "covering", judged by the labels."""
    detector, cases = _detector(model.content), defaultdict[str, list[Case]](list)
    for scene, weight in _scenes(reference, seed):
        if not (wires := traced_wires(scene.image, detector.verifier)):
            continue
        index, truth = KDTree(scene.centres[:, :2]), _crown_truth(scene)
        leafy = cv2.blur(scene.trees.astype(np.float32), (max(truth.shape) // 5,) * 2)
        crowns = detector.crowns(scene.image, wires)[1]
        wooded = woodedness(crowns)
        for wire, crown in zip(wires, crowns, strict=True):
            labels = label_track(scene, index, wire.points)[:, 0]
            for stretch in hidden_stretches(0, wire, crown, wooded):
                if (labels[stretch.span] != IGNORED).mean() > 0.3:
                    right = (labels[stretch.span] == HIDDEN).mean() > 0.3
                    x, y = np.rint(stretch.points.mean(0)).astype(int)
                    # A lone patch of leaves on bare ground is an artefact of pasting.
                    if not right or leafy[y, x] > 0.5:
                        cases["covering"].append((stretch.evidence, right, weight))
            x, y = np.rint(wire.points).astype(int).T
            over = np.where(labels == NONE, 0, truth[y, x])
            for stretch in crown_stretches(0, wire, wire.points, crown, max(truth.shape), wooded):
                if len(judged := over[stretch.span][over[stretch.span] >= 0]):
                    cases["crossing"].append((stretch.evidence, judged.mean() > 0.3, weight))
    return cases


def fit_wires(cases: list[Case]) -> dict[str, np.ndarray]:
    """A false wire raises false findings, so the threshold favours precision."""
    pieces, thresholds = Cases.of(cases), np.arange(0.3, 0.91, 0.05)
    whole = pieces.fit(0.1)
    merit = pieces.f1_at(logistic(whole, pieces.evidence), thresholds, beta=0.7)
    return {"whole": whole, "threshold": thresholds[merit.argmax()]}


def fit_findings(cases: dict[str, list[Case]]) -> dict[str, np.ndarray]:
    return {kind: Cases.of(cases[kind]).fit(1.0) for kind in ("crossing", "covering")}


def worst_false_alarm(reference: Reference, model: Model, seed: int) -> float | None:
    """The highest score in a photo whose wires are all clear of trees; None for other photos."""
    scene, detector = load_scene(reference), _detector(model.content)
    if not len(scene.centres):
        return None
    outlines = reference.outlines()
    y, x = (np.argwhere(outlines) * len(scene.image) // len(outlines)).T
    if _crown_truth(scene)[y, np.minimum(x, scene.image.shape[1] - 1)].any():
        return None
    detector.margin = 0
    return max((finding.score for finding in detector.detect(scene.image, 0).findings), default=0)


def default_threshold(false_alarms: list[float]) -> float:
    """The lowest step from even odds up at which few enough treeless photos raise an alarm."""
    steps = np.arange(10, 20) / 20
    rates = (np.array(false_alarms)[:, None] >= steps).mean(0)
    return float(steps[np.argmax(rates <= _FALSE_ALARMS)])


@lru_cache(FOLDS)
def _detector(content: bytes) -> TreeDetector:
    return TreeDetector(parse_model(content, "A fold's model"))


def _scenes(reference: Reference, seed: int) -> list[tuple[Scene, float]]:
    """The photo as it is, which counts most; then relit, with pasted foliage or drawn wires."""
    cv2.setNumThreads(1)
    rng, scene = np.random.default_rng([seed, 1]), load_scene(reference)
    varied = [(edited(scene, rng, drawn=i % 2 == 1), 1.0) for i in range(_VARIATIONS)]
    return [(scene, 3.0), *varied]


def _crown_truth(scene: Scene) -> np.ndarray:
    """1 well inside a crown, 0 well clear of any, else -1."""
    rim = _RIM * np.hypot(*scene.trees.shape)
    inside, outside = (
        cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3) > rim
        for mask in (scene.trees, ~(scene.trees | scene.unsure))
    )
    return np.select([inside & ~scene.unsure, outside], [1, 0], -1)
