"""What a model may hold beyond the equid's, and what is derived from it: priors, coats, symmetry and blend shapes."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from creature import SPECIES, clips, creature
from scipy.spatial.transform import Rotation

from generator.coats import paint_coat, recipes_for
from generator.collision import collides, cut_patches
from generator.posing import collision_patches, sample_pose
from generator.subjects import make_subject
from grevy.colour import to_linear
from grevy.errors import GrevyError
from grevy.fitting.rig import Rig, Skin
from grevy.frame import Frame
from grevy.geometry.camera import Camera
from grevy.model.animal import Posed
from grevy.model.atlas import atlas
from grevy.model.body import Body, Variables
from grevy.model.keypoints import keypoint_weights
from grevy.model.markers import spread_markers
from grevy.model.own_priors import prior_from_clips, prior_from_gaussian, with_prior
from grevy.model.storage import encode_model, fingerprint, load_model
from grevy.model.symmetry import pair_off
from grevy.networks.heads import ShapeLayer
from grevy.visibility import label_keypoints


@pytest.fixture(scope="module")
def wee():
    return creature()


def test_one_file_holds_it_all(wee, model):
    again = load_model("file", encode_model(wee))
    assert fingerprint(again) == fingerprint(wee) != fingerprint(replace(wee, texture=255 - wee.texture))
    assert again.conventions == wee.conventions and again.own_prior.footings == wee.own_prior.footings
    assert np.array_equal(again.texture, wee.texture) and np.array_equal(again.pose_dirs, wee.pose_dirs)
    assert np.allclose(again.own_prior.factors, wee.own_prior.factors, atol=1e-6)
    assert not {"texture", "pose_dirs", "prior/header"} & set(np.load(io.BytesIO(encode_model(model))))


def _keypoints(model, **changes):
    return {"conventions": {"mine": replace(model.convention, **changes)}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: {"texture": m.texture[:, :50]}, "texture must be"),
        (lambda m: {"pose_dirs": m.pose_dirs[1:]}, "pose_dirs must be"),
        (lambda m: {"pose_dirs": m.pose_dirs * np.nan}, "not finite"),
        (lambda m: {"keypoints": "ap10k"}, "neither its own"),
        (lambda m: _keypoints(m, flip=(1,) * 10), "does not pair"),
        (lambda m: _keypoints(m, skeleton=((0, 10),)), "joins a point"),
        (lambda m: _keypoints(m, landmarks=("horn",) * 10), "'horn'"),
        (lambda m: {"own_prior": None}, "holds a prior"),
        (lambda m: {"own_prior": replace(m.own_prior, means=m.own_prior.means[:, 1:])}, "means"),
        (lambda m: {"contacts": m.contacts[:1]}, "stands on soles"),
        (lambda m: {"name": "two\nlines"}, "control character"),
    ],
)
def test_an_unsound_file_is_refused(wee, change, cause):
    with pytest.raises(GrevyError, match=cause):
        load_model("file", encode_model(replace(wee, **change(wee))))


def test_pose_blend_shapes_match_a_slow_twin(wee):
    rng = np.random.default_rng(0)
    model = replace(wee, pose_dirs=np.float32(0.003 * rng.standard_normal(wee.pose_dirs.shape)))
    betas, pose = np.float32(rng.standard_normal(3)), 0.5 * rng.standard_normal(model.joints.shape)
    rest, turns = model.shaped(betas), Rotation.from_rotvec(pose).as_matrix()
    bulged = rest.vertices.astype(float)
    for joint, row, column in np.ndindex(len(pose) - 1, 3, 3):
        bulged += (turns[joint + 1, row, column] - (row == column)) * model.pose_dirs[9 * joint + 3 * row + column]
    due = np.zeros_like(bulged)
    for owner in range(len(pose)):
        points, joint = bulged, owner
        while joint >= 0:
            points, joint = (points - rest.joints[joint]) @ turns[joint].T + rest.joints[joint], model.parents[joint]
        due += model.weights[:, owner, None] * points

    body, turned, amounts = Body(model), torch.tensor(turns[None]).float(), torch.tensor(betas[None])
    variables = Variables(torch.tensor(rest.vertices - model.template)[None], turned, torch.zeros(1, 3), torch.ones(1))
    none = torch.zeros_like(body.template)
    fitted = Skin.of(body, none).posed(Rig(body, none).bones(turned, amounts), amounts)[0].T
    for found in (model.posed(rest, pose).vertices, body(variables)[0][0], fitted):
        assert np.allclose(found, due, atol=1e-6)
    assert np.abs(replace(model, pose_dirs=None).posed(rest, pose).vertices - due).max() > 0.01


def test_joints_follow_a_longer_bone(wee):
    moved = wee.shaped(np.array([0, 0, 2.0])).joints - wee.joints
    assert np.allclose(moved[2], 0.2 * (wee.joints[2] - wee.joints[1]), atol=1e-5)
    assert np.abs(np.delete(moved, 2, axis=0)).max() < 1e-5


def test_a_prior_from_clips_has_their_poses_and_footings(wee):
    prior = wee.own_prior
    assert prior.activities == ("strut", "hop")
    strut, hop = ({prior.footings[k] for k in prior.components((name,))} for name in prior.activities)
    assert any(one.airborne for one in hop) and any(all(one.soles) for one in hop)
    assert {(True, False), (False, True)} <= {one.soles for one in strut} and not any(one.airborne for one in strut)
    frames = clips()["strut"]
    frames[:, 0] = 0  # its heading
    assert prior.log_density(frames).min() > prior.log_density(frames + 0.2).max()
    assert prior_from_clips(wee, {}).activities == ("stand",)


def test_a_prior_from_a_gaussian_is_that_gaussian(wee):
    rng = np.random.default_rng(0)
    mean, ways = np.zeros(wee.joints.shape), np.zeros((4, *wee.joints.shape))
    mean[1:], ways[:, 1:] = 0.1 * rng.standard_normal((9, 3)), 0.1 * rng.standard_normal((4, 9, 3))
    covariance = ways.reshape(4, -1).T @ ways.reshape(4, -1)
    prior = load_model("file", encode_model(with_prior(wee, prior_from_gaussian(wee, mean, covariance)))).own_prior
    draws = np.array([prior.draw(rng, prior.choose(rng)) for _ in range(2000)])
    assert np.allclose(draws.mean(axis=0), mean, atol=0.03)
    assert np.allclose(np.cov(draws.reshape(2000, -1).T), covariance, atol=0.015)
    with pytest.raises(GrevyError, match="semi-definite"):
        prior_from_gaussian(wee, mean, -np.eye(mean.size))


@pytest.mark.parametrize("options", [{}, {"legs": False, "scale": 0.1}, {"lopsided": True, "scale": 50}])
def test_it_stands_upright_on_the_ground(options):
    model, rng = creature(**options), np.random.default_rng(0)
    for _ in range(20):
        rest = model.shaped(rng.standard_normal(3))
        stance = sample_pose(model, rest, rng, "prior")
        heights = model.posed(rest, stance.pose, stance.translation).vertices[:, 2] / model.length
        assert heights.min() > 0.03 if stance.airborne else abs(heights.min()) < 1e-5
        assert stance.airborne or not len(model.contacts) or heights[model.contacts].min() < 0.007
        assert np.linalg.norm(stance.pose[0]) < 0.3


def test_only_the_overlaps_that_it_is_built_with_are_forgiven(wee):
    assert collides(cut_patches(wee), wee.template) and not collides(collision_patches(wee), wee.template)
    pose = np.zeros(wee.joints.shape)
    pose[wee.joint_names.index("hip.L"), 0] = -0.6
    assert collides(collision_patches(wee), wee.posed(Posed(wee.template, wee.joints), pose).vertices)


def test_symmetry_is_found_by_trying_it(wee, model):
    assert wee.symmetric and model.symmetric
    marks, bulges = wee.landmark_weights.copy(), wee.pose_dirs.copy()
    marks[4], bulges[2, :, 1] = np.roll(marks[4], 1), 0.1
    unpaired = _keypoints(wee, flip=tuple(range(10)))
    for change in ({"landmark_weights": marks}, {"pose_dirs": bulges}, unpaired):
        assert not replace(wee, **change).symmetric
    lopsided = creature(lopsided=True)
    assert not lopsided.symmetric
    assert np.allclose(ShapeLayer(lopsided, 3)(torch.eye(3)).detach(), lopsided.shape_dirs)


@pytest.mark.parametrize("seed", range(5))
def test_partners_are_mutual_however_the_points_lie(seed):
    partners = pair_off(np.random.default_rng(seed).standard_normal((25, 3)))
    assert partners[partners].tolist() == list(range(25))


def test_markers_cope_with_many_landmarks_and_few_vertices(wee):
    assert np.array_equal(spread_markers(wee, 4).weights, wee.landmark_weights)
    assert 200 < len(spread_markers(wee, 1000).weights) <= len(wee.template) + len(wee.landmark_names)


def test_a_hip_deep_in_the_body_is_seen_from_its_own_side_only(wee):
    body = np.unique(wee.faces[wee.face_parts == 0])
    flank, marks = body[wee.template[body, 1] > 0.01], wee.landmark_weights.copy()
    marks[0] = np.isin(range(len(wee.template)), flank) / len(flank)
    model = replace(wee, landmark_weights=marks, faces=wee.faces[wee.face_parts == 0])
    for side in (1, -1):
        camera = Camera.looking_at(wee.joints[0], side * np.pi / 2, 0, 1, 400, 128)
        frame = Frame(model, camera, [camera.from_world(model.template)])
        assert label_keypoints(frame, 0, "mine")[0][0, 2] == (side == 1)


def test_tables_of_keypoints_need_their_landmarks(wee):
    assert wee.convention.flip == (0, 1, 2, 3, 5, 4, 8, 9, 6, 7)
    with pytest.raises(GrevyError, match=r"lacks landmarks.*noseTip.*It has those of: mine"):
        keypoint_weights(wee, "ap10k")


def test_subjects_differ_and_keep_their_models_markings(wee):
    mask, white = atlas(wee, 96).mask, wee.texture[..., 2] > 200
    coats = [to_linear(make_subject(wee, SPECIES, np.random.default_rng(n), 96).textures[0]) for n in range(8)]
    assert all(coat[mask & white].mean() > 1.5 * np.median(coat[mask & ~white]) for coat in coats)
    assert all(coat[mask & ~white].std(axis=0).min() > 0.003 for coat in coats)  # the texture itself is flat there
    brightness = [np.median(coat[mask & ~white][:, 0]) for coat in coats]
    assert max(brightness) > 1.8 * min(brightness)


def test_coats_that_suit_a_model(wee, model):
    bare = creature(legs=False)
    generic = ["generic", "countershaded", "spotted", "striped", "patched"]
    assert list(recipes_for(bare)) == generic and list(recipes_for(wee)) == ["own", *generic]
    assert "plains_zebra" in recipes_for(model) and "own" not in recipes_for(model)
    with pytest.raises(GrevyError, match=r"no coat recipe 'plains_zebra': it lacks .* Choose from: generic,"):
        paint_coat(bare, "plains_zebra", np.random.default_rng(0), 64)
    sheet = atlas(bare, 128)
    up = np.where(bare.face_parts[sheet.face] == 0, sheet.sample(bare.template - bare.joints[0])[:, 2], 0) / bare.length
    coats = {name: paint_coat(bare, name, np.random.default_rng(1), 128)[sheet.mask].mean(axis=1) for name in generic}
    assert coats["countershaded"][up < -0.1].mean() > 1.2 * coats["countershaded"][up > 0.1].mean()
    assert all(coats[name][up > 0.05].std() > 1.3 * coats["countershaded"][up > 0.05].std() for name in generic[2:])
