"""Train a whole-photo classifier network."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.baselines.building import built
from spanwatch.detectors.classifier import squared
from spanwatch.labels.dataset import Dataset, Sample
from spanwatch.model_file import Header, Model, named
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.runner import Runner
from spanwatch.networks.weights import arrays_of
from spanwatch.recipes import Recipe
from spanwatch.training.end_to_end import KEPT_PIXELS, Subject, train_network
from spanwatch.training.photos import photo_classes, varied_photo
from spanwatch.training.setup import Setup

Batch = list[tuple[np.ndarray, int]]


def train(dataset: Dataset, recipe: Recipe, setup: Setup) -> Model:
    classes, device = photo_classes(dataset), Device.named(setup.device)
    image_of = lru_cache(KEPT_PIXELS // recipe.side**2)(lambda s: squared(s.photo().pixels, recipe))

    def batch(chosen: list[Sample], _: object, progress: float, rng: np.random.Generator) -> Batch:
        return [varied_photo(image_of(s), str(s.label), classes, recipe, rng) for s in chosen]

    def loss(examples: Batch) -> Tensor:
        images, labels = zip(*examples, strict=True)
        return network.loss(
            device.batch(np.stack(images)), torch.tensor(labels, device=device.name)
        )

    def measure(current: nn.Module, photos: Sequence[Sample]) -> dict[str, Any]:
        said = Runner(current, device)(np.stack(list(map(image_of, photos))))[0].argmax(1).tolist()
        right = [classes[index] == sample.label for index, sample in zip(said, photos, strict=True)]
        return {"measure": "accuracy", "score": float(np.mean(right)), "photos": len(photos)}

    with seeded(setup.seed):
        network = built(recipe, classes)
        network.backbone.freeze(recipe.network.frozen_stride)
        watched = setup.watched.samples if setup.watched else []
        subject = Subject(batch, loss, measure)
        summary = train_network(network, subject, dataset.samples, watched, recipe, setup)
    header = Header(recipe=recipe, classes=classes, threshold=0, training=summary)
    return Model(header, named("network", arrays_of(network)))
