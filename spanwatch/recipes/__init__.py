"""Recipes: validated TOML descriptions of a detector and its training."""

from __future__ import annotations

import difflib
import inspect
import tomllib
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError, field_validator, model_validator

from spanwatch.classic_cv.preprocess import STEPS
from spanwatch.classic_cv.proposals import MAX_PROPOSALS
from spanwatch.errors import SpanwatchError, UnreadableError
from spanwatch.features.handcrafted import FEATURES
from spanwatch.files import StrPath, read_text
from spanwatch.recipes import defaults
from spanwatch.recipes.sections import Augment, Network, Section, Svm, Training, Yolo

Task = Literal["trees", "boxes", "photos"]
MAX_TILES = 8
PYRAMIDS = ("resnet50", "fpn", "improved_fpn")
_SECTIONS: dict[str, type[Section]] = {
    "augment": Augment,
    "svm": Svm,
    "network": Network,
    "training": Training,
    "yolo": Yolo,
}
_FOLDER = Path(__file__).parent


class Recipe(Section):
    """What is left out takes the default of the task, which the labels decide unless it is set."""

    name: str = "custom"
    task: Task | Literal["auto"] = "auto"
    detector: Literal[
        "svm",
        "yolo",
        "ssd300",
        "retinanet",
        "faster-rcnn",
        "mask-rcnn",
        "mask-rcnn-svm",
        "classifier",
    ] = "svm"
    directions: bool = False
    wires: Literal["traced", "textbook"] = "traced"
    preprocess: list[dict[str, Any]] = Field([])
    proposals: str = ""
    max_proposals: int = Field(MAX_PROPOSALS, ge=1, le=20_000)
    features: list[str] = Field([], min_length=1)
    side: int = Field(512, ge=64, le=2048)
    grid: int = Field(1, ge=1, le=8)
    contexts: list[Annotated[float, Field(gt=0)]] = Field([1], min_length=1, max_length=8)
    mining_rounds: int = Field(1, ge=0, le=10)
    box_regression: bool = True
    tiles: int = Field(1, ge=1, le=MAX_TILES)
    nms_iou: float = Field(0.3, gt=0, le=1)
    augment: Augment = Augment()
    svm: Svm = Svm()
    network: Network = Network()
    training: Training = Training()
    yolo: Yolo = Yolo()

    @property
    def pyramid(self) -> str:
        """The network feature among `features`, if there is one."""
        named = (name for name in self.features if name in PYRAMIDS and self.detector == "svm")
        return next(named, "")

    @property
    def needs_torch(self) -> bool:
        return bool(self.pyramid) or self.detector != "svm"

    @property
    def method(self) -> str:
        """The module, in `detectors` and in `training`, that carries the recipe out."""
        if self.detector != "svm":
            return "classifier" if self.detector == "classifier" else "network"
        is_cropped = self.task == "boxes" and self.pyramid and self.network.route == "crops"
        return "crops" if is_cropped else self.task

    @field_validator("features")
    @classmethod
    def _known_features(cls, names: list[str]) -> list[str]:
        known = [*FEATURES, *PYRAMIDS]
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        if sum(name in PYRAMIDS for name in names) > 1:
            raise ValueError(f"give only one of {', '.join(PYRAMIDS)}")
        return names

    @field_validator("preprocess", mode="before")
    @classmethod
    def _known_steps(cls, steps: Any) -> list[dict[str, Any]]:
        if not isinstance(steps, list):
            raise ValueError('write a list, such as ["retinex"]')
        return [_checked_step(s if isinstance(s, dict) else {"step": s}) for s in steps]

    @model_validator(mode="after")
    def _fitting_backbone(self) -> Recipe:
        backbone = self.network.backbone
        if self.yolo.extra_1x1 and backbone != "darknet-53":
            raise ValueError('yolo.extra_1x1 needs network.backbone = "darknet-53"')
        if self.network.slim and not backbone.startswith("inception_resnet_v2"):
            raise ValueError("network.slim is for the backbone inception_resnet_v2")
        if backbone.startswith("darknet-") and self.network.pretrained:
            raise ValueError(f"{backbone} has no weights; set network.pretrained = false")
        return self

    def for_task(self, task: Task) -> Recipe:
        """The recipe with nothing left open, as a model file keeps it."""
        layers = [{"proposals": defaults.PROPOSALS[task][0]}, defaults.BY_TASK[task]]
        if self.pyramid:
            layers.append(defaults.BY_ROUTE[self.network.route][task])
        if self.detector != "svm":
            layers.append(defaults.END_TO_END)
            layers += [defaults.CLASSIFIER] * (task == "photos")
            if (task == "photos") != (self.detector == "classifier"):
                needed = "boxes or polygons" if task == "photos" else "one class a photo"
                raise SpanwatchError(f"The recipe {self.name} needs {needed}; use another here.")
        layers += [self.model_dump(exclude_unset=True), {"task": task}]
        merged = reduce(_overlaid, layers)
        if merged["proposals"] not in defaults.PROPOSALS[task]:
            raise SpanwatchError(
                f"The recipe {self.name} asks for {self.proposals!r} proposals, but these labels "
                f"train a model of {task}; use {' or '.join(defaults.PROPOSALS[task])}."
            )
        return Recipe.model_validate(merged)


def _overlaid(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    tables = {
        k: under.get(k, {}) | v for k, v in over.items() if k in _SECTIONS and isinstance(v, dict)
    }
    return under | over | tables


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_recipe(recipe: Recipe | StrPath, /, **changes: Any) -> Recipe:
    """A built-in recipe by name, or a TOML file. A dict among `changes` changes a table's keys."""
    if changes:
        plain = load_recipe(recipe)
        return _validated(_overlaid(plain.model_dump(exclude_unset=True), changes), plain.name)
    if isinstance(recipe, Recipe):
        return recipe
    path = _FOLDER / f"{recipe}.toml" if recipe in built_in_recipes() else Path(recipe)
    if not path.is_file():
        raise SpanwatchError(
            f"There is no recipe {recipe}; give a TOML file or one of "
            f"{', '.join(built_in_recipes())}."
        )
    try:
        settings = {"name": path.stem} | tomllib.loads(read_text(path, 1 << 20))
    except (UnreadableError, tomllib.TOMLDecodeError) as error:
        raise SpanwatchError(f"Cannot read the recipe {path}: {error}.") from None
    if isinstance(table := settings.get("network"), dict) and table.get("weights"):
        table["weights"] = str(path.parent / str(table["weights"]))
    if (base := settings.pop("base", None)) is None:
        return _validated(settings, path)
    if base not in built_in_recipes():
        raise SpanwatchError(
            f"In the recipe {path}, base must be one of {', '.join(built_in_recipes())}."
        )
    return _validated(_overlaid(load_recipe(base).model_dump(exclude_unset=True), settings), path)


def _validated(settings: dict[str, Any], source: object) -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise SpanwatchError(f"In the recipe {source}, {_explained(error)}.") from None


def _checked_step(step: dict[str, Any]) -> dict[str, Any]:
    if (name := str(step.get("step"))) not in STEPS:
        raise ValueError(f"{name!r} is not one of {', '.join(STEPS)}")
    options = dict(list(inspect.signature(STEPS[name], eval_str=True).parameters.items())[1:])
    checked: dict[str, Any] = {"step": name}
    for key in step.keys() - {"step"}:
        if key not in options:
            raise ValueError(
                f"{name} has no option {key!r}; it takes {', '.join(options) or 'none'}"
            )
        checked[key] = value = TypeAdapter(options[key].annotation).validate_python(step[key])
        numbers = value if isinstance(value, tuple) else (value,)
        if key not in ("mode", "angle") and not (numbers and all(0 < n <= 500 for n in numbers)):
            raise ValueError(f"{name}'s {key} must be above 0 and at most 500")
    return dict(sorted(checked.items()))


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] != "extra_forbidden":
        return f"correct {key or 'this'}: {first['msg'].removeprefix('Value error, ')}"
    sections = {"": Recipe} | {f"{name}.": section for name, section in _SECTIONS.items()}
    keys = [prefix + name for prefix, model in sections.items() for name in model.model_fields]
    close = difflib.get_close_matches(key, keys, 1)
    return f"{key} is not a key; " + (f"write {close[0]}" if close else f"use {', '.join(keys)}")
