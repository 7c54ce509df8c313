"""Train the feature pyramid on labelled regions, through a head that is then thrown away."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spanwatch.detectors.photos import patches_of
from spanwatch.errors import SpanwatchError
from spanwatch.features.resnet_fpn.pyramid import STRIDES
from spanwatch.features.resnet_fpn.regions import Network
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.features import ROUTES, FeatureNetwork, NetworkFeatures
from spanwatch.networks.loop import Lessons, fit, shuffled
from spanwatch.networks.runner import Runner
from spanwatch.networks.store import MapStore
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.lessons import Lesson
from spanwatch.training.setup import Setup

_SAMPLED_LESSONS, _SAMPLED_CELLS = 200, 60  # for the principal components


class Student(nn.Module):
    """The network with its temporary head."""

    def __init__(self, network: FeatureNetwork, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        parts = len(recipe.contexts) * recipe.grid**2 + 2 * (recipe.task == "photos")
        width = parts * len(STRIDES) * recipe.network.channels
        self.head = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, classes + 4)
        )

    def loss(self, lesson: Lesson, backbone: Network) -> Tensor:
        recipe, pyramid = self.recipe, self.network.pyramid
        maps = ROUTES[recipe.network.route](lesson.image, lambda images: pyramid(backbone(images)))
        rows = maps.pooled(lesson.boxes, recipe.grid, recipe.contexts).flatten(1)
        if recipe.task == "photos":
            patches = maps.pooled(patches_of(lesson.image), 1, (1,))
            rows = torch.cat([rows, patches.amin(0), patches.amax(0)], 1)
        outputs, labels = self.head(rows).float(), torch.tensor(lesson.labels, device=rows.device)
        loss = functional.cross_entropy(outputs[:, 4:], labels, label_smoothing=0.05)
        if lesson.offsets is not None and lesson.labels.any():
            errors = outputs[:, :4] - 5 * torch.tensor(lesson.offsets).to(outputs)
            loss = loss + errors[labels > 0].abs().mean()
        return loss


def trained_features(
    recipe: Recipe, setup: Setup, lessons_of: Callable[[int], list[Lesson]], photos: int
) -> NetworkFeatures:
    """The result goes on using the cached maps, while the SVM's regions are described."""
    device, settings = Device.named(setup.device), recipe.network
    with seeded(setup.seed):
        network = FeatureNetwork(recipe)
    network.backbone.freeze(settings.frozen_stride)
    store = MapStore(Runner(network.backbone, device), 1e9 * settings.cache_gb)
    with tempfile.TemporaryDirectory(prefix="spanwatch-") as scratch:

        def shelved(index: int) -> list[Lesson]:
            kept = [lesson for lesson in lessons_of(index) if len(lesson.boxes)]
            return [k.shelved(Path(scratch, f"{index}-{i}.npy")) for i, k in enumerate(kept)]

        shelves = in_threads("Cutting regions", shelved, range(photos))
        lessons = [lesson for shelf in shelves for lesson in shelf]
        if not lessons:
            raise SpanwatchError("The labels give no region to learn from; check that they fit.")
        train_pyramid(network, lessons, store, recipe, setup)
    if settings.frozen_stride < STRIDES[-1]:
        return NetworkFeatures(network, device)
    return NetworkFeatures(network, device, store)


def train_pyramid(
    network: FeatureNetwork,
    lessons: Sequence[Lesson],
    store: MapStore,
    recipe: Recipe,
    setup: Setup,
) -> None:
    device, is_frozen = store.runner.device, recipe.network.frozen_stride == STRIDES[-1]
    network.pyramid.start_from(_samples(lessons, store, recipe, setup.seed))
    if recipe.pyramid == "resnet50" and is_frozen:
        return
    backbone = store if is_frozen else lambda images: network.backbone(device.batch(images))

    def batch(step: int, progress: float) -> list[Lesson]:
        return [lessons[i] for i in shuffled(len(lessons), recipe.training.batch, step, setup.seed)]

    with seeded(setup.seed):
        student = Student(network, recipe, max(int(k.labels.max()) for k in lessons) + 1)
        teaching = Lessons(
            len(lessons), batch, lambda chosen: sum(student.loss(k, backbone) for k in chosen)
        )
        fit(student, teaching, recipe.training, device)


def _samples(lessons: Sequence[Lesson], store: MapStore, recipe: Recipe, seed: int) -> list[Tensor]:
    """Random cells of each of the backbone's levels."""

    def of_lesson(index: int) -> list[list[Tensor]]:
        rng, lesson, found = np.random.default_rng([seed, index]), lessons[index], []

        def sampling(images: np.ndarray) -> list[Tensor]:
            maps = store(images)
            cells = [level.permute(0, 2, 3, 1).flatten(0, 2) for level in maps]
            found.append(
                [c[rng.integers(len(c), size=_SAMPLED_CELLS)].float().cpu() for c in cells]
            )
            return [level[:, :1] for level in maps]

        ROUTES[recipe.network.route](lesson.image, sampling).pooled(
            lesson.boxes, 1, recipe.contexts
        )
        return found

    chosen = np.random.default_rng(seed).permutation(len(lessons))[:_SAMPLED_LESSONS]
    passes = [
        one for found in in_threads("Sampling maps", of_lesson, list(chosen)) for one in found
    ]
    return [torch.cat(level) for level in zip(*passes, strict=True)]
