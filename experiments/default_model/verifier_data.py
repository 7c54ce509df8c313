"""Labelled strips for the wire verifier, cut from edited reference photos."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree

from experiments.default_model.examples import Scene, edited, load_scene
from experiments.default_model.reference import BORDER, Reference
from spanwatch.classic_cv.geometry import normals
from spanwatch.classic_cv.wires.candidates import MIN_COLUMNS, candidate_tracks
from spanwatch.classic_cv.wires.strips import describe_strip
from spanwatch.classic_cv.wires.tracks import fit_track

NONE, VISIBLE, HIDDEN, IGNORED = 0, 1, 2, -1
_HIDDEN_REACH = 20  # columns past the last visible one in which a wire is known to go on
_STRIPS_A_SCENE = 30
# Large photos get more crops, and the few with roads and poles more still.
_SCENES = {"norway": 1.5, "ttpla": 6, "DJI": 1.5, "pldt": 0.6}

Strip = tuple[np.ndarray, np.ndarray]  # int8 columns; float16 (class, offset, log width)


def strips_of(reference: Reference, scenes: int, seed: int) -> list[Strip]:
    """Strips on candidate edges, and on the centre lines that a second look would use."""
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    original, strips = load_scene(reference), []
    for _ in range(round(scenes * _SCENES.get(reference.family, 1))):
        scene = edited(original, rng)
        index = KDTree(scene.centres[:, :2])
        tracks = candidate_tracks(scene.image)
        for i in rng.permutation(len(tracks))[:_STRIPS_A_SCENE]:
            track = tracks[i]
            labels = label_track(scene, index, track)
            if rng.random() < 0.55:
                track = _second_look(scene, track, labels, rng)
                if len(track) < MIN_COLUMNS:
                    continue
                labels = label_track(scene, index, track)
            columns = np.rint(describe_strip(scene.image, track) * 127).astype(np.int8)
            strips.append((columns, labels.astype(np.float16)))
    return strips


def label_track(scene: Scene, index: KDTree, track: np.ndarray) -> np.ndarray:
    """For each column: its class, the offset to the wire's centre and the wire's log width."""
    labels = np.zeros((len(track), 3))
    x, y = np.clip(np.rint(track), 0, np.array(scene.trees.shape[::-1]) - 1).astype(int).T
    labels[scene.unlabelled[y, x], 0] = IGNORED
    if len(scene.centres) < 12:
        return labels
    across = normals(track)[:, None]
    near = scene.centres[index.query(track, 12)[1]]
    delta = near[..., :2] - track[:, None]
    offset = (delta * across).sum(2)
    ahead = np.abs((delta * across[..., ::-1] * (1, -1)).sum(2))
    skew = np.abs((near[..., 2:4] * across).sum(2))
    outside = np.abs(offset) - near[..., 4] / 2
    to_frame = np.minimum(track, np.array(scene.trees.shape[::-1]) - track).min(1)[:, None]
    close = (ahead < np.where(to_frame < 3 * BORDER, 40, 10) + near[..., 4]) & (outside < 5)
    on_wire = (ahead < 4 + near[..., 4] / 2) & (outside < 2.5) & (skew < 0.17)
    labels[(close & (skew < 0.3)).any(1), 0] = IGNORED
    pick = np.arange(len(track)), np.where(on_wire, np.abs(offset) + 0.1 * ahead, 99).argmin(1)
    found = on_wire[pick]
    cx, cy = np.rint(near[pick][:, :2]).astype(int).T
    foliage, blocked = scene.foliage[cy, cx], scene.blocked[cy, cx]
    visible = found & (np.maximum(foliage, blocked) < 0.4)
    hidden = found & (foliage > 0.7)
    labels[visible, 0] = VISIBLE
    labels[found & (blocked > 0.85), 0] = NONE
    if visible.sum() >= MIN_COLUMNS:
        labels[hidden & maximum_filter1d(visible, 2 * _HIDDEN_REACH + 1), 0] = HIDDEN
    labels[:, 1], labels[:, 2] = offset[pick] * found, np.log(np.maximum(near[pick][:, 4], 1))
    return labels


def _second_look(
    scene: Scene, track: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The track moved to its wire's centre or, where there is none, to where one might be."""
    weights = (labels[:, 0] == VISIBLE).astype(float)
    shift = labels[:, 1] + rng.normal(0, 0.6)
    if weights.sum() < MIN_COLUMNS:
        weights, shift = np.ones(len(track)), np.full(len(track), rng.normal(0, 4))
    points = (track + shift[:, None] * normals(track))[weights > 0]
    return fit_track(points, np.ones(len(points)), *scene.trees.shape, rng.uniform(60, 260))
