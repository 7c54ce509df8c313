"""Network features behind the commands, and `explain`."""

import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from helpers import TOY_BACKBONE, results_in
from safetensors.torch import save_file

import spanwatch
from spanwatch.explanation.heat import grad_cam
from spanwatch.model_file import shipped_models
from spanwatch.networks.backbones import weights_file
from spanwatch.photos import photo_from_array
from spanwatch.recipes import load_recipe
from spanwatch.recipes.sections import Network
from spanwatch.survey.inputs import find_sources
from spanwatch.survey.jobs import Job, Settings
from spanwatch.survey.workers import run_locally


def toy(name, **changes):
    network = TOY_BACKBONE | {"channels": 12} | changes.pop("network", {})
    quick = {"side": 192, "svm": {"search": "none"}, "max_proposals": 40, "augment": {"copies": 0}}
    return load_recipe(name, network=network, **quick | changes)


def shipped(name):
    try:
        weights_file(load_recipe(name).network)
    except spanwatch.SpanwatchError:
        pytest.skip(f"the backbone of {name} cannot be downloaded")
    return spanwatch.load_model(name)


@pytest.fixture(scope="module")
def deep():
    return shipped("deep")


def kinds(detector, scene):
    return {finding.label for finding in detector.detect(scene.image).findings}


@pytest.mark.parametrize("name", ["deep", "dino"])
def test_a_shipped_network_model_finds_each_kind(name, scenes):
    deep = shipped(name)
    for kind in ("covering", "crossing", "adjacent"):
        assert kind in kinds(deep, scenes[kind])
    assert kinds(deep, scenes["nothing"]) == set()
    assert sum(path.stat().st_size for path in shipped_models().values()) < 20e6


def test_offline_weights_must_be_the_ones_that_were_trained_with(deep, tmp_path, monkeypatch):
    file, name = weights_file(Network()), f"{Network().backbone}.safetensors"
    monkeypatch.setenv("SPANWATCH_BACKBONES", str(tmp_path))
    with pytest.raises(spanwatch.SpanwatchError, match=name):
        spanwatch.load_model("deep")
    (tmp_path / name).write_bytes(file.read_bytes())
    assert spanwatch.load_model("deep").model.hash == deep.model.hash
    save_file(timm.create_model("resnet50").state_dict(), tmp_path / name)
    with pytest.raises(spanwatch.SpanwatchError, match="not those"):
        spanwatch.load_model("deep")


def test_groups_of_jobs_as_on_a_gpu_give_the_same_findings(deep, card, tmp_path):
    jobs = [Job(source) for source in find_sources([card], tmp_path / "out")]
    settings = Settings(deep.model.content, None, None, None, False, "cpu")
    for job, (seen,) in run_locally(jobs, settings, 1, group=3):
        alone = deep.detect(job.source.path).findings
        assert [f["label"] for f in seen.row["findings"]] == [f.label for f in alone]


@pytest.mark.parametrize(
    "recipe",
    [
        toy("deep"),
        toy("dino", network={"backbone": "vit_tiny_patch16_224"}),
        toy("paper", max_proposals=150, side=384),
        toy("fpn", network={"frozen_stride": 8}, features=["fpn", "lbp"]),
    ],
    ids=lambda recipe: recipe.name,
)
def test_trees_are_learned_and_the_saved_model_is_whole(corridors, scenes, tmp_path, recipe):
    trained = spanwatch.train(corridors, tmp_path / "m", recipe, held_out=0)
    loaded = spanwatch.load_model(tmp_path / "m")
    assert "crossing" in kinds(loaded, scenes["crossing"])
    assert kinds(loaded, scenes["nothing"]) == set()
    image = scenes["crossing"].image
    assert loaded.detect(image).to_json() == trained.detect(image).to_json()


@pytest.mark.parametrize(("name", "least"), [("deep", 0.8), ("paper", 0.3)])
def test_boxes_are_learned(objects, name, least):
    few = spanwatch.load_dataset(objects).subset(range(8))
    detector = spanwatch.train(few, recipe=toy(name), held_out=0)
    assert spanwatch.evaluate(detector, few.subset(range(4)))["ap50"] > least


@pytest.mark.parametrize("name", ["deep", "paper", "resnet50"])
def test_whole_photo_labels_are_learned(corridors, scenes, tmp_path, name):
    detector = spanwatch.train(corridors.parent / "by class", recipe=toy(name), held_out=0)
    assert spanwatch.evaluate(detector, corridors.parent / "by class")["accuracy"] == 1
    assert "grad_cam" in spanwatch.explain(corridors / "11.jpg", tmp_path, detector)


def test_a_seed_gives_the_same_deep_model_and_leaves_the_generator(corridors):
    before = torch.get_rng_state()
    first, second = (
        spanwatch.train(corridors.parent / "by class", recipe=toy("deep"), held_out=0) for _ in "ab"
    )
    assert first.model.hash == second.model.hash
    assert torch.equal(before, torch.get_rng_state())


def test_grad_cam_is_hottest_on_the_tree(deep, scenes):
    scene = scenes["crossing"]
    heat = grad_cam(deep, deep.regions(photo_from_array(scene.image)))
    hottest = np.unravel_index(heat.argmax(), heat.shape)[::-1] * np.array(900 / heat.shape[1])
    ((x, y, radius),) = scene.trees
    assert np.hypot(*(hottest - (x, y))) < radius


def test_explain_draws_the_chosen_layers(deep, card, tmp_path):
    files = spanwatch.explain(card / "crossing.jpg", tmp_path / "e", deep, layers=["N3", "M2"])
    assert list(files)[-4:] == ["grad_cam", "findings", "layer_N3", "layer_M2"]
    assert "layer_N3.jpg" in (tmp_path / "e" / "explanation.html").read_text()
    with pytest.raises(spanwatch.SpanwatchError, match="no map named M9; try M"):
        spanwatch.explain(card / "crossing.jpg", tmp_path / "e", deep, layers=["M9"])
    assert "findings" in spanwatch.explain(card / "no_wires.jpg", tmp_path / "f", deep)


def test_explain_never_overwrites_its_photo(card):
    photo = (card / "crossing.jpg").rename(card / "edges.jpg")
    with pytest.raises(spanwatch.SpanwatchError, match="overwritten"):
        spanwatch.explain(photo, card)


def without_torch(*arguments):
    code = (
        "from importlib.machinery import PathFinder as P; find = P.find_spec; "
        "P.find_spec = lambda name, *rest: None if name == 'torch' else find(name, *rest); "
        "from spanwatch.cli import main; main()"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_without_torch_the_classical_stages_are_drawn(card, tmp_path):
    assert without_torch("explain", card / "crossing.jpg", "--out", tmp_path / "e").returncode == 0
    drawn = {path.stem for path in (tmp_path / "e").glob("*.jpg")}
    assert drawn >= {"edges", "hough_lines", "corridor", "proposals", "scores", "findings"}


def test_without_torch_deep_work_prints_the_install_line(card, objects, tmp_path):
    for arguments in (("detect", card, "--model", "deep"), ("train", objects, "--recipe", "yolo")):
        done = without_torch(*arguments, "--out", tmp_path / "out")
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert 'pip install ".[deep]"' in done.stderr


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize(("device", "advice"), [("cuda", "no usable NVIDIA"), ("tpu", "one of")])
def test_a_device_that_is_not_there_is_an_error(card, tmp_path, device, advice):
    with pytest.raises(spanwatch.SpanwatchError, match=advice):
        spanwatch.detect(card, tmp_path / "out", device=device)
    assert not (tmp_path / "out" / "results.jsonl").exists()


def test_detect_runs_the_deep_model_from_the_command_line(deep, cli, card, tmp_path):
    done = cli("detect", card / "covering.jpg", "--model", "deep", "--out", tmp_path / "out")
    assert done.returncode == 0
    assert results_in(tmp_path / "out")[0]["findings"][0]["label"] == "covering"
