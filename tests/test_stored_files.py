"""What a release stored opens in every later one. Add a case for each new version; change none."""

import json
from pathlib import Path

import pytest
import safetensors.numpy

import spanwatch
from spanwatch.model_file import _checksum
from spanwatch.results import Result
from spanwatch.survey.decisions import Decisions

RESULT_1 = {
    "version": 1, "file": "a/1.JPG", "width": 400, "height": 300, "frame": None, "seconds": None,
    "model": "0123456789abcdef", "digest": "fedcba9876543210", "status": "ok", "flags": ["oblique"],
    "time": "2027-01-02T10:31:07", "position": {"latitude": 46.8, "longitude": -91.9},
    "camera": {
        "altitude": 198.3, "relative_altitude": 39.8,
        "gimbal_pitch": -30.0, "gimbal_yaw": 45.0, "gimbal_roll": 0.0,
    },
    "wires": [{"points": [[0.0, 9.0], [399.0, 20.0]], "width": 4.2, "score": 0.98}],
    "findings": [{
        "id": "aa", "entry": "bb", "label": "crossing", "score": 0.93,
        "box": [10.0, 0.0, 90.0, 30.0], "stretches": [[[20.0, 9.5], [80.0, 11.0]]],
    }],
}  # fmt: skip
DECISION_1 = {
    "id": "cc", "verdict": "confirmed", "decided": "2027-01-02T12:00:00+00:00", "file": "a/1.JPG",
    "digest": "fedcba9876543210", "frame": None, "taken": "2027-01-02T10:31:07",
    "found_as": "crossing", "label": "covering", "score": 0.9, "box": [12, 0, 90, 30],
    "stretches": [[[20, 9.5], [80, 11]]],
}  # fmt: skip


def test_version_1_results_and_decisions_open_whole(tmp_path):
    result = Result.from_json(RESULT_1)
    assert result.to_json() == RESULT_1
    (tmp_path / "d.json").write_text(json.dumps({"version": 1, "decisions": [DECISION_1]}))
    (item,) = Decisions(tmp_path / "d.json").review(result)
    assert (item.finding.id, item.finding.label, item.verdict) == ("aa", "covering", "confirmed")


def test_newer_results_and_decisions_ask_for_an_upgrade(tmp_path):
    (tmp_path / "d.json").write_text('{"version": 2}')
    for read in (lambda: Decisions(tmp_path / "d.json"), lambda: Result.from_json({"version": 2})):
        with pytest.raises(spanwatch.SpanwatchError, match="upgrade"):
            read()


def test_a_version_1_recipe_keeps_its_meaning_when_the_defaults_change(detector, tmp_path):
    recipe = json.loads(Path(__file__).with_name("recipe_1.json").read_bytes())
    header = {"version": 1, "recipe": recipe, "classes": ["crossing"], "threshold": 0.55}
    stored = safetensors.numpy.save(
        dict(detector.model.arrays),
        {"spanwatch": json.dumps(header | {"checksum": _checksum(detector.model.arrays)})},
    )
    (tmp_path / "m").write_bytes(stored)
    opened = spanwatch.load_model(tmp_path / "m").recipe.model_dump()
    unchanged = recipe | {"augment": recipe["augment"] | {"haze": 0, "blur": 0}}
    assert {key: opened[key] for key in recipe} == unchanged


def test_a_saved_model_is_the_same_model(detector, tmp_path):
    detector.save(tmp_path / "copy.safetensors")
    assert spanwatch.load_model(tmp_path / "copy.safetensors").model.hash == detector.model.hash
    assert "PLD-UAV" in detector.model.header.description


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda model: model.updated(version=99).content, "newer spanwatch; upgrade"),
        (lambda model: model.content[:-100], "damaged"),
        (lambda model: b"", "damaged"),
        (
            lambda model: (
                model.updated({"svm.bias": model.arrays["svm.bias"] * float("nan")}).content
            ),
            "damaged",
        ),
        (lambda model: model.content.replace(b"svm.centres", b"svm.renamed"), "damaged"),
        (lambda model: model.content[:-5000] + bytes(5000), "damaged"),
    ],
)
def test_a_bad_model_file_says_what_to_do(detector, tmp_path, spoil, advice):
    (tmp_path / "m").write_bytes(spoil(detector.model))
    with pytest.raises(spanwatch.SpanwatchError, match=advice):
        spanwatch.load_model(tmp_path / "m")
