"""Which way an animal looks and stands, and moving it into the model frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from blender_scenes.rigs.data import Clip, Rig
from grevy.errors import GrevyError
from importing.figure import named, skin_areas

_AXES = {sign + name: np.eye(3)[k] * (-1 if sign else 1) for k, name in enumerate("xyz") for sign in ("", "-")}


class Heading(NamedTuple):
    """Unit vectors in the file's frame."""

    forward: np.ndarray
    up: np.ndarray
    account: str
    """How they were found."""


def find_heading(rig: Rig, forward: str | None, up: str | None) -> Heading:
    """`forward` and `up` are the user's, as far as they were given."""
    if forward and up and forward[-1] == up[-1]:
        raise GrevyError(f"--forward {forward} and --up {up} lie along one axis. Give two different axes.")
    areas = skin_areas(rig.vertices, rig.faces)
    points = (rig.vertices - areas @ rig.vertices) / np.ptp(rig.vertices, axis=0).max()
    given = [_AXES[axis] for axis in (forward, up) if axis]
    across = np.cross(given[0], given[1]) if len(given) == 2 else _across(points, areas, given)
    if up:
        top, why_up = _AXES[up], "as given"
    else:
        ways = [np.cross(across, given[0]) * sign for sign in (1, -1)] if forward else _square_to(across)
        top, why_up = _up(rig, points, areas, across, ways)
    along = np.cross(across, top)
    ahead, why = (_AXES[forward], "as given") if forward else _forward(rig, points, areas, along, top)
    return Heading(ahead, top, f"It looks along {_spelled(ahead)} ({why}), with {_spelled(top)} up ({why_up}).")


def to_model_frame(rig: Rig, heading: Heading, scale: float) -> np.ndarray:
    """(3, 4) the map that stands it on z = 0, with its middle over the origin."""
    turn = scale * np.array([heading.forward, np.cross(heading.up, heading.forward), heading.up])
    points = rig.vertices @ turn.T
    middle = [skin_areas(points, rig.faces) @ points[:, 0], _midline(points), points[:, 2].min()]
    return np.column_stack([turn, np.negative(middle)])


def moved(rig: Rig, frame: np.ndarray) -> Rig:
    """After the (3, 4) map `frame`."""
    turn, shift = frame[:, :3], frame[:, 3]
    back = np.linalg.inv(np.vstack([frame, [0, 0, 0, 1]]))
    clips = []
    for name, transforms, vertices in rig.clips:
        transforms = turn @ transforms @ back
        transforms[..., 3] += shift
        clips.append(Clip(name, transforms, (vertices @ turn.T + shift).astype(np.float32)))
    keys = {name: offsets @ turn.T for name, offsets in rig.shape_keys.items()}
    return replace(
        rig, vertices=rig.vertices @ turn.T + shift, heads=rig.heads @ turn.T + shift, shape_keys=keys, clips=clips
    )


def _midline(points: np.ndarray) -> float:
    """The y of the plane that mirrors the (V, 3) `points` best. A mane or a tail on one side does not move it."""
    tree, some = KDTree(points), points[:: len(points) // 2000 + 1]
    middle = (points[:, 1].min() + points[:, 1].max()) / 2
    for _ in range(5):
        partners = tree.query(some * [1, -1, 1] + [0, 2 * middle, 0])[1]
        middle = np.median((some[:, 1] + points[partners, 1]) / 2)
    return float(middle)


def _across(points: np.ndarray, areas: np.ndarray, given: list[np.ndarray]) -> np.ndarray:
    """The normal of the plane of symmetry: an axis of the file, unless a principal axis is much better."""
    tree, some = KDTree(points), points[:: len(points) // 2000 + 1]
    principal = np.linalg.eigh(points.T * areas @ points)[1].T

    def misfit(normal: np.ndarray) -> float:
        return float(tree.query(some - 2 * np.outer(some @ normal, normal))[0].mean())

    # On a tie, as for a worm, the first wins: Blender's custom is x.
    scored = [(misfit(axis) + 1e-5 * k, axis) for k, axis in enumerate(np.eye(3))]
    scored += [(2 * misfit(axis) + 1e-3, axis) for axis in principal]
    normal = min((one for one in scored if all(abs(one[1] @ axis) < 0.02 for axis in given)), key=lambda one: one[0])[1]
    for axis in given:
        normal = normal - (normal @ axis) * axis
    return normal / np.linalg.norm(normal)


def _square_to(across: np.ndarray) -> list[np.ndarray]:
    """Four directions in the plane of symmetry, the likeliest for up first."""
    first = np.eye(3)[2 if abs(across[2]) < 0.7 else 1]
    first = first - (first @ across) * across
    first /= np.linalg.norm(first)
    return [first, -first, np.cross(across, first), -np.cross(across, first)]


def _up(
    rig: Rig, points: np.ndarray, areas: np.ndarray, across: np.ndarray, ways: list[np.ndarray]
) -> tuple[np.ndarray, str]:
    """The way in which paired limbs hold the rest of the body highest."""
    skins = rig.weights.T * areas
    side = points @ across
    paired = np.abs(skins @ side) > 0.8 * (skins @ np.abs(side))
    limb = (paired & ~named(rig.bone_names, "wing", "ear", "horn", "antler", "fin"))[rig.weights.argmax(axis=1)]
    trunk = ~paired[rig.weights.argmax(axis=1)]
    ways = sorted(ways, key=lambda way: -way[2])
    lifts = np.zeros(len(ways))
    for k, way in enumerate(ways if limb.any() and trunk.any() else []):
        heights = points @ way
        order = np.flatnonzero(trunk)[np.argsort(heights[trunk])]
        belly = heights[order[np.searchsorted(np.cumsum(areas[order]), 0.1 * areas[trunk].sum())]]
        if heights[limb].min() < heights.min() + 0.05:
            lifts[k] = areas[limb & (heights < belly)].sum()
    best = int(lifts.argmax()) if lifts.max() > 2 * lifts[0] + 0.02 else 0
    return ways[best], "by its feet" if lifts[best] > 0.02 else "as is usual: it has no clear feet"


def _forward(
    rig: Rig, points: np.ndarray, areas: np.ndarray, along: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, str]:
    x = points @ along
    front = rig.weights @ named(rig.bone_names, "head", "neck", "jaw", "nose", "skull", "beak", "mouth", "ear", "eye")
    back = rig.weights @ named(rig.bone_names, "tail")
    if abs(lead := (areas * (front - back)) @ x) > 1e-3:
        return along * np.sign(lead), "by its bones' names"
    # A head is carried higher than a tail, and is wider.
    ends = [x > x.max() - 0.15 * np.ptp(x), x < x.min() + 0.15 * np.ptp(x)]
    head, tail = ((points[end] @ up).max() + np.ptp(points[end] @ np.cross(up, along)) for end in ends)
    return along if head >= tail else -along, "a guess from its shape; --forward overrides it"


def _spelled(direction: np.ndarray) -> str:
    name = max(_AXES, key=lambda name: _AXES[name] @ direction)
    return name if _AXES[name] @ direction > 0.9999 else "({:.2f}, {:.2f}, {:.2f})".format(*direction)
