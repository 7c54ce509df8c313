"""Train the tree detector's SVM from crowns or obstruction boxes. Wires need no labels."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.classic_cv.boxes import boxes_around, centres_and_sizes
from spanwatch.classic_cv.corridor import corridor_mask
from spanwatch.classic_cv.geometry import transformed
from spanwatch.classic_cv.wires.selection import TracedWire
from spanwatch.classifiers.adaptation import adapted
from spanwatch.detectors.extractor import Extractor
from spanwatch.detectors.ground import WINDOW, Ground
from spanwatch.detectors.trees import TreeDetector, find_wires
from spanwatch.detectors.wire_model import wire_verifier
from spanwatch.errors import SpanwatchError
from spanwatch.features.canvas import integral, pool
from spanwatch.labels.augment import random_motion, relight, warp
from spanwatch.labels.dataset import Dataset, Sample, Shape, filled
from spanwatch.labels.vocabulary import is_ignored, tree_classes
from spanwatch.model_file import Header, Model, named, read_model
from spanwatch.progress import in_threads
from spanwatch.recipes import Augment, Recipe
from spanwatch.results import TREE_KINDS
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.lessons import Lesson, fitted_extractor
from spanwatch.training.setup import Setup

_PICKS = 8  # regions of each kind from each variation of a photo
_ADAPT_SAMPLES = 1500
_CROWNS_OFF_WIRE = 0.15  # if more than this share touch no wire, every crown was labelled


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    """A shipped model supplies the wire verifier and the scoring of findings."""
    base = read_model("deep" if recipe.pyramid else "default")
    teacher = TreeTeacher(dataset, recipe, base, setup.seed)
    extractor = fitted_extractor(recipe, setup, teacher, len(dataset.samples), _PICKS)
    examples = teacher.examples(extractor, _PICKS)
    if len(np.unique(examples.labels)) < 2:
        raise SpanwatchError(
            "The labels give one class only: add photos in which wires run over trees, with the "
            "trees boxed, and photos in which wires run over other ground."
        )
    return Groundwork(examples, without_svm(base, extractor))


def without_svm(base: Model, extractor: Extractor) -> Model:
    header = Header(
        recipe=extractor.recipe,
        classes=list(TREE_KINDS),
        threshold=base.header.threshold,
        description=base.header.description,
    )
    kept = named("wires", base.part("wires")) | named("findings", base.part("findings"))
    return Model(header, kept | extractor.arrays())


def adapt(dataset: Dataset, base: TreeDetector, seed: int) -> Model:
    """`base`, corrected by these photos."""
    changes: dict[str, np.ndarray] = {}
    for part, (extractor, svm) in base.judges.items():
        recipe = extractor.recipe.model_copy(update={"augment": Augment(copies=2, scale=0.15)})
        examples = TreeTeacher(dataset, recipe, base.model, seed).examples(extractor, 3 * _PICKS)
        if not len(examples := examples.at_most(_ADAPT_SAMPLES, seed)):
            raise SpanwatchError(
                "No wire runs over labelled ground in these photos; review some that show wires."
            )
        changes |= named(part, adapted(svm, examples.features, examples.labels[:, None]).arrays())
    return base.model.updated(changes, training={"adapted_from": base.model.hash})


class TreeTeacher:
    """Cuts regions of crown and of other ground from each photo and its variations."""

    def __init__(self, dataset: Dataset, recipe: Recipe, base: Model, seed: int) -> None:
        self.samples, self.recipe, self.seed = dataset.samples, recipe, seed
        self.classes, verifier = tree_classes(dataset), wire_verifier(base.part("wires"))

        def survey(sample: Sample) -> tuple[list[TracedWire], np.ndarray, list[bool]]:
            pixels = sample.photo().pixels
            ground = Ground(
                pixels, wires := find_wires(pixels, recipe, verifier), Extractor(recipe)
            )
            size, crowns = ground.image.shape, self._shapes(sample)[0] if wires else []
            small = [wire.rescaled(ground.zoom) for wire in wires]
            near = corridor_mask(size, small, ground.window * ground.zoom / 4)
            apart = [not (filled([c], size, size[1] / sample.width) & near).any() for c in crowns]
            return wires, ground.regions() * ground.zoom, apart

        self.wires, self.regions, apart = zip(
            *in_threads("Finding wires", survey, self.samples), strict=True
        )
        # Someone who boxed only obstructions left the trees away from the wires unlabelled.
        self.every_crown = sum(map(sum, apart)) > _CROWNS_OFF_WIRE * sum(map(len, apart))

    def examples(self, extractor: Extractor, picks: int) -> Examples:
        def of_photo(index: int) -> Examples:
            return Examples.joined([lesson.examples(extractor) for lesson in self(index, picks)])

        return Examples.joined(in_threads("Describing photos", of_photo, range(len(self.samples))))

    def __call__(self, index: int, picks: int) -> list[Lesson]:
        sample, bounds = self.samples[index], self.recipe.augment
        ground = Ground(sample.photo().pixels, self.wires[index], Extractor(self.recipe))
        rng, size = np.random.default_rng([self.seed, index]), ground.image.shape[:2]
        layers = [filled(shapes, size, size[1] / sample.width) for shapes in self._shapes(sample)]
        masks, lessons = np.dstack(layers).astype(np.float32), []
        for copy in range(bounds.copies + 1):
            matrix = random_motion(size, bounds, rng) if copy else np.eye(2, 3)
            image = warp(ground.image, matrix, cv2.BORDER_REFLECT)
            image = relight(image, bounds, rng) if copy else image
            table = integral(warp(masks, matrix, cv2.BORDER_REFLECT))
            centres, sizes = centres_and_sizes(self.regions[index])
            centres = transformed(centres, matrix)
            on_wires = boxes_around(centres, sizes)[((centres > 0) & (centres < size[::-1])).all(1)]
            anywhere = boxes_around(rng.uniform(0, size[::-1], (600, 2)), WINDOW * max(size))
            boxes = np.concatenate([on_wires, anywhere])
            is_on_wire = np.arange(len(boxes)) < len(on_wires)
            labels = _region_labels(table, boxes, is_on_wire)
            kinds = (
                is_on_wire & (labels >= 0),
                ~is_on_wire & (labels == 1),
                ~is_on_wire & (labels == 0) & self.every_crown,
            )
            rows = np.concatenate([rng.permutation(np.flatnonzero(k))[:picks] for k in kinds])
            lessons.append(Lesson(image, boxes[rows], labels[rows], sample.site))
        return lessons

    def _shapes(self, sample: Sample) -> tuple[list[Shape], ...]:
        """Crowns, doubtful ground, and those crowns that are only boxed."""
        # An `adjacent` box holds both a crown and wire that is clear of it.
        doubtful = [s for s in sample.shapes if is_ignored(s) or s.label == "adjacent"]
        crowns = [
            s for s in sample.shapes if s.label in self.classes and s.has_area and s not in doubtful
        ]
        return crowns, doubtful, [s for s in crowns if s.kind == "box"]


def _region_labels(table: np.ndarray, boxes: np.ndarray, on_wire: np.ndarray) -> np.ndarray:
    """1 where a box's middle is crown, 0 where it holds none, and -1 in doubt."""
    centres, sizes = centres_and_sizes(boxes)
    crown, unsure, boxed = pool(table, boxes_around(centres, 0.4 * sizes)).T
    unsure = np.maximum(unsure, boxed * ~on_wire)  # a box's corners need not be crown
    return np.select([unsure > 0.05, crown > 0.9, crown < 0.02], [-1, 1, 0], -1)
