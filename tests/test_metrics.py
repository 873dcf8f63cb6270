"""The metrics, against other libraries and their own laws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle
from scipy import optimize, spatial, stats
from scipy.spatial.transform import Rotation

from grevy.metrics import METRICS, Answer, Truth, aligned, aligned_error, estimate, iou, score, standing
from grevy.model.animal import Posed
from grevy.scoring.report import Row, Scores

RNGS = st.integers(0, 2**32).map(np.random.default_rng)
BOX = np.array([10.0, 20, 80, 200])


@given(RNGS)
def test_iou_is_pycocotools_and_the_papers_figure_is_half_of_dice(rng):
    a, b = rng.random((2, 17, 23)) < rng.uniform(0.05, 1, (2, 1, 1))
    scores = score(Truth(BOX, mask=a), Answer(mask=b), 1)
    expected = rle.iou(*([rle.encode(np.asfortranarray(mask, np.uint8))] for mask in (a, b)), [0])[0, 0]
    assert scores["iou"] == pytest.approx(expected) == iou(a, b)
    assert scores["paper_overlap"] == pytest.approx((a & b).sum() / (a.sum() + b.sum()))
    assert set(scores) == {"iou", "paper_overlap"}


def test_pck_is_strict_keeps_fractions_and_counts_what_is_labelled():
    offsets, flags = [9.99, 10, 10.6, 20, 0, 500], [2, 2, 1, 1, 0, 0]
    truth = Truth(BOX, np.column_stack([np.zeros((6, 2)), flags]))
    answer = Answer(np.column_stack([offsets, np.zeros(6)]))
    scores = score(truth, answer, 1)
    assert (scores["pck05"], scores["pck10"], scores["pck05_seen"], scores["pck10_seen"]) == (0.25, 0.75, 0.5, 1)
    assert scores["keypoint_error"] == pytest.approx(np.mean(offsets[:4]) / 200)
    assert score(truth, answer, 256 / 246)["pck05"] == 0.5


@given(RNGS, st.floats(0.1, 10))
def test_pck_does_not_depend_on_the_images_scale(rng, factor):
    true = np.column_stack([rng.uniform(0, 200, (12, 2)), np.full(12, 2)])
    guess = true[:, :2] + rng.normal(0, 10, (12, 2))
    scores = score(Truth(BOX, true), Answer(guess), 1)
    assert score(Truth(BOX * factor, true * [factor, factor, 1]), Answer(guess * factor), 1) == pytest.approx(scores)
    assert scores["pck05"] <= scores["pck10"]


@given(RNGS)
def test_alignment_is_scipys_when_no_reflection_helps(rng):
    target = rng.normal(size=(30, 3))
    points = Rotation.random(random_state=rng).apply(target + rng.normal(0, 0.1, (30, 3))) * rng.uniform(0.1, 9) + 5
    residual = np.sum((aligned(points, target) - target) ** 2) / np.sum((target - target.mean(axis=0)) ** 2)
    assert residual == pytest.approx(spatial.procrustes(target, points)[2])


def test_a_mirror_image_is_not_aligned_away():
    target = np.random.default_rng(0).normal(size=(30, 3))
    points = target * [-1, 1, 1]

    def residuals(x):
        return (np.exp(x[6]) * Rotation.from_rotvec(x[:3]).apply(points) + x[3:6] - target).ravel()

    least = min(optimize.least_squares(residuals, [*turn, 0, 0, 0, 0]).cost for turn in 3 * np.eye(3))
    assert np.sum((aligned(points, target) - target) ** 2) / 2 == pytest.approx(least, rel=1e-4)
    assert aligned_error(points, target) > 0.5


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_a_failure_is_a_miss_in_every_metric(bad):
    rng = np.random.default_rng(0)
    posed = Posed(rng.normal(size=(40, 3)), rng.normal(size=(9, 3)))
    truth = Truth(BOX, np.full((5, 3), 2.0), np.ones((4, 4), bool), posed, 2.0)
    answer = Answer(np.full((5, 2), bad), None, Posed(*(np.full_like(p, bad) for p in posed))) if bad else Answer()
    scores, right = score(truth, answer, 1), score(truth, Answer(truth.keypoints[:, :2], truth.mask, posed), 1)
    assert list(scores) == list(METRICS) and np.isfinite(list(scores.values())).all()
    assert (scores["pck10"], scores["iou"], scores["keypoint_error"]) == (0, 0, 1)
    spread = np.linalg.norm(posed.joints - posed.joints.mean(axis=0), axis=1).mean()
    assert (scores["joint_mm"], scores["joint_share"]) == pytest.approx((1000 * spread, spread / 2))
    assert standing(scores) < standing(right) == 1 and right["vertex_mm"] < 1e-6


def test_the_interval_is_scipys_and_copies_do_not_narrow_it():
    values = np.random.default_rng(0).gamma(2, size=80)
    found = estimate(values, range(80))
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=1).confidence_interval
    assert (found.low, found.high) == pytest.approx(expected, abs=0.05 * (expected.high - expected.low))
    assert estimate(np.tile(values, 2), [*range(80)] * 2)[:3] == pytest.approx(found[:3])
    assert found == estimate(values, range(80)) != estimate(values, range(80), seed=1)
    assert estimate([0.2, 0.4], "aa") == (pytest.approx(0.3), None, None, 2)


@pytest.mark.parametrize(("subjects", "unit", "independent"), [(20, "subjects", 20), (5, "animals", 100)])
def test_subjects_are_resampled_whole_and_animals_with_their_mirror_images(subjects, unit, independent):
    values = np.linspace(0, 1, subjects)
    rows = [
        Row(20 * subject + index, "", (subject, index), mirrored, False, {"iou": values[subject]})
        for mirrored in (False, True)
        for subject in range(subjects)
        for index in range(20)
    ]
    scores = Scores(rows)
    _, low, high, _ = scores.summary["iou"]
    assert scores.resampled == unit
    assert high - low == pytest.approx(2 * 1.96 * values.std() / independent**0.5, rel=0.1)


def test_means_are_over_the_animals_that_have_such_labels():
    few = score(Truth(BOX, np.array([[0.0, 0, 2], [0, 0, 0], [0, 0, 0]])), Answer(np.zeros((3, 2))), 1)
    many = score(Truth(BOX, np.full((3, 3), 2.0)), Answer(np.full((3, 2), 90)), 1)
    scores = Scores([Row(i, "", None, False, False, own) for i, own in enumerate([few, many, {"iou": 0.8}])])
    assert (scores.means["pck05"], scores.means["iou"], scores.merit) == pytest.approx((0.5, 0.8, 0.6))
