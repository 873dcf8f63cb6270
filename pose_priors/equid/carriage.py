"""How the head, ears and tail are carried. Each function fills in its own joints of (n, J, 3) poses."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pose_priors.equid.joints import EARS, ROOT, SPINE, TAIL
from pose_priors.equid.legs import Values, side_view, turned
from pose_priors.skeleton import Skeleton, X, Y, Z

_LIPS = 0.05
"""How far the lips reach beyond the point between nostrils and chin, in head lengths."""


class Gaze(NamedTuple):
    """Where the head is, against the ground, so that it means the same whatever the template's own carriage."""

    neck: Values
    """How far the line from the neck's base to the poll rises above the horizontal."""
    face: Values
    """How far the line from the poll to the muzzle falls below it."""
    turn: Values = 0.0
    """How far the face is turned to the left."""
    tilt: Values = 0.0
    """How far the head is cocked to the right."""


def _neck_and_face(skeleton: Skeleton) -> np.ndarray:
    muzzle = (skeleton.landmarks["nostrilLeft"] + skeleton.landmarks["chin"]) / 2
    return np.diff(side_view(np.array([skeleton.joints["Neck"], skeleton.joints["Head"], muzzle])))


def neck_to_reach_ground(skeleton: Skeleton, neck_height: np.ndarray, face: np.ndarray) -> np.ndarray:
    """The `Gaze.neck` that puts the lips on the ground, or as near as they get."""
    neck_length, head_length = np.abs(_neck_and_face(skeleton))
    poll_height = -turned((1 + _LIPS) * head_length, face).imag
    return np.degrees(np.arcsin(np.maximum((poll_height - neck_height) / neck_length, -0.93)))


def carry_head(skeleton: Skeleton, poses: np.ndarray, gaze: Gaze) -> None:
    """Set the neck and the head. The trunk must be in place."""
    neck_at_rest, face_at_rest = np.degrees(np.angle(_neck_and_face(skeleton)))
    # Adding the vectors is close enough for the back's small turns.
    chest = Rotation.from_rotvec(poses[:, [skeleton.row(name) for name in (ROOT, *SPINE)]].sum(axis=1), degrees=True)
    heading = chest.as_rotvec(degrees=True)[:, Z]
    neck = _facing(heading + 0.58 * gaze.turn, neck_at_rest - gaze.neck, 0.0)
    head = _facing(heading + gaze.turn, face_at_rest + gaze.face, gaze.tilt)
    poses[:, skeleton.row("Neck")] = (chest.inv() * neck).as_rotvec(degrees=True)
    poses[:, skeleton.row("Head")] = (neck.inv() * head).as_rotvec(degrees=True)


def _facing(yaw: np.ndarray, pitch: Values, roll: Values) -> Rotation:
    return Rotation.from_euler("ZXY", np.stack(np.broadcast_arrays(yaw, roll, pitch), axis=-1), degrees=True)


def carry_ears(skeleton: Skeleton, poses: np.ndarray, rng: np.random.Generator, pricked: float) -> None:
    """Swivel the ears, partly together. `pricked` runs from 0, out and back, to 1, both forward."""
    count = len(poses)
    mood = rng.normal(1 - pricked, 0.28, count)
    upright = skeleton.landmarks["leftEar"] - skeleton.joints[EARS[0]]
    for name, reflection in zip(EARS, ([1, 1, 1], [-1, 1, -1]), strict=True):
        back = np.clip(mood + rng.normal(0, 0.2, count), -0.1, 1.15)
        swivel = Rotation.from_rotvec(np.outer(75 * back - 10, upright / np.linalg.norm(upright)), degrees=True)
        lean = np.stack([rng.normal(2, 4, count) - 17 * back, rng.normal(4, 7, count) - 26 * back, 0 * back], axis=-1)
        left = (Rotation.from_rotvec(lean, degrees=True) * swivel).as_rotvec(degrees=True)
        poses[:, skeleton.row(name)] = left * reflection


def carry_tail(skeleton: Skeleton, poses: np.ndarray, rng: np.random.Generator, lift: Values, swish: float) -> None:
    """Raise the dock by about `lift` and let the rest droop; swing it sideways, with a spread of `swish` at the tip."""
    count = len(poses)
    rows = [skeleton.row(name) for name in TAIL]
    raised = lift * rng.uniform(0.5, 1.5, count)
    droop = rng.uniform(0.0, 0.6, count) * raised
    sideways, whip = rng.normal(0, swish, (2, count, 1))
    poses[:, rows, Y] = np.outer(raised, [0.5, 0.3, 0.2, 0, 0, 0, 0]) - np.outer(droop, [0, 0, 0.1, 0.3, 0.3, 0.2, 0.1])
    poses[:, rows[0], Y] -= poses[:, skeleton.row(ROOT), Y] / 2
    poses[:, rows, X] = sideways * np.array([0.25, 0.2, 0.15, 0.15, 0.1, 0.1, 0.05])
    poses[:, rows, X] += whip * np.array([-0.1, -0.05, 0.05, 0.15, 0.2, 0.15, 0.1])
