"""Directions, views cut round towers, the classifiers and the slimmed Inception-ResNet-v2."""

import numpy as np
import pytest
import timm
import torch
from helpers import TOY_BACKBONE, save
from torch import nn

import spanwatch
from spanwatch.baselines.building import built
from spanwatch.baselines.inception import SummedBlock, separable, slimmed
from spanwatch.labels.dataset import Dataset, Sample
from spanwatch.labels.directions import DIRECTIONS, as_directions
from spanwatch.labels.splits import split_dataset
from spanwatch.networks.devices import seeded
from spanwatch.networks.weights import parameter_count
from spanwatch.recipes import load_recipe
from spanwatch.training.photos import varied_photo


@pytest.fixture(scope="module")
def towers(tmp_path_factory):
    """A white bar on dark noise, with a YOLO box."""
    folder, rng = tmp_path_factory.mktemp("towers"), np.random.default_rng(0)
    (folder / "classes.txt").write_text("Tower")
    for number in range(4):
        image, (x, y) = rng.integers(1, 99, (300, 400, 3), np.uint8), rng.integers(100, 200, 2)
        image[y - 18 : y + 18, x - 6 : x + 6] = 255
        save(folder / f"{number}.png", image)
        (folder / f"{number}.txt").write_text(f"0 {x / 400} {y / 300} 0.03 0.12")
    return folder


def way_to_tower(pixels):
    middle = np.argwhere(pixels.min(2) > 200).mean(0) / pixels.shape[:2] - 0.5
    return tuple(int(np.sign(share)) * (abs(share) > 0.12) for share in middle[::-1])


def test_views_show_the_tower_where_their_label_says_and_split_by_photo(towers):
    views = as_directions(spanwatch.load_dataset(towers), 0)
    assert set(views.counts().values()) == {24}
    for view in views.samples:
        assert 0 <= min(view.crop) <= max(view.crop) <= 1
        assert way_to_tower(view.photo().pixels) == DIRECTIONS[view.label]
    first, second = ({view.path for view in part.samples} for part in split_dataset(views))
    assert (len(first), len(second), first & second) == (3, 1, set())


def test_mirroring_swaps_the_labels(towers):
    classes, rng = list(DIRECTIONS), np.random.default_rng(0)
    recipe = load_recipe("heading", augment={"salt_and_pepper": 0, "brightness": 0, "contrast": 0})
    swapped = 0
    for view in as_directions(spanwatch.load_dataset(towers), 0).samples[:32]:
        pixels = view.photo().pixels
        image, index = varied_photo(pixels, view.label, classes, recipe.for_task("photos"), rng)
        assert way_to_tower(image) == DIRECTIONS[classes[index]]
        swapped += classes[index] != view.label
    assert swapped > 5


def test_folders_may_be_numbered_or_spelt_otherwise():
    def named(*names):
        folders = Dataset([Sample(name, label=name) for name in names], "folders")
        return [sample.label for sample in as_directions(folders, 0).samples]

    assert named("0", "2", "5", "7") == ["down", "left", "right", "up"]
    assert named("up_left", "right down", "左下") == ["up-left", "down-right", "down-left"]
    with pytest.raises(spanwatch.SpanwatchError, match="'centre' is no direction"):
        named("centre")


@pytest.mark.parametrize(
    "recipe",
    [
        load_recipe("heading", side=64, network=TOY_BACKBONE, training={"min_steps": 120}),
        load_recipe("hog", directions=True, side=64, grid=4, augment={"copies": 0}),
    ],
    ids=lambda recipe: recipe.name,
)
def test_directions_are_learned_from_tower_boxes(towers, tmp_path, recipe):
    detector = spanwatch.train(towers, tmp_path / "m", recipe)
    metrics = spanwatch.evaluate(tmp_path / "m", towers, tmp_path / "scores")
    assert metrics["accuracy"] > 0.9
    assert set(metrics["roc"]) == set(metrics["confusion_matrix"]["labels"]) == set(DIRECTIONS)
    (finding,) = detector.detect(towers / "0.png").findings
    assert sum(finding.scores.values()) == pytest.approx(1, abs=1e-4)
    layers = [
        name for name in spanwatch.explain(towers / "0.png", tmp_path, detector) if "layer" in name
    ]
    assert len(layers) == 4 * recipe.needs_torch


@pytest.mark.parametrize("backbone", ["torchvision/alexnet", "legacy_xception", "test_vit"])
def test_any_classifier_can_be_named(backbone):
    recipe = load_recipe("inception", side=160, network={"backbone": backbone, "pretrained": False})
    network = built(recipe.for_task("photos"), list(DIRECTIONS)).eval()
    assert network(torch.zeros(2, 3, 160, 160))[0].shape == (2, 8)


def test_slimming_keeps_the_other_layers_and_the_shapes():
    network = timm.create_model("inception_resnet_v2", num_classes=8).eval()
    before, kept = parameter_count(network), network.repeat_1[3].branch1[1].conv.weight.clone()
    slim = slimmed(network, False).eval()
    dense = [
        n
        for n, m in slim.named_modules()
        if getattr(m, "kernel_size", 0) == (3, 3) and m.groups == 1
    ]
    assert dense == []
    assert parameter_count(slim) < before - 4e6
    assert torch.equal(slim.repeat_1[3].branch1[1].conv.weight, kept)
    assert slim(torch.zeros(1, 3, 299, 299)).shape == (1, 8)
    summed, maps = slim.repeat[0], torch.randn(1, 320, 6, 6)
    assert isinstance(summed, SummedBlock)
    assert torch.allclose(summed(maps), summed.block(maps), atol=1e-5)
    summed.share.data += 30
    assert not torch.allclose(summed(maps), summed.block(maps), atol=1e-5)


def test_a_separable_convolution_starts_close_to_the_one_it_replaces():
    with seeded(0):
        conv, maps = nn.Conv2d(32, 48, 3, 2, bias=False), torch.randn(2, 32, 9, 9)
        terms = torch.einsum("ar,br,cr->abc", *(torch.randn(n, 12) for n in (48, 32, 9)))
        conv.weight.data = terms.reshape(48, 32, 3, 3)
        assert (separable(conv, True)(maps) - conv(maps)).norm() < 0.1 * conv(maps).norm()
