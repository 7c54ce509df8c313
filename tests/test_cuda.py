"""CUDA against the CPU, on seeded random weights. They need neither downloads nor DEAP."""

import numpy as np
import pytest
import torch

from spanwatch.baselines.building import built
from spanwatch.baselines.yolo_loss import Targets
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.features import FeatureNetwork, NetworkFeatures
from spanwatch.networks.loop import Lessons, fit
from spanwatch.networks.runner import Runner
from spanwatch.recipes import load_recipe
from spanwatch.recipes.sections import Training

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CPU, RANDOM = Device("cpu", torch.float32), {"pretrained": False}
IMAGES = np.random.default_rng(0).integers(0, 255, (2, 192, 256, 3), np.uint8)


def close(ours, theirs):
    return np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)


@pytest.mark.parametrize("name", ["deep", "paper"])
def test_region_features_equal_the_cpus(name):
    with seeded(0):
        network = FeatureNetwork(load_recipe(name, network=RANDOM).for_task("trees")).eval()
    boxes = np.array([[10.0, 20, 90, 70], [100, 5, 250, 190]])
    on = (NetworkFeatures(network, device) for device in (Device.named("cuda"), CPU))
    assert close(*(each.describe(each.maps(IMAGES[0]), boxes, 2, (1, 2)) for each in on))


def test_yolo_equals_the_cpus():
    with seeded(0):
        network = built(load_recipe("yolo", network=RANDOM).for_task("boxes"), ["a", "b"])
    outputs = (Runner(network, device)(IMAGES) for device in (Device.named("cuda"), CPU))
    for ours, theirs in zip(*outputs, strict=True):
        assert close(ours.cpu().numpy(), theirs.numpy())


@pytest.mark.parametrize("name", ["yolo", "retinanet", "faster-rcnn"])
def test_mixed_precision_training_lowers_the_loss(name):
    device, box = Device.named("cuda"), torch.tensor([[40.0, 30, 160, 120]], device="cuda")
    targets = [Targets(box, torch.zeros(1, dtype=torch.long, device="cuda"), box[:0])] * 2
    with seeded(0):
        network = built(load_recipe(name, network=RANDOM).for_task("boxes"), ["a"])
        lessons = Lessons(
            2, lambda *_: IMAGES, lambda own: network.loss(device.batch(own), targets)
        )
        losses = fit(network, lessons, Training(epochs=100), device)["losses"]
    assert losses[-1][1] < 0.7 * losses[0][1]
