"""Preprocessing, proposals and features, each on its own."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

from spanwatch import classic_cv
from spanwatch.classic_cv import boxes
from spanwatch.classic_cv.preprocess import STEPS, motion_kernel
from spanwatch.classic_cv.proposals import window_sizes
from spanwatch.classic_cv.towers import colour_counts
from spanwatch.features import FEATURES, describe_regions

FRAME = np.array([[0, 0, 128, 128]])
box_lists = st.lists(
    st.tuples(*[st.integers(0, 50)] * 2, *[st.integers(1, 40)] * 2), min_size=1, max_size=12
).map(lambda rows: np.array([(x, y, x + w, y + h) for x, y, w, h in rows], float))


@pytest.fixture(scope="module")
def image(scenes):
    return scenes["crossing"].image[150:406, 300:556].copy()


def error(first, second):
    return np.sqrt(np.mean((first - second.astype(float)) ** 2))


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("shape", [(17, 33), (64, 64)])
def test_a_step_keeps_shape_and_type_and_leaves_a_flat_image_flat(name, shape):
    result = STEPS[name](np.full((*shape, 3), 128, np.uint8))
    assert (result.shape, result.dtype) == ((*shape, 3), np.uint8)
    assert np.ptp(result) <= 2
    assert name == "auto_levels" or abs(result.mean() - 128) <= 2


@pytest.mark.parametrize(("gain", "veil"), [(0.4, 0), (0.6, 90)])
def test_auto_levels_undoes_most_of_darkness_and_haze(image, gain, veil):
    spoilt = cv2.convertScaleAbs(image, alpha=gain, beta=veil)
    evened = map(classic_cv.auto_levels, (image, spoilt))
    assert error(*evened) < 0.6 * error(image, spoilt)


def test_greys():
    pixel = np.array([[[90, 210, 0]]], np.uint8)
    assert classic_cv.mean_grey(pixel).tolist() == [[[100] * 3]]
    assert classic_cv.luma_grey(pixel).tolist() == [[[150] * 3]]


@pytest.mark.parametrize("mode", ["soft", "hard"])
def test_wavelets_remove_noise(image, mode):
    clean = cv2.GaussianBlur(image, (0, 0), 1.5)
    noisy = np.clip(clean + np.random.default_rng(0).normal(0, 20, clean.shape), 0, 255).astype(
        np.uint8
    )
    assert error(classic_cv.wavelet_denoise(noisy, mode), clean) < 0.55 * error(noisy, clean)


@pytest.mark.parametrize("angle", [0, 30, 90])
def test_wiener_undoes_motion(image, angle):
    blurred = cv2.filter2D(image, -1, motion_kernel(9, angle))
    assert error(classic_cv.wiener_deblur(blurred, 9, angle, 0.005), image) < 0.65 * error(
        blurred, image
    )


def test_retinex_evens_out_light(image):
    shaded = (image * np.linspace(0.3, 1, 256)[:, None]).astype(np.uint8)
    assert error(*(classic_cv.retinex(each, (15, 40)) for each in (shaded, image))) < 0.5 * error(
        shaded, image
    )


@given(box_lists, st.floats(0.1, 0.9))
def test_suppression_leaves_no_overlap_and_drops_nothing_needlessly(some, limit):
    kept = classic_cv.non_maximum_suppression(some, np.arange(len(some)) % 5, limit)
    assert (np.triu(boxes.iou(some[kept], some[kept]), 1) <= limit).all()
    assert (boxes.iou(some, some[kept]).max(1) > limit).all()


@given(box_lists)
def test_offsets_round_trip(some):
    np.testing.assert_allclose(
        boxes.apply_offsets(some, boxes.encode_offsets(some, some[::-1])), some[::-1], atol=1e-9
    )


@given(box_lists)
def test_sliding_windows_propose_the_boxes_they_were_sized_for(some):
    windows = classic_cv.sliding_windows(
        (90, 90), window_sizes(boxes.centres_and_sizes(some)[1]), 0.15
    )
    assert classic_cv.proposal_recall(windows, some).all()


def test_selective_search_is_repeatable_and_keeps_to_a_thin_corridor(image):
    marked, patch = image.copy(), np.array([[100.0, 110, 140, 140]])
    marked[110:140, 100:140] = (200, 30, 30)
    corridor = np.zeros((256, 256), bool)
    corridor[100:150] = True
    whole, inside = (
        classic_cv.selective_search(marked),
        classic_cv.selective_search(marked, corridor),
    )
    np.testing.assert_array_equal(whole, classic_cv.selective_search(marked))
    assert classic_cv.proposal_recall(whole, patch, 0.7).all()
    assert classic_cv.proposal_recall(inside, patch, 0.7).all()
    assert (inside[:, 1].min(), inside[:, 3].max()) == (100, 150)
    assert len(classic_cv.selective_search(marked, limit=5)) == 5


def test_a_nest_is_a_candidate_only_on_a_tower():
    sky = np.full((300, 600, 3), (150, 190, 240), np.uint8)
    for y in range(0, 300, 40):
        for start, end in (
            ((60, y), (180, y + 40)),
            ((180, y), (60, y + 40)),
            ((60, y), (60, y + 40)),
        ):
            cv2.line(sky, start, end, (70, 70, 70), 2)
    nests = np.array([[95.0, 125, 145, 175], [475, 125, 525, 175]])
    mask = np.zeros((300, 600), np.uint8)
    for x in (120, 500):
        cv2.circle(mask, (x, 150), 25, 1, -1)
    sky[mask > 0] = (130, 90, 40)
    odds = (colour_counts(sky, mask > 0) + 1) / (colour_counts(sky, mask == 0) + 1)
    candidates = classic_cv.nest_candidates(sky, odds, classic_cv.tower_regions(sky))
    assert classic_cv.proposal_recall(candidates, nests).tolist() == [True, False]


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_is_finite_local_and_tells_crown_from_ground(scenes, name):
    scene = scenes["crossing"]
    x, y, _ = scene.trees[0]
    regions = np.array(
        [
            [x - 90, y - 60, x, y + 60],
            [x, y - 60, x + 90, y + 60],
            [300, 480, 420, 570],
            [-50, -50, 1, 1],
        ]
    )
    rows = describe_regions(scene.image, regions, [name])
    assert (rows.dtype, np.isfinite(rows).all()) == (np.float32, True)
    assert np.linalg.norm(rows[0] - rows[1]) < np.linalg.norm(rows[0] - rows[2])
    np.testing.assert_allclose(
        describe_regions(scene.image, regions[1:2], [name]), rows[1:2], atol=1e-5
    )
    assert describe_regions(scene.image, regions[:0], [name, "hog"], 2).shape == (
        0,
        4 * (rows.shape[1] + 9),
    )


def test_directions_turn_with_the_image_and_alignment_does_not():
    bars = np.dstack([np.tile(np.arange(128) // 8 % 2 * 200, (128, 1))] * 3).astype(np.uint8)
    turned = np.ascontiguousarray(np.rot90(bars))
    bars, turned = (cv2.GaussianBlur(b, (0, 0), 1) for b in (bars, turned))
    assert describe_regions(bars, FRAME, ["hog"]).argmax() == 0
    assert describe_regions(turned, FRAME, ["hog"]).argmax() in (4, 5)
    stripes = describe_regions(turned, FRAME, ["stripes"])[0]
    assert (stripes[:8].argmax(), stripes[8:].argmax()) == (4, 5)
    names = ["hog_alignment", "stripe_alignment", "lbp"]
    np.testing.assert_allclose(
        *(describe_regions(b, FRAME, names) for b in (bars, turned)), atol=0.15
    )


def test_inertia_and_variance_match_their_definitions(image):
    grey = cv2.cvtColor(image[:128, :128], cv2.COLOR_RGB2GRAY)
    matrix = graycomatrix(grey // 8, [1], np.arange(4) * np.pi / 4, 32)
    ours = np.exp(describe_regions(image, FRAME, ["glcm_inertia", "grey_variance"])[0])
    np.testing.assert_allclose(
        ours, [*graycoprops(matrix, "contrast")[0], (grey / 255).var()], rtol=0.06
    )
