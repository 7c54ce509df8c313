import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.classic_cv import (
    corridor_mask,
    corridor_windows,
    erase_wires,
    textbook_wires,
    traced_wires,
)
from spanwatch.classic_cv.boxes import contains
from spanwatch.classic_cv.geometry import Wire, resampled
from spanwatch.classic_cv.wires.edges import NO_EDGE, canny_directions
from spanwatch.classic_cv.wires.tracks import best_run, distances_to, fit_track
from spanwatch.classifiers.column_net import column_net, weight_shapes
from spanwatch.painting import paint_road, paint_wire, sagging_line, smooth_noise


def ground(seed=0, shape=(400, 600)):
    rng = np.random.default_rng(seed)
    light = 1 + 0.12 * smooth_noise(shape, 3, rng) + 0.12 * smooth_noise(shape, 20, rng)
    return light[..., None] * np.array([115, 120, 80], np.float32), rng


def as_bytes(image):
    return np.clip(image, 0, 255).astype(np.uint8)


@given(
    st.floats(0, np.pi),
    st.sampled_from([2, 4, 9, 18]),
    st.sampled_from([35, 215]),
    st.floats(-8, 8),
)
def test_a_wire_of_any_direction_width_and_tone_is_one_polyline(detector, angle, width, tone, sag):
    image, rng = ground()
    reach = 500 * np.array([np.cos(angle), np.sin(angle)])
    line = sagging_line((300, 200) - reach, np.array([300, 200]) + reach, sag)
    paint_wire(image, line, width, np.array([tone, tone, tone + 6]), rng)
    (wire,) = traced_wires(as_bytes(image), detector.verifier)
    assert np.median(distances_to(line, wire.points)) < 1 + width / 5
    assert 0.5 * width < wire.width < 1.5 * width + 2
    assert np.hypot(*(wire.points[0] - wire.points[-1])) > 380


@pytest.mark.parametrize("zoom", [0.4, 3.5])
def test_a_thick_wire_is_found_in_a_rescaled_photo(detector, zoom):
    image, rng = ground()
    line = sagging_line(np.array([-9, 90]), np.array([609, 310]), 4)
    paint_wire(image, line, 16, np.full(3, 215), rng)
    image = cv2.resize(as_bytes(image), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    (wire,) = traced_wires(image, detector.verifier)
    assert np.median(distances_to(line, wire.points / zoom)) < 4
    assert 10 < wire.width / zoom < 24


def test_wires_that_cross_stay_apart(detector):
    image, rng = ground()
    lines = [sagging_line(np.array([-9, y]), np.array([609, 400 - y]), 0) for y in (90, 310)]
    for line in lines:
        paint_wire(image, line, 4, np.full(3, 220), rng)
    wires = traced_wires(as_bytes(image), detector.verifier)
    nearest = [np.argmin([distances_to(line, w.points).max() for line in lines]) for w in wires]
    assert sorted(nearest) == [0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_road_is_no_wire(detector, seed):
    image, rng = ground(seed)
    paint_road(image, sagging_line(np.array([-200, 100]), np.array([800, 300]), 10), 150, rng)
    assert traced_wires(as_bytes(image), detector.verifier) == []


def test_the_textbook_method_finds_a_plain_wire():
    image = cv2.line(np.full((200, 300, 3), 90, np.uint8), (0, 50), (299, 150), (240, 240, 240), 3)
    wires = textbook_wires(image)
    assert wires
    assert all(np.abs(w.points[:, 1] - 50 - w.points[:, 0] / 3).max() < 5 for w in wires)
    assert textbook_wires(np.zeros((50, 50, 3), np.uint8)) == []


def test_edges_agree_with_opencv():
    grey = cv2.GaussianBlur(ground()[0][..., 1], (0, 0), 1.5)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *order, scale=16) for order in ((1, 0), (0, 1)))
    theirs = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 128, 128, L2gradient=True) > 0
    codes, inner = canny_directions(grey, 1.0), np.s_[2:-2, 2:-2]
    assert ((codes != NO_EDGE) == theirs)[inner].mean() > 0.99
    error = (codes * 1.5 - cv2.phase(dx, dy, angleInDegrees=True) + 180) % 360 - 180
    assert np.abs(error[codes != NO_EDGE]).max() < 1.5


def test_a_track_bridges_a_gap_and_ignores_strays():
    line = sagging_line(np.array([10, 50]), np.array([590, 250]), 6)
    points = np.vstack([line[:200:6], line[350::6], line[100:103] + np.array([0, 15])])
    track = fit_track(points, np.ones(len(points)), 400, 600, 0.0)
    assert distances_to(track, line).max() < 1


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=20))
def test_best_run_is_the_best(values):
    start, stop, total = best_run(np.array(values, float))
    sums = [sum(values[a:b]) for a in range(len(values)) for b in range(a, len(values) + 1)]
    assert total == max(sums) == sum(values[start:stop])


def test_the_network_keeps_strips_apart_and_has_no_direction():
    rng = np.random.default_rng(0)
    weights = {k: rng.normal(0, 0.3, shape) for k, shape in weight_shapes(7, 6, 3).items()}
    first, second = rng.normal(size=(40, 7)), rng.normal(size=(5, 7))
    together = column_net(weights, np.vstack([first, second]), [40, 5])
    np.testing.assert_allclose(
        together[:40], column_net(weights, first[::-1], [40])[::-1], rtol=1e-9
    )


def test_the_corridor_covers_its_wire_and_erasing_removes_it():
    wire = Wire(np.array([[0.0, 20], [199, 80]]), 5, 1)
    along = resampled(wire.points, 1)
    assert contains(corridor_windows([wire, wire], 30, 15), along).any(0).all()
    assert len(corridor_windows([wire, wire], 30, 15)) == len(corridor_windows([wire], 30, 15))
    image = np.full((100, 200, 3), 70, np.uint8)
    image[corridor_mask(image.shape, [wire], 0)] = 255
    assert (erase_wires(image, [wire]) == 70).all()
