"""Train the feature pyramid on labelled regions, through a head that is then thrown away."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spanwatch.detectors.photos import patches_of
from spanwatch.errors import SpanwatchError
from spanwatch.features.resnet_fpn.pyramid import STRIDES
from spanwatch.features.resnet_fpn.regions import ROUTES, Network
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.features import FeatureNetwork, NetworkFeatures
from spanwatch.networks.loop import Lessons, fit, shuffled
from spanwatch.networks.runner import Runner
from spanwatch.networks.store import MapStore
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.training.lessons import Lesson
from spanwatch.training.setup import Setup

_SAMPLED_LESSONS, _SAMPLED_CELLS = 200, 40  # for the principal components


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


class PyramidTrainer:
    def __init__(self, recipe: Recipe, setup: Setup) -> None:
        self.recipe, self.seed, self.device = recipe, setup.seed, Device.named(setup.device)
        with seeded(self.seed):
            self.untrained = FeatureNetwork(recipe)
        self.untrained.backbone.freeze(recipe.network.frozen_stride)
        backbone = Runner(self.untrained.backbone, self.device)
        self.store = MapStore(backbone, 1e9 * recipe.network.cache_gb)

    def shelved(self, lessons_of: Callable[[int], list[Lesson]], photos: int) -> list[Lesson]:
        def of_photo(index: int) -> list[Lesson]:
            kept = [lesson for lesson in lessons_of(index) if len(lesson.boxes)]
            return [k.shelved(self.store.folder / f"{index}-{i}.npy") for i, k in enumerate(kept)]

        return [k for own in in_threads("Cutting regions", of_photo, range(photos)) for k in own]

    def trained(self, lessons: Sequence[Lesson]) -> NetworkFeatures:
        """The result goes on using the cached maps, while the SVM's regions are described."""
        if not lessons:
            raise SpanwatchError("The labels give no region to learn from; check that they fit.")
        recipe, device, network = self.recipe, self.device, copy.deepcopy(self.untrained)
        store = self.store if recipe.network.frozen_stride == STRIDES[-1] else None
        backbone = store or (lambda images: network.backbone(device.batch(images)))

        def batch(step: int, progress: float) -> list[Lesson]:
            return [
                lessons[i] for i in shuffled(len(lessons), recipe.training.batch, step, self.seed)
            ]

        def loss(chosen: list[Lesson]) -> Tensor:
            return sum(student.loss(lesson, backbone) for lesson in chosen) / len(chosen)

        with seeded(self.seed):
            network.pyramid.start_from(_samples(lessons, self.store, recipe, self.seed))
            if recipe.pyramid != "resnet50" or not store:
                student = Student(network, recipe, max(int(k.labels.max()) for k in lessons) + 1)
                fit(student, Lessons(len(lessons), batch, loss), recipe.training, device)
        return NetworkFeatures(network.eval(), device, store)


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
