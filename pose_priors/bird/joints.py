"""The bird's joints: their limits, and the ways in which they yield."""

import numpy as np

from pose_priors.bird.acting import LEG, NECK, SIDES
from pose_priors.bird.wings import WING
from pose_priors.learning import Joints
from pose_priors.skeleton import Skeleton, X, Y, Z

# In degrees: how far a joint may go beyond anything in the repertoire, and its slack. Then its group.
# The feathers of a wing part unless its joints move together, so those have hardly any freedom of their own.
_FREEDOM: dict[tuple[str, ...], tuple[float, float, int]] = {
    ("body",): (12, 0.3, 0),
    ("chest",): (6, 1.0, 0),
    NECK: (14, 1.5, 0),
    LEG: (14, 0.8, 0),
    ("toes", "hallux"): (6, 1.0, 0),
    ("jaw",): (0, 0.2, 1),
    ("tail",): (14, 1.5, 2),
    ("left_tail", "right_tail"): (0, 0.2, 2),
    tuple(WING): (1, 0.15, 3),
}
_HEADING = np.radians(0.5)


def partners(skeleton: Skeleton) -> np.ndarray:
    """(J,) the row of each joint's partner on the other side, or its own."""
    other = {"left": "right", "right": "left"}
    split = (name.partition("_") for name in skeleton.joints)
    return np.array([skeleton.row(other.get(side, side) + bar + joint) for side, bar, joint in split])


def bird_joints(skeleton: Skeleton, poses: np.ndarray) -> Joints:
    """For the (N, J, 3) `poses` of the whole repertoire. A joint that this file does not name stays at rest."""
    table = {joint: freedom for joints, freedom in _FREEDOM.items() for joint in joints}
    rows = [table.get(name, table.get(name.partition("_")[2], (0, 0.1, 0))) for name in skeleton.joints]
    beyond, slack, groups = np.array(rows).T
    lower, upper = poses.min(axis=0) - np.radians(beyond)[:, None], poses.max(axis=0) + np.radians(beyond)[:, None]
    lower[0, Z], upper[0, Z] = -_HEADING, _HEADING
    give = np.zeros((len(ways := _give()), *lower.shape))
    for way, turns in zip(give, ways, strict=True):
        for (name, axis), angle in turns.items():
            way[skeleton.row(name), axis] = np.radians(angle)
    return Joints(
        tuple(skeleton.joints), lower, upper, give, np.radians(slack)[:, None].repeat(3, 1), groups.astype(int)
    )


def _give() -> list[dict[tuple[str, int], float]]:
    """Mostly so that the feet stay flat and the head level."""
    ways: list[dict[tuple[str, int], float]] = [
        {("body", Y): 3, ("neck1", Y): -1.5, ("head", Y): -1.5} | {(f"{side}_knee", Y): -3 for side in SIDES},
        {("body", X): 1, ("neck2", X): -1} | {(f"{side}_hip", X): -1 for side in SIDES},
        {("chest", Y): 1.5, ("neck1", Y): 4, ("neck2", Y): 2, ("head", Y): -6},
        {("head", Y): 3},
        {("tail", Y): 5},
    ]
    for side in SIDES:
        hip, knee, ankle, foot = (f"{side}_{joint}" for joint in LEG)
        ways += [{(hip, Y): -1.5, (knee, Y): 5.5, (ankle, Y): -8, (foot, Y): 4}, {(foot, Y): 1}]
    return ways
