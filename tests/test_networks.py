"""The pyramid, pooling, fast inference and the training loop."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from spanwatch import SpanwatchError
from spanwatch.features.resnet_fpn.pyramid import STRIDES, Pyramid
from spanwatch.features.resnet_fpn.regions import CropMaps, PhotoMaps
from spanwatch.networks import checkpoints
from spanwatch.networks.backbones import timm_backbone
from spanwatch.networks.devices import Device, seeded
from spanwatch.networks.loop import Lessons, fit, shuffled
from spanwatch.networks.runner import Runner
from spanwatch.networks.store import MapStore
from spanwatch.networks.weights import folded
from spanwatch.recipes.sections import Network, Training

FULL = Device("cpu", torch.float32)


def test_the_improved_pyramid_is_wired_as_the_paper_says():
    inputs = (256, 512, 1024, 2048)
    pyramid = Pyramid(inputs)
    paths = pyramid.paths([torch.randn(1, c, 16 >> i, 24 >> i) for i, c in enumerate(inputs)])
    p, n, m = (paths[letter] for letter in "PNM")
    assert [level.shape[1:] for level in m] == [(256, 16 >> i, 24 >> i) for i in range(4)]
    assert n[0] is p[0]
    assert (pyramid.shrink[1].stride, pyramid.to_m5.kernel_size) == ((2, 2), (1, 1))
    assert torch.equal(n[2], pyramid.to_n[1](p[2] + pyramid.shrink[1](n[1]).relu()))
    assert torch.equal(m[3], pyramid.to_m5(n[3]))
    assert torch.equal(m[0], pyramid.to_m[2](n[0] + functional.interpolate(m[1], scale_factor=2)))
    assert list(Pyramid(inputs, kind="fpn").paths(paths["C"])) == ["C", "L", "P"]


def block_means(images):
    """A network whose maps are the image itself."""
    return [functional.avg_pool2d(FULL.batch(images), stride) for stride in STRIDES]


def ramps(width, height):
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return np.dstack([x, y, x]).round().astype(np.uint8)


@given(st.integers(60, 250), st.integers(60, 150), st.integers(8, 200), st.integers(8, 150))
def test_both_routes_pool_the_place_that_a_box_names(x, y, width, height):
    image, box = ramps(512, 384), np.array([[x, y, x + width, y + height]], float)
    wanted = image[y : y + height, x : x + width].mean((0, 1))
    for route in (PhotoMaps, CropMaps):
        levels = route(image, block_means).pooled(box, 1, (1,)).reshape(4, 3).numpy()
        assert np.abs(levels - wanted).max() < 1.5


def test_a_large_image_is_run_only_along_the_regions():
    image, shown = ramps(2048, 1536), []
    maps = PhotoMaps(image, lambda images: shown.append(images.size) or block_means(images))
    boxes = np.array([[x, 500, x + 100, 600] for x in range(100, 1900, 70)], float)
    rows = maps.pooled(boxes, 1, (1,))[:, 0, :3].numpy()
    assert sum(shown) < 0.5 * image.size
    wanted = [image[500:600, int(x) : int(x) + 100].mean((0, 1)) for x in boxes[:, 0]]
    assert np.abs(rows - wanted).max() < 1


@pytest.fixture(scope="module")
def backbone():
    with seeded(0):
        network = timm_backbone(Network(backbone="resnet18", pretrained=False), STRIDES, True)
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.running_mean.normal_(0, 0.3)
                module.weight.data.uniform_(0.5, 1)
    return network.eval()


def test_folding_and_half_precision_keep_the_maps(backbone):
    images = np.random.default_rng(0).integers(0, 255, (2, 64, 96, 3), np.uint8)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in folded(backbone).modules())
    for dtype, slack in ((torch.float32, 1e-4), (torch.bfloat16, 0.03)):
        fast = Runner(backbone, Device("cpu", dtype))(images)
        for ours, plain in zip(fast, backbone(FULL.batch(images)), strict=True):
            assert (ours - plain).norm() < slack * plain.norm()


def test_a_convolution_with_two_readers_is_not_folded():
    class Shared(nn.Sequential):
        def forward(self, images):
            maps = self[0](images)
            return [self[1](maps) + maps]

    network = Shared(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)).eval()
    network[1].running_mean += 50
    images = torch.rand(1, 3, 8, 8)
    assert torch.equal(folded(network)(images)[0], network(images)[0])


class Watched(nn.Module):
    """Returns each image's mean, and fails on more than `room` at once."""

    batches = ()

    def __init__(self, room=99):
        super().__init__()
        self.room = room

    def forward(self, images):
        if len(images) > self.room:
            raise torch.OutOfMemoryError
        self.batches += (len(images),)
        time.sleep(0.01)
        return [images.mean((1, 2, 3))]


def test_a_batch_shrinks_until_it_fits():
    images = np.arange(11, dtype=np.uint8).repeat(48).reshape(11, 4, 4, 3)
    assert Runner(Watched(room=2), FULL)(images)[0].tolist() == list(range(11))
    runner = Runner(Watched(), FULL)
    runner.network.room = 0
    with pytest.raises(SpanwatchError, match="too little free memory"):
        runner(images)


def test_calls_from_many_threads_share_batches_and_get_their_own_answers():
    runner, together = Runner(Watched(), FULL, pooling=True), threading.Barrier(12)

    def call(level):
        together.wait()
        return runner(np.full((1, 4 + level % 2, 4, 3), level, np.uint8))[0].item()

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(call, range(12))) == list(range(12))
    assert max(runner.network.batches) > 1


@pytest.mark.parametrize(("limit", "runs"), [(1e9, 1), (0, 2)])
def test_cached_maps_are_computed_once_within_the_limit(backbone, limit, runs):
    store, calls = MapStore(Runner(backbone, FULL), limit), []
    store.runner.network.register_forward_hook(lambda *_: calls.append(1))
    images = ramps(64, 32)[None]
    assert all(map(torch.equal, store(images), store(images.copy())))
    assert len(calls) == runs


@given(st.integers(1, 40), st.integers(1, 9))
def test_an_epoch_shows_each_example_once(count, batch):
    shown = [i for step in range(count) for i in shuffled(count, batch, step, 3)]
    assert sorted(shown[:count]) == list(range(count))


def fitted_line(settings, checkpoint=None, dies_at=None):
    with seeded(0):
        network = nn.Sequential(nn.Conv2d(2, 1, 2))

    def loss(step):
        if step == dies_at:
            raise KeyboardInterrupt
        inputs = torch.tensor(np.random.default_rng(step).normal(size=(8, 2, 2, 2))).float()
        return ((network(inputs).flatten() - 2 * inputs[:, 0, 0, 1]) ** 2).mean()

    lessons = Lessons(2, lambda step, progress: step, loss)
    return network[0].weight, fit(network, lessons, settings, FULL, checkpoint=checkpoint)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    settings = Training(epochs=80, learning_rate=0.1)
    whole, summary = fitted_line(settings)
    assert whole[0, 0, 0, 1].item() == pytest.approx(2, abs=0.1)
    assert summary["losses"][-1][1] < 0.01 * summary["losses"][0][1]
    monkeypatch.setattr(checkpoints.Checkpoint, "is_due", lambda self: True)
    with pytest.raises(KeyboardInterrupt):
        fitted_line(settings, checkpoints.Checkpoint(tmp_path / "c", "key"), dies_at=30)
    with pytest.raises(KeyboardInterrupt):  # another run's file is not taken up
        fitted_line(settings, checkpoints.Checkpoint(tmp_path / "c", "other"), dies_at=0)
    resumed, _ = fitted_line(settings, checkpoints.Checkpoint(tmp_path / "c", "key"), dies_at=5)
    assert torch.allclose(resumed, whole)


def test_the_time_budget_ends_a_run():
    assert fitted_line(Training(epochs=100_000, minutes=0.01))[1]["out_of_time"]


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(SpanwatchError, match=r"lower training\.learning_rate"):
        fitted_line(Training(epochs=50, learning_rate=1e30))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"backbone": "resnet5000"}, "no network named"),
        ({"backbone": "resnet18.nothing"}, "Invalid pretrained tag"),
        ({"weights": "absent.safetensors"}, "no safetensors file"),
        ({"backbone": "test_vit", "pretrained": False}, "no maps at strides"),
    ],
)
def test_a_backbone_that_cannot_be_had_says_why(settings, advice):
    with pytest.raises(SpanwatchError, match=advice):
        timm_backbone(Network(**settings), STRIDES, True)


def test_a_backbone_loads_from_a_file(tmp_path):
    from safetensors.torch import save_file

    own = timm.create_model("test_resnet")
    save_file(own.state_dict(), file := tmp_path / "own.safetensors")
    loaded = timm_backbone(Network(backbone="test_resnet", weights=str(file)), STRIDES, True)
    assert torch.equal(loaded.body.layer2[0].conv1.weight, own.layer2[0].conv1.weight)
    with pytest.raises(SpanwatchError, match="does not hold its weights"):
        timm_backbone(Network(backbone="resnet18", weights=str(file)), STRIDES, True)
