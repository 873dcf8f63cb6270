"""The equid's joints: their names, limits, and the ways in which they yield."""

import numpy as np

from pose_priors.learning import Joints
from pose_priors.skeleton import Skeleton, X, Y, mirrored

ROOT = "pelvis"
SPINE = ("pelvis0", "spine", "spine0", "spine1", "spine2", "spine3")
LEGS = (
    ("LLeg1", "LLeg2", "LLeg3", "LFoot"),
    ("RLeg1", "RLeg2", "RLeg3", "RFoot"),
    ("LLegBack1", "LLegBack2", "LLegBack3", "LFootBack"),
    ("RLegBack1", "RLegBack2", "RLegBack3", "RFootBack"),
)
"""In the order of the soles: shoulder, elbow, carpus and fetlock in front; hip, stifle, hock and fetlock behind."""
TAIL = tuple(f"Tail{k}" for k in range(1, 8))
EARS = ("LEar", "REar")

Range = tuple[float, float]
# The limits about x, y and z, and the slack. A right-hand joint mirrors the left one.
_LIMITS: dict[tuple[str, ...], tuple[Range, Range, Range, float]] = {
    (ROOT,): ((-60, 60), (-30, 25), (-0.5, 0.5), 0.15),
    SPINE[:2]: ((-10, 10), (-8, 14), (-8, 8), 0.15),
    SPINE[2:]: ((-10, 10), (-6, 9), (-8, 8), 0.15),
    ("LLeg1",): ((-25, 28), (-52, 50), (-25, 25), 0.4),
    ("LLeg2",): ((-15, 15), (-90, 25), (-20, 20), 0.4),
    ("LLeg3",): ((-25, 25), (-6, 165), (-25, 25), 0.4),
    ("LFoot",): ((-18, 18), (-38, 95), (-15, 15), 1.2),
    ("LLegBack1",): ((-40, 40), (-75, 40), (-40, 40), 0.4),
    ("LLegBack2",): ((-15, 15), (-30, 90), (-15, 15), 0.4),
    ("LLegBack3",): ((-12, 12), (-120, 24), (-12, 12), 0.4),
    ("LFootBack",): ((-18, 18), (-38, 95), (-18, 18), 1.2),
    ("Neck",): ((-40, 40), (-35, 80), (-70, 70), 1.0),
    ("Head",): ((-40, 40), (-75, 35), (-45, 45), 1.0),
    ("Mouth",): ((-1.5, 1.5), (0, 8), (-2, 2), 0.2),
    ("LEar",): ((-60, 25), (-65, 45), (-35, 120), 3.0),
    TAIL[:1]: ((-45, 45), (-6, 85), (-35, 35), 1.0),
    TAIL[1:]: ((-40, 40), (-30, 35), (-30, 30), 1.5),
}


def partners(skeleton: Skeleton) -> np.ndarray:
    """(J,) the row of each joint's partner on the other side, or its own."""
    left, right = (*LEGS[0], *LEGS[2], EARS[0]), (*LEGS[1], *LEGS[3], EARS[1])
    other = dict(zip(left + right, right + left, strict=True))
    return np.array([skeleton.row(other.get(name, name)) for name in skeleton.joints])


def equid_joints(skeleton: Skeleton) -> Joints:
    """The tables of this file in radians, in the skeleton's order. A joint that they don't name stays at rest."""
    count, across = len(skeleton.joints), partners(skeleton)
    limits, slack = np.zeros((2, count, 3)), np.full((count, 3), 0.1)
    for names, (*ranges, spread) in _LIMITS.items():
        rows = [skeleton.row(name) for name in names]
        limits[:, rows] = np.transpose(ranges)[:, None]
        slack[rows] = slack[across[rows]] = spread
    both_sides = np.concatenate([limits, mirrored(limits, across)])
    groups = np.zeros(count, int)
    for group, names in enumerate([("Neck", "Head", "Mouth"), TAIL, EARS], start=1):
        groups[[skeleton.row(name) for name in names]] = group
    ways = _give()
    give = np.zeros((len(ways), count, 3))
    for way, turns in zip(give, ways, strict=True):
        for (name, axis), angle in turns.items():
            way[skeleton.row(name), axis] = angle
    radians = map(np.radians, (both_sides.min(axis=0), both_sides.max(axis=0), give, slack))
    lower, upper, give, slack = radians
    return Joints(tuple(skeleton.joints), lower, upper, give, slack, groups)


def _give() -> list[dict[tuple[str, int], float]]:
    """Joints yield together as they do in life, and mostly so that a flat hoof stays flat."""
    ways: list[dict[tuple[str, int], float]] = [
        {(ROOT, Y): 1.5} | {(leg[0], Y): -1.5 for leg in LEGS},
        {(ROOT, X): 1.5} | {(leg[0], X): -1.5 for leg in LEGS},
        {(name, X): 0.6 for name in SPINE[2:]} | {(leg[0], X): -2.4 for leg in LEGS[:2]} | {("Neck", X): -2.4},
        {(name, Y): 0.5 for name in SPINE[3:]} | {(leg[0], Y): -1.5 for leg in LEGS[:2]},
        {("Neck", Y): 4, ("Head", Y): -4},
        {("Head", Y): 3},
        # A foal's neck is too short to reach the grass unless it spreads its forelegs.
        {(LEGS[0][0], X): 4, (LEGS[0][3], X): -3, (LEGS[1][0], X): -4, (LEGS[1][3], X): 3},
        {(TAIL[0], Y): 12},
        {(TAIL[0], X): 8},
        {(name, Y): 6 for name in TAIL[1:]},
        {(name, X): 6 for name in TAIL[1:]},
    ]
    for top, _, _, fetlock in LEGS:
        ways += [{(top, Y): 1.5, (fetlock, Y): -1.5}, {(top, X): 0.7, (fetlock, X): -0.7}, {(fetlock, Y): 3}]
    for shoulder, elbow, carpus, _ in LEGS[:2]:
        ways += [{(shoulder, Y): 2, (elbow, Y): -2.5}, {(elbow, Y): -1.5, (carpus, Y): 3}]
    for hip, stifle, hock, fetlock in LEGS[2:]:
        ways += [{(hip, Y): -2, (stifle, Y): 4, (hock, Y): -5.5, (fetlock, Y): 3.5}]
    return ways
