"""Referee sampled poses on the whole skinned mesh: `python -m benchmarks.poses`.

Blender's triangle-triangle test finds every place where the skin crosses itself. A crossing counts if its triangles
belong to different members: the body, the neck, the head, the tail beyond its first 15 cm, and each leg from 10 cm
below its elbow or stifle. Folds of skin at a member's own joint are no fault: the neck against the body or the head,
and a leg against the body with both triangles within 25 cm of its elbow or 35 cm of its stifle. Lengths are the
template's. The last kind of fold is counted separately.
"""

import time
from collections import Counter
from typing import NamedTuple

import bpy  # noqa: F401  (mathutils exists only once bpy is loaded)
import numpy as np
import tyro
from mathutils.bvhtree import BVHTree

from generator.posing import Stance, pose_prior, sample_pose
from generator.subjects import random_offsets
from grevy.model.animal import AnimalModel, Posed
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


def main(count: int = 1000, seed: int = 0) -> None:
    """Print how many of `count` poses, each on a body of its own, have each finding."""
    for species in ("zebra", "horse"):
        model, rng = built_in_model(species), np.random.default_rng(seed)
        bodies = [random_body(model, species, rng) for _ in range(count)]
        sample_pose(model, bodies[0], rng, "prior")
        start = time.process_time()
        stances = [sample_pose(model, rest, rng, "prior" if rng.random() < 1000 / 1285 else "key") for rest in bodies]
        seconds = time.process_time() - start
        verdicts = [referee(model, rest, stance) for rest, stance in zip(bodies, stances, strict=True)]
        mix = Counter(stance.activity for stance in stances)
        print(f"{species}: {count} poses, {1000 * seconds / count:.2f} ms of processor time each")
        for name, number in zip(Verdict._fields, np.sum(verdicts, axis=0), strict=True):
            print(f"  {name.replace('_', ' '):28}{number:5}")
        print("  " + ", ".join(f"{activity} {number}" for activity, number in mix.most_common()))


if __name__ == "__main__":
    tyro.cli(main)
