"""YOLOv3 with its variants, torchvision's detectors, tiling and ONNX."""

import json
import math

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import TOY_BACKBONE, results_in, save
from hypothesis import given
from hypothesis import strategies as st
from torch import nn, tensor

import spanwatch
from spanwatch.baselines import yolo_loss as losses
from spanwatch.baselines.anchors import fitted_anchors, size_iou
from spanwatch.baselines.building import built
from spanwatch.baselines.darknet import SpatialPyramidPooling
from spanwatch.classic_cv.boxes import areas, clipped, iou
from spanwatch.classic_cv.tiles import cut_by_seam, joined_at_seams, overlapping_tiles
from spanwatch.networks.weights import parameter_count
from spanwatch.recipes import load_recipe
from spanwatch.recipes.sections import Yolo

STILL = dict.fromkeys(("shift", "rotation", "scale", "brightness", "contrast", "colour"), 0)


def network_of(name, classes=80, **changes):
    return built(load_recipe(name, **changes).for_task("boxes"), ["x"] * classes, False)


@pytest.mark.parametrize(("name", "count"), [("yolov3", 61_949_149), ("yolov3-tiny", 8_852_366)])
def test_the_parameter_count_is_the_originals(name, count):
    assert parameter_count(network_of(name)) == count


def test_each_option_changes_what_it_names():
    small = {"width": 0.25}
    dense = network_of("yolov3-dense", network=small)
    assert [raw.shape[2] for raw in dense.raw(torch.zeros(1, 3, 416, 416))] == [104, 26, 13]
    plain, dilated = (network_of(name, network=small) for name in ("yolov3", "yolov3-dilated"))
    spread = [n for n, m in dilated.named_modules() if getattr(m, "dilation", 0) == (2, 2)]
    assert len(spread) == 8
    assert all(name.startswith("backbone.body.stages.3.") for name in spread)
    assert parameter_count(dilated) < parameter_count(plain)
    maps = torch.randn(1, 2, 13, 13)
    wanted = [maps, *(nn.functional.max_pool2d(maps, k, 1, k // 2) for k in (5, 9, 13))]
    assert torch.equal(SpatialPyramidPooling()(maps), torch.cat(wanted, 1))


@pytest.mark.parametrize(
    ("value", "worked"),
    [
        (losses.relative_size_loss(tensor([12.0, 15]), tensor([10.0, 20])), 0.2**2 + 0.25**2),
        (losses.squared_size_loss(tensor([0.5, 1]), tensor([0.0, 3])), 0.25 + 4),
        (losses.giou_loss(tensor([0.0, 0, 2, 2]), tensor([1.0, 1, 3, 3])), 1 - (1 / 7 - 2 / 9)),
        (losses.giou_loss(tensor([0.0, 0, 1, 1]), tensor([3.0, 0, 4, 1])), 1 + 2 / 4),
        (losses.chance_loss(tensor(math.log(4)), tensor(1.0), False), -math.log(0.8)),
        (losses.chance_loss(tensor(math.log(4)), tensor(1.0), True), -0.5 * 0.2**2 * math.log(0.8)),
        (losses.chance_loss(tensor(math.log(4)), tensor(0.0), True), -0.5 * 0.8**2 * math.log(0.2)),
    ],
)
def test_losses_have_their_worked_values(value, worked):
    assert value.item() == pytest.approx(worked, rel=1e-5)


@pytest.mark.parametrize(
    ("box_loss", "box_term"),
    [("squared", (2 - 200 / 1024) * math.log(2) ** 2), ("relative", 0.25), ("giou", 4 * 0.5)],
)
def test_the_whole_loss_of_one_cell(box_loss, box_term):
    """Outputs of 0 give each anchor, centred, at even odds. The object is twice as wide."""
    anchors, box = tensor([[10.0, 10], [2, 2], [3, 30]]), tensor([[6.0, 11, 26, 21]])
    targets, options = (
        [losses.Targets(box, tensor([0]), box[:0])],
        Yolo(strides=[32], box_loss=box_loss),
    )
    total = losses.yolo_loss([torch.zeros(1, 3, 1, 1, 6)], anchors, targets, options)
    assert total.item() == pytest.approx(box_term + 4 * math.log(2), rel=1e-5)


def test_anchors_find_the_labels_shapes_whatever_their_size():
    shapes, rng = np.array([[8.0, 8], [16, 6], [300, 60]]), np.random.default_rng(0)
    anchors = fitted_anchors(shapes.repeat(50, 0) * rng.uniform(0.9, 1.1, (150, 2)), 3, rng)
    assert size_iou(shapes, anchors).diagonal().min() > 0.9


def toy(name, epochs=150):
    network = {"width": 0.125, "frozen_stride": 0}
    if "darknet" not in load_recipe(name).network.backbone:
        network |= TOY_BACKBONE
    if "rcnn" in name:  # its proposals need to see further than the toy does
        network, epochs = network | {"backbone": "resnet10t"}, 100
    training = {"epochs": epochs, "batch": 3, "mosaic": 0, "multi_scale": 0, "backbone_rate": 1}
    return load_recipe(
        name,
        side=128,
        network=network,
        augment=STILL | {"mirror": False},
        training=training | {"min_steps": 0, "learning_rate": 0.008 if "yolo" in name else 0.003},
        svm={"search": "none"},
    )


@pytest.fixture(scope="module")
def few(objects):
    return spanwatch.load_dataset(objects).subset(range(3))


@pytest.mark.parametrize(
    "name",
    [
        *(f"yolov3{variant}" for variant in ("", "-tiny", "-dense", "-spp", "-dilated")),
        *("ssd300", "retinanet", "faster-rcnn", "mask-rcnn-svm"),
    ],
)
def test_every_variant_overfits_a_few_images(few, name):
    detector = spanwatch.train(few, recipe=toy(name), held_out=0)
    assert spanwatch.evaluate(detector, few)["ap50"] > 0.9


@pytest.fixture(scope="module")
def yolo(few, tmp_path_factory):
    path = tmp_path_factory.mktemp("yolo") / "m.safetensors"
    spanwatch.train(few, path, toy("yolo", 250), held_out=0)
    return path


def test_training_leaves_the_model_and_its_curves(yolo, few):
    assert {path.name for path in yolo.parent.iterdir()} == {yolo.name, f"{yolo.name}.training"}
    assert (yolo.parent / f"{yolo.name}.training" / "curves.png").exists()
    assert spanwatch.evaluate(yolo, few)["f1"] == 1
    assert not spanwatch.load_model(yolo).model.header.training["undertrained"]


def test_a_run_that_its_budget_cut_short_is_marked(objects, tmp_path):
    recipe = load_recipe(
        toy("yolov3-tiny", 10_000), training={"minutes": 0.01, "learning_rate": 1e-6}
    )
    (row,) = spanwatch.compare(objects, [recipe], tmp_path)["rows"]
    assert row["note"] == "darknet-tiny, not pretrained; UNDERTRAINED"
    assert row["note"] in (tmp_path / "comparison.html").read_text("utf-8")


def test_onnx_gives_the_networks_output_at_any_size(cli, yolo, tmp_path):
    assert cli("export", yolo, "--format", "onnx", "--out", tmp_path / "m.onnx").returncode == 0
    session, network = (
        onnxruntime.InferenceSession(tmp_path / "m.onnx"),
        spanwatch.load_model(yolo).network,
    )
    images = np.random.default_rng(0).uniform(0, 255, (1, 3, 64, 160)).astype(np.float32)
    for ours, theirs in zip(
        network(tensor(images)), session.run(None, {"images": images}), strict=True
    ):
        np.testing.assert_allclose(ours.detach(), theirs, rtol=1e-3, atol=1e-3)
    facts = json.loads(session.get_modelmeta().custom_metadata_map["spanwatch"])
    assert (facts["classes"], facts["side"]) == (["striped", "斑点"], 128)
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()
    with pytest.raises(spanwatch.SpanwatchError, match="Only YOLO"):
        spanwatch.export_onnx("default", tmp_path / "d.onnx")
    with pytest.raises(spanwatch.SpanwatchError, match="new name"):
        spanwatch.export_onnx(yolo, yolo)


def test_tiles_find_objects_too_small_for_the_whole_photo(yolo, few, tmp_path):
    sample, large = few.samples[0], np.full((480, 640, 3), 114, np.uint8)
    large[144:336, 192:448] = sample.photo().pixels
    spanwatch.detect(save(tmp_path / "a.png", large), tmp_path / "out", yolo, tiles=3)
    found = np.array([f["box"] for f in results_in(tmp_path / "out")[0]["findings"]])
    truth = np.array([np.add(shape.box, (192, 144) * 2) for shape in sample.shapes])
    assert ((iou(truth, found) > 0.4).sum(1) == 1).all()
    with pytest.raises(spanwatch.SpanwatchError, match="YOLO or torchvision"):
        spanwatch.detect(tmp_path / "a.png", tmp_path / "out", tiles=3)


@given(st.integers(2, 5), *[st.floats(0, 1)] * 4)
def test_an_object_on_any_seams_comes_out_once_and_whole(count, x, y, width, height):
    size = np.array([60 + 800 * width, 60 + 500 * height])
    corner = (np.array([1000, 700]) - size) * (x, y)
    box, tiles = np.append(corner, corner + size), overlapping_tiles(1000, 700, count)[1:]
    pieces = np.clip(box, np.tile(tiles[:, :2], 2), np.tile(tiles[:, 2:], 2))
    pieces, tiles = pieces[areas(pieces) > 0], tiles[areas(pieces) > 0]
    cut = cut_by_seam(pieces, tiles, 1000, 700)
    joined, _ = joined_at_seams(pieces, np.ones(len(pieces)), tiles, cut)
    assert iou(joined, clipped(box[None], 1000, 700)).min() > 0.99
    assert len(joined) == max(1, (~cut).sum())  # equal boxes are for non-maximum suppression


def test_a_tree_box_becomes_the_wire_inside_it(corridors, tmp_path):
    detector = spanwatch.train(corridors, recipe=toy("yolo", 40), held_out=0)
    (finding,) = detector.detect(corridors / "11.jpg").findings
    assert (finding.label, finding.length > 300) == ("crossing", True)
    assert detector.detect(corridors / "10.jpg").findings == []
    assert any(
        "layer_" in name for name in spanwatch.explain(corridors / "11.jpg", tmp_path, detector)
    )


def test_the_svm_rescores_tree_boxes_of_one_kind(corridors):
    detector = spanwatch.train(corridors, recipe=toy("mask-rcnn-svm", 3), held_out=0)
    assert "crossing" in {f.label for f in detector.detect(corridors / "11.jpg", 0).findings}


def test_a_recipe_that_cannot_work_says_why(corridors, tmp_path):
    with pytest.raises(spanwatch.SpanwatchError, match="needs boxes"):
        spanwatch.train(corridors.parent / "by class", recipe="yolo")
    with pytest.raises(spanwatch.SpanwatchError, match="no SVM to tune"):
        spanwatch.tune(corridors, tmp_path, "yolo")
    (tmp_path / "r.toml").write_text('detector = "yolo"\n[yolo]\nextra_1x1 = true')
    with pytest.raises(spanwatch.SpanwatchError, match="darknet-53"):
        load_recipe(tmp_path / "r.toml")
