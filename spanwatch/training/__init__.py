"""Fit each kind of detector to labelled photos."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from spanwatch.labels.dataset import Dataset
from spanwatch.model_file import Model
from spanwatch.recipes import Recipe
from spanwatch.training.examples import Groundwork
from spanwatch.training.setup import Setup


def groundwork(dataset: Dataset, recipe: Recipe, setup: Setup) -> Groundwork:
    """Everything of an SVM recipe that comes before the SVM."""
    done: Groundwork = _trainer(recipe).groundwork(dataset, recipe, setup)
    return done


def trained_model(dataset: Dataset, recipe: Recipe, setup: Setup) -> Model:
    if recipe.detector == "svm":
        return groundwork(dataset, recipe, setup).with_svm(recipe.svm, setup.seed)
    model: Model = _trainer(recipe).train(dataset, recipe, setup)
    return model


def _trainer(recipe: Recipe) -> ModuleType:
    return import_module(f"{__name__}.{recipe.method}")
