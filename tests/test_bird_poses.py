"""The bird's prior: its postures mean what they say, and each draw suits its place."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import grevy
from generator.grounding import DRAUGHT, TOLERANCE, Grounder
from generator.posing import sample_pose
from generator.priors.examples import examples
from grevy.model.animal import Posed
from grevy.model.poses import pose_prior, skeleton_of
from grevy.model.prior_file import encode_prior, prior_entries, prior_fault
from grevy.model.skinning import joint_transforms
from pose_priors.bird.acting import LEG, Posture, acted
from pose_priors.bird.habits import ACTIVITIES
from pose_priors.skeleton import mirrored


@pytest.fixture(scope="module")
def bird():
    return grevy.built_in_model("bird")


@pytest.fixture(scope="module")
def prior(bird):
    return pose_prior(bird)


def one_pose(bird, **values):
    middles = Posture(*(np.array([np.mean(value)]) for value in Posture(**values)))
    return acted(skeleton_of(bird), middles)[0]


def part(bird, name):
    return np.unique(bird.faces[bird.face_parts == bird.part_names.index(name)])


def test_the_prior_is_sound_and_favours_neither_side(bird, prior):
    assert prior_fault(prior, bird) is None and prior.activities == ACTIVITIES
    rng = np.random.default_rng(0)
    poses = np.array([prior.draw(rng, prior.choose(rng)) for _ in range(8)])
    np.testing.assert_allclose(prior.log_density(mirrored(poses, bird.joint_mirror)), prior.log_density(poses))
    np.testing.assert_allclose(prior.limited(0 * bird.joints), 0, atol=0.01)


@given(st.floats(-30, 70), st.floats(-160, 160), st.floats(-50, 80), st.floats(-20, 60), st.floats(-20, 25))
@settings(max_examples=15)
def test_the_head_keeps_its_attitude_whatever_trunk_and_neck_do(bird, pitch, turn, nod, lean, tuck):
    pose = one_pose(bird, pitch=pitch, turn=turn, nod=nod, lean=lean, tuck=tuck)
    head = joint_transforms(bird.joints.astype(float), bird.parents, pose)[bird.joint_names.index("head"), :, :3]
    np.testing.assert_allclose(head, Rotation.from_euler("ZY", [turn, nod], degrees=True).as_matrix(), atol=1e-6)


@given(st.floats(-10, 45), st.floats(0.55, 0.75), st.floats(-0.12, 0.12), st.floats(-0.06, 0.06))
@settings(max_examples=15)
def test_the_feet_go_where_they_are_sent_and_stay_under_the_body(bird, pitch, height, stagger, slope):
    pose = one_pose(bird, pitch=pitch, height=height, stagger=stagger, slope=slope, splay=0)
    posed, rows = bird.posed(Posed(bird.template, bird.joints), pose), bird.joint_names.index
    leg = np.linalg.norm(np.diff(bird.joints[[rows(f"left_{joint}") for joint in LEG]], axis=0), axis=1).sum()
    left, right = posed.joints[[rows("left_foot"), rows("right_foot")]]
    np.testing.assert_allclose((left - right)[[0, 2]] / leg, [2 * stagger, 2 * slope], atol=0.01)
    torso = posed.vertices[part(bird, "torso"), 0]
    assert abs((left + right)[0] - torso.min() - torso.max()) / 2 < 0.2 * np.ptp(torso)


@pytest.mark.parametrize("activity", ACTIVITIES)
def test_every_kind_that_takes_up_an_activity_suits_its_place(bird, prior, activity):
    rng, place, close = np.random.default_rng(1), prior.places[activity], 2 * TOLERANCE * bird.length
    kinds = [kind for kind in bird.species["bird"].kinds if activity in prior.usual(kind.name, place)]
    assert kinds
    for kind in kinds:
        rest = bird.shaped(kind.betas_mean)
        stance = sample_pose(bird, rest, rng, "prior", (activity,))
        np.testing.assert_array_equal(prior.limited(stance.pose), stance.pose)
        vertices = bird.posed(rest, stance.pose, stance.translation).vertices
        soles, torso = vertices[bird.contacts], vertices[part(bird, "torso")]
        if place == "ground":
            assert vertices[:, 2].min() > -1e-6 and (stance.airborne or soles[..., 2].min() < close), kind.name
        elif place == "trunk":
            assert (soles[..., 0].max(axis=1) > vertices[:, 0].max() - close).all(), kind.name
        elif place == "water":
            assert -torso[:, 2].min() / np.ptp(torso[:, 2]) == pytest.approx(DRAUGHT, abs=1e-3)
            assert vertices[part(bird, "head"), 2].min() > 0, kind.name
        elif place == "air":
            assert stance.airborne
        else:
            assert abs(soles[..., 2].mean()) < 1e-6 < torso[:, 2].mean(), kind.name


def test_wings_open_in_flight_and_are_folded_at_rest(bird, prior):
    def spans(activity):
        poses = prior.means[prior.components((activity,))] * (np.arange(len(bird.joints)) > 0)[:, None]
        return [np.ptp(bird.posed(Posed(bird.template, bird.joints), pose).vertices[:, 1]) for pose in poses]

    assert max(spans("stand")) < 0.45 * bird.length < 0.9 * bird.length < min(spans("glide"))


def test_kinds_keep_their_habits_unless_told_otherwise(bird, prior):
    rng = np.random.default_rng(0)

    def doings(kind, *asked):
        return Counter(prior.labels[prior.choose(rng, asked, kind)] for _ in range(300))

    assert set(prior.habits) == {kind.name for kind in bird.species["bird"].kinds}
    assert doings("duck")["swim"] > 120 and not doings("duck")["perch"] and not doings("songbird")["swim"]
    assert doings("songbird", "swim") == {"swim": 300} and doings("songbird", "swim", "perch") == {"perch": 300}
    assert {"swim", "perch", "cling"} < set(doings("captured"))


def test_a_file_keeps_places_habits_and_overlaps(bird, prior, model, tmp_path):
    chosen = [prior.labels.index(name) for name in ("perch", "swim", "stand")]
    few = dataclasses.replace(
        prior,
        weights=np.full(3, 1 / 3),
        **{name: getattr(prior, name)[chosen] for name in ("means", "factors", "keys")},
        **{name: tuple(getattr(prior, name)[k] for k in chosen) for name in ("labels", "fitted", "footings")},
    )
    (path := tmp_path / "prior.npz").write_bytes(encode_prior(few, bird))
    again = pose_prior(bird, path)
    assert (again.footings, again.habits, again.overlaps) == (few.footings, few.habits, few.overlaps)
    header = prior_entries(pose_prior(model), model)["header"].tobytes()
    assert b"place" not in header and b"habits" not in header, "the fingerprints of older priors would change"

    for number, (change, message) in enumerate(
        (
            ({"labels": ("perch",) * 3}, "two places"),
            ({"footings": (few.footings[0]._replace(soles=(False, False)), *few.footings[1:])}, "no sole"),
            ({"habits": {"duck": {"swim": -1.0}}}, "habit"),
        )
    ):
        (path := tmp_path / f"{number}.npz").write_bytes(encode_prior(dataclasses.replace(few, **change), bird))
        with pytest.raises(grevy.GrevyError, match=message):
            pose_prior(bird, path)


def test_fits_of_perched_swimming_and_flying_birds_keep_their_place(bird, prior):
    chosen = [prior.labels.index(name) for name in ("perch", "swim", "glide")]
    found = examples(
        Grounder.of(bird, prior), prior.means[chosen], np.ones((3, len(bird.joints))), np.random.default_rng(0)
    )
    assert [one.footing.place for one in found] == ["branch", "water", "air"]
    assert all(prior.places[one.activity] == one.footing.place for one in found)
