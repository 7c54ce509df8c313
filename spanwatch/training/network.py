"""Train YOLO or one of torchvision's detectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spanwatch.baselines.anchors import fitted_anchors
from spanwatch.baselines.building import BOXED_KINDS, built
from spanwatch.baselines.yolo_loss import Targets
from spanwatch.classic_cv.boxes import centres_and_sizes, clipped
from spanwatch.detectors.base import prepared
from spanwatch.detectors.network import BoxFinder, padded
from spanwatch.errors import SpanwatchError
from spanwatch.evaluation.boxes import score_boxes
from spanwatch.labels.dataset import Dataset, Sample, filled
from spanwatch.model_file import Header, Model, named, read_model
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.runner import Runner
from spanwatch.networks.weights import arrays_of
from spanwatch.progress import in_threads
from spanwatch.recipes import Recipe
from spanwatch.results import TREE_KINDS
from spanwatch.training.end_to_end import Subject, train_network
from spanwatch.training.examples import Examples, Groundwork
from spanwatch.training.pictures import Picture, Pictures, with_obstruction_boxes
from spanwatch.training.setup import Setup
from spanwatch.training.truth import Truth, classes_to_learn, shapes_in, with_every_class

# Without held-out photos to set one. SSD and the R-CNNs learn from a sample of boxes that is far
# richer in objects than a photo is, so they score everything higher.
_USUAL_THRESHOLDS, _SAMPLED_THRESHOLD = {"yolo": 0.3, "retinanet": 0.3}, 0.85
_RESCORED_PHOTOS, _PICKS = 400, 8


def train(dataset: Dataset, recipe: Recipe, setup: Setup) -> Model:
    classes, device = classes_to_learn(dataset), Device.named(setup.device)
    samples, watched = dataset.samples, setup.watched.samples if setup.watched else []
    threshold = _USUAL_THRESHOLDS.get(recipe.detector, _SAMPLED_THRESHOLD)
    header, arrays = Header(recipe=recipe, classes=classes, threshold=threshold), {}
    if recipe.task == "trees":
        base, classes = read_model("default"), BOXED_KINDS
        boxed = with_obstruction_boxes(Dataset([*samples, *watched], ""), recipe, base)
        samples, watched = boxed[: len(samples)], boxed[len(samples) :]
        header.classes, header.description = list(TREE_KINDS), base.header.description
        arrays = named("wires", base.part("wires"))
    pictures = Pictures(samples, recipe)

    def loss(batch: list[Picture]) -> Tensor:
        targets = [_targets(picture, classes, recipe, device) for picture in batch]
        return network.loss(device.batch(np.stack([image for image, _ in batch])), targets)

    def measure(current: nn.Module, photos: Sequence[Sample]) -> dict[str, Any]:
        finder = BoxFinder(Runner(current, device), recipe, classes)
        found = [finder.find(sample.photo(), recipe.tiles, 0) for sample in photos]
        truth = [[s for s in sample.shapes if s.has_area] for sample in photos]
        metrics = score_boxes(truth, found, 0).metrics
        return {"measure": "AP50", "score": metrics["ap50"], "photos": len(photos)} | {
            "best_threshold": metrics["best_threshold"]
        }

    with seeded(setup.seed):
        network, sizes = built(recipe, classes), _object_sizes(samples, classes, recipe)
        network.backbone.freeze(recipe.network.frozen_stride)
        if recipe.detector == "yolo" and recipe.yolo.anchors == "fitted":
            rng = np.random.default_rng(setup.seed)
            network.anchors[:] = torch.tensor(fitted_anchors(sizes, len(network.anchors), rng))
        subject = Subject(pictures.batch, loss, measure)
        header.training = train_network(network, subject, samples, watched, recipe, setup)
    model = Model(header, arrays | named("network", arrays_of(network)))
    if recipe.detector != "mask-rcnn-svm":
        return model
    examples = _rescoring_examples(network, samples, classes, recipe, setup)
    return Groundwork(examples, model).with_svm(recipe.svm, setup.seed).updated(threshold=0.5)


def _object_sizes(samples: Sequence[Sample], classes: list[str], recipe: Recipe) -> np.ndarray:
    """Widths and heights, in the pixels that the network sees."""
    parts = []
    for sample in samples:
        boxes = Truth.of([s for s in sample.shapes if s.has_area], classes).boxes
        sizes = centres_and_sizes(clipped(boxes, sample.width, sample.height))[1]
        parts.append(sizes[sizes.min(1) > 0] * recipe.side / max(sample.width, sample.height))
    if not len(sizes := np.concatenate(parts)):
        raise SpanwatchError(
            "No labelled object lies in its photo, or for trees on a wire; check the labels."
        )
    return sizes


def _targets(picture: Picture, classes: list[str], recipe: Recipe, device: Device) -> Targets:
    (image, shapes), masks = picture, None
    truth = Truth.of(shapes, classes)
    if recipe.detector.startswith("mask"):  # an object that is only boxed gets its box as its mask
        layers = np.reshape(
            [filled([s], image.shape, 1) for s in truth.shapes], (-1, *image.shape[:2])
        )
        masks = torch.tensor(layers, dtype=torch.uint8, device=device.name)
    boxes, ignored = (
        torch.tensor(part, dtype=torch.float32, device=device.name)
        for part in (truth.boxes, truth.ignored)
    )
    return Targets(boxes, torch.tensor(truth.labels - 1, device=device.name), ignored, masks)


def _rescoring_examples(
    network: nn.Module, samples: Sequence[Sample], classes: list[str], recipe: Recipe, setup: Setup
) -> Examples:
    """The network's own guesses on its training photos, and boxes near the objects."""
    device = Device.named(setup.device)
    run = Runner(network, device)

    def of_photo(index: int) -> Examples:
        sample, rng = samples[index], np.random.default_rng([setup.seed, index])
        image = prepared(sample.photo().pixels, recipe)
        truth, images = Truth.of(shapes_in(image, sample), classes), padded(image)[None]
        boxes, chances = (output[0].cpu().numpy() for output in run(images)[:2])
        lesson = truth.lesson(image, boxes[chances.any(1)][: 3 * _PICKS], _PICKS, sample.site, rng)
        with torch.no_grad(), device.autocast():
            wanted = torch.tensor(lesson.boxes[None], dtype=torch.float32, device=device.name)
            rows = run.network.describe(device.batch(images), wanted)[0].cpu().numpy()
        return Examples.of_site(rows, lesson.labels, sample.site)

    chosen = range(0, len(samples), -(-len(samples) // _RESCORED_PHOTOS))
    examples = Examples.joined(in_threads("Describing boxes", of_photo, chosen))
    return examples if recipe.task == "trees" else with_every_class(examples, classes)
