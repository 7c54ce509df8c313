"""Train the box detector of the `crops` route: an SVM and a box regressor on a few proposals."""

from __future__ import annotations

import numpy as np

from spanwatch.classic_cv.proposals import selective_search
from spanwatch.classifiers.ridge import fit_kernel_ridge
from spanwatch.detectors.base import prepared
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import Dataset
from spanwatch.model_file import Header, Model, named
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.lessons import Lesson, fitted_extractor
from spanwatch.training.setup import Setup
from spanwatch.training.truth import Truth, classes_to_learn, shapes_in, with_every_class

_PICKS = 6


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    classes, photos = classes_to_learn(dataset), range(len(dataset.samples))
    searched: dict[tuple[int, int], np.ndarray] = {}

    def teacher(index: int, picks: int) -> list[Lesson]:
        sample, rng = dataset.samples[index], np.random.default_rng([setup.seed, index])
        original, lessons = prepared(sample.photo().pixels, recipe), []
        for copy in range(recipe.augment.copies + 1):
            image, shapes = original, shapes_in(original, sample)
            if copy:
                image, shapes = augment(image, shapes, recipe.augment, rng)
            if (index, copy) not in searched:
                searched[index, copy] = selective_search(image, limit=recipe.max_proposals)
            truth = Truth.of(shapes, classes)
            lessons.append(truth.lesson(image, searched[index, copy], picks, sample.site, rng))
        return lessons

    def of_photo(index: int) -> list[tuple[Examples, np.ndarray | None]]:
        return [(lesson.examples(extractor), lesson.offsets) for lesson in teacher(index, _PICKS)]

    extractor = fitted_extractor(recipe, setup, teacher, len(photos), _PICKS)
    described = in_threads("Describing boxes", of_photo, photos)
    parts, offsets = zip(*(pair for photo in described for pair in photo), strict=True)
    examples, arrays = with_every_class(Examples.joined(parts), classes), extractor.arrays()
    if recipe.box_regression:
        hits = examples.labels > 0
        goals = np.concatenate(offsets)[hits]
        regressor = fit_kernel_ridge(examples.features[hits], goals, 1500, setup.seed, 0.5, 0.03)
        arrays |= named("regressor", regressor.arrays())
    return Groundwork(
        examples, Model(Header(recipe=recipe, classes=classes, threshold=0.5), arrays)
    )
