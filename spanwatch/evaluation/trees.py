"""Score tree findings by the length of wire that they get right, and coverings as events."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from spanwatch.classic_cv.boxes import bounding_box, contains
from spanwatch.classic_cv.geometry import resampled
from spanwatch.detectors.stretches import stretches_inside
from spanwatch.evaluation import curves
from spanwatch.evaluation.boxes import score_boxes
from spanwatch.evaluation.curves import Ranking
from spanwatch.evaluation.scored import Scored
from spanwatch.labels.dataset import Sample, filled
from spanwatch.labels.vocabulary import is_ignored, is_tree, is_wire
from spanwatch.results import Finding, JudgedWire, Result

_STEP = 4.0  # px between the points of wire that are judged
_RIM = 0.02  # of the diagonal; outlines of crowns are no more exact than this
_REACH = 0.01  # of the diagonal; how near a stretch must pass a point to claim it
_MASK_SIDE = 600


def score_trees(
    samples: Sequence[Sample],
    results: Sequence[Result],
    uncut: Sequence[Result],
    classes: set[str],
    threshold: float,
) -> Scored:
    """`results` are what a user gets at `threshold`; `uncut` hold every finding, for the curves."""
    classes = classes - {"adjacent"}
    truth = [
        [
            replace(s, label="tree") if s.label in classes else s
            for s in sample.shapes
            if s.has_area and (s.label in classes or is_ignored(s))
        ]
        for sample in samples
    ]
    found = [[replace(f, label="tree") for f in _on_wire(result, classes)] for result in uncut]
    boxed = score_boxes(truth, found, threshold)
    judged = [_judge_wires(*pair, classes) for pair in zip(samples, results, strict=True)]
    photos, over, clear, claimed, _ = _columns(judged)
    hits, false, wanted = (
        np.bincount(photos, part, len(samples)) for part in (over * claimed, clear * claimed, over)
    )
    if not wanted.any():  # no wires are known, so only the boxes can be scored
        return replace(boxed, metrics=boxed.metrics | {"by_length": None, "covering": None})
    # Wires that carry a chance at every point need no findings for the curve.
    ranking = _ranking(
        [
            rows if result is whole or _chances(result) else _judge_wires(sample, whole, classes)
            for rows, sample, result, whole in zip(judged, samples, results, uncut, strict=True)
        ],
        wanted,
    )
    has_tree = (wanted > 0) | [
        any(s.kind == "box" and s.label == "tree" for s in shapes) for shapes in truth
    ]
    # A photo whose wires cross only rims and unsure ground could be called either way.
    is_judged = has_tree | (np.bincount(photos, over + clear == 0, len(samples)) == 0)
    flagged = np.array([bool(_on_wire(result, classes)) for result in results])
    by_length = curves.precision_recall(hits.sum(), false.sum(), wanted.sum())
    coverings = np.sum(
        [_count_coverings(*pair) for pair in zip(samples, results, strict=True)], axis=0
    )
    metrics = boxed.metrics | curves.photo_rates(has_tree[is_judged], flagged[is_judged])
    metrics["by_length"] = {"ap": curves.average_precision([ranking]), **by_length}
    metrics["covering"] = curves.precision_recall(*coverings) | {
        "labelled": int(coverings[2]),
        "false": int(coverings[1]),
    }
    return Scored(metrics, "AP by wire length", {"tree": ranking}, wanted - hits + false)


def _columns(judged: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Each row's photo, then the columns of `_judge_wires`."""
    photos = np.repeat(np.arange(len(judged)), [len(rows) for rows in judged])
    return photos, *np.concatenate(judged).T


def _ranking(judged: list[np.ndarray], wanted: np.ndarray) -> Ranking:
    photos, over, clear, _, scores = _columns(judged)
    ranked = scores > 0
    return Ranking.of(scores[ranked], photos[ranked], over[ranked], clear[ranked], wanted)


def _chances(result: Result) -> list[np.ndarray]:
    return [wire.crown for wire in result.wires if isinstance(wire, JudgedWire)]


def _on_wire(result: Result, classes: set[str]) -> list[Finding]:
    return [
        f
        for f in result.findings
        if f.label != "adjacent" and (is_tree(f.label) or f.label in classes)
    ]


def _judge_wires(sample: Sample, result: Result, classes: set[str]) -> np.ndarray:
    """A row a point of wire: length over a crown, length clear of one, claimed or not, score.

    The wires are the labelled ones or, in a photo with none, those in the result.
    """
    lines = [
        (np.vstack([s.points, s.points[:1]]), 0.5) if s.kind == "polygon" else (s.points, 1.0)
        for s in sample.shapes
        if is_wire(s.label) and s.kind in ("line", "polygon") and len(s.points) > 1
    ] or [(wire.points, 1.0) for wire in result.wires]
    if not lines:
        return np.empty((0, 4))
    dense = [resampled(line, _STEP) for line, _ in lines]
    points = np.concatenate(dense)
    lengths = np.repeat([_STEP * share for _, share in lines], [len(line) for line in dense])
    over, clear = _ground_under(points, sample, classes)
    reach, tree = 6 + _REACH * np.hypot(sample.width, sample.height), KDTree(points)
    claimed, scores, stray = np.zeros(len(points)), np.zeros(len(points)), []
    for finding in _on_wire(result, classes):
        for stretch in finding.stretches or stretches_inside(finding.box, result.wires):
            along = resampled(stretch, _STEP)
            near = KDTree(along).query(points, distance_upper_bound=reach)[0] < reach
            claimed[near], scores[near] = 1, np.maximum(scores[near], finding.score)
            stray.append([0, _STEP * (tree.query(along)[0] > reach).sum(), 1, finding.score])
        if not finding.stretches and not result.wires:  # a bare box from another tool
            near = contains(finding.box[None], points)[0]
            claimed[near], scores[near] = 1, np.maximum(scores[near], finding.score)
    if chances := _chances(result):
        crown = np.concatenate(chances)
        distance, nearest = KDTree(crown[:, :2]).query(points)
        scores = crown[nearest, 2] * (distance < reach)
    rows = np.column_stack([over * lengths, clear * lengths, claimed, scores])
    return np.vstack([rows, *(row for row in stray if row[1])])


def _ground_under(
    points: np.ndarray, sample: Sample, classes: set[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each point is well inside a crown, and whether it is well clear of any."""
    scale = _MASK_SIDE / max(sample.width, sample.height)
    size = (int(sample.height * scale) + 1, int(sample.width * scale) + 1)
    crown = filled((s for s in sample.shapes if s.label in classes and not s.crowd), size, scale)
    unsure = filled(
        (s for s in sample.shapes if is_ignored(s) or s.label == "adjacent"), size, scale
    )
    x, y = np.clip(points * scale, 0, np.array(size[::-1]) - 1).astype(int).T
    inside, outside = (
        cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)[y, x] > _RIM * np.hypot(*size)
        for mask in (crown, ~(crown | unsure))
    )
    return inside & ~unsure[y, x], outside


def _count_coverings(sample: Sample, result: Result) -> tuple[int, int, int]:
    """(found, false, labelled). A finding must lie mostly in a labelled covering, and only once."""
    margin = 2 * _REACH * np.hypot(sample.width, sample.height)
    areas = np.reshape(
        [bounding_box(s.points, margin) for s in sample.shapes if s.label == "covering"], (-1, 4)
    )
    findings, found = [f for f in result.findings if f.label == "covering"], set[int]()
    for finding in findings:
        lines = finding.stretches or [finding.box.reshape(2, 2)]
        points = np.concatenate([resampled(line, _STEP) for line in lines])
        found.update(np.flatnonzero(contains(areas, points).mean(1) >= 0.5)[:1].tolist())
    return len(found), len(findings) - len(found), len(areas)
