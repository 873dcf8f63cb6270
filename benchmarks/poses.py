"""Referee sampled poses on the whole skinned mesh: `python -m benchmarks.poses`.

Blender's triangle-triangle test finds every place where the skin crosses itself. A crossing counts if its triangles
belong to different members: the body, the neck, the head, the tail beyond its first 15 cm, and each leg from 10 cm
below its elbow or stifle. Folds of skin at a member's own joint are no fault: the neck against the body or the head,
and a leg against the body with both triangles within 25 cm of its elbow or 35 cm of its stifle. Lengths are the
template's. The last kind of fold is counted separately, and the depth of every fold is measured.
"""

import time
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import bpy  # noqa: F401  (mathutils exists only once bpy is loaded)
import numpy as np
import tyro
from mathutils.bvhtree import BVHTree
from numba import njit

from generator.posing import Stance, sample_pose
from generator.subjects import random_offsets
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel, Posed
from grevy.model.poses import pose_prior
from grevy.model.storage import built_in_model

TOUCH = 0.02
"""A point within this many metres of the ground touches it."""
_LEGS = {"front_left": "LLeg2", "front_right": "RLeg2", "back_left": "LLegBack2", "back_right": "RLegBack2"}
_FOLDS = (0.25, 0.25, 0.35, 0.35)
_BODY, _NECK, _HEAD, _TAIL, _FIRST_LEG = range(5)


class Verdict(NamedTuple):
    """What the referee finds in one pose."""

    limb_through_body: bool
    """Or through another limb, the head or the tail."""
    head_or_tail_through_body: bool
    no_ground_contact: bool
    """Outside a flight phase."""
    below_ground: bool
    """By more than a millimetre."""
    support_off_ground: bool
    """Standing takes four hooves, walking two, feeding the muzzle as well, and lying the trunk."""
    beyond_limits: bool
    elbow_or_stifle_fold: bool

    @property
    def faults(self) -> list[str]:
        """The names of the findings, but for the fold."""
        return [name for name, found in zip(self._fields[:-1], self, strict=False) if found]


@cache
def members(model: AnimalModel) -> np.ndarray:
    """(F,) the member that each face belongs to."""
    parts = np.array(model.part_names)[model.face_parts]
    centres = model.template[model.faces].mean(axis=1)
    joints = dict(zip(model.joint_names, model.joints, strict=True))
    member = np.full(len(parts), _BODY)
    member[np.isin(parts, ["neck", "mane"])] = _NECK
    member[np.isin(parts, ["head", "left_ear", "right_ear"])] = _HEAD
    member[(parts == "tail") & (np.linalg.norm(centres - joints["Tail1"], axis=1) > 0.15)] = _TAIL
    for k, (leg, joint) in enumerate(_LEGS.items()):
        member[np.char.startswith(parts, leg) & (centres[:, 2] < joints[joint][2] - 0.1)] = _FIRST_LEG + k
    return member


def crossing_members(model: AnimalModel, vertices: np.ndarray) -> tuple[np.ndarray, bool]:
    """(N, 2) members, lower first, of each crossing that counts; and whether skin crosses in a leg's own fold."""
    tree = BVHTree.FromPolygons(vertices.tolist(), model.faces.tolist(), all_triangles=True)
    pairs = np.array(tree.overlap(tree), int).reshape(-1, 2)
    apart = (model.faces[pairs[:, 0], :, None] != model.faces[pairs[:, 1], None]).all(axis=(1, 2))
    found, centres = np.sort(members(model)[pairs], axis=1), model.template[model.faces[pairs]].mean(axis=2)
    first, second = found.T
    counts = apart & (first != second) & (second != _NECK) & ~((first == _NECK) & (second == _HEAD))
    fold = np.zeros_like(counts)
    for k, (joint, size) in enumerate(zip(_LEGS.values(), _FOLDS, strict=True)):
        near = np.linalg.norm(centres - model.joints[model.joint_names.index(joint)], axis=-1).max(axis=1) < size
        fold |= counts & near & (first == _BODY) & (second == _FIRST_LEG + k)
    return found[counts & ~fold], bool(fold.any())


def buried_depth(vertices: np.ndarray, faces: np.ndarray) -> float:
    """How far the deepest vertex inside a closed mesh is from the nearest face that is wholly exposed, or 0."""
    outside = (vertices + 1e-4 * vertex_normals(vertices, faces)).astype(float)
    order = outside[:, 0].argsort()
    winding = _winding_numbers(outside[order], vertices[faces].astype(float))[order.argsort()]
    if not (winding > 0).any():
        return 0.0
    exposed = BVHTree.FromPolygons(vertices.tolist(), faces[~winding[faces].any(axis=1)].tolist(), all_triangles=True)
    return max(exposed.find_nearest(point)[3] for point in vertices[winding > 0].tolist())


@njit
def _winding_numbers(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """For (N, 3) `points` in order of x, how many more of the (F, 3, 3) `triangles` above face up than down."""
    winding, xs = np.zeros(len(points), np.int64), points[:, 0].copy()
    for (ax, ay, az), (bx, by, bz), (cx, cy, cz) in triangles:
        for i in range(np.searchsorted(xs, min(ax, bx, cx)), np.searchsorted(xs, max(ax, bx, cx))):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            a = (bx - x) * (cy - y) - (by - y) * (cx - x)
            b = (cx - x) * (ay - y) - (cy - y) * (ax - x)
            c = (ax - x) * (by - y) - (ay - y) * (bx - x)
            if a * b > 0 and a * c > 0 and (a * az + b * bz + c * cz) / (a + b + c) > z:
                winding[i] += 1 if a > 0 else -1
    return winding


def referee(model: AnimalModel, rest: Posed, stance: Stance) -> Verdict:
    """Judge a stance from its mesh and its label alone."""
    vertices = model.posed(rest, stance.pose, stance.translation).vertices
    crossings, folded = crossing_members(model, vertices)
    heights, prior = vertices[:, 2], pose_prior(model)
    hooves = int((heights[model.contacts].min(axis=1) < TOUCH).sum())
    trunk = heights[model.faces[model.face_parts == model.part_names.index("torso")]].min() < TOUCH
    muzzle = heights[model.attributes["muzzle"] > 0.5].min() < TOUCH
    supported = {
        "stand": hooves == 4,
        "look_round": hooves == 4,
        "graze": hooves == 4 and muzzle,
        "drink": hooves == 4 and muzzle,
        "lie": trunk,
        "walk": hooves >= 2,
    }.get(stance.activity, hooves >= 1 or stance.airborne)
    return Verdict(
        limb_through_body=bool((crossings[:, 1] >= _FIRST_LEG).any()),
        head_or_tail_through_body=bool((crossings[:, 1] < _FIRST_LEG).any()),
        no_ground_contact=not stance.airborne and not (hooves or trunk),
        below_ground=bool(heights.min() < -0.001),
        support_off_ground=not supported,
        beyond_limits=bool(((stance.pose < prior.lower) | (stance.pose > prior.upper)).any()),
        elbow_or_stifle_fold=folded,
    )


def random_body(model: AnimalModel, species: str, rng: np.random.Generator) -> Posed:
    """A body of any of the species' kinds, all equally often, with no cut-off on its betas."""
    kinds = model.species[species].kinds
    kind = kinds[rng.integers(len(kinds))]
    return model.shaped(rng.normal(kind.betas_mean, kind.betas_std), random_offsets(model, rng))


def main(count: int = 1000, seed: int = 0, activities: tuple[str, ...] = ()) -> None:
    """Print how many of `count` poses, each on a body of its own, have each finding, and how deep their folds are."""
    for species in ("zebra", "horse"):
        model, rng = built_in_model(species), np.random.default_rng(seed)
        bodies = [random_body(model, species, rng) for _ in range(count)]
        sample_pose(model, bodies[0], rng, "prior")
        start = time.process_time()
        stances = [
            sample_pose(model, rest, rng, "prior" if rng.random() < 1000 / 1285 else "key", activities)
            for rest in bodies
        ]
        seconds = time.process_time() - start
        verdicts = [referee(model, rest, stance) for rest, stance in zip(bodies, stances, strict=True)]
        depths = defaultdict(list)
        for rest, stance in zip(bodies, stances, strict=True):
            vertices = model.posed(rest, stance.pose, stance.translation).vertices
            depths[stance.activity].append(100 * buried_depth(vertices, model.faces))
        print(f"{species}: {count} poses, {1000 * seconds / count:.2f} ms of processor time each")
        for name, number in zip(Verdict._fields, np.sum(verdicts, axis=0), strict=True):
            print(f"  {name.replace('_', ' '):28}{number:5}")
        print(f"  {'deepest buried skin, in cm':28}poses  median  worst")
        for activity, found in sorted(depths.items()):
            print(f"    {activity:26}{len(found):5}{np.median(found):8.1f}{max(found):7.1f}")


if __name__ == "__main__":
    tyro.cli(main)
