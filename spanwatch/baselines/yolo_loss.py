"""YOLOv3's loss, with the papers' variants of its box and objectness terms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision import ops

from spanwatch.recipes.sections import Yolo

_FOCAL_ALPHA, _FOCAL_GAMMA = 0.5, 2.0
_EXCUSED = 0.5  # IoU with an object at which a guess is not blamed, though it is not that object's
_MAX_RATIO = 3.0  # between an anchor's side and an object's, for the "nearby" assignment
_GIOU_WEIGHT = 4.0
_MAX_LOG_SIZE = 6.0


class Targets(NamedTuple):
    """One image's objects. `labels` count from 0; nothing in an `ignored` box is taught."""

    boxes: Tensor
    labels: Tensor
    ignored: Tensor
    masks: Tensor | None = None


def squared_size_loss(log_sizes: Tensor, true_log_sizes: Tensor) -> Tensor:
    return ((log_sizes - true_log_sizes) ** 2).sum(-1)


def relative_size_loss(sizes: Tensor, true_sizes: Tensor) -> Tensor:
    """((w - ŵ) / ŵ)² + ((h - ĥ) / ĥ)²"""
    return (((sizes - true_sizes) / true_sizes) ** 2).sum(-1)


def giou_loss(boxes: Tensor, true_boxes: Tensor) -> Tensor:
    return ops.generalized_box_iou_loss(boxes, true_boxes)


def chance_loss(logits: Tensor, truth: Tensor, focal: bool) -> Tensor:
    if focal:
        return ops.sigmoid_focal_loss(logits, truth, _FOCAL_ALPHA, _FOCAL_GAMMA)
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def cell_boxes(raw: Tensor, stride: int, anchors: Tensor, options: Yolo) -> Tensor:
    """One scale's raw output (N, anchor, row, column, ...) as boxes in pixels."""
    rows, columns = (torch.arange(count, device=raw.device) for count in raw.shape[2:4])
    cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
    shift = raw[..., :2].sigmoid()
    if options.assignment == "nearby":  # a cell must reach centres in the cells beside it
        shift = 2 * shift - 0.5
    centres = (cells + shift) * stride
    sizes = anchors[:, None, None] * raw[..., 2:4].clamp(max=_MAX_LOG_SIZE).exp()
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def yolo_loss(
    raws: Sequence[Tensor], anchors: Tensor, targets: Sequence[Targets], options: Yolo
) -> Tensor:
    """The sum of the box, objectness and class terms, for each assigned prediction."""
    boxes, labels = torch.cat([t.boxes for t in targets]), torch.cat([t.labels for t in targets])
    images = torch.cat([torch.full_like(t.labels, i) for i, t in enumerate(targets)])
    fits = _fitting_anchors(_sizes(boxes), anchors, options).chunk(len(raws), 1)
    total, assigned = raws[0].new_zeros(()), 0
    for raw, stride, own, fit in zip(
        raws, options.strides, anchors.chunk(len(raws)), fits, strict=True
    ):
        found, frame = (
            cell_boxes(raw, stride, own, options),
            stride * raw.new_tensor(raw.shape[2:4]),
        )
        objects, anchor, (column, row) = _assigned(boxes, fit, stride, raw.shape[3:1:-1], options)
        at, true = (images[objects], anchor, row, column), boxes[objects]
        chosen = raw[at]
        total = total + _box_loss(found[at], true, stride, frame.prod(), options).sum()
        classes = functional.one_hot(labels[objects], raw.shape[-1] - 5).float()
        total = total + chance_loss(chosen[:, 5:], classes, options.focal).sum()
        with torch.no_grad():
            wanted, counted = torch.zeros_like(raw[..., 4]), ~_excused(found, targets, options)
            # Where several cells learn one object, the best placed should score highest.
            wanted[at] = _paired_iou(found[at], true) if options.assignment == "nearby" else 1.0
            counted[at] = True
        total = total + (chance_loss(raw[..., 4], wanted, options.focal) * counted).sum()
        assigned += len(objects)
    return total / max(assigned, len(targets))


def _box_loss(found: Tensor, true: Tensor, stride: int, area: Tensor, options: Yolo) -> Tensor:
    if options.box_loss == "giou":
        return _GIOU_WEIGHT * giou_loss(found, true)
    weight = 2 - _sizes(true).prod(1) / area  # small boxes must be placed more exactly
    centre = weight * (((_centres(found) - _centres(true)) / stride) ** 2).sum(1)
    if options.box_loss == "relative":
        return centre + relative_size_loss(_sizes(found), _sizes(true))
    return centre + weight * squared_size_loss(_sizes(found).clamp(1e-3).log(), _sizes(true).log())


def _fitting_anchors(sizes: Tensor, anchors: Tensor, options: Yolo) -> Tensor:
    """(objects, anchors): the anchor of the best IoU and, for "nearby", all of like size."""
    shared = torch.minimum(sizes[:, None], anchors).prod(2)
    overlap = shared / (sizes.prod(1)[:, None] + anchors.prod(1) - shared)
    best = functional.one_hot(overlap.argmax(1), len(anchors)).bool()
    if options.assignment == "best":
        return best
    return best | ((sizes[:, None] / anchors).log().abs().amax(2).exp() < _MAX_RATIO)


def _assigned(
    boxes: Tensor, fit: Tensor, stride: int, cells: Sequence[int], options: Yolo
) -> tuple[Tensor, Tensor, Tensor]:
    """The object, the anchor, and the column and row, of each prediction that has an object."""
    objects, anchor = fit.nonzero().T
    places = _centres(boxes[objects]) / stride
    if options.assignment == "nearby":
        towards = torch.where(places % 1 < 0.5, -1, 1)
        steps = places.new_tensor([[0, 0], [1, 0], [0, 1]])[:, None]
        places = (places + steps * towards).flatten(0, 1)
        objects, anchor = objects.repeat(3), anchor.repeat(3)
    inside = ((places >= 0) & (places < places.new_tensor(cells))).all(1)
    return objects[inside], anchor[inside], places[inside].long().T


def _excused(found: Tensor, targets: Sequence[Targets], options: Yolo) -> Tensor:
    excused = torch.zeros_like(found[..., 0], dtype=torch.bool)
    for mask, guesses, target in zip(excused, found, targets, strict=True):
        centres = _centres(guesses)[..., None, :]
        mask |= (
            ((centres >= target.ignored[:, :2]) & (centres <= target.ignored[:, 2:]))
            .all(-1)
            .any(-1)
        )
        if options.assignment == "best":
            overlap = ops.box_iou(guesses.reshape(-1, 4), target.boxes)
            mask |= (overlap > _EXCUSED).any(1).view_as(mask)
    return excused


def _paired_iou(first: Tensor, second: Tensor) -> Tensor:
    low, high = torch.maximum(first, second)[:, :2], torch.minimum(first, second)[:, 2:]
    shared = (high - low).clamp(0).prod(1)
    return shared / (_sizes(first).prod(1) + _sizes(second).prod(1) - shared)


def _sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def _centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2
