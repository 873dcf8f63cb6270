"""From the words in which a bird's posture is described to the turns of its joints."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pose_priors.bird.wings import TILT, TRUNK, tail_turns, wing_turns
from pose_priors.skeleton import Skeleton, X, Y, Z

SIDES = {"left": 1, "right": -1}
LEG = ("hip", "knee", "ankle", "foot")
NECK = ("neck1", "neck2", "neck3", "head")

_BALANCE = np.array([0.17, 0, -0.09])
"""The centre of mass from between the hips, in leg lengths along the trunk's axes."""
_TURN_SHARES = (0.14, 0.38, 0.7, 1.0)
"""How much of the head's turn each joint of the `NECK` has reached."""


class Posture(NamedTuple):
    """Each value is a number or a range, or else an (n,) array. Angles are in degrees, lengths in leg lengths.

    Head and feet are given against the horizon, so they stay level and under the body whatever the trunk does.
    """

    pitch: Any = (8, 28)
    """How far the trunk's axis rises above the horizontal."""
    bank: Any = (-2, 2)
    """To the right. The legs follow, and the head mostly does not."""
    steep: Any = 0
    """How far the whole posture is then tipped backwards, as on a tree's trunk."""
    hunch: Any = (-7, 7)
    """How far the chest bows."""

    lean: Any = (-14, 22)
    """Of the neck, forwards."""
    tuck: Any = (-14, 26)
    """How much it is drawn into an S."""
    turn: Any = (-8, 25)
    """Of the head, to the left."""
    nod: Any = (-22, 20)
    """How far the bill points down."""
    cock: Any = (-14, 14)
    """The head's roll."""
    gape: Any = (0, 2.5)

    height: Any = (0.62, 0.84)
    """Of the centre of mass above the feet."""
    ahead: Any = (-0.06, 0.08)
    """How far the feet are in front of it."""
    stagger: Any = (-0.1, 0.1)
    """How far the left foot is ahead of that, and the right one behind."""
    slope: Any = 0
    """Likewise, how far it is higher."""
    step: Any = 0
    """How far the left foot alone is lifted. Its toes hang and close as it rises."""
    splay: Any = (-3, 5)
    sole: Any = 0
    """How far the feet point down."""
    grip: Any = 0
    """How far the toes curl round a branch."""

    tail: Any = (-10, 20)
    """Above the trunk's axis."""
    wag: Any = (-9, 9)
    fan: Any = (0, 0.16)

    spread: Any = (0, 0.04)
    flap: Any = 0
    sweep: Any = 0
    twist: Any = 0
    flex: Any = 0
    """These five are as for `wing_turns`."""
    uneven: Any = 0
    """How much higher the left wing is than the right."""


def varied(posture: Posture, n: int, rng: np.random.Generator) -> np.ndarray:
    """(fields, n) values, spread evenly over each of the `posture`'s ranges and independent of each other."""
    low, high = np.array([np.broadcast_to(value, 2) for value in posture], float).T[..., None]
    return low + (high - low) * rng.permuted(np.tile((np.arange(n) + 0.5) / n, (len(posture), 1)), axis=1)


def acted(skeleton: Skeleton, posture: Posture) -> np.ndarray:
    """The (n, J, 3) poses of a `posture` whose values are (n,) arrays."""
    lowered = np.degrees(TILT) - posture.pitch
    trunk = _about(Y, lowered)
    root = np.radians(np.column_stack([posture.bank, lowered - posture.steep, 0 * lowered]))
    lift = Rotation.from_rotvec(np.radians(posture.wag)[:, None] * TRUNK[2]) * _about(Y, posture.tail)
    turns = {"body": root, "tail": lift.as_rotvec(), "jaw": _about(Y, posture.gape).as_rotvec()}
    turns |= tail_turns(posture.fan) | _chained(trunk, _neck(posture, lowered))
    for side, sign in SIDES.items():
        turns |= _leg(skeleton, side, posture, trunk)
        angles = posture.flap + sign * posture.uneven / 2, posture.sweep, posture.twist, posture.flex
        turns |= wing_turns(side, posture.spread, *np.radians(angles))
    poses = np.zeros((len(root), len(skeleton.joints), 3))
    for joint, turn in turns.items():
        poses[:, skeleton.row(joint)] = turn
    return poses


def _neck(posture: Posture, lowered: np.ndarray) -> dict[str, Rotation]:
    """The attitudes of the chest, the neck's three bones and the head."""
    chest, line = lowered + posture.hunch, 0.35 * lowered + posture.lean
    pitches = 0.3 * chest + 0.7 * line - posture.tuck, line, 0.65 * line + 0.35 * posture.nod + 0.7 * posture.tuck
    attitudes = {"chest": _about(Z, 0.05 * posture.turn) * _about(Y, chest)}
    for joint, share, pitch in zip(NECK, _TURN_SHARES, (*pitches, posture.nod), strict=True):
        righting = _about(X, -0.8 * share * posture.bank)
        attitudes[joint] = righting * _about(Z, share * posture.turn) * _about(Y, pitch)
        attitudes[joint] *= _about(X, share**2 * posture.cock)
    return attitudes


def _leg(skeleton: Skeleton, side: str, posture: Posture, trunk: Rotation) -> dict[str, np.ndarray]:
    """The thigh, which lies in the feathers, moves little. Shank and tarsus then reach for the foot's place."""
    sign, points = SIDES[side], np.array([skeleton.joints[f"{side}_{joint}"] for joint in LEG], float)
    bones = np.diff(points[:, 0] * 1j - points[:, 2])  # their angles count from straight down towards the front
    length, step = abs(bones).sum(), posture.step * (sign > 0)
    thigh, shank, tarsus = abs(bones) / length
    ahead, height = posture.ahead + sign * posture.stagger, posture.height - sign * posture.slope - step
    balance = trunk.apply(_BALANCE @ TRUNK)
    raised = 0.5 * np.radians(posture.pitch - np.degrees(TILT)) + 0.9 * ahead + 0.9 * (0.77 - height)
    knee = thigh * np.exp(1j * (np.angle(bones[0]) + raised))
    reach = (balance[:, 0] + ahead) * 1j + height - balance[:, 2] - knee
    span = np.clip(abs(reach), 0.3 * (shank + tarsus), 0.985 * (shank + tarsus))
    back, forth = (np.arccos((a * a + span**2 - b * b) / (2 * a * span)) for a, b in ((shank, tarsus), (tarsus, shank)))
    angles = np.angle(knee), np.angle(reach) - back, np.angle(reach) + forth
    splay, attitudes = _about(X, sign * posture.splay), {}
    for joint, bone, angle in zip(LEG, bones, angles, strict=False):
        attitudes[f"{side}_{joint}"] = splay * _about(Y, np.degrees(np.angle(bone) - angle))

    # Gripping feet lie square to the branch that joins them.
    width, square, hanging = abs(points[3, 1]) / length, 0.7 * (posture.grip > 0), np.minimum(step / 0.15, 1)
    across = _about(Z, -square * np.degrees(np.arctan(posture.stagger / width)))
    across *= _about(X, square * np.degrees(np.arctan(posture.slope / width)))
    attitudes[f"{side}_foot"] = across * _about(Y, posture.sole + 0.5 * posture.grip + 55 * hanging)
    curls = {"toes": posture.grip + 35 * hanging, "hallux": -1.4 * posture.grip - 60 * hanging}
    return _chained(trunk, attitudes) | {f"{side}_{name}": _about(Y, curl).as_rotvec() for name, curl in curls.items()}


def _chained(parent: Rotation, attitudes: dict[str, Rotation]) -> dict[str, np.ndarray]:
    """The turns that give each joint of a chain its attitude, below a `parent` that has that one."""
    parents = [parent, *attitudes.values()]
    return {joint: (up.inv() * own).as_rotvec() for up, (joint, own) in zip(parents, attitudes.items(), strict=False)}


def _about(axis: int, degrees: np.ndarray) -> Rotation:
    return Rotation.from_rotvec(np.outer(np.radians(degrees), np.eye(3)[axis]))
