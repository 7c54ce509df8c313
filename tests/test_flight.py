import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import results_in, rows_in, save, save_video

import spanwatch
from spanwatch.survey.inputs import find_sources


def test_the_command_writes_every_output_and_names_bad_files(cli, card, tmp_path):
    (card / "empty.jpg").touch()
    (card / "cut.JPG").write_bytes((card / "crossing.jpg").read_bytes()[:9000])
    (card / "broken.mp4").write_text("#EXTM3U\n")
    before = {path: path.read_bytes() for path in card.iterdir()}
    done = cli("detect", card, "--out", out := tmp_path / "out")
    statuses = {row["file"]: row["status"] for row in results_in(out)}
    assert (done.returncode, done.stdout) == (1, "")
    for name in ("empty.jpg", "cut.JPG", "broken.mp4"):
        assert statuses.pop(name) == "unreadable"
        assert name in done.stderr
    assert sorted(statuses.values()) == ["no_wires", "ok", "ok", "ok", "ok"]
    kinds = [row["label"] for row in rows_in(out / "worklist.csv")]
    assert kinds == ["covering", "crossing", "crossing", "adjacent"]
    assert (out / "report.html").exists()
    assert before == {path: path.read_bytes() for path in card.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing", "--out", "out"], "does not exist"),
        (["card", "--out", "card/crossing.jpg/out"], "Cannot write"),
        (["card", "--out", "out", "--model", "card/crossing.jpg"], "not a spanwatch model"),
        (["card", "--out", "out", "--video-fps", "0"], "video rate"),
        (["card", "--out", "out", "--towers", "none.csv"], "none.csv"),
    ],
)
def test_a_run_that_cannot_start_says_why_in_one_line(cli, card, arguments, cause):
    done = cli("detect", *arguments, cwd=card.parent)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert cause in done.stderr


def test_the_demo_finds_what_it_drew(cli, tmp_path):
    assert cli("demo", cwd=tmp_path).returncode == 0
    rows = rows_in(tmp_path / "demo-out" / "worklist.csv")
    assert [row["file"] for row in rows if row["label"] == "covering"] != []
    assert {row["label"] for row in rows} == {"covering", "crossing", "adjacent"}
    assert rows_in(tmp_path / "demo-out" / "spans.csv")[-1]["coverage"] == "no photo"


def test_clutter_and_our_own_output_are_passed_over(tmp_path):
    names = ["a/1.JPG", "a/10.jpeg", "a/2.png", "b/1.JPG", "b/1.DNG", "b/v.MP4", "b/raw.DNG"]
    clutter = [
        "a/._1.JPG",
        "b/v.THM",
        "b/v.LRF",
        "b/v.SRT",
        ".Trashes/x.jpg",
        "out/x.jpg",
        "old/y.jpg",
    ]
    for name in [*names, *clutter, "old/.spanwatch-output"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    def found(*inputs):
        return [source.name for source in find_sources(inputs, tmp_path / "out")]

    assert found(tmp_path) == ["a/1.JPG", "a/2.png", "a/10.jpeg", "b/1.JPG", "b/raw.DNG", "b/v.MP4"]
    assert found(f"{tmp_path}/*/*.JPG") == ["a/1.JPG", "b/1.JPG"]
    assert found(tmp_path / "a/1.JPG", tmp_path / "b/1.JPG", tmp_path / "a/1.JPG") == [
        "a/1.JPG",
        "b/1.JPG",
    ]


def test_exports_keep_names_as_text_and_give_spans(tmp_path, scenes):
    name = "=1+1;@树<b>&.jpg"
    save(tmp_path / "card" / name, scenes["crossing"].image, (30.0, 120.001))
    save(tmp_path / "card" / "slant.jpg", scenes["covering"].image, (30.0, 120.0015), pitch=-30)
    (towers := tmp_path / "towers.csv").write_text(
        "name,lat,lon\n#3,30,120.004\n#2,30,120.002\n#1,30,120\n"
    )
    spanwatch.detect(tmp_path / "card", out := tmp_path / "out", towers=towers, workers=1)
    first, *others = rows_in(out / "worklist.csv")
    assert (out / "worklist.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert (first["file"], first["span"], first["from_tower"]) == (
        "'=1+1;'@树<b>&.jpg",
        "#1 to #2",
        "#1",
    )
    assert (float(first["distance_m"]), first["position_of"]) == (
        pytest.approx(96.5, abs=0.1),
        "camera",
    )
    assert {row["flags"] for row in others} == {"oblique"}
    assert [row["coverage"] for row in rows_in(out / "spans.csv")] == ["no photo", "photographed"]
    feature = json.loads((out / "worklist.geojson").read_bytes())["features"][0]
    assert (feature["geometry"]["coordinates"], feature["properties"]["file"]) == (
        [120.001, 30],
        name,
    )
    kml = ElementTree.parse(out / "worklist.kml")
    assert kml.findtext(".//{*}coordinates") == "120.00100000,30.00000000"
    assert "<b>" not in kml.findtext(".//{*}Data[@name='file']/{*}value")

    spanwatch.detect(tmp_path / "card", out, report=False)
    assert not (out / "spans.csv").exists()
    assert not (out / "report.html").exists()


def test_one_tree_in_a_video_is_one_entry_with_its_position(tmp_path, scenes):
    frames = [scenes["crossing"].image[:, x : x + 700] for x in range(0, 200, 10)]
    save_video(tmp_path / "DJI_1.MP4", frames + [scenes["covering"].image[:, 100:800]] * 20, fps=10)
    cues = [
        f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i + 1},000\n"
        f"2027-01-02 10:00:0{i}.000\n[latitude: 30.0000{i}] [longitude: 120.5]\n"
        for i in range(4)
    ]
    (tmp_path / "DJI_1.SRT").write_text("\n".join(cues))
    flight = spanwatch.detect(tmp_path / "DJI_1.MP4", tmp_path / "out", video_fps=5)
    rows = results_in(tmp_path / "out")
    assert [row["frame"] for row in rows] == list(range(0, 40, 2))
    assert (rows[17]["time"], rows[17]["position"]["latitude"]) == ("2027-01-02T10:00:03", 30.00003)
    entries = [(entry.label, entry.count) for entry in flight.worklist.entries]
    assert entries == [("covering", 10), ("crossing", 10), ("crossing", 10)]


def test_overlapping_stills_share_an_entry_even_on_the_way_back(tmp_path, scenes):
    tree, other = scenes["crossing"].image, scenes["covering"].image
    views = [tree[:, :760], other, other[:, 20:], other[:, 40:], np.rot90(tree[:, 120:], 2)]
    for number, view in enumerate(views):
        save(tmp_path / "card" / f"{number}.jpg", view, (30, 120 + 0.0003 * (0 < number < 4)))
    spanwatch.detect(tmp_path / "card", tmp_path / "out")
    entries = [row["findings"][0]["entry"] for row in results_in(tmp_path / "out")]
    assert entries[0] == entries[4] != entries[1] == entries[2] == entries[3]


def test_only_what_changed_is_redone(card, tmp_path, detector, capsys):
    def run(**options):
        spanwatch.detect(card, tmp_path / "out", **options)
        return {row["file"]: row for row in results_in(tmp_path / "out")}

    first = run()
    assert run() == first
    assert "5 of 5 were done" in capsys.readouterr().err
    shutil.copy(card / "covering.jpg", card / "nothing.jpg")
    (card / "adjacent.jpg").unlink()
    changed = run()
    assert "3 of 4 were done" in capsys.readouterr().err
    assert (changed["nothing.jpg"]["findings"][0]["label"], len(changed)) == ("covering", 4)
    (strict := tmp_path / "strict.safetensors").write_bytes(
        detector.model.updated(threshold=1.0).content
    )
    other = run(model=strict)["crossing.jpg"]
    assert (other["findings"], other["model"] != first["crossing.jpg"]["model"]) == ([], True)


def test_the_version_is_the_changelogs(cli):
    name, number = cli("--version").stdout.split()
    assert name == "spanwatch"
    assert f"## {number}\n" in (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
