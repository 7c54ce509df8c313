import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import spanwatch
from spanwatch.classic_cv import Wire
from spanwatch.evaluation.boxes import score_boxes
from spanwatch.evaluation.curves import bootstrap_interval
from spanwatch.evaluation.photos import score_photos
from spanwatch.evaluation.trees import score_trees
from spanwatch.labels.dataset import Sample, make_shape
from spanwatch.results import Finding, Result


def coco_figures(labels, predictions):
    truth = COCO(str(labels))
    truth.dataset.setdefault("info", {})
    scorer = COCOeval(truth, truth.loadRes(str(predictions)), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return pytest.approx([scorer.stats[1], scorer.stats[0]], abs=1e-6)


@given(st.integers(0, 10**6))
def test_ap_equals_pycocotools(tmp_path_factory, seed):
    # Nested, or other tests' pictures in the folders beside it would be taken for its own.
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("coco") / "set" / "labels"
    folder.mkdir(parents=True)
    objects, guesses = [], []
    for number in range(1, 40):
        box = np.append(rng.integers(0, 60, 2), rng.integers(8, 40, 2))
        item = {"image_id": int(rng.integers(6)), "category_id": int(rng.integers(1, 4))}
        objects.append(
            item
            | {"id": number, "bbox": box.tolist(), "area": 9, "iscrowd": int(rng.random() < 0.15)}
        )
        for _ in range(rng.choice([0, 1, 2, 3, 110], p=[0.2, 0.4, 0.2, 0.18, 0.02])):
            other = {"category_id": int(rng.integers(1, 5))} if rng.random() < 0.2 else {}
            bbox = (box + rng.integers(-4, 5, 4)).tolist()
            guesses.append(item | other | {"bbox": bbox, "score": round(rng.random(), 1)})
    images = [
        {"id": i, "file_name": f"{i}.jpg", "width": 100, "height": 100}
        for i in rng.permutation(7).tolist()
    ]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, 5)]
    (folder / "gt.json").write_text(
        json.dumps({"images": images, "annotations": objects, "categories": categories})
    )
    (folder / "dt.json").write_text(json.dumps(guesses))
    metrics = spanwatch.evaluate(folder / "dt.json", folder / "gt.json")
    assert [metrics["ap50"], metrics["ap50_95"]] == coco_figures(
        folder / "gt.json", folder / "dt.json"
    )


def test_another_tools_text_files_score_alike_against_each_format(data):
    labels, texts = data / "formats" / "gts", data / "formats" / "dets" / "abs_xyx2y2"
    figures = [
        spanwatch.evaluate(texts, labels / name)["ap50"]
        for name in ("coco_format_v1", "cvat_format", "pascalvoc_format")
    ]
    assert figures == pytest.approx([0.61] * 3, abs=0.005)


def test_worked_example():
    def box(x):
        return np.array([x, 0, x + 10, 10.0])

    truth = [
        [make_shape("a", "box", box(0)), make_shape("a", "box", box(20))],
        [],
        [make_shape("unsure", "box", box(0))],
    ]
    found = [
        [Finding("a", 0.9, box(0)), Finding("a", 0.2, box(20))],
        [Finding("a", 0.8, box(0))],
        [Finding("a", 1, box(0))],
    ]
    scored = score_boxes(truth, found, 0.5)
    expected = {
        "ap50": (51 + 50 * 2 / 3) / 101,
        "ap50_11_point": (6 + 5 * 2 / 3) / 11,
        "precision": 0.5,
        "recall": 0.5,
        "best_f1": 0.8,
        "accuracy": 2 / 3,
        "miss_rate": 0,
        "false_alarm_rate": 0.5,
    }
    assert {key: scored.metrics[key] for key in expected} == pytest.approx(expected)
    low, high = bootstrap_interval(list(scored.rankings.values()))
    assert low < expected["ap50"] < high <= 1


def test_whole_photo_figures():
    said = [("tree", 0.9), ("clear", 0.6), ("clear", 0.8), ("tree", 0.7), ("clear", 0.95)]
    found = [[Finding(label, score, np.zeros(4))] for label, score in said]
    metrics = score_photos(["tree", "tree", "clear", "clear", "clear"], found).metrics
    assert metrics["confusion_matrix"] == {"labels": ["clear", "tree"], "counts": [[2, 1], [1, 1]]}
    figures = [metrics[key] for key in ("accuracy", "miss_rate", "false_alarm_rate", "roc_auc")]
    assert figures == pytest.approx([0.6, 0.5, 1 / 3, 5 / 6])


def test_trees_are_scored_by_length_and_coverings_as_events():
    def stretch(label, start, stop):
        return Finding(
            label, 0.9, np.array([start, 40, stop, 60.0]), [np.array([[start, 50.0], [stop, 50]])]
        )

    shapes = [
        make_shape("tree", "box", [0, 0, 1020, 100]),
        make_shape("covering", "box", [100, 30, 160, 70]),
    ]
    findings = [
        stretch("crossing", 0, 470),
        stretch("covering", 105, 150),
        stretch("covering", 300, 340),
    ]
    result = Result(
        "a", 2000, 100, wires=[Wire(np.array([[0.0, 50], [2000, 50]]), 3, 1)], findings=findings
    )
    metrics = score_trees(
        [Sample("a", 2000, 100, shapes=shapes)], [result], [result], {"tree", "covering"}, 0.5
    ).metrics
    assert (metrics["by_length"]["precision"], metrics["by_length"]["recall"]) == pytest.approx(
        (1, 0.5), abs=0.02
    )
    assert (metrics["covering"]["precision"], metrics["covering"]["recall"]) == (0.5, 1)
    faint = replace(
        result, findings=[*findings, replace(stretch("crossing", 470, 1000), score=0.1)]
    )
    by_length = score_trees(
        [Sample("a", 2000, 100, shapes=shapes)], [result], [faint], {"tree", "covering"}, 0.5
    ).metrics["by_length"]
    assert (by_length["ap"], by_length["recall"]) == pytest.approx((1, 0.5), abs=0.02)


@pytest.mark.parametrize("line", ["striped 0.9 {x0} {y0} {x1} {y1}", "0 {cx} {cy} {w} {h} 0.9"])
def test_text_predictions_in_pixels_or_shares(objects, tmp_path, line):
    for sample in spanwatch.load_dataset(objects).samples:
        x0, y0, x1, y1 = sample.shapes[0].box
        shares = {
            "cx": (x0 + x1) / 512,
            "cy": (y0 + y1) / 384,
            "w": (x1 - x0) / 256,
            "h": (y1 - y0) / 192,
        }
        (tmp_path / f"{sample.path.stem}.txt").write_text(
            line.format(x0=x0, y0=y0, x1=x1, y1=y1, **shares)
        )
    classes = spanwatch.evaluate(tmp_path, objects)["classes"]
    assert (classes["striped"]["ap50_95"], classes["斑点"]["ap50"]) == pytest.approx((1, 0))


def test_labelled_photos_that_the_results_lack_are_counted_aloud(objects, tmp_path, capsys):
    (tmp_path / "results.jsonl").write_text(json.dumps(Result("3.png", 256, 192).to_json()))
    assert spanwatch.evaluate(tmp_path, objects)["recall"] == 0
    assert "23 labelled photos are not in the results" in capsys.readouterr().err
