"""The tables of a recipe."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Augment(Section):
    """Each training photo gets `copies` random variations, within these bounds."""

    copies: int = Field(3, ge=0, le=50)
    shift: float = Field(0.05, ge=0, le=0.5)
    rotation: float = Field(5, ge=0, le=180)
    mirror: bool = True
    scale: float = Field(0.25, ge=0, le=2)
    brightness: float = Field(0.15, ge=0, lt=1)
    contrast: float = Field(0.15, ge=0, lt=1)
    colour: float = Field(0.12, ge=0, lt=1)
    haze: float = Field(0, ge=0, lt=1)
    blur: float = Field(0, ge=0, le=0.1)  # of the longer side
    gaussian_noise: float = Field(3, ge=0, le=100)
    salt_and_pepper: float = Field(0.0005, ge=0, le=0.5)


class Svm(Section):
    """`search = "none"` takes `c` and `gamma` as given, or else scikit-learn's defaults."""

    search: Literal["genetic", "none"] = "genetic"
    population_size: int = Field(10, ge=2, le=1000)
    generations: int = Field(5, ge=0, le=1000)
    folds: int = Field(3, ge=2, le=20)
    fitness_threshold: float = Field(1.0, gt=0, le=1)
    c: float = Field(1.0, gt=0)
    gamma: float | None = Field(None, gt=0)
    max_c: float = Field(512, ge=1, le=1e6)
    max_gamma: float = Field(16, ge=0.1, le=1e6)
    balanced: bool = False
    max_samples: int = Field(12_000, ge=100, le=200_000)


class Network(Section):
    """`weights` is a safetensors file to take in place of the hub's."""

    backbone: str = "resnet50.a1_in1k"
    pretrained: bool = True
    weights: str = ""
    frozen_stride: Literal[0, 2, 4, 8, 16, 32] = 32
    width: float = Field(1, ge=0.05, le=2)
    channels: int = Field(256, ge=8, le=1024)
    head: Literal["own", "position"] = "own"
    slim: bool = False
    route: Literal["photo", "crops"] = "photo"
    cache_gb: float = Field(16, ge=0)


class Training(Section):
    """A network trains until its `epochs` or its `minutes` run out."""

    minutes: float = Field(20, gt=0, le=100_000)
    epochs: float = Field(2, gt=0, le=100_000)
    min_steps: int = Field(0, ge=0)  # so that a few photos get more epochs
    batch: int = Field(2, ge=1, le=1024)
    learning_rate: float = Field(0.0005, gt=0)
    backbone_rate: float = Field(0.1, ge=0, le=10)
    weight_decay: float = Field(0.05, ge=0, le=1)
    warm_up: float = Field(0.05, gt=0, lt=1)
    averaging: bool = True
    multi_scale: float = Field(0.3, ge=0, le=0.7)
    mosaic: float = Field(0, ge=0, le=1)


class Yolo(Section):
    """The defaults are the original YOLOv3."""

    strides: list[Literal[4, 8, 16, 32]] = Field([8, 16, 32], min_length=1)
    neck: Literal["full", "tiny"] = "full"
    spp: bool = False
    dilated: bool = False
    extra_1x1: bool = False
    anchors: Literal["coco", "fitted"] = "coco"
    assignment: Literal["best", "nearby"] = "best"
    box_loss: Literal["squared", "relative", "giou"] = "squared"
    focal: bool = False

    @field_validator("strides")
    @classmethod
    def _finest_first(cls, strides: list[int]) -> list[int]:
        return sorted(set(strides))
