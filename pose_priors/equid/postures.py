"""Standing, looking round, grazing and drinking. Each is written for one side, and mirrored for the other."""

import numpy as np

from pose_priors.equid.carriage import Gaze, carry_ears, carry_head, carry_tail, neck_to_reach_ground
from pose_priors.equid.legs import Body, Step, Trunk, Values, place_body
from pose_priors.learning import Clip
from pose_priors.prior import Footing
from pose_priors.skeleton import Skeleton, Y

_ALL_FOUR = Footing((True,) * 4)
_MUZZLE_DOWN = Footing((True,) * 4, ("head",))
_QUIET_TAIL = (2.0, 7.0)
_BUSY_TAIL = (26.0, 42.0)


def stand_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """Nearly square; halted in mid-step, in two ways; and dozing with a hind hoof resting on its toe."""
    clips = []
    for fore, hind, tail, duration in (
        (3, 5, _QUIET_TAIL, 3.0),
        (6, -9, _QUIET_TAIL, 2.0),
        (4, 8, _BUSY_TAIL, 1.5),
    ):
        body = _standing(skeleton, n, rng, _pair(n, rng, fore) + _pair(n, rng, hind))
        neck = rng.uniform(22, 64, n)
        gaze = Gaze(neck, 78 - 0.5 * neck + rng.normal(0, 7, n), rng.normal(0, 14, n), rng.normal(0, 3, n))
        clips.append(Clip(_finished(skeleton, body, gaze, rng, 0.65, tail), _ALL_FOUR, duration))

    resting = Step(rng.normal(-4, 3, n), hoof=rng.uniform(38, 62, n), splay=rng.normal(0, 1, n))
    steps = [*_pair(n, rng, 1), Step(rng.normal(2, 2, n), splay=rng.normal(-1.5, 0.6, n)), resting]
    body = place_body(skeleton, n, Trunk(hip_roll=rng.uniform(2, 6, n), haunches=rng.normal(-0.008, 0.003, n)), steps)
    neck = rng.uniform(14, 40, n)
    gaze = Gaze(neck, 72 - 0.4 * neck + rng.normal(0, 5, n), rng.normal(0, 9, n), rng.normal(0, 2, n))
    return [*clips, Clip(_finished(skeleton, body, gaze, rng, 0.3, _QUIET_TAIL), _ALL_FOUR, 1.5)]


def look_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """Head up and ears pricked at something to the left, and at something behind the left shoulder."""
    clips = []
    for turns, hind, tail, duration in (
        ((25, 70), 6, _QUIET_TAIL, 2.0),
        ((25, 70), -6, _BUSY_TAIL, 1.0),
        ((65, 100), -5, _QUIET_TAIL, 1.5),
    ):
        turn = rng.uniform(*turns, n)
        steps = _pair(n, rng, -3) + _pair(n, rng, hind)
        body = _standing(skeleton, n, rng, steps, bend=np.mean(turns) * rng.uniform(0.1, 0.3, n))
        neck = rng.uniform(36, 68, n)
        gaze = Gaze(neck, 78 - 0.45 * neck + rng.normal(0, 6, n), turn, rng.normal(0, 4, n))
        clips.append(Clip(_finished(skeleton, body, gaze, rng, 0.9, tail), _ALL_FOUR, duration))
    return clips


def graze_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """Edging forward with the left foreleg ahead, which lowers the shoulders."""
    clips = []
    for fore, hind, tail, duration in (
        (13, -10, _QUIET_TAIL, 2.0),
        (11, 8, _QUIET_TAIL, 1.5),
        (5, -5, _QUIET_TAIL, 1.0),
        (10, -7, _BUSY_TAIL, 1.5),
    ):
        steps = _pair(n, rng, fore, lean=7, splay=2.5, crouch=rng.uniform(26, 36, n)) + _pair(n, rng, hind)
        body = _standing(skeleton, n, rng, steps, stoop=rng.uniform(12, 18, n))
        face = rng.uniform(72, 94, n)
        gaze = Gaze(neck_to_reach_ground(skeleton, body.neck_height, face), face, rng.normal(-4, 10, n))
        body.poses[:, skeleton.row("Mouth"), Y] = rng.uniform(0, 3, n)
        clips.append(Clip(_finished(skeleton, body, gaze, rng, 0.4, tail), _MUZZLE_DOWN, duration))
    return clips


def drink_clips(skeleton: Skeleton, n: int, rng: np.random.Generator) -> list[Clip]:
    """At the water's edge, forelegs apart and nose stretched out; straight-legged, or with one carpus bent."""
    clips = []
    for bent, duration in ((0, 2.0), (1, 1.0)):
        left, right = _pair(n, rng, 3, lean=4, splay=5, crouch=rng.uniform(30, 40, n))
        left = left._replace(fold=bent * rng.uniform(14, 28, n), hoof=bent * rng.uniform(4, 12, n))
        body = _standing(skeleton, n, rng, [left, right, *_pair(n, rng, 4, lean=-2)], stoop=rng.uniform(14, 19, n))
        face = rng.uniform(58, 72, n)
        gaze = Gaze(neck_to_reach_ground(skeleton, body.neck_height, face), face, rng.normal(0, 5, n))
        clips.append(Clip(_finished(skeleton, body, gaze, rng, 0.5, _QUIET_TAIL), _MUZZLE_DOWN, duration))
    return clips


def _pair(
    n: int, rng: np.random.Generator, stagger: float, lean: float = 1.0, splay: float = 0.0, crouch: Values = 0.0
) -> list[Step]:
    """A left and a right leg, the left about `stagger` ahead of their mean aim `lean`, and the right as far behind."""
    middle, apart, width = rng.normal(lean, 1.8, n), rng.normal(stagger, 2.6, n), rng.normal(splay, 0.8, n)
    # The heel of a leg left far behind begins to lift.
    aims = (middle - apart, middle + apart)
    return [Step(aim, hoof=np.maximum(aim - 12, 0) / 2, splay=width, crouch=crouch) for aim in aims]


def _standing(skeleton: Skeleton, n: int, rng: np.random.Generator, steps: list[Step], **trunk: np.ndarray) -> Body:
    spread = (np.radians(steps[2].aim) ** 2 + np.radians(steps[3].aim) ** 2) / 4
    usual = Trunk(
        haunches=rng.normal(-0.002, 0.003, n) - spread, bend=rng.normal(0, 4, n), hip_roll=rng.normal(0, 1, n)
    )
    return place_body(skeleton, n, usual._replace(**trunk), steps)


def _finished(
    skeleton: Skeleton, body: Body, gaze: Gaze, rng: np.random.Generator, pricked: float, tail: tuple[float, float]
) -> np.ndarray:
    carry_head(skeleton, body.poses, gaze)
    carry_ears(skeleton, body.poses, rng, pricked)
    carry_tail(skeleton, body.poses, rng, *tail)
    return body.poses
