import json
import shutil

import numpy as np
import pytest
from helpers import rows_in, save

import spanwatch
from spanwatch.recipes import built_in_recipes
from spanwatch.scenes import corridor_scene


def test_train_evaluate_and_detect_from_the_command_line(cli, objects, quick_recipe, tmp_path):
    done = cli(
        "train", objects, "--recipe", quick_recipe, "--out", model := tmp_path / "m.safetensors"
    )
    assert done.returncode == 0
    assert "Loaded 24 photos (YOLO). Boxes a class: striped 24, 斑点 24." in done.stderr
    assert spanwatch.load_model(model).model.header.training["held_out"]["ap"] > 0.8
    assert cli("evaluate", model, objects, "--out", tmp_path / "scores").returncode == 0
    metrics = json.loads((tmp_path / "scores" / "metrics.json").read_bytes())
    assert min(metrics["ap50"], metrics["f1"], metrics["proposal_recall"]) > 0.9
    assert (tmp_path / "scores" / "pr_curve.svg").exists()
    assert (
        cli("detect", objects / "images", "--model", model, "--out", tmp_path / "out").returncode
        == 0
    )
    assert spanwatch.evaluate(tmp_path / "out", objects)["f1"] == pytest.approx(metrics["f1"])


def test_trees_with_no_wires_in_sight_are_learned_as_boxes(quick_recipe, tmp_path):
    for seed in range(4):
        scene = corridor_scene("crossing", seed, wires=False)
        save(tmp_path / f"{seed}.jpg", scene.image)
        ((x, y, radius),) = scene.trees
        (tmp_path / f"{seed}.txt").write_text(
            f"0 {x / 900} {y / 600} {radius / 450} {radius / 300}"
        )
    (tmp_path / "classes.txt").write_text("tree")
    assert spanwatch.train(tmp_path, recipe=quick_recipe, held_out=0).classes == ["tree"]


def test_a_seed_gives_the_same_model(objects, quick_recipe):
    first, second = (
        spanwatch.train(objects, recipe=quick_recipe, seed=5, held_out=0) for _ in range(2)
    )
    assert first.model.hash == second.model.hash


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"wires": "textbook", "preprocess": [{"step": "retinex"}]},
        {"proposals": "selective_search"},
    ],
)
def test_obstruction_boxes_alone_train_a_tree_detector(corridors, quick_recipe, scenes, changes):
    recipe = spanwatch.load_recipe(quick_recipe).model_copy(update=changes)
    detector = spanwatch.train(corridors, recipe=recipe, held_out=0)
    assert "crossing" in [
        finding.label for finding in detector.detect(scenes["crossing"].image).findings
    ]
    assert detector.detect(scenes["nothing"].image).findings == []
    assert spanwatch.evaluate(detector, corridors)["by_length"]["ap"] > 0.85


def test_a_folder_a_class_trains_a_photo_classifier(corridors, quick_recipe, scenes, tmp_path):
    detector = spanwatch.train(corridors.parent / "by class", recipe=quick_recipe)
    (finding,) = detector.detect(scenes["crossing"].image).findings
    assert (finding.label, finding.box.tolist()) == ("crossing", [0, 0, 900, 600])
    metrics = spanwatch.evaluate(detector, corridors.parent / "by class", tmp_path)
    assert metrics["confusion_matrix"]["counts"] == [[4, 0], [0, 4]]
    assert (tmp_path / "roc.png").exists()


def test_tune_writes_three_searches_and_a_recipe_that_trains(objects, quick_recipe, tmp_path):
    tuning = spanwatch.tune(objects, tmp_path, quick_recipe)
    assert {row["search"] for row in rows_in(tmp_path / "tried.csv")} == {
        "genetic",
        "grid",
        "random",
    }
    assert {"fitness.png", "landscape.svg", "searches.png"} <= {
        path.name for path in tmp_path.iterdir()
    }
    summary = spanwatch.train(
        objects, recipe=tmp_path / "tuned.toml", held_out=0
    ).model.header.training
    assert summary["svm"]["C"] == tuning["genetic"]["C"]


def test_compare_resumes_and_redoes_a_changed_recipe(objects, quick_recipe, tmp_path, capsys):
    quick = spanwatch.load_recipe(quick_recipe)
    other = quick.model_copy(
        update={"name": "<b>=$x_$", "features": ["hsv"], "box_regression": False}
    )
    first = spanwatch.compare(objects, [quick], tmp_path)["rows"]
    rows = spanwatch.compare(objects, [quick, other], tmp_path)["rows"]
    assert (rows[0], "quick: done before" in capsys.readouterr().err) == (first[0], True)
    assert rows[0]["ap_low"] <= rows[0]["ap"] <= rows[0]["ap_high"]
    assert [row["recipe"] for row in rows_in(tmp_path / "comparison.csv")] == ["quick", "<b>=$x_$"]
    assert "<b>" not in (tmp_path / "comparison.html").read_text("utf-8")
    changed = spanwatch.compare(objects, [other.model_copy(update={"grid": 2})], tmp_path)["rows"]
    assert changed[0]["key"] != rows[1]["key"]


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_settle(name):
    recipe = spanwatch.load_recipe(name)
    assert recipe.for_task("photos" if recipe.directions else "boxes").features


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('feature = ["hog"]', "write features"),
        ("[svm]\ngeneration = 3", "write svm.generations"),
        ('features = ["sift"]', "not one of hog"),
        ('preprocess = [{step = "wiener_deblur", size = 3}]', "it takes length"),
        ('preprocess = [{step = "wiener_deblur", length = 0}]', "above 0"),
        ("grid = 0", "correct grid"),
        ("features = ", "Cannot read"),
        ('proposals = "corridor_windows"', "use sliding_windows"),
    ],
)
def test_a_bad_recipe_says_what_to_do(objects, tmp_path, text, advice):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(spanwatch.SpanwatchError, match=advice):
        spanwatch.train(objects, recipe=tmp_path / "r.toml")


def test_bad_data_says_what_to_do(tmp_path, objects):
    with pytest.raises(spanwatch.SpanwatchError, match="No labelled photos"):
        spanwatch.train(tmp_path)
    save(tmp_path / "clear" / "a.jpg", np.zeros((30, 30, 3), np.uint8))
    with pytest.raises(spanwatch.SpanwatchError, match="one class, clear; add"):
        spanwatch.train(tmp_path)
    shutil.copy(objects / "classes.txt", tmp_path / "notes.txt")
    with pytest.raises(spanwatch.SpanwatchError, match="is not a model"):
        spanwatch.train(objects, tmp_path / "notes.txt")
