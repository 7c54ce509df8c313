"""Train the whole-photo classifier."""

from __future__ import annotations

import numpy as np

from spanwatch.detectors.base import prepared
from spanwatch.detectors.photos import describe_photo, frame_of
from spanwatch.errors import SpanwatchError
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import Dataset
from spanwatch.model_file import Header, Model
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.lessons import Lesson, fitted_extractor
from spanwatch.training.setup import Setup


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    classes, photos = photo_classes(dataset), range(len(dataset.samples))
    # A mirrored "left" is no longer one.
    is_sided = any(side in name for name in classes for side in ("left", "right", "左", "右"))
    bounds = recipe.augment.model_copy(update={"mirror": False} if is_sided else {})

    def teacher(index: int, picks: int) -> list[Lesson]:
        sample, rng = dataset.samples[index], np.random.default_rng([setup.seed, index])
        image, label = prepared(sample.photo().pixels, recipe), classes.index(str(sample.label))
        images = [image, *(augment(image, [], bounds, rng)[0] for _ in range(bounds.copies))]
        return [Lesson(each, frame_of(each), np.array([label]), sample.site) for each in images]

    def of_photo(index: int) -> Examples:
        return Examples.joined(
            [
                Examples.of_site(describe_photo(k.image, extractor), k.labels, k.site)
                for k in teacher(index, 1)
            ]
        )

    extractor = fitted_extractor(recipe, setup, teacher, len(photos), 1)
    examples = Examples.joined(in_threads("Describing photos", of_photo, photos))
    header = Header(recipe=recipe, classes=classes, threshold=0)
    return Groundwork(examples, Model(header, extractor.arrays()))


def photo_classes(dataset: Dataset) -> list[str]:
    if len(classes := dataset.class_names) < 2:
        raise SpanwatchError(f"Every photo is of one class, {classes[0]}; add photos of another.")
    return classes
