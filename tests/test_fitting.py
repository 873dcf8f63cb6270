"""The Gauss-Newton stages, the slopes that they use, and what the fitter recovers."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from posed import photographed
from scipy.optimize import lsq_linear

import grevy
from grevy import Evidence, GrevyError
from grevy.fitting.cameras import Cameras
from grevy.fitting.energy import Energy, Figure
from grevy.fitting.engine import NewtonStage, Quadratic, descend
from grevy.fitting.fitter import FINE
from grevy.geometry.camera import Camera
from grevy.metrics import aligned_error, iou
from grevy.model.body import Body
from grevy.model.poses import pose_prior


@pytest.fixture(scope="module")
def fitter(model):
    return grevy.Fitter(model, "zebra")


def error_of(fit, truth):
    return aligned_error(fit.vertices, truth.vertices) / truth.model.length


def linear(matrices, aims):
    def expand(values, step):
        errors = (matrices @ torch.cat([values["own"], values["common"]], dim=1)[..., None])[..., 0] - aims
        return Quadratic(errors.square().sum(1), lambda: ((errors[:, None] @ matrices)[:, 0], matrices.mT @ matrices))

    return expand


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans())
def test_newton_agrees_with_scipy_within_bounds_and_with_a_shared_value(seed, shared):
    rng = np.random.default_rng(seed)
    matrices, aims = rng.normal(size=(3, 12, 5)), rng.normal(size=(3, 12))
    start = {"own": torch.zeros(3, 3).double(), "common": torch.zeros(3, 2).double()}
    bounds = {"own": (torch.full((3,), -0.125).double(), torch.full((3,), 0.25).double())}
    expand = linear(torch.tensor(matrices), torch.tensor(aims))
    stage = NewtonStage(expand, tuple(start), 60, torch.ones(5), bounds, "common" if shared else None)
    found = descend(start, [stage])

    whole = np.zeros((3, 12, 11 if shared else 15))
    for n in range(3):
        common = 9 if shared else 9 + 2 * n
        whole[n, :, 3 * n : 3 * n + 3], whole[n, :, common : common + 2] = matrices[n, :, :3], matrices[n, :, 3:]
    bounded = np.arange(whole.shape[2]) < 9
    limits = np.where(bounded, -0.125, -np.inf), np.where(bounded, 0.25, np.inf)
    reference = lsq_linear(whole.reshape(36, -1), aims.ravel(), limits, method="bvls")
    assert float(found.score.sum()) == pytest.approx(2 * reference.cost, rel=1e-5)
    assert np.allclose(found.values["own"].ravel(), reference.x[:9], atol=2e-3)
    assert bool((found.values["common"] == found.values["common"][0]).all()) == shared


def test_newton_undoes_bad_steps_and_keeps_problems_apart():
    def expand(values, step):  # plain Gauss-Newton diverges on the arctangent from beyond 1.4
        error, slope = values["x"].atan(), 1 / (1 + values["x"] ** 2)
        return Quadratic(error.square()[:, 0], lambda: (slope * error, slope.square()[..., None]))

    found = descend(
        {"x": torch.tensor([[5.0], [np.nan], [-0.3]])}, [NewtonStage(expand, ("x",), 30, torch.tensor([1e-4]))]
    )
    assert found.values["x"][[0, 2]].abs().max() < 1e-4
    assert found.score[1] == np.inf


@pytest.mark.parametrize("seed", range(3))
def test_slopes_are_those_of_autograd(model, fitter, seed):
    rng = np.random.default_rng(seed)
    figure = Figure(Body(model), rng.normal(0, 0.01, model.template.shape))
    numbers = rng.normal(0, 0.4, 105), rng.normal(0, 1, 20), rng.normal(0, 0.5, 7) + np.eye(7)[6] * 2
    inputs = tuple(torch.tensor(part[None], dtype=torch.float32) for part in numbers)
    points = torch.tensor(rng.integers(len(model.template) + len(model.landmark_names), size=(1, 10)))

    def places(posture, betas, camera):
        bones = figure.bones({"posture": posture, "betas": betas})
        return Cameras(camera, figure.middle).see(figure.skin.pick(points).posed(bones, betas)).places[0]

    expected = torch.cat(torch.autograd.functional.jacobian(places, inputs), dim=-1)[:, :, 0].permute(2, 0, 1)
    values = dict(zip(("posture", "betas", "camera"), inputs, strict=True))
    cameras, axes = Cameras(values["camera"], figure.middle), torch.eye(2)[None, ..., None].expand(1, 2, 2, 10)
    slopes = Energy(figure, fitter.priors, [], FINE, None).slopes(values, figure.bones(values), cameras, points, axes)
    assert torch.allclose(slopes[0], expected, atol=2e-4)


@given(st.floats(-3, 3), st.floats(-1.5, 1.5))
def test_the_view_is_that_of_a_camera_looking_at_the_animal(azimuth, elevation):
    turn = Cameras(torch.tensor([[azimuth, elevation, 0, 0, 0, 0, 0]]), torch.zeros(3)).turn[0]
    assert np.allclose(turn, Camera.looking_at(np.zeros(3), azimuth, elevation, 5, 100, 64).R, atol=1e-5)


@pytest.mark.parametrize("azimuth", range(10, 360, 60))
def test_keypoints_give_the_animal_from_every_side(model, fitter, azimuth):
    truth = photographed(model, azimuth, seed=azimuth)
    fit, prior = fitter(Evidence(truth.keypoints())), pose_prior(model)
    assert error_of(fit, truth) < 0.025
    assert abs((np.degrees(fit.view[0]) - azimuth + 180) % 360 - 180) < 15
    assert fit.failure is None and fit.iou is None and fit.keypoint_error < 0.01
    assert (prior.lower - 1e-6 <= fit.posture).all() and (fit.posture <= prior.upper + 1e-6).all()
    rebuilt = model.posed(model.shaped(fit.betas), fit.pose, fit.translation).vertices
    pixels = grevy.project(grevy.keypoint_weights(model, "smalst") @ rebuilt, fit.K)
    assert np.allclose(pixels - truth.pixels(), fit.residuals, atol=0.01)


@pytest.mark.parametrize(("azimuth", "activity"), [(80, "walk"), (230, "graze"), (320, "stand")])
def test_a_mask_alone_gives_the_animal(model, fitter, azimuth, activity):
    truth = photographed(model, azimuth, activity)
    fit = fitter(Evidence(mask=truth.mask))
    assert fit.iou == iou(fit.prediction(truth.photo).mask, truth.mask) > 0.93
    assert abs((np.degrees(fit.view[0]) - azimuth + 180) % 360 - 180) < 20
    assert fit.failure is None and error_of(fit, truth) < 0.05


@pytest.mark.parametrize("kept", [np.s_[:, :200], np.s_[:190]])
def test_an_animal_goes_on_beyond_the_photos_edge(model, fitter, kept):
    truth = photographed(model, 90, "stand")
    fit = fitter(Evidence(mask=truth.mask[kept]))
    whole, beyond = fit.prediction(truth.photo).mask, np.ones_like(truth.mask)
    beyond[kept] = False
    assert fit.iou > 0.95 and iou(whole, truth.mask) > 0.8
    assert (whole & beyond).sum() > 0.7 * (truth.mask & beyond).sum() > 200


def test_wrong_points_count_for_little(model, fitter):
    truth = photographed(model, 60, "walk")
    points = truth.keypoints()
    points[[0, 12], :2] = [[20, 300], [310, 10]]
    fit = fitter(Evidence(points, mask=truth.mask))
    assert error_of(fit, truth) < 0.015 and fit.iou > 0.95
    assert set(np.flatnonzero(np.hypot(*fit.residuals.T) > 10)) == {0, 12}


def test_a_fit_follows_the_photos_scale_and_origin_and_ignores_other_animals(model, fitter):
    one, other = (photographed(model, azimuth) for azimuth in (70, 200))
    evidences = [Evidence(other.keypoints()), Evidence(one.keypoints(), mask=one.mask)]
    assert np.array_equal(list(fitter.fit(evidences))[1].vertices, grevy.Fitter(model, "zebra")(evidences[1]).vertices)
    moved = Evidence(other.keypoints() * [7, 7, 1] + [-900, 4000, 0])
    assert np.allclose(fitter(moved).posture, fitter(evidences[0]).posture, atol=0.03)


@pytest.mark.parametrize("masked", [False, True])
def test_a_loose_box_neither_slackens_a_fit_nor_flatters_it(model, fitter, masked):
    truth, rng = photographed(model, 70, "walk"), np.random.default_rng(0)
    box, mask = np.array(cv2.boundingRect(truth.mask.view(np.uint8)), float), truth.mask if masked else None
    points, whole = truth.keypoints() + rng.normal(size=(28, 3)) * [2, 2, 0], np.array([0, 0, 4000, 3000])
    tight, loose = (fitter(Evidence(points, mask=mask, box=one)) for one in (box, whole))
    assert np.array_equal(tight.box, box) and loose.box[2] == pytest.approx(box[2], rel=0.1)
    assert loose.keypoint_error == pytest.approx(tight.keypoint_error, rel=0.15) and error_of(loose, truth) < 0.025
    (again,) = fitter.resume([Evidence(points, mask=mask, box=whole)], [loose], steps=0)
    assert again.keypoint_error == pytest.approx(loose.keypoint_error, rel=1e-3)
    assert "keypoints" in fitter(Evidence(rng.permutation(points), mask=mask, box=whole)).failure


@pytest.mark.parametrize("azimuth", [0, 45, 90, 180])
def test_points_on_a_part_of_the_animal_keep_its_tight_box(model, azimuth):
    truth, names = photographed(model, azimuth, "stand"), grevy.model.keypoints.CONVENTIONS["smalst"].names
    box = np.array(cv2.boundingRect(truth.mask.view(np.uint8)), float)
    for words in (("",), ("front",), ("back",), ("Eye", "Ear", "nostril", "chin")):
        labelled = np.c_[[any(word in name for word in words) for name in names]]
        assert np.array_equal(Evidence(truth.keypoints() * labelled, box=box).tightened(model).frame, box)


def test_odd_proportions_do_not_change_the_size(model, fitter):
    fit = fitter(Evidence(photographed(model, 90, "stand").keypoints() * [1, 1.4, 1]))
    sizes = [model.shaped(betas).vertices.var(axis=0).sum() ** 0.5 for betas in (fit.betas, fitter.priors.betas)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)


def test_support_is_low_where_nothing_is_labelled(model, fitter):
    points = photographed(model, 90, "walk").keypoints()
    hind = [name.startswith("back") for name in grevy.model.keypoints.CONVENTIONS["smalst"].names]
    whole, part = fitter(Evidence(points)), fitter(Evidence(np.where(np.c_[hind], np.nan, points)))
    hock = model.joint_names.index("LLegBack3")
    assert part.support[hock] < whole.support[hock] - 0.15
    assert np.isnan(part.residuals[hind]).all()


def test_nonsense_is_flagged(model, fitter):
    points = np.random.default_rng(0).permutation(photographed(model, 90).keypoints())
    assert "keypoints" in fitter(Evidence(points)).failure
    assert "no limbs" in fitter(Evidence(mask=np.pad(np.ones((60, 90), bool), 20))).failure
    assert "IoU" in fitter(Evidence(mask=cv2.circle(np.zeros((99, 99), np.uint8), (50, 50), 40, 1, 2) > 0)).failure


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        (Evidence(), "0 labelled keypoints and no mask"),
        (Evidence(np.c_[np.arange(28) * 9, np.arange(28), np.arange(28) < 5]), "5 labelled keypoints"),
        (Evidence(np.ones((28, 3))), "under 8 pixels"),
        (Evidence(np.ones((17, 3))), r"must be \(28, 3\)"),
        (Evidence(np.full((28, 3), np.inf)), "infinite"),
        (Evidence(mask=np.zeros((50, 50), bool)), "covers 0 pixels"),
        (Evidence(mask=np.ones((50, 50), bool)), "whole photo"),
        (Evidence(mask=np.ones((50, 50, 3), bool)), "height, width"),
    ],
)
def test_too_little_evidence_is_refused(fitter, evidence, cause):
    with pytest.raises(GrevyError, match=cause):
        fitter(evidence)


def test_odd_masks_give_a_flagged_fit_and_no_error(fitter):
    specks = np.zeros((3000, 3000), bool)
    specks[::500, ::500] = True
    for mask in (specks, np.eye(60, dtype=bool), np.random.default_rng(0).random((64, 64)) < 0.3):
        assert fitter(Evidence(mask=mask)).failure


def test_views_share_a_shape_and_pulls_lead_to_the_true_offsets(model, fitter):
    bulge = np.exp(-np.square(model.template - [-0.1, 0, 1.25]).sum(axis=1) / 0.03)[:, None] * np.float32([0, 0, 0.1])
    truths = [photographed(model, azimuth, "stand", offsets=bulge) for azimuth in (90, 50, 250)]
    evidences = [Evidence(truth.keypoints(), mask=truth.mask) for truth in truths]
    first = list(fitter.fit(evidences))
    assert np.allclose(fitter.resume(evidences, first, steps=0)[0].vertices, first[0].vertices, atol=1e-4)
    shared = fitter.resume(evidences, first, "shared")
    assert all(np.array_equal(fit.betas, shared[0].betas) for fit in shared)
    assert np.array_equal(fitter.resume(evidences[:1], shared[:1], "fixed")[0].betas, shared[0].betas)

    pulls = fitter.pulls(evidences[0], shared[0])
    along = pulls.slopes @ bulge.ravel()
    assert 0.3 < -(along @ pulls.errors) / (along @ along) < 1.2
    assert (~pulls.outline).sum() == 2 * 28
    mended = fitter.resume(evidences, shared, "shared", offsets=bulge)
    assert sum(fit.energy for fit in mended) < 0.8 * sum(fit.energy for fit in shared)


def test_a_model_with_holes_and_without_shapes_is_fitted_too(model):
    kept = model.face_parts != model.part_names.index("left_ear")
    faces = {name: getattr(model, name)[kept] for name in ("faces", "uv_faces", "face_parts")}
    plain = replace(model, **faces, shape_names=(), shape_dirs=model.shape_dirs[:0], species={})
    truth = photographed(plain, 110, "walk")
    fit = grevy.Fitter(plain)(Evidence(truth.keypoints(), mask=truth.mask))
    assert not plain.closed and fit.betas.shape == (0,) and fit.iou > 0.95
