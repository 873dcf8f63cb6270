"""The trunk and legs seen from the side: from where each leg points and what it carries, to joint angles.

A point is the complex number x + iz. Arrays hold one value for each of n poses.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pose_priors.equid.joints import LEGS, ROOT, SPINE
from pose_priors.skeleton import Skeleton, X, Y, Z

Values = np.ndarray | float

_SWING_CLEARANCE = 0.022
_FORE_FOLDS, _HIND_FOLDS = np.array([0.0, 15, 30, 50, 80, 130]), np.array([-14.0, -7, 0, 10, 25, 50, 95])
# The loins bend far more than the rib cage does.
_COIL = np.array([0.55, 0.3, 0.15, 0, 0, 0])
_STOOP = np.array([0, 0, 0.15, 0.25, 0.3, 0.3])


class Step(NamedTuple):
    """What one leg does."""

    aim: Values
    """How far the whole leg has swung back from rest; negative is forward."""
    hoof: Values = 0.0
    """On the ground, how far the heel is tipped up. In the air, how far the fetlock is curled."""
    fold: Values = 0.0
    """Flexion of the carpus, or of stifle and hock. The ground sets it in a planted hind leg and may add to a swing."""
    planted: np.ndarray | bool = True
    splay: Values = 0.0
    """How far the leg leans outwards."""
    crouch: Values = 0.0
    """How far a foreleg's elbow is drawn back, which lets the chest sink."""


class Trunk(NamedTuple):
    """How the body is carried. Heights are changes from rest, in hip heights."""

    haunches: Values = 0.0
    """The hips' height, unless a planted hind leg cannot reach that far."""
    forehand: Values = 0.0
    """The shoulders' height while no foreleg is planted."""
    coil: Values = 0.0
    """Flexion of the loins, which tucks the hindquarters under."""
    stoop: Values = 0.0
    """Downward curve of the chest, as in grazing."""
    bend: Values = 0.0
    """Curve of the whole back to the left."""
    hip_roll: Values = 0.0
    """How far the right hip drops."""


def side_view(points: np.ndarray) -> np.ndarray:
    """(..., 3) points as (...,) complex numbers."""
    return points[..., X] + 1j * points[..., Z]


def turned(points: np.ndarray, degrees: Values) -> np.ndarray:
    """Points of the side view, turned about +y."""
    angle = np.radians(degrees, dtype=np.float32)
    return points * (np.cos(angle) - 1j * np.sin(angle))


@dataclass(frozen=True)
class _Leg:
    fore: bool
    top: np.ndarray
    bones: np.ndarray
    """(3,) from the top joint down to the fetlock."""
    sole: np.ndarray
    """From the fetlock."""

    @classmethod
    def of(cls, skeleton: Skeleton, index: int) -> "_Leg":
        joints = side_view(np.array([skeleton.joints[name] for name in LEGS[index]]))
        return cls(index < 2, joints[0], np.diff(joints), side_view(skeleton.soles[index]) - joints[3])

    def bones_at(self, step: Step, fold: Values) -> tuple[np.ndarray, np.ndarray]:
        """The (3, n) angles of the bones against the ground, and how far the fetlock is below the top joint."""
        aim = step.aim
        if self.fore:
            # The shoulder blade gives only part of the swing, and the elbow the rest, most of all backwards.
            middle = 0.22 * aim + 0.25 * np.maximum(aim, 0) - 0.58 * fold - step.crouch
            lowest = middle + fold
        else:
            # The stifle opens as the leg reaches forward. Tendons tie the hock to it, and it opens to push off.
            middle = 0.8 * fold + 0.2 * aim
            lowest = middle - 1.15 * fold + 0.12 * np.abs(aim)
        line = self.bones[0] + turned(self.bones[1], middle) + turned(self.bones[2], lowest)
        top = aim + np.degrees(np.angle(line / self.bones.sum()))
        return np.array([top, top + middle, top + lowest]), -turned(line, top).imag

    def hoof_depth(self, angle: Values) -> np.ndarray:
        """How far the sole reaches below the fetlock, with the hoof at `angle` to the ground."""
        return -turned(self.sole[:, None], angle).imag.min(axis=0)

    def reach(self, step: Step, fold: Values) -> np.ndarray:
        """The top joint's height when the hoof is on the ground."""
        return self.bones_at(step, fold)[1] + self.hoof_depth(step.hoof)

    def angles(self, step: Step, height: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
        """The (4, n) angles of the bones and the hoof against the ground, and the sole's height above it."""
        hoof = np.where(step.planted, step.hoof, self.bones_at(step, step.fold)[0][2] + step.hoof)
        room = height - self.hoof_depth(hoof) - np.where(step.planted, 0, _SWING_CLEARANCE * size)
        folds = _FORE_FOLDS if self.fore else _HIND_FOLDS
        excess = self.bones_at(step, folds[:, None])[1] - room
        # The leg shortens as it folds: add up the share of each interval over which it is still too long.
        fold = folds[0] + np.diff(folds) @ np.clip(excess[:-1] / np.maximum(-np.diff(excess, axis=0), 1e-9), 0, 1)
        fold = np.where(step.planted, step.fold if self.fore else fold, np.maximum(step.fold, fold))
        bones, drop = self.bones_at(step, fold)
        hoof = np.where(step.planted, step.hoof, bones[2] + step.hoof)
        return np.vstack([bones, hoof]), height - drop - self.hoof_depth(hoof)


class Body(NamedTuple):
    """The trunk and legs in place."""

    poses: np.ndarray
    """(n, J, 3), with head and tail at rest."""
    neck_height: np.ndarray
    """Of the neck's base, in metres."""
    clearance: np.ndarray
    """Of the lowest sole, in metres."""


def place_body(skeleton: Skeleton, count: int, trunk: Trunk, steps: list[Step]) -> Body:
    """`count` poses in which the planted ones of the four `steps` meet the ground."""
    legs = [_Leg.of(skeleton, index) for index in range(4)]
    size = float(legs[2].top.imag)
    planted = np.array([np.broadcast_to(step.planted, count) for step in steps])

    # A foreleg is a straight prop under load, so it sets the shoulders' height. The hind legs fold to fit.
    props = sum(down * leg.reach(s, s.fold) for leg, s, down in zip(legs[:2], steps, planted, strict=False))
    propped = planted[:2].sum(axis=0)
    shoulders = np.where(propped, props / np.maximum(propped, 1), legs[0].top.imag + size * trunk.forehand)
    hips = size * (1 + trunk.haunches) * np.ones(count)
    for leg, step, down in zip(legs[2:], steps[2:], planted[2:], strict=True):
        hips = np.where(down, np.minimum(hips, leg.reach(step, _HIND_FOLDS[0])), hips)

    bends = (_COIL[:, None] * trunk.coil + _STOOP[:, None] * trunk.stoop) * np.ones(count)
    back = side_view(np.array([skeleton.joints[name] for name in (LEGS[2][0], *SPINE, LEGS[0][0])]))
    hip_to_shoulder = back[1] - back[0] + turned(np.diff(back)[1:, None], np.cumsum(bends, axis=0)).sum(axis=0)
    pitch = np.degrees(np.angle(hip_to_shoulder) - np.arcsin((shoulders - hips) / np.abs(hip_to_shoulder)))
    chest = pitch + bends.sum(axis=0)

    poses = np.zeros((count, len(skeleton.joints), 3))
    poses[:, skeleton.row(ROOT), X], poses[:, skeleton.row(ROOT), Y] = trunk.hip_roll, pitch
    for name, bend in zip(SPINE, bends, strict=True):
        joint = poses[:, skeleton.row(name)]
        joint[:, X], joint[:, Y], joint[:, Z] = -trunk.hip_roll / len(SPINE), bend, trunk.bend / len(SPINE)
    clearances = []
    for index, (leg, step) in enumerate(zip(legs, steps, strict=True)):
        angles, clearance = leg.angles(step, shoulders if leg.fore else hips, size)
        rows = [skeleton.row(name) for name in LEGS[index]]
        poses[:, rows, Y] = np.diff(angles, axis=0, prepend=(chest if leg.fore else pitch)[None]).T
        outwards = step.splay * (-1) ** index
        poses[:, rows[0], X], poses[:, rows[3], X] = outwards - (0 if leg.fore else trunk.hip_roll), -outwards
        clearances.append(clearance)
    neck = shoulders + turned(side_view(skeleton.joints["Neck"]) - legs[0].top, chest).imag
    return Body(poses, neck, np.min(clearances, axis=0))
