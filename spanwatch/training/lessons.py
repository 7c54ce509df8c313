"""Labelled regions of an image, and the extractor that learns from them if the recipe's does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spanwatch.detectors.extractor import Extractor, RegionMaps
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Examples
from spanwatch.training.setup import Setup

DENSE = 24  # regions of each kind; pooling one more from a photo's maps costs next to nothing


@dataclass(frozen=True, eq=False)
class Lesson:
    """A class for each box, or one for the whole image. `offsets` lead each box to its object."""

    picture: np.ndarray | Path
    boxes: np.ndarray
    labels: np.ndarray
    site: str | None
    offsets: np.ndarray | None = None

    @property
    def image(self) -> np.ndarray:
        return np.load(self.picture) if isinstance(self.picture, Path) else self.picture

    def shelved(self, file: Path) -> Lesson:
        """The lesson with its image on disk, so that memory does not grow with the photos."""
        np.save(file, self.image)
        return replace(self, picture=file)

    def examples(self, extractor: Extractor) -> Examples:
        rows = RegionMaps(self.image, extractor).describe(self.boxes)
        return Examples.of_site(rows, self.labels, self.site)


# A photo's index, and how many regions of each kind to pick, to that photo's lessons.
Teacher = Callable[[int, int], list[Lesson]]


def fitted_extractor(
    recipe: Recipe, setup: Setup, teacher: Teacher, photos: int, picks: int
) -> Extractor:
    """`picks` are as many as the SVM will be shown, so that each crop is run only once."""
    if not recipe.pyramid:
        return Extractor(recipe)
    from spanwatch.training.pyramid import PyramidTrainer

    picks = picks if recipe.network.route == "crops" else DENSE
    trainer = PyramidTrainer(recipe, setup)
    return Extractor(recipe, trainer.trained(trainer.shelved(lambda i: teacher(i, picks), photos)))
