"""The other animals of a sample: who they are, and where they stand."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from generator.sampling import into_camera_frame, middle
from grevy.dataset.format import split_of
from grevy.geometry.camera import Camera, direction, project
from grevy.geometry.rasteriser import rasterise
from grevy.geometry.rotation import rotation_matrix
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel, Posed
from grevy.scene import Animal

COUNT_SHARES = (0.7, 0.22, 0.08)
"""Of herds with one, two and three other animals."""

COMPANIONS = 3
SAME_ACTIVITY_SHARE = 0.5
SAME_HEADING_SHARE = 0.6
BEHIND_SHARE = 0.62
PLACES = 8
"""How many are tried before an animal is left out."""

GAP = 0.02
"""Body lengths that stay free between two animals, seen from above."""

IN_SIGHT = 0.62
"""The share of the subject that the others leave in sight, as a coarse grid of pixels tells it."""

LEAST = 0.05
"""How much shows of each of the others, at least, as a share of the subject's area."""

USUAL_LENGTHS = (0.9, 3.0)
"""Metres."""

GRID = 48
"""Points of that grid across the subject."""

_WAYS = np.array([direction(azimuth, 0)[:2] for azimuth in np.arange(24) * np.pi / 12], np.float32)


class Standing(NamedTuple):
    """An animal whose pose and translation lead to the *world* frame, its shape at rest, and its (V, 3) vertices."""

    animal: Animal
    rest: Posed
    vertices: np.ndarray
    length: float
    """Its greatest extent at rest, mostly from nose to tail. No part of it is as far as that from its middle."""

    @classmethod
    def of(cls, model: AnimalModel, animal: Animal, rest: Posed) -> "Standing":
        vertices = model.posed(rest, animal.pose, animal.translation).vertices
        length = float(np.ptp(rest.vertices[:, model.long_axis]))
        arms = vertices - middle(vertices)
        return cls(animal, rest, vertices, max(length, 1.05 * math.sqrt(np.einsum("va,va->v", arms, arms).max())))

    def seen_by(self, camera: Camera) -> Animal:
        """The animal as a scene holds it, in the camera's frame."""
        pose, translation = into_camera_frame(self.animal.pose, self.animal.translation, self.rest.joints[0], camera)
        return dataclasses.replace(self.animal, pose=pose, translation=translation)


def companions(subject: int) -> list[int]:
    """The subjects that may stand beside `subject`: the last few training subjects before it. Every dataset that has
    the subject has those too, and none of them is held out. The very first has only its own like."""
    earlier = range(subject - 1, max(subject - 2 * COMPANIONS, -1), -1)
    return [number for number in earlier if split_of(number) == "train"][:COMPANIONS] or [subject]


def arrange(
    rng: np.random.Generator, model: AnimalModel, camera: Camera, subject: Standing, others: Sequence[Standing]
) -> list[Standing]:
    """The `subject`, and those of the `others` that find a place round it in the camera's sight."""
    pixels = project(camera.from_world(subject.vertices), camera.K)
    stride = max(round(math.sqrt(math.prod(Window.round(pixels).clipped(camera.width, camera.height).shape)) / GRID), 1)
    herd, nearness = [subject], [_nearness(model, camera, subject.vertices, stride)]
    reaches, area = [_reach(subject.vertices)], np.count_nonzero(nearness[0])
    centre, length = middle(subject.vertices), subject.length
    nearest = 0.5 * camera.from_world(centre)[2]
    for other in others:
        for _ in range(PLACES):
            turn = rotation_matrix(np.array([0, 0, _heading(rng)]))
            turned = other.vertices @ turn.T.astype(np.float32)
            reach = _reach(turned)
            shift = _place(rng, camera, centre - middle(turned), length, reaches[0], reach)
            reach, vertices = reach + _WAYS @ shift[:2], turned + shift.astype(np.float32)
            if camera.from_world(vertices)[:, 2].min() < nearest:
                continue
            if any(_clearance(placed, reach).max() < GAP * length for placed in reaches):
                continue
            drawn = np.array([*nearness, _nearness(model, camera, vertices, stride)])
            shown = np.count_nonzero((drawn > 0) & (drawn == drawn.max(axis=0)), axis=(1, 2))
            if shown[0] >= IN_SIGHT * area and shown.min() > max(LEAST * area, 2):
                herd.append(Standing(_moved(other, turn, shift), other.rest, vertices, other.length))
                nearness.append(drawn[-1])
                reaches.append(reach)
                break
    return herd


def with_room_for(model: AnimalModel, others: Sequence[Standing], camera: Camera) -> Camera:
    """The camera to paint a backdrop in. Backdrops keep a clearing round the world's origin, and put bushes and fences
    behind it, so the origin moves back to the farthest of the `others`. They are drawn for animals of `USUAL_LENGTHS`,
    so the world grows or shrinks to make the model one of those."""
    away = camera.R[2] * (1, 1, 0) / np.linalg.norm(camera.R[2, :2])
    farthest = max((middle(other.vertices) @ away for other in others), default=0)
    t = camera.t + camera.R @ away * farthest if farthest > 0 else camera.t
    return dataclasses.replace(camera, t=t * float(np.clip(model.length, *USUAL_LENGTHS) / model.length))


def _heading(rng: np.random.Generator) -> float:
    """Radians anticlockwise of the subject's. Resting animals often stand head to tail."""
    if rng.random() < SAME_HEADING_SHARE:
        return rng.normal(0, 0.3)
    return rng.normal(np.pi, 0.35) if rng.random() < 0.4 else rng.uniform(-np.pi, np.pi)


def _place(
    rng: np.random.Generator, camera: Camera, onto: np.ndarray, length: float, fixed: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """(3,) shift along the ground. It takes an animal `onto` the subject, to one side, and then along the line of
    sight until its `reach` is clear of the subject's, which is `fixed`, and a little further."""
    right = camera.R[0, :2] / np.linalg.norm(camera.R[0, :2])
    behind = rng.random() < BEHIND_SHARE
    wide = (fixed + reach)[np.argsort(_WAYS @ right)[[0, -1]]].sum() / 2
    start = onto[:2] + right * rng.choice([-1, 1]) * wide * rng.uniform(0.05 if behind else 0.35, 1.05)
    away = start - onto[:2] - camera.position[:2]
    away *= (1 if behind else -1) / np.linalg.norm(away)
    speeds = _WAYS @ away
    lacking = 1.01 * GAP * length - _clearance(fixed, reach + _WAYS @ start)
    slide = max((lacking[speeds > 0.05] / speeds[speeds > 0.05]).min(), 0)
    slide += length * min(rng.exponential(0.3 if behind else 0.12), 1.2)
    return np.append(start + slide * away, 0)


def _reach(vertices: np.ndarray) -> np.ndarray:
    """How far the (V, 3) `vertices` go in each of the `_WAYS`: their outline from above, made convex."""
    return (_WAYS @ vertices[:, :2].T).max(axis=1)


def _clearance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far the second outline lies beyond the first in each of the `_WAYS`. One positive value keeps them apart."""
    return -np.roll(second, len(_WAYS) // 2) - first


def _nearness(model: AnimalModel, camera: Camera, vertices: np.ndarray, stride: int) -> np.ndarray:
    """1 / depth of one animal at every `stride`-th pixel, and 0 beside it."""
    seen = camera.from_world(vertices)
    shape = -(-camera.height // stride), -(-camera.width // stride)
    points = np.column_stack([project(seen, camera.K) / stride, 1 / seen[:, 2]])
    return rasterise(points, model.faces, shape, model.closed).nearness


def _moved(standing: Standing, turn: np.ndarray, shift: np.ndarray) -> Animal:
    """Its animal, turned about the world's origin and then shifted."""
    animal, root = standing.animal, standing.rest.joints[0]
    pose = animal.pose.copy()
    pose[0] = Rotation.from_matrix(turn @ rotation_matrix(pose[0].astype(np.float64))).as_rotvec()
    return dataclasses.replace(animal, pose=pose, translation=turn @ (root + animal.translation) + shift - root)
