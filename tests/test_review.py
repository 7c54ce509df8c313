import http.client
import json
import shutil
import threading
from contextlib import contextmanager

import pytest
from helpers import rows_in

import spanwatch
from spanwatch.report.review import Action, Review
from spanwatch.report.server import review_server
from spanwatch.survey.folder import FlightFolder


@contextmanager
def served(out):
    with review_server(out) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def out(card, tmp_path):
    spanwatch.detect(card, tmp_path / "out")
    return tmp_path / "out"


def decide(out, file, action, label=None, box=None):
    folder = FlightFolder(out)
    result, review = next(r for r in folder.results() if r.file == file), Review(folder)
    finding = result.findings[0].id if action in ("confirm", "reject", "undo") else None
    review.apply(Action(action=action, photo=result.key, finding=finding, label=label, box=box))
    review.publish()


def verdicts(out, name="findings.csv"):
    return {
        (row["file"], row["label"], row["review"]) for row in rows_in(out / name) if row["review"]
    }


def test_decisions_reach_the_exports_and_survive_other_models(out, card, detector, tmp_path):
    decide(out, "crossing.jpg", "reject")
    decide(out, "adjacent.jpg", "confirm", "crossing")
    decide(out, "nothing.jpg", "add", "covering", (400, 350, 300, 150))
    kept = {("adjacent.jpg", "crossing", "confirmed"), ("nothing.jpg", "covering", "added")}
    everything = kept | {("crossing.jpg", "crossing", "rejected")}
    assert (verdicts(out), verdicts(out, "worklist.csv")) == (everything, kept)
    count = len(rows_in(out / "findings.csv"))

    shifted = detector.model.updated({"svm.bias": detector.model.arrays["svm.bias"] - 0.4})
    (model := tmp_path / "other.safetensors").write_bytes(shifted.content)
    spanwatch.detect(card, out, model)
    assert (verdicts(out), len(rows_in(out / "findings.csv"))) == (everything, count)
    spanwatch.detect(card, out, threshold=1)
    assert verdicts(out) == everything
    spanwatch.detect(card / "no_wires.jpg", out)
    assert verdicts(out) == set()
    spanwatch.detect(card.rename(tmp_path / "moved"), out)
    assert verdicts(out) == everything


def test_a_decision_does_not_pass_to_another_photo_of_the_same_name(out, card):
    decide(out, "covering.jpg", "reject")
    shutil.copy(card / "crossing.jpg", card / "covering.jpg")
    spanwatch.detect(card, out)
    assert verdicts(out) == set()


def test_damaged_decisions_are_never_overwritten(out, card):
    (out / "decisions.json").write_text('{"version": 1, "decisions": [{')
    with pytest.raises(spanwatch.SpanwatchError, match="left as it is"):
        spanwatch.detect(card, out)
    assert (out / "decisions.json").read_text().endswith("[{")


def test_reviewed_photos_export_and_teach_the_model(cli, out, card, detector, tmp_path):
    decide(out, "crossing.jpg", "reject")
    decide(out, "nothing.jpg", "add", "crossing", (0, 80, 900, 420))
    assert cli("export", out, "--format", "labelme", "--out", tmp_path / "labels").returncode == 0
    samples = spanwatch.load_dataset(tmp_path / "labels").samples
    shapes = {s.name: [(shape.label, shape.box.tolist()) for shape in s.shapes] for s in samples}
    assert shapes == {"crossing.jpg": [], "nothing.jpg": [("crossing", [0, 80, 900, 420])]}
    (tmp_path / "labels" / "nothing.json").write_text("{}")
    assert "your edits" in cli("export", out, "--out", tmp_path / "labels").stderr

    card.rename(tmp_path / "unplugged")
    assert (
        cli("train", out, "--from", "default", "--out", tmp_path / "ours.safetensors").returncode
        == 0
    )
    adapted = spanwatch.load_model(tmp_path / "ours.safetensors")
    assert adapted.detect(tmp_path / "unplugged" / "crossing.jpg").findings == []
    assert adapted.detect(tmp_path / "unplugged" / "nothing.jpg").findings[0].label == "crossing"


def test_the_server_answers_only_its_own_page(out):
    result = next(r for r in FlightFolder(out).results() if r.findings)
    body = json.dumps({"action": "reject", "photo": result.key, "finding": result.findings[0].id})
    with served(out) as server:

        def status(method, path, content=None, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
            connection.request(
                method, path, content, {"Content-Type": "application/json"} | headers
            )
            return connection.getresponse().status

        root = f"/{server.secret}/"
        assert server.server_address[0] == "127.0.0.1"
        assert status("GET", root) == 200
        for path in ("/", "/wrong/", root + "results.jsonl", root + "report_files/../run.json"):
            assert status("GET", path) == 404
        assert status("GET", root, Host="elsewhere.example") == 404
        assert status("POST", "/wrong/review", body) == 403
        assert status("POST", root + "review", body, Origin="http://elsewhere.example") == 403
        assert status("POST", root + "review", body, **{"Content-Type": "text/plain"}) == 403
        assert status("POST", root + "review", body.replace("reject", "erase")) == 400
        assert not (out / "decisions.json").exists()
        assert status("POST", root + "review", body) == 200
        assert len(json.loads((out / "decisions.json").read_bytes())["decisions"]) == 1
