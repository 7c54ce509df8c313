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
from spanwatch.labels.dataset import Dataset, Sample, filled
from spanwatch.model_file import Header, Model, named
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.lessons import Lesson, fitted_extractor
from spanwatch.training.setup import Setup
from spanwatch.training.truth import Truth, classes_to_learn, shapes_in, with_every_class

Outcome = TypeVar("Outcome")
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


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    trainer = _Trainer(dataset, recipe, setup)
    examples = trainer.first_examples()
    header = Header(recipe=recipe, classes=trainer.classes, threshold=0.5)
    return Groundwork(examples, Model(header, trainer.arrays), trainer.hard_negatives)


class _Trainer:
    def __init__(self, dataset: Dataset, recipe: Recipe, setup: Setup) -> None:
        self.recipe, self.seed, self.classes = recipe, setup.seed, classes_to_learn(dataset)
        sites = {
            site: i % _FOLDS
            for i, site in enumerate(dict.fromkeys(s.site for s in dataset.samples))
        }
        self.variations = [
            _Variation(sample, (self.seed, i, copy) if copy else None, sites[sample.site])
            for i, sample in enumerate(dataset.samples)
            for copy in range(recipe.augment.copies + 1)
        ]
        self._image_of = lru_cache(_KEPT_IMAGES)(lambda s: prepared(s.photo().pixels, recipe))
        self.extractor = fitted_extractor(recipe, setup, self._lessons, len(self.variations), 0)
        self.arrays = self.extractor.arrays()

    def first_examples(self) -> Examples:
        textures, proposer = self._fit_texture()
        ranker = self._fit_ranker(textures, proposer)
        regressor = self._fit_regressor(ranker, proposer)

        def examples(
            view: View, truth: Truth, item: _Variation, rng: np.random.Generator
        ) -> Examples:
            boxes = view.refined(
                view.shortlist(self._proposals(view, item, proposer), ranker), regressor
            )
            boxes = boxes[geometry.non_maximum_suppression(boxes, rng.random(len(boxes)), 0.8)]
            # A few stray boxes teach plain background, which a good shortlist never holds.
            stray = rng.permutation(sliding_windows(view.image.shape, proposer["sizes"], 1))[:3]
            item.boxes = boxes = np.concatenate([boxes, stray, truth.jittered(1, 0.08, rng)])
            labels, quota = truth.classes_of(boxes), self._quota(2 * self.recipe.svm.max_samples)
            item.taught = rows = np.concatenate(
                [
                    rng.permutation(np.flatnonzero(kind))[:quota]
                    for kind in (labels > 0, labels == 0)
                ]
            )
            return Examples.of_site(view.describe(boxes[rows]), labels[rows], item.sample.site)

        found = Examples.joined(self._each("Describing boxes", examples))
        return with_every_class(found, self.classes)

    def hard_negatives(self, svm: KernelExpansion) -> Examples:
        """Background boxes, not yet taught, that the SVM is nearest to accepting."""

        def mine(view: View, truth: Truth, item: _Variation, rng: np.random.Generator) -> Examples:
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
            view: View, truth: Truth, item: _Variation, rng: np.random.Generator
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
            view: View, truth: Truth, item: _Variation, rng: np.random.Generator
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
            view: View, truth: Truth, item: _Variation, rng: np.random.Generator
        ) -> tuple[np.ndarray, ...]:
            shortlist = view.shortlist(self._proposals(view, item, proposer), ranker)
            boxes = np.concatenate([shortlist, truth.jittered(6, 0.15, rng)])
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
        self, title: str, work: Callable[[View, Truth, _Variation, np.random.Generator], Outcome]
    ) -> list[Outcome]:
        def one(index: int) -> Outcome:
            item = self.variations[index]
            image, truth = self._made(item)
            view = View(image, self.extractor)
            if item.heat is not None:
                view.use_heat(item.heat)
            return work(view, truth, item, np.random.default_rng([self.seed, index]))

        return in_threads(title, one, range(len(self.variations)))

    def _lessons(self, index: int, picks: int) -> list[Lesson]:
        item, rng = self.variations[index], np.random.default_rng([self.seed, index])
        image, truth = self._made(item)
        size = np.array(image.shape[1::-1])
        anywhere = geometry.boxes_around(
            rng.uniform(0, size, (picks, 2)), size * np.exp(rng.uniform(-3, -0.5, (picks, 2)))
        )
        return [truth.lesson(image, anywhere, picks // 2, item.sample.site, rng)]

    def _made(self, item: _Variation) -> tuple[np.ndarray, Truth]:
        image = self._image_of(item.sample)
        shapes = shapes_in(image, item.sample)
        if item.seed:
            rng = np.random.default_rng(item.seed)
            image, shapes = augment(image, shapes, self.recipe.augment, rng)
        return image, Truth.of(shapes, self.classes)
