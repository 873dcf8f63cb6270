"""How the built-in bird opens its wings and fans its tail. Angles are in radians, and may be arrays.

A wing folds like a fan on a Z of bones. Each of its joints has a heading and an upper side, both when it is folded and
when it is open, and turns from the one to the other.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

TILT = np.radians(15)
"""How far the trunk's axis, and with it the tail and the open wings, points upwards at rest."""
TRUNK = np.array([[np.cos(TILT), 0, np.sin(TILT)], [0, 1, 0], [-np.sin(TILT), 0, np.cos(TILT)]])
"""Rows: the trunk's forwards, left and up."""

WING = {
    "shoulder": "chest",
    "tertials": "shoulder",
    "elbow": "shoulder",
    "wrist": "elbow",
    "secondaries": "wrist",
    "primaries": "wrist",
}
"""A wing's joints and their parents. The wrist itself carries the outermost feather."""

# In the trunk's frame: the folded heading and upper side. Then, in degrees, the open heading from straight back towards
# the tip, and how far that dips.
_ATTITUDES = {
    "shoulder": ((-0.95, 0.16, -0.27), (0.0, 0.8, 0.6), 56, 0),
    "tertials": ((-0.98, -0.19, -0.05), (-0.2, 0.35, 0.92), 0, 4),
    "elbow": ((0.94, -0.02, -0.34), (0.0, 0.95, 0.3), 134, 0),
    "wrist": ((-0.99, -0.09, 0.07), (0.0, 1.0, 0.0), 95, 3),
    "secondaries": ((-0.99, -0.07, 0.09), (0.0, 0.99, 0.1), 18, 3),
    "primaries": ((-0.99, -0.10, 0.08), (0.0, 1.0, 0.05), 58, 4),
}
_FAN = np.radians(45)
_ACROSS = np.array([-1.0, 1.0, -1.0])


def wing_turns(
    side: str, spread: ArrayLike, flap: ArrayLike = 0, sweep: ArrayLike = 0, twist: ArrayLike = 0, flex: ArrayLike = 0
) -> dict[str, np.ndarray]:
    """(..., 3) Rodrigues vectors for the joints of the "left" or "right" wing, by name.

    `spread` goes from 0, folded, to 1, open and level with the trunk. On either side, `flap` raises the wing, `sweep`
    swings it forwards, `twist` raises its leading edge and `flex` lowers the hand.
    """
    given = np.broadcast_arrays(*(np.asarray(value, float) for value in (spread, flap, sweep, twist, flex)))
    spread, flap, sweep, twist, flex = (value.reshape(-1, 1) for value in given)
    forwards, left, up = TRUNK
    opened = {joint: _opening(*attitude) for joint, attitude in _ATTITUDES.items()} | {"chest": Rotation.identity()}
    turns = {
        joint: Rotation.from_rotvec(spread * (opened[parent].inv() * opened[joint]).as_rotvec())
        for joint, parent in WING.items()
    }
    forearm = turns["shoulder"] * turns["elbow"]
    turns["wrist"] = forearm.inv() * Rotation.from_rotvec(-flex * forwards) * forearm * turns["wrist"]
    for turn in (-twist * left, -sweep * up, flap * forwards):
        turns["shoulder"] = Rotation.from_rotvec(turn) * turns["shoulder"]
    sign = {"left": 1, "right": _ACROSS}[side]
    return {f"{side}_{joint}": sign * turn.as_rotvec().reshape(*given[0].shape, 3) for joint, turn in turns.items()}


def tail_turns(fan: ArrayLike) -> dict[str, np.ndarray]:
    """(..., 3) Rodrigues vectors for `left_tail` and `right_tail`. `fan` goes from 0, closed, to 1, a right angle."""
    left = -_FAN * np.asarray(fan, float)[..., None] * TRUNK[2]
    return {"left_tail": left, "right_tail": left * _ACROSS}


def _opening(heading: ArrayLike, upper: ArrayLike, angle: float, dip: float) -> Rotation:
    """What opens a joint of the left wing, relative to the chest."""
    angle, dip = np.radians([angle, dip])
    target = (-np.cos(angle) * np.cos(dip), np.sin(angle) * np.cos(dip), -np.sin(dip))
    return Rotation.from_matrix(_frame(target, (0, 0, 1)).T @ _frame(heading, upper))


def _frame(heading: ArrayLike, upper: ArrayLike) -> np.ndarray:
    across = np.cross(np.asarray(upper), np.asarray(heading))
    axes = np.array([heading, across, np.cross(np.asarray(heading), across)])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True) @ TRUNK
