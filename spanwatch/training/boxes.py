"""Train the box detector, a stage at a time. Each stage learns from the one before."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from spanwatch.classic_cv import boxes as geometry
from spanwatch.classic_cv.proposals import sliding_windows, window_sizes
from spanwatch.classic_cv.towers import colour_counts
from spanwatch.classifiers.expansion import KernelExpansion
from spanwatch.classifiers.ridge import fit_kernel_ridge
from spanwatch.detectors.base import prepared
from spanwatch.detectors.boxes import View
from spanwatch.errors import SpanwatchError
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import Dataset, Sample, Shape, filled
from spanwatch.labels.vocabulary import is_ignored, object_classes
from spanwatch.model_file import Header, Model, named
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, fit_svm, with_found_values

Outcome = TypeVar("Outcome")
_HIT, _MISS = 0.55, 0.4  # IoU; boxes in between teach nothing
_FOLDS = 3
_KEPT_IMAGES = 1000  # about 1 MB each
_MAX_ROWS = 60_000  # that a helper stage learns from, so memory does not grow with the data


@dataclass(eq=False)
class _Variation:
    """One photo or augmented copy. A copy is remade for each stage, not kept."""

    sample: Sample
    seed: tuple[int, ...] | None
    fold: int
    heat: np.ndarray | None = None
    boxes: np.ndarray | None = None  # proposals, later the shortlist
    taught: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Truth:
    shapes: list[Shape]
    boxes: np.ndarray
    labels: np.ndarray  # 1 for the first class
    ignored: np.ndarray

    def judge(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each box's best IoU with an object, and that object's index."""
        overlap = np.column_stack([geometry.iou(boxes, self.boxes), np.zeros(len(boxes))])
        return overlap.max(1), overlap.argmax(1)

    def classes_of(self, boxes: np.ndarray) -> np.ndarray:
        """0 for background, the object's label, or -1 in doubt."""
        overlap, index = self.judge(boxes)
        clear = (overlap < _MISS) & ~(geometry.containment(boxes, self.ignored) > 0.5).any(1)
        return np.select([overlap >= _HIT, clear], [np.append(self.labels, 0)[index], 0], -1)


def train(dataset: Dataset, recipe: Recipe, seed: int) -> Model:
    trainer = _Trainer(dataset, recipe, seed)
    examples = trainer.first_examples()
    svm, summary = fit_svm(examples, recipe.svm, seed)
    for _ in range(recipe.mining_rounds):
        hard = trainer.hard_negatives(svm).at_most(recipe.svm.max_samples // 4, seed)
        examples = Examples.joined(
            [examples.at_most(recipe.svm.max_samples - len(hard), seed), hard]
        )
        svm, summary = fit_svm(examples, with_found_values(recipe.svm, summary), seed)
    header = Header(
        recipe=recipe, classes=trainer.classes, threshold=0.5, training={"svm": summary}
    )
    return Model(header, trainer.arrays | named("svm", svm.arrays()))


def svm_examples(dataset: Dataset, recipe: Recipe, seed: int) -> Examples:
    return _Trainer(dataset, recipe, seed).first_examples()


class _Trainer:
    def __init__(self, dataset: Dataset, recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed, self.classes = recipe, seed, object_classes(dataset)
        if not self.classes:
            raise SpanwatchError(
                "The labels hold no boxes or polygons; draw some round the objects."
            )
        sites = {
            site: i % _FOLDS
            for i, site in enumerate(dict.fromkeys(s.site for s in dataset.samples))
        }
        self.variations = [
            _Variation(sample, (seed, i, copy) if copy else None, sites[sample.site])
            for i, sample in enumerate(dataset.samples)
            for copy in range(recipe.augment.copies + 1)
        ]
        self.arrays: dict[str, np.ndarray] = {}
        self._image_of = lru_cache(_KEPT_IMAGES)(lambda s: prepared(s.photo().pixels, recipe))

    def first_examples(self) -> Examples:
        textures, proposer = self._fit_texture()
        ranker = self._fit_ranker(textures, proposer)
        regressor = self._fit_regressor(ranker, proposer)

        def examples(
            view: View, truth: _Truth, item: _Variation, rng: np.random.Generator
        ) -> Examples:
            boxes = view.refined(
                view.shortlist(self._proposals(view, item, proposer), ranker), regressor
            )
            boxes = boxes[geometry.non_maximum_suppression(boxes, rng.random(len(boxes)), 0.8)]
            # A few stray boxes teach plain background, which a good shortlist never holds.
            stray = rng.permutation(sliding_windows(view.image.shape, proposer["sizes"], 1))[:3]
            item.boxes = boxes = np.concatenate(
                [boxes, stray, _jittered(truth.boxes, 1, 0.08, rng)]
            )
            labels, quota = truth.classes_of(boxes), self._quota(2 * self.recipe.svm.max_samples)
            item.taught = rows = np.concatenate(
                [
                    rng.permutation(np.flatnonzero(kind))[:quota]
                    for kind in (labels > 0, labels == 0)
                ]
            )
            return Examples.of_site(view.describe(boxes[rows]), labels[rows], item.sample.site)

        found = Examples.joined(self._each("Describing boxes", examples))
        if missing := set(range(len(self.classes) + 1)).difference(found.labels):
            what = ["background", *self.classes][min(missing)]
            raise SpanwatchError(
                f"The labels give no usable example of {what}; add photos that show it."
            )
        return found

    def hard_negatives(self, svm: KernelExpansion) -> Examples:
        """Background boxes, not yet taught, that the SVM is nearest to accepting."""

        def mine(view: View, truth: _Truth, item: _Variation, rng: np.random.Generator) -> Examples:
            assert item.boxes is not None and item.taught is not None
            rows = np.setdiff1d(np.flatnonzero(truth.classes_of(item.boxes) == 0), item.taught)
            features = view.describe(item.boxes[rows])
            odds = svm(features)[:, -len(self.classes) :].max(1)
            hardest = np.argsort(-odds)[
                : min(self._quota(self.recipe.svm.max_samples), (odds > -2).sum())
            ]
            item.taught = np.concatenate([item.taught, rows[hardest]])
            return Examples.of_site(features[hardest], np.zeros(len(hardest)), item.sample.site)

        return Examples.joined(self._each("Mining hard negatives", mine))

    def _fit_texture(self) -> tuple[list[KernelExpansion], dict[str, np.ndarray]]:
        """A coarse-map model for each fold left out, so later stages see honest maps."""

        def spots(
            view: View, truth: _Truth, item: _Variation, rng: np.random.Generator
        ) -> tuple[np.ndarray, ...]:
            points, quota = view.spots.reshape(-1, 2), self._quota(_MAX_ROWS // 5)
            x, y = np.minimum(points, (view.width - 1, view.height - 1)).astype(int).T
            masks = [
                filled((s for s in truth.shapes if s.label == c), view.image.shape, 1)
                for c in self.classes
            ]
            inside = np.column_stack([mask[y, x] for mask in masks])
            clear = ~inside.any(1) & ~geometry.contains(truth.ignored, points).any(0)
            centres, sizes = geometry.centres_and_sizes(truth.boxes)
            near = geometry.contains(geometry.boxes_around(centres, 2 * sizes), points).any(0)
            kinds = (inside.any(1), quota), (clear & near, quota), (clear, 3 * quota)
            rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[:n] for kind, n in kinds])
            colours = np.ones((2, 1))
            if self.recipe.proposals == "tower_regions":
                colours = np.array(
                    [colour_counts(view.image, m) for m in (np.any(masks, 0), ~np.any(masks, 0))]
                )
            return (
                view.describe_spots(points[rows]),
                inside[rows],
                np.full(len(rows), item.fold),
                sizes,
                colours[None],
            )

        features, inside, folds, sizes, colours = map(
            np.concatenate, zip(*self._each("Learning textures", spots), strict=True)
        )
        if not len(sizes) or not len(features):
            raise SpanwatchError(
                "Every box lies outside its photo; check that the labels belong to these photos."
            )
        parts = [folds != k if (folds != k).any() else folds == k for k in range(_FOLDS + 1)]
        textures = [
            fit_kernel_ridge(features[rows], inside[rows], 1200, self.seed, 2) for rows in parts
        ]
        in_objects, elsewhere = (counts / counts.sum() for counts in colours.sum(0) + 1)
        proposer = {
            "sizes": window_sizes(np.maximum(sizes, 12)),
            "colour_odds": (in_objects + 1e-4) / (elsewhere + 1e-4),
        }
        self.arrays |= named("texture", textures[-1].arrays()) | named("proposals", proposer)
        return textures, proposer

    def _fit_ranker(
        self, textures: list[KernelExpansion], proposer: dict[str, np.ndarray]
    ) -> KernelExpansion:
        def layouts(
            view: View, truth: _Truth, item: _Variation, rng: np.random.Generator
        ) -> tuple[np.ndarray, ...]:
            item.heat = view.map_texture(textures[item.fold])
            view.use_heat(item.heat)
            boxes = np.concatenate([self._proposals(view, item, proposer), truth.boxes])
            overlap, layout = truth.judge(boxes)[0], view.layout(boxes)
            warm = np.argsort(-layout[:, : 25 * len(self.classes)].sum(1))[:400]
            kinds = (
                np.flatnonzero(overlap > 0.45),
                np.flatnonzero(overlap > 0.1),
                warm,
                np.arange(len(boxes)),
            )
            rows = np.concatenate(
                [rng.permutation(kind)[: self._quota(_MAX_ROWS // 4)] for kind in kinds]
            )
            return layout[rows], overlap[rows, None]

        layout, overlap = map(
            np.concatenate, zip(*self._each("Ranking proposals", layouts), strict=True)
        )
        ranker = fit_kernel_ridge(layout, overlap, 300, self.seed)
        self.arrays |= named("ranker", ranker.arrays())
        return ranker

    def _fit_regressor(
        self, ranker: KernelExpansion, proposer: dict[str, np.ndarray]
    ) -> KernelExpansion | None:
        def offsets(
            view: View, truth: _Truth, item: _Variation, rng: np.random.Generator
        ) -> tuple[np.ndarray, ...]:
            shortlist = view.shortlist(self._proposals(view, item, proposer), ranker)
            boxes = np.concatenate([shortlist, _jittered(truth.boxes, 6, 0.15, rng)])
            overlap, index = truth.judge(boxes)
            rows = rng.permutation(np.flatnonzero(overlap > 0.3))[: self._quota(_MAX_ROWS // 3)]
            return view.describe(boxes[rows]), geometry.encode_offsets(
                boxes[rows], truth.boxes[index[rows]]
            )

        if not self.recipe.box_regression:
            return None
        features, targets = map(
            np.concatenate, zip(*self._each("Learning to move boxes", offsets), strict=True)
        )
        regressor = fit_kernel_ridge(features, targets, 1500, self.seed, 0.5, 0.03)
        self.arrays |= named("regressor", regressor.arrays())
        return regressor

    def _proposals(
        self, view: View, item: _Variation, proposer: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Searches are slow, so their boxes are kept; sliding windows are many, so they are not."""
        if self.recipe.proposals == "sliding_windows":
            return view.proposals(proposer)
        if item.boxes is None:
            item.boxes = view.proposals(proposer)
        return item.boxes

    def _quota(self, total: int) -> int:
        return min(40, -(-total // len(self.variations)))

    def _each(
        self, title: str, work: Callable[[View, _Truth, _Variation, np.random.Generator], Outcome]
    ) -> list[Outcome]:
        def one(index: int) -> Outcome:
            item = self.variations[index]
            image = self._image_of(item.sample)
            shapes = [
                s.rescaled(image.shape[1] / item.sample.width)
                for s in item.sample.shapes
                if s.has_area
            ]
            if item.seed:
                image, shapes = augment(
                    image, shapes, self.recipe.augment, np.random.default_rng(item.seed)
                )
            view = View(image, self.recipe)
            if item.heat is not None:
                view.use_heat(item.heat)
            return work(view, self._truth(shapes), item, np.random.default_rng([self.seed, index]))

        return in_threads(title, one, range(len(self.variations)))

    def _truth(self, shapes: list[Shape]) -> _Truth:
        objects = [s for s in shapes if s.label in self.classes and not s.crowd]
        boxes, ignored = (
            np.reshape([s.box for s in chosen], (-1, 4))
            for chosen in (objects, filter(is_ignored, shapes))
        )
        return _Truth(
            objects,
            boxes,
            np.array([self.classes.index(s.label) + 1 for s in objects], int),
            ignored,
        )


def _jittered(
    boxes: np.ndarray, copies: int, spread: float, rng: np.random.Generator
) -> np.ndarray:
    repeated = np.repeat(boxes, copies, 0)
    return geometry.apply_offsets(
        repeated, rng.normal(0, spread, repeated.shape) * (1, 1, 1.5, 1.5)
    )
