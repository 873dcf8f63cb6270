"""The pose prior's mathematics, the gaits' footfalls, and what `sample_pose` guarantees."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.special import logsumexp
from scipy.stats import chisquare, kstest, multivariate_normal

from generator.collision import collides, cut_patches
from generator.posing import Stance, sample_pose, typical_stances
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel, Posed
from grevy.model.poses import pose_prior
from grevy.model.storage import built_in_model
from pose_priors import Footing, PosePrior
from pose_priors.equid.prior import FITTED_SHARE
from pose_priors.learning import Activity, Clip, Joints, learn_prior

ACTIVITIES = ("stand", "look_round", "graze", "drink", "lie", "walk", "trot", "canter", "gallop")
FRONT_LEFT, FRONT_RIGHT, BACK_LEFT, BACK_RIGHT = range(4)


@pytest.fixture(scope="module")
def equid() -> AnimalModel:
    return built_in_model("zebra")


@pytest.fixture(scope="module")
def prior(equid: AnimalModel) -> PosePrior:
    return pose_prior(equid)


@pytest.fixture(scope="module")
def template(equid: AnimalModel) -> Posed:
    return Posed(equid.template, equid.joints)


@pytest.fixture(scope="module")
def judge():
    pytest.importorskip("bpy")
    from benchmarks import poses

    return poses


def vertices_of(model: AnimalModel, rest: Posed, stance: Stance) -> np.ndarray:
    return model.posed(rest, stance.pose, stance.translation).vertices


def bent(model: AnimalModel, **degrees: tuple[float, float, float]) -> np.ndarray:
    pose = np.zeros((len(model.joints), 3))
    for name, turn in degrees.items():
        pose[model.joint_names.index(name)] = np.radians(turn)
    return pose


def test_learning_gives_each_clip_its_moments_and_weight():
    rng = np.random.default_rng(0)
    poses = (rng.normal(size=(3, 50, 9)) @ rng.normal(0, 0.1, (9, 9))).reshape(3, 50, 3, 3)
    wide, slack = np.full((3, 3), 9.0), np.full((3, 3), 0.01)
    joints = Joints(("a", "b", "c"), -wide, wide, np.zeros((1, 3, 3)), slack, groups=np.array([0, 1, 0]))
    clips = [Clip(p, Footing((True,)), duration) for p, duration in zip(poses, (7, 1, 3), strict=True)]
    learned = learn_prior({"one": Activity(1, clips[:1]), "two": Activity(4, clips[1:])}, joints)
    np.testing.assert_allclose(learned.weights, [0.2, 0.2, 0.6])
    together = np.equal.outer(*[np.repeat(joints.groups, 3)] * 2)
    for clip, mean, factor in zip(poses, learned.means, learned.factors, strict=True):
        np.testing.assert_allclose(mean, clip.mean(axis=0))
        expected = np.cov(clip.reshape(50, 9).T, bias=True) * together + 1e-4 * np.eye(9)
        np.testing.assert_allclose(factor @ factor.T, expected, atol=1e-12)


def test_density_matches_scipy(prior):
    rng = np.random.default_rng(1)
    poses = np.array([prior.draw(rng, prior.choose(rng)) for _ in range(6)])
    terms = [
        np.log(weight) + multivariate_normal(mean.ravel(), factor @ factor.T).logpdf(poses.reshape(6, -1))
        for weight, mean, factor in zip(prior.weights, prior.means, prior.factors, strict=True)
    ]
    np.testing.assert_allclose(prior.log_density(poses.reshape(2, 3, -1, 3)).ravel(), logsumexp(terms, axis=0), 1e-7)


def test_draws_follow_their_gaussian(prior):
    free = dataclasses.replace(prior, lower=prior.lower - 9, upper=prior.upper + 9)
    rng, k = np.random.default_rng(2), prior.labels.index("trot")
    departures = np.array([(free.draw(rng, k) - prior.means[k]).ravel() for _ in range(1000)])
    squares = np.einsum("ni,in->n", departures, np.linalg.solve(prior.factors[k] @ prior.factors[k].T, departures.T))
    assert kstest(squares, "chi2", args=(departures.shape[1],)).pvalue > 1e-3


def test_key_draws_stay_nearer_to_a_key_than_gaussian_draws(prior):
    rng, k = np.random.default_rng(3), prior.labels.index("stand")

    def distance(draw):
        return np.mean([np.linalg.norm(prior.keys[k] - draw(rng, k), axis=(1, 2)).min() for _ in range(100)])

    assert 0 < distance(prior.draw_near_key) < 0.7 * distance(prior.draw)


def test_components_are_chosen_by_weight(prior):
    rng = np.random.default_rng(4)
    counts = np.bincount([prior.choose(rng) for _ in range(8000)], minlength=len(prior.weights))
    assert chisquare(counts, 8000 * prior.weights).pvalue > 1e-3


def test_an_impossible_pose_is_far_less_likely(equid, prior):
    rng = np.random.default_rng(5)
    natural = np.array([prior.draw(rng, prior.choose(rng)) for _ in range(50)])
    assert prior.log_density(bent(equid, LLeg3=(0, -40, 0))) < prior.log_density(natural).min() - 100


def test_the_prior_favours_neither_side(equid, prior):
    across = np.linalg.norm(equid.joints[:, None] * [1, -1, 1] - equid.joints, axis=-1)
    partners = np.where(np.diagonal(across) < 1e-4, np.arange(len(across)), across.argmin(axis=1))
    rng = np.random.default_rng(6)
    poses = np.array([prior.draw(rng, k) for k in range(len(prior.weights))])
    reflected = poses[:, partners] * [-1, 1, -1]
    np.testing.assert_allclose(prior.log_density(reflected), prior.log_density(poses), atol=1e-5)
    np.testing.assert_array_equal(prior.limited(reflected), reflected)


@pytest.mark.parametrize("activity", ACTIVITIES)
def test_the_second_half_of_an_activity_mirrors_the_first(equid, template, activity):
    stances = typical_stances(equid, template, activity)
    first, second = (vertices_of(equid, template, stances[k]) for k in (0, len(stances) // 2))
    np.testing.assert_allclose(first[equid.mirror] * [1, -1, 1], second, atol=0.03)


def stride(model: AnimalModel, rest: Posed, gait: str) -> tuple[np.ndarray, np.ndarray, list[Stance]]:
    """Which hooves the mesh has on the ground in each stretch of a left-lead stride, and how long each lasts."""
    prior, stances = pose_prior(model), typical_stances(model, rest, gait)
    stances = stances if gait in ("walk", "trot") else stances[: len(stances) // 2]
    down = np.array([vertices_of(model, rest, s)[model.contacts, 2].min(axis=1) < 0.014 for s in stances])
    durations = prior.weights[prior.components([gait])][: len(stances)]
    return down, durations / durations.sum(), stances


@pytest.mark.parametrize(
    ("gait", "beats", "duty", "flies"),
    [
        ("walk", [[BACK_LEFT], [FRONT_LEFT], [BACK_RIGHT], [FRONT_RIGHT]], (0.58, 0.72), False),
        ("trot", [[FRONT_RIGHT, BACK_LEFT], [FRONT_LEFT, BACK_RIGHT]], (0.35, 0.48), True),
        ("canter", [[BACK_RIGHT], [FRONT_RIGHT, BACK_LEFT], [FRONT_LEFT]], (0.3, 0.45), True),
        ("gallop", [[BACK_RIGHT], [BACK_LEFT], [FRONT_RIGHT], [FRONT_LEFT]], (0.18, 0.32), True),
    ],
)
def test_hooves_fall_in_the_true_order(equid, template, gait, beats, duty, flies):
    down, durations, stances = stride(equid, template, gait)
    lands = down & ~np.roll(down, 1, axis=0)
    assert lands.sum(axis=0).tolist() == [1] * 4
    times = (np.cumsum(durations) - durations)[lands.argmax(axis=0)]
    times = (times - times[beats[0][0]] + 0.05) % 1
    assert all(np.ptp(times[beat]) < 0.05 for beat in beats)
    assert (np.diff([times[beat[0]] for beat in beats]) > 0.08).all()
    assert ((duty[0] < durations @ down) & (durations @ down < duty[1])).all()
    assert [s.airborne for s in stances] == (~down.any(axis=1)).tolist()
    assert any(s.airborne for s in stances) == flies


@pytest.mark.parametrize("gait", ["walk", "trot", "canter", "gallop"])
def test_legs_move_as_an_equids_do(equid, template, gait):
    down, _, stances = stride(equid, template, gait)
    angles = dict(zip(equid.joint_names, np.degrees([s.pose[:, 1] for s in stances]).T, strict=True))
    assert np.median(angles["LLeg3"][down[:, FRONT_LEFT]]) < 3
    assert angles["LLeg3"].max() > 50
    assert np.corrcoef(angles["LLegBack2"], angles["LLegBack3"])[0, 1] < -0.8
    assert angles["LFoot"][down[:, FRONT_LEFT]].min() < -3 and angles["LFoot"].max() > 35
    forward = np.array([vertices_of(equid, template, s)[equid.contacts, 0].mean(axis=1) for s in stances])
    assert (np.diff(forward, axis=0)[down[1:] & down[:-1]] < 0).all()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(ACTIVITIES), st.sampled_from(["prior", "key"]), st.floats(0, 3))
def test_even_an_absurd_body_keeps_to_the_limits_and_the_ground(seed, activity, source, oddness):
    model, rng = built_in_model("zebra"), np.random.default_rng(seed)
    rest = model.shaped(rng.normal(0, oddness, len(model.shape_dirs)))
    stance = sample_pose(model, rest, rng, source, (activity,))
    assert stance.activity == activity
    np.testing.assert_array_equal(pose_prior(model).limited(stance.pose), stance.pose)
    lowest = vertices_of(model, rest, stance)[:, 2].min()
    assert 0.005 < lowest < 0.4 if stance.airborne else abs(lowest) < 1e-4


def test_the_referee_passes_every_activity(equid, judge):
    rng, crossed = np.random.default_rng(7), []
    for activity, species, source in itertools.product(ACTIVITIES, ("zebra", "horse"), ("prior", "key") * 3):
        rest = judge.random_body(equid, species, rng)
        verdict = judge.referee(equid, rest, sample_pose(equid, rest, rng, source, (activity,)))
        assert set(verdict.faults) <= {"limb_through_body"}, activity
        crossed += [activity] * verdict.limb_through_body
    assert len(crossed) <= 2, crossed  # of 108, in which the rare, hard activities are as common as the rest


@pytest.mark.full
@pytest.mark.parametrize("species", ["zebra", "horse"])
def test_under_one_in_a_hundred_poses_has_any_fault(equid, judge, species):
    rng = np.random.default_rng(8)
    bodies = (judge.random_body(equid, species, rng) for _ in range(1000))
    assert sum(bool(judge.referee(equid, b, sample_pose(equid, b, rng, "prior")).faults) for b in bodies) < 10


@pytest.mark.parametrize(
    ("turns", "fault"),
    [
        ({"LLeg1": (-28, 0, 0)}, "limb_through_body"),
        ({"LLegBack1": (-8, -100, 0)}, "limb_through_body"),
        ({"Tail1": (0, -60, 0)}, "head_or_tail_through_body"),
        ({"Neck": (0, 0, 165)}, "head_or_tail_through_body"),
    ],
)
def test_collider_and_referee_both_catch_a_bad_pose(equid, template, judge, turns, fault):
    stance = Stance(bent(equid, **turns), np.zeros(3), "stand", False)
    assert getattr(judge.referee(equid, template, stance), fault)
    assert collides(cut_patches(equid), vertices_of(equid, template, stance))


def test_the_referee_catches_a_floating_or_sunken_animal(equid, template, judge):
    def verdict(height):
        return judge.referee(equid, template, Stance(bent(equid), np.array([0, 0, height]), "stand", False))

    assert verdict(0.05).no_ground_contact and verdict(-0.05).below_ground and not verdict(0.0).faults


@pytest.mark.parametrize("overlap", [-0.1, 0.2, 0.5])
def test_the_buried_depth_of_two_balls_is_the_way_to_the_rim_where_they_meet(judge, overlap):
    ball = np.random.default_rng(0).normal(size=(8000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    faces = ConvexHull(ball).simplices
    faces = np.where(np.linalg.det(ball[faces])[:, None] > 0, faces, faces[:, ::-1])
    vertices = np.concatenate([ball, ball + np.array([0.6, 0, 0.8]) * (2 - overlap)])
    depth = judge.buried_depth(vertices, np.concatenate([faces, faces + len(ball)]))
    assert depth == pytest.approx(np.sqrt(max(overlap, 0)), abs=0.03)


def test_a_lying_animal_has_its_chest_down_and_shallow_folds(equid, judge):
    rng, (x, y, z) = np.random.default_rng(11), equid.template.T
    elbow = equid.joints[equid.joint_names.index("LLeg2")]
    breastbone = (abs(x - elbow[0]) < 0.1) & (abs(y) < 0.02) & (z < elbow[2])
    heights, depths = [], []
    for species in ("zebra", "horse") * 10:
        rest = judge.random_body(equid, species, rng)
        vertices = vertices_of(equid, rest, sample_pose(equid, rest, rng, "prior", ("lie",)))
        heights.append(vertices[breastbone, 2].min())
        depths.append(judge.buried_depth(vertices, equid.faces))
    assert np.median(heights) < 0.12 and np.median(depths) < 0.055


def test_the_collider_agrees_with_the_referee_on_wild_poses(equid, template, prior, judge):
    rng, patches, agreed = np.random.default_rng(9), cut_patches(equid), []
    for _ in range(40):
        pose = prior.limited(prior.means[prior.choose(rng)] + rng.normal(0, 0.12, equid.joints.shape))
        vertices = equid.posed(template, pose).vertices
        found, crossings = collides(patches, vertices), judge.crossing_members(equid, vertices)[0]
        assert found or set(map(tuple, crossings)) <= {(0, 4), (0, 5)}  # the body and a foreleg
        agreed.append((found, len(crossings) > 0))
    ours, theirs = np.transpose(agreed)
    assert 5 < theirs.sum() < 35
    assert (ours != theirs).sum() <= 5  # the two draw the line round an elbow's fold of skin differently


def test_rejection_keeps_the_mix_of_activities(equid, template, prior):
    rng = np.random.default_rng(10)
    drawn = [sample_pose(equid, template, rng, "prior").activity for _ in range(600)]
    expected = [600 * prior.weights[prior.components([name])].sum() for name in ACTIVITIES]
    assert prior.activities == ACTIVITIES
    assert chisquare([drawn.count(name) for name in ACTIVITIES], expected).pvalue > 1e-3


def test_real_poses_join_the_authored_ones(equid, template, prior):
    fitted, patches = np.flatnonzero(prior.fitted), cut_patches(equid)
    assert prior.weights[fitted].sum() == pytest.approx(FITTED_SHARE) and len(fitted) > 40
    for k in fitted:
        vertices = equid.posed(template, prior.keys[k, 0]).vertices
        heights = vertices[equid.contacts, 2].min(axis=1) - vertices[:, 2].min()
        assert (heights[list(prior.footings[k].soles)] < 0.02).all(), "the clips are stale: learn them again"
    assert np.mean([collides(patches, equid.posed(template, prior.keys[k, 1]).vertices) for k in fitted]) < 0.1


def test_a_pose_depends_on_its_generator_alone(equid, template):
    def draw(model, seed):
        stance = sample_pose(model, template, np.random.default_rng(seed), "prior")
        return np.append(stance.pose, stance.translation)

    first, other = draw(equid, 0), draw(equid, 1)
    np.testing.assert_array_equal(draw(equid, 0), first)
    np.testing.assert_array_equal(draw(dataclasses.replace(equid), 0), first)
    assert not np.array_equal(first, other)


def test_bad_names_are_explained(equid, template):
    with pytest.raises(GrevyError, match=r"'swim'.*stand.*gallop"):
        sample_pose(equid, template, np.random.default_rng(0), "prior", ("walk", "swim"))
    with pytest.raises(GrevyError, match=r"'feline'.*equid"):
        pose_prior(dataclasses.replace(equid, pose_prior="feline"))
    with pytest.raises(GrevyError, match="no joint or landmark 'REar'"):
        pose_prior(dataclasses.replace(equid, joint_names=(*equid.joint_names[:-1], "horn")))
