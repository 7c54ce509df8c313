"""Train the whole-photo classifier."""

from __future__ import annotations

import cv2
import numpy as np

from spanwatch.detectors.base import prepared
from spanwatch.detectors.photos import describe_photo, frame_of
from spanwatch.errors import SpanwatchError
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import Dataset
from spanwatch.labels.directions import mirrored_class
from spanwatch.model_file import Header, Model
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.lessons import Lesson, fitted_extractor
from spanwatch.training.setup import Setup


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    classes, photos = photo_classes(dataset), range(len(dataset.samples))

    def teacher(index: int, picks: int) -> list[Lesson]:
        sample, rng = dataset.samples[index], np.random.default_rng([setup.seed, index])
        image, label = prepared(sample.photo().pixels, recipe), str(sample.label)
        copies = (
            varied_photo(image, label, classes, recipe, rng) for _ in range(recipe.augment.copies)
        )
        pairs = (image, classes.index(label)), *copies
        return [Lesson(each, frame_of(each), np.array([own]), sample.site) for each, own in pairs]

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


def varied_photo(
    image: np.ndarray, label: str, classes: list[str], recipe: Recipe, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """A random variation and its class's index. In a mirror, "left" becomes "right"."""
    if recipe.augment.mirror and mirrored_class(label) in classes and rng.random() < 0.5:
        image, label = cv2.flip(image, 1), mirrored_class(label)
    bounds = recipe.augment.model_copy(update={"mirror": False})
    return augment(image, [], bounds, rng)[0], classes.index(label)


def photo_classes(dataset: Dataset) -> list[str]:
    if len(classes := dataset.class_names) < 2:
        raise SpanwatchError(f"Every photo is of one class, {classes[0]}; add photos of another.")
    return classes
