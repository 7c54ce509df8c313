"""Grad-CAM (Selvaraju et al., 2017) of the SVM's decision, on the pyramid's four maps."""

from __future__ import annotations

import cv2
import numpy as np
import torch

from spanwatch.classifiers.expansion import class_chances
from spanwatch.detectors.base import Regions, SvmDetector
from spanwatch.detectors.extractor import RegionMaps
from spanwatch.explanation.stages import Picture, heat_colours
from spanwatch.features.resnet_fpn.regions import PhotoMaps
from spanwatch.photos import Photo

_REGIONS = 12  # the best-scored, whose decisions are explained
_STEPS = 8
_FULL_HEAT = 2.0  # log-odds; weaker evidence is not stretched to look strong


def grad_cam(detector: SvmDetector, regions: Regions) -> np.ndarray:
    """How much each pixel of `regions.image` speaks for the SVM's best regions, in log-odds.

    Grad-CAM weighs a channel by the score's gradient, summed over the map. That sum is the score's
    change when the whole channel rises, which raises each of its pooled features alike. So it is
    read from the SVM's own gradient, with no backward pass. An RBF's gradient vanishes where it is
    sure, so it is averaged along the way from the mean training sample.
    """
    deep = detector.extractor.deep
    assert deep is not None
    odds, sign, rows = detector.svm(regions.rows), 1, np.arange(len(regions.rows))
    if detector.recipe.task == "photos":
        chosen = int(class_chances(odds)[0].argmax())
        output, sign = (chosen, 1) if odds.shape[1] > 1 else (0, 2 * chosen - 1)
    else:
        first = odds.shape[1] > 1  # the background's column
        output = first + int(odds[:, first:].max(0).argmax())
        rows = np.argsort(-odds[:, output])[:_REGIONS]
    svm, steps = detector.svm, np.linspace(0, 1, _STEPS)[:, None, None]
    way = (svm.mean + steps * (regions.rows[rows] - svm.mean)).reshape(-1, len(svm.mean))
    a_part = RegionMaps(regions.image, detector.extractor).describe(np.empty((0, 4)), 1, (1,))
    slopes, means = (
        row[: regions.columns].reshape(-1, a_part.shape[1])[:, : deep.width]
        for row in (sign * svm.gradient(way, output).mean(0), svm.mean)
    )
    weights = slopes.sum(0).astype(np.float32)
    # The crops route learned at another scale, but one pass gives a map of the whole photo.
    maps = PhotoMaps(regions.image, deep.run)
    with torch.no_grad():
        maps.pooled(np.array([[0.0, 0, *maps.size]]), 1, (1,))
    heat = np.full(maps.image.shape[:2], -(slopes * means).sum(), np.float32)
    for level, own in zip(maps.levels, np.split(weights, len(maps.levels)), strict=True):
        heat += cv2.resize(np.tensordot(own, level[0].cpu().numpy(), 1), heat.shape[::-1])
    smooth = cv2.GaussianBlur(heat, (0, 0), max(heat.shape) / 120)
    return np.maximum(smooth[: maps.size[1], : maps.size[0]], 0)


def heat_stage(photo: Photo, detector: SvmDetector, regions: Regions) -> Picture:
    heat = cv2.resize(grad_cam(detector, regions), photo.pixels.shape[1::-1])
    colours = heat_colours(heat / max(heat.max(), _FULL_HEAT))
    caption = "Grad-CAM: what speaks for the SVM's decision, from blue (nothing) to red."
    return Picture("grad_cam", caption, cv2.addWeighted(photo.pixels, 0.5, colours, 0.5, 0))
