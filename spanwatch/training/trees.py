"""Train the tree detector's SVM from crowns or obstruction boxes. Wires need no labels."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, centres_and_sizes
from spanwatch.classic_cv.corridor import corridor_mask
from spanwatch.classic_cv.geometry import Wire
from spanwatch.classifiers.adaptation import adapted
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.detectors.ground import Ground
from spanwatch.detectors.trees import find_wires
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.errors import SpanwatchError
from spanwatch.features.canvas import integral, pool
from spanwatch.labels.augment import random_motion, relight, warp
from spanwatch.labels.dataset import Dataset, Sample, filled
from spanwatch.labels.vocabulary import is_ignored, tree_classes
from spanwatch.model_file import Header, Model, named, read_model
from spanwatch.progress import in_threads
from spanwatch.recipes import Augment, Recipe
from spanwatch.results import TREE_KINDS
from spanwatch.training.examples import Examples, fit_svm

_PICKS = 8  # regions of each kind from each variation of a photo
_ADAPT_SAMPLES = 1500
_CROWNS_OFF_WIRE = 0.15  # if more than this share touch no wire, every crown was labelled


def train(dataset: Dataset, recipe: Recipe, seed: int) -> Model:
    """The shipped model supplies the wire verifier and the scoring of findings."""
    return tree_model(svm_examples(dataset, recipe, seed), recipe, read_model("default"), seed)


def svm_examples(dataset: Dataset, recipe: Recipe, seed: int) -> Examples:
    examples = tree_examples(dataset, recipe, read_model("default"), seed)
    if len(np.unique(examples.labels)) < 2:
        raise SpanwatchError(
            "The labels give one class only: add photos in which wires run over trees, with the "
            "trees boxed, and photos in which wires run over other ground."
        )
    return examples


def adapt(dataset: Dataset, base: Model, seed: int) -> Model:
    """`base`, corrected by these photos."""
    recipe = base.header.recipe.model_copy(update={"augment": Augment(copies=2, scale=0.15)})
    examples = tree_examples(dataset, recipe, base, seed, 3 * _PICKS).at_most(_ADAPT_SAMPLES, seed)
    if not len(examples):
        raise SpanwatchError(
            "No wire runs over labelled ground in these photos; review some that show wires."
        )
    svm = adapted(KernelExpansion(**base.part("svm")), examples.features, examples.labels[:, None])
    return base.updated(named("svm", svm.arrays()), training={"adapted_from": base.hash})


def tree_model(examples: Examples, recipe: Recipe, base: Model, seed: int) -> Model:
    svm, summary = fit_svm(examples, recipe.svm, seed)
    header = Header(
        recipe=recipe,
        classes=list(TREE_KINDS),
        threshold=base.header.threshold,
        description=base.header.description,
        training={"svm": summary},
    )
    return Model(header, base.arrays | named("svm", svm.arrays()))


def tree_examples(
    dataset: Dataset, recipe: Recipe, base: Model, seed: int, picks: int = _PICKS
) -> Examples:
    verifier, classes = wire_verifier(base.part("wires")), tree_classes(dataset)

    def of_photo(index: int) -> tuple[Examples, Examples, list[bool]]:
        sample, rng = dataset.samples[index], np.random.default_rng([seed, index])
        photo = sample.photo()
        wires = find_wires(photo.pixels, recipe, verifier)
        return _photo_examples(sample, Ground(photo.pixels, wires, recipe), classes, picks, rng)

    sure, elsewhere, touching = zip(
        *in_threads("Describing photos", of_photo, range(len(dataset.samples))), strict=True
    )
    # Someone who boxed only obstructions left the trees away from the wires unlabelled.
    off_wire = [not touches for photo in touching for touches in photo]
    every_crown = sum(off_wire) > _CROWNS_OFF_WIRE * len(off_wire)
    return Examples.joined(sure + elsewhere if every_crown else sure)


def _photo_examples(
    sample: Sample, ground: Ground, classes: set[str], picks: int, rng: np.random.Generator
) -> tuple[Examples, Examples, list[bool]]:
    """Regions on wires or in crowns; treeless regions elsewhere; which crowns touch a wire."""
    recipe, size = ground.recipe.model_copy(update={"preprocess": []}), ground.image.shape[:2]
    scale, window = size[1] / sample.width, ground.window * ground.zoom
    # An `adjacent` box holds both a crown and wire that is clear of it.
    doubtful = [s for s in sample.shapes if is_ignored(s) or s.label == "adjacent"]
    crowns = [s for s in sample.shapes if s.label in classes and s.has_area and s not in doubtful]
    boxed = [s for s in crowns if s.kind == "box"]
    layers = [filled(shapes, size, scale) for shapes in (crowns, doubtful, boxed)]
    masks, along = np.dstack(layers).astype(np.float32), ground.regions() * ground.zoom
    sure, elsewhere = list[Examples](), list[Examples]()
    for copy in range(recipe.augment.copies + 1):
        matrix = random_motion(size, recipe.augment, rng) if copy else np.eye(2, 3)
        image = warp(ground.image, matrix, cv2.BORDER_REFLECT)
        varied = Ground(relight(image, recipe.augment, rng) if copy else image, [], recipe)
        table = integral(warp(masks, matrix, cv2.BORDER_REFLECT))
        centres, sizes = centres_and_sizes(along)
        centres = centres @ matrix[:, :2].T + matrix[:, 2]
        on_wires = boxes_around(centres, sizes)[((centres > 0) & (centres < size[::-1])).all(1)]
        anywhere = boxes_around(rng.uniform(0, size[::-1], (600, 2)), window)
        for boxes, wanted, into in (
            (on_wires, (0, 1), sure),
            (anywhere, (1,), sure),
            (anywhere, (0,), elsewhere),
        ):
            labels = _region_labels(table, boxes, boxes is on_wires)
            rows = rng.permutation(np.flatnonzero(np.isin(labels, wanted)))[:picks]
            into.append(Examples.of_site(varied.describe(boxes[rows]), labels[rows], sample.site))
    near_wire = _near(ground.wires, ground.zoom, size, window / 4)
    touching = [bool((filled([crown], size, scale) & near_wire).any()) for crown in crowns]
    return Examples.joined(sure), Examples.joined(elsewhere), touching if ground.wires else []


def _near(wires: Sequence[Wire], zoom: float, size: tuple[int, ...], margin: float) -> np.ndarray:
    return corridor_mask(size, [wire.rescaled(zoom) for wire in wires], margin)


def _region_labels(table: np.ndarray, boxes: np.ndarray, on_wire: bool) -> np.ndarray:
    """1 where a box's middle is crown, 0 where it holds none, and -1 in doubt."""
    centres, sizes = centres_and_sizes(boxes)
    crown, unsure, boxed = pool(table, boxes_around(centres, 0.4 * sizes)).T
    if not on_wire:  # a box's corners need not be crown
        unsure = np.maximum(unsure, boxed)
    return np.select([unsure > 0.05, crown > 0.9, crown < 0.02], [-1, 1, 0], -1)
