"""Train the whole-photo classifier."""

from __future__ import annotations

import numpy as np

from spanwatch.detectors.base import prepared
from spanwatch.detectors.photos import describe_photo
from spanwatch.errors import SpanwatchError
from spanwatch.labels.augment import augment
from spanwatch.labels.dataset import Dataset
from spanwatch.model_file import Header, Model, named
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples, fit_svm


def train(dataset: Dataset, recipe: Recipe, seed: int) -> Model:
    svm, summary = fit_svm(svm_examples(dataset, recipe, seed), recipe.svm, seed)
    header = Header(
        recipe=recipe, classes=sorted(dataset.counts()), threshold=0, training={"svm": summary}
    )
    return Model(header, named("svm", svm.arrays()))


def svm_examples(dataset: Dataset, recipe: Recipe, seed: int) -> Examples:
    classes = sorted(dataset.counts())
    if len(classes) < 2:
        raise SpanwatchError(f"Every photo is of one class, {classes[0]}; add photos of another.")
    # A mirrored "left" is no longer one.
    is_sided = any(side in name for name in classes for side in ("left", "right", "左", "右"))
    bounds = recipe.augment.model_copy(update={"mirror": False} if is_sided else {})

    def of_photo(index: int) -> Examples:
        sample, rng = dataset.samples[index], np.random.default_rng([seed, index])
        image = prepared(sample.photo().pixels, recipe)
        images = [image, *(augment(image, [], bounds, rng)[0] for _ in range(bounds.copies))]
        rows = np.concatenate([describe_photo(each, recipe) for each in images])
        return Examples.of_site(
            rows, np.full(len(rows), classes.index(str(sample.label))), sample.site
        )

    return Examples.joined(in_threads("Describing photos", of_photo, range(len(dataset.samples))))
