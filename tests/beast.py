"""A four-legged animal of square tubes, with bones and a walk, in NumPy. It stands in the model frame."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from blender_scenes.rigs.data import Clip, Rig

# Each tube: its parent bone, its bones, the points between them, and its radius at each.
TUBES = [
    (None, "hips chest", [(-0.35, 0, 0.62), (0, 0, 0.6), (0.35, 0, 0.62)], [0.13, 0.14, 0.13]),
    ("chest", "neck head", [(0.36, 0, 0.66), (0.52, 0, 0.9), (0.8, 0, 0.86)], [0.07, 0.08, 0.05]),
    ("hips", "tail tailEnd", [(-0.36, 0, 0.68), (-0.55, 0, 0.62), (-0.7, 0, 0.45)], [0.03, 0.03, 0.015]),
    ("chest", "arm forearm hand", [(0.27, 0.1, 0.56), (0.27, 0.1, 0.3), (0.28, 0.1, 0.08), (0.28, 0.1, 0)], [0.04] * 4),
    (
        "hips",
        "thigh shin foot",
        [(-0.27, 0.1, 0.56), (-0.24, 0.1, 0.3), (-0.28, 0.1, 0.08), (-0.28, 0.1, 0)],
        [0.04] * 4,
    ),
]
BIPED = [
    (None, "hips chest", [(0, 0, 0.9), (0, 0, 1.15), (0, 0, 1.45)], [0.13] * 3),
    ("chest", "neck head", [(-0.02, 0, 1.46), (-0.03, 0, 1.55), (-0.03, 0, 1.8)], [0.05, 0.09, 0.09]),
    ("chest", "arm forearm", [(0, 0.14, 1.42), (0, 0.4, 1.38), (0, 0.8, 1.32)], [0.04] * 3),
    ("hips", "thigh shin foot", [(0, 0.09, 0.9), (0.01, 0.09, 0.5), (0, 0.09, 0.08), (0.2, 0.09, 0.04)], [0.04] * 4),
]
BIRD = [  # with its wings raised
    (None, "hips chest", [(-0.15, 0, 0.2), (0, 0, 0.21), (0.12, 0, 0.23)], [0.05, 0.07, 0.05]),
    ("chest", "neck head", [(0.12, 0, 0.23), (0.18, 0, 0.28), (0.28, 0, 0.27)], [0.03, 0.03, 0.01]),
    ("hips", "tail", [(-0.15, 0, 0.2), (-0.3, 0, 0.2)], [0.03, 0.02]),
    ("chest", "arm hand", [(0.04, 0.06, 0.25), (0.04, 0.3, 0.4), (0, 0.5, 0.5)], [0.05, 0.06, 0.03]),
    ("hips", "shin foot", [(-0.03, 0.03, 0.15), (-0.05, 0.03, 0.08), (-0.02, 0.03, 0)], [0.01] * 3),
]
LENGTH = 1.52
FRAMES = 12


class Beast(NamedTuple):
    vertices: np.ndarray
    quads: np.ndarray
    weights: np.ndarray
    names: list[str]
    parents: list[int]
    heads: np.ndarray
    tails: np.ndarray


def beast(tubes=TUBES):
    vertices, quads, shares, names, parents, heads, tails = [], [], [], [], [], [], []
    for parent, bones, points, radii in tubes:
        for side, sign in [(".L", 1), (".R", -1)] if points[0][1] else [("", 1)]:
            line, first = np.multiply(points, [1, sign, 1]), len(names)
            for k, bone in enumerate(bones.split()):
                parents.append(len(names) - 1 if k else names.index(parent) if parent else -1)
                names.append(bone + side)
            heads += list(line[:-1])
            tails += list(line[1:])
            start, steps = len(vertices), np.arange(0, len(line) - 0.9, 0.5)
            for step in steps:
                bone = min(int(step), len(line) - 2)
                along = line[bone + 1] - line[bone]
                out = np.cross(along, [0, 1, 0]) / np.linalg.norm(along)
                centre, radius = line[bone] + (step - bone) * along, np.interp(step, range(len(line)), radii)
                vertices += [centre + radius * (a * out + [0, b, 0]) for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
                at_joint = step == bone and parents[first + bone] >= 0
                shares += [[first + bone, parents[first + bone] if at_joint else first + bone]] * 4
            ring = np.array([(k, k + 4, (k + 1) % 4 + 4, (k + 1) % 4) for k in range(4)])
            quads += [quad for k in range(len(steps) - 1) for quad in start + 4 * k + ring]
            quads += [start + np.arange(4), len(vertices) - 1 - np.arange(4)]
    weights = np.eye(len(names))[shares].mean(axis=1)
    return Beast(
        np.array(vertices), np.array(quads)[:, ::-1], weights, names, parents, np.array(heads), np.array(tails)
    )


def swings(names):
    """(FRAMES, B) each bone's angle about y."""
    phases = np.arange(FRAMES)[:, None] / FRAMES * 2 * np.pi + 1.3 * np.arange(len(names))
    return np.sin(phases) * [0.05 if name in ("hips", "chest") else 0.5 for name in names]


def plain_rig(slides=None, tubes=TUBES):
    """As the reader gives it. `slides` are (FRAMES, B, 3) translations of the bones."""
    one = beast(tubes)
    transforms = np.tile(np.eye(4), (FRAMES, len(one.names), 1, 1))
    for bone, (parent, angles) in enumerate(zip(one.parents, swings(one.names).T, strict=True)):
        own = transforms[:, bone]
        own[:, :3, :3] = Rotation.from_rotvec(np.outer(angles, [0, 1, 0])).as_matrix()
        own[:, :3, 3] = one.heads[bone] - own[:, :3, :3] @ one.heads[bone] + (0 if slides is None else slides[:, bone])
        transforms[:, bone] = transforms[:, parent] @ own if parent >= 0 else own
    points = np.column_stack([one.vertices, np.ones(len(one.vertices))])
    posed = np.einsum("vj,tjab,vb->tva", one.weights, transforms[:, :, :3], points)
    faces = one.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)
    return Rig(
        vertices=one.vertices,
        faces=faces,
        uv=np.full((len(faces), 3, 2), np.nan),
        weights=one.weights,
        shape_keys={},
        bone_names=tuple(one.names),
        parents=tuple(one.parents),
        heads=one.heads,
        deforms=np.ones(len(one.names), bool),
        clips=[Clip("Walk", transforms[:, :, :3], posed)],
        metres=1.0,
        notes=[],
        unlike=[],
    )
