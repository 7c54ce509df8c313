import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spanwatch
from experiments.robustness.changes import CHANGES
from spanwatch.classic_cv.boxes import contains
from spanwatch.classic_cv.geometry import resampled
from spanwatch.classic_cv.margins import without_margins
from spanwatch.painting import paint_wire, sagging_line
from spanwatch.scenes import corridor_scene


def labels(result):
    return [finding.label for finding in result.findings]


@pytest.mark.parametrize("kind", ["covering", "crossing", "adjacent"])
def test_each_kind_is_found_at_its_tree(detector, scenes, kind):
    result = detector.detect(scenes[kind].image)
    first, (x, y, radius) = result.findings[0], scenes[kind].trees[0]
    assert (result.status, len(result.wires), first.label) == ("ok", 3, kind)
    points = np.concatenate(first.stretches)
    assert np.hypot(*(points - (x, y)).T).max() < radius + 90
    assert contains(first.box[None], points).all()


def test_bare_ground_gives_nothing_and_no_wires_says_so(detector, scenes):
    assert labels(detector.detect(scenes["nothing"].image)) == []
    result = detector.detect(scenes["no_wires"].image)
    assert (result.status, result.wires, result.findings) == ("no_wires", [], [])


def test_a_crossarm_over_a_wire_is_bridged_and_is_no_covering(detector, scenes):
    image = scenes["crossing"].image.astype(np.float32)
    x = scenes["crossing"].trees[0][0]
    arm = sagging_line(np.array([x, 130]), np.array([x, 370]), 0)
    paint_wire(image, arm, 38, np.array([150, 140, 128]), np.random.default_rng(0))
    result = detector.detect(np.clip(image, 0, 255).astype(np.uint8))
    assert "covering" not in labels(result)
    assert sum(np.ptp(wire.points[:, 0]) > 850 for wire in result.wires) == 3


def test_a_wire_that_enters_a_crown_and_stays_there_is_covered(detector):
    wired, bare = corridor_scene("crossing", 1), corridor_scene("crossing", 1, wires=False)
    x = int(wired.trees[0][0])
    image = np.hstack([wired.image[:, : x + 20], bare.image[:, x + 20 : x + 110]])
    assert "covering" in labels(detector.detect(image))


@pytest.mark.parametrize("zoom", [0.6, 4])
def test_findings_are_in_pixels_of_the_original(detector, scenes, zoom):
    scene = scenes["covering"]
    result = detector.detect(
        cv2.resize(scene.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    )
    middle = resampled(result.findings[0].stretches[0], 1).mean(0) / zoom
    assert result.findings[0].label == "covering"
    assert np.hypot(*(middle - scene.trees[0][:2])) < 50
    assert result.plot().shape == result.pixels.shape


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_photo_gives_the_finding_at_the_same_tree(detector, scenes, change):
    image, matrix = CHANGES[change](scenes["crossing"].image)
    (x, y, radius), first = scenes["crossing"].trees[0], detector.detect(image).findings[0]
    points = cv2.transform(np.concatenate(first.stretches)[None], cv2.invertAffineTransform(matrix))
    assert first.label == "crossing"
    assert np.hypot(*(points[0] - (x, y)).T).max() < radius + 90
    assert labels(detector.detect(CHANGES[change](scenes["nothing"].image)[0])) == []


@given(st.sampled_from([0, 255]), st.tuples(*[st.integers(20, 150)] * 2))
def test_margins_are_cut_away_and_the_way_back_is_exact(tone, pads):
    picture = np.random.default_rng(0).integers(40, 200, (300, 400, 3), np.uint8)
    framed = np.pad(picture, [*zip(pads, pads, strict=True), (0, 0)], constant_values=tone)
    inner, back = without_margins(framed)
    x, y = back[:, 2].round().astype(int)
    assert 280 < len(inner) <= 300
    np.testing.assert_array_equal(inner, framed[y : y + len(inner), x : x + inner.shape[1]])


def test_burnt_sky_with_a_wire_in_it_is_no_margin():
    image = cv2.circle(np.full((400, 500, 3), 255, np.uint8), (250, 200), 150, (40, 90, 40), -1)
    cv2.line(image, (0, 150), (499, 220), (20, 20, 20))
    assert without_margins(image)[0] is image


def test_threshold_and_margin_are_obeyed(scenes):
    detector = spanwatch.load_model()
    assert detector.detect(scenes["crossing"].image, threshold=1).findings == []
    detector.margin = 0
    assert detector.detect(scenes["adjacent"].image).findings == []
    with pytest.raises(spanwatch.SpanwatchError, match="0 to 1"):
        detector.detect(scenes["crossing"].image, threshold=50)


@pytest.mark.parametrize(
    ("flag", "spoil"),
    [
        ("blurred", lambda image: cv2.GaussianBlur(image, (0, 0), 4)),
        ("blurred", lambda image: cv2.blur(image, (1, 25))),
        ("grey", spanwatch.classic_cv.luma_grey),
        ("dark", lambda image: image // 9),
        ("overexposed", lambda image: cv2.convertScaleAbs(image, alpha=3)),
    ],
)
def test_poor_photos_are_flagged(detector, scenes, flag, spoil):
    assert detector.detect(scenes["crossing"].image).flags == []
    assert detector.detect(spoil(scenes["crossing"].image)).flags == [flag]


@pytest.mark.parametrize("shape", [(16, 16), (16, 5000), (3000, 17), (200, 200)])
def test_odd_shapes_do_not_crash(detector, shape):
    image = np.random.default_rng(0).integers(100, 120, (*shape, 3), np.uint8)
    image[shape[0] // 2] = image[:, shape[1] // 2] = 250
    assert detector.detect(image).width == shape[1]


def test_real_photos_without_wires_have_none(detector, data):
    results = [detector.detect(path) for path in sorted(data.glob("dji/images/*"))]
    assert [(r.status, r.findings, r.flags) for r in results] == [("no_wires", [], [])] * 4
    camera = results[0].camera
    assert (round(camera.latitude, 4), round(camera.longitude, 4)) == (46.8426, -91.9946)
    assert (camera.time, camera.relative_altitude, camera.gimbal_pitch) == (
        "2016-06-23T16:31:59",
        39.8,
        -89.9,
    )


def test_real_photos_have_not_regressed(detector, data):
    """The model trained on these photos, so this guards the code and measures nothing."""
    import runpy

    score = runpy.run_path(str(data.parent / "tools" / "score.py"))["score"]
    results = [detector.detect(path).to_json() for path in data.glob("lines/images/pldm*")]
    figures = score(results, data / "lines", "pldm")
    assert figures["wires"]["f1"] > 0.97
    assert figures["crossing"]["f1"] > 0.88
