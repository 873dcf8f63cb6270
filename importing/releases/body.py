"""What both releases hold, a skinned mesh, and how it is brought into Grevy's frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grevy.model.checks import ROW_SUM_TOLERANCE
from importing.mirror import asymmetry
from importing.options import ImportModel
from importing.releases.pickles import entry

MOST_VERTICES, MOST_SHAPES = 50_000, 200
_SOLE, _SOLE_VERTICES = 0.012, 24
"""A sole's thickness, as a share of the animal's length, and how many vertices stand for it."""


@dataclass(frozen=True, eq=False)
class Skin:
    """In the file's own frame."""

    vertices: np.ndarray
    faces: np.ndarray
    weights: np.ndarray
    parents: tuple[int, ...]

    @classmethod
    def read(cls, table: Any, vertices_key: str, faces_key: str, counts: Sequence[int]) -> "Skin":
        """From a file's `table`. It has one of these `counts` of joints."""
        vertices, tree = entry(table, vertices_key, None, 3), entry(table, "kintree_table", 2, None)
        faces = entry(table, faces_key, None, 3, below=len(vertices))
        if len(vertices) > MOST_VERTICES or len(faces) > 2 * MOST_VERTICES:
            raise ValueError(f"it has more than {MOST_VERTICES:,} vertices, or twice as many faces")
        if np.ptp(vertices, axis=0).min() < 1e-6:
            raise ValueError("its mesh is flat")
        if (count := tree.shape[1]) not in counts:
            raise ValueError(f"it has {count} joints, and not {' or '.join(map(str, counts))}")
        for joint in range(1, count):
            if tree[0, joint] not in range(joint):
                raise ValueError(f"its joint tree is broken: the parent of joint {joint} is {tree[0, joint]:.0f}")
        weights = unit_rows(entry(table, "weights", len(vertices), count), "its skin weights")
        return cls(vertices, faces, weights, (-1, *tree[0, 1:].astype(int).tolist()))


@dataclass(frozen=True, eq=False)
class Placement:
    """The similarity from a file's frame to Grevy's."""

    turn: np.ndarray
    """(3, 3) whose rows are forward, left and up in the file's frame."""
    scale: float
    shift: np.ndarray

    @classmethod
    def of(cls, vertices: np.ndarray, turn: np.ndarray, options: ImportModel, length: float | None) -> "Placement":
        """Stand the `vertices` on the origin, as large as the `options` say, or else `length` long, or as they are."""
        turned = vertices @ turn.T
        long, _, high = np.ptp(turned, axis=0)
        scale = options.height / high if options.height else (options.length or length or long) / long
        foot = [(turned[:, 0].min() + turned[:, 0].max()) / 2, turned[:, 1].mean(), turned[:, 2].min()]
        return cls(turn, float(scale), -scale * np.array(foot))

    def moves(self, vectors: np.ndarray) -> np.ndarray:
        """(..., 3) displacements, as float32."""
        return (vectors @ (self.scale * self.turn.T)).astype(np.float32)

    def points(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) places, as float32."""
        return (points @ (self.scale * self.turn.T) + self.shift).astype(np.float32)

    def poses(self, mean: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A Gaussian over Rodrigues vectors: its (J, 3) mean and (3J, 3J) covariance."""
        turns = np.kron(np.eye(len(mean)), self.turn)
        return mean @ self.turn.T, turns @ covariance @ turns.T


def unit_rows(weights: np.ndarray, what: str) -> np.ndarray:
    """`weights` as float32, if its rows sum to one."""
    if np.abs(weights.sum(axis=1) - 1).max() >= ROW_SUM_TOLERANCE or np.abs(weights).max() > 100:
        raise ValueError(f"{what} do not sum to one")
    return weights.astype(np.float32)


def sound_covariance(covariance: np.ndarray, what: str) -> np.ndarray:
    """Without the negative variances that rounding leaves."""
    variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    if variances[0] < -1e-4 * variances[-1]:
        raise ValueError(f"{what} is not a covariance")
    return (axes * variances.clip(0)) @ axes.T


def sound_mirror(mirror: np.ndarray, template: np.ndarray) -> np.ndarray:
    """A file's mirror map, if it is one of this `template`."""
    if (mirror[mirror] != np.arange(len(mirror))).any() or asymmetry(template, mirror).mean() > 0.02:
        raise ValueError("it does not pair the left of this mesh with its right")
    return mirror


def parts(skin: Skin, of_joints: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the parts, and each face's: the part whose joints move it most. `of_joints` names each joint's."""
    names = np.array(list(dict.fromkeys(of_joints)))
    shares = skin.weights @ (np.array(of_joints)[:, None] == names)
    used, face_parts = np.unique(shares[skin.faces].sum(axis=1).argmax(axis=1), return_inverse=True)
    return tuple(names[used].tolist()), face_parts.astype(np.int32)


def members(weights: np.ndarray, joints: Sequence[int]) -> np.ndarray:
    """The vertices that belong to these `joints` by half or more, or by half as much as any does."""
    share = weights[:, list(joints)].sum(axis=1)
    return np.flatnonzero(share >= share.max() / 2)


def soles(template: np.ndarray, feet: Sequence[np.ndarray]) -> np.ndarray:
    """(C, n) contacts: the lowest of the vertices of each of the `feet`, from heel to toe."""
    rows = []
    for foot in feet:
        low = foot[template[foot, 2] <= template[foot, 2].min() + _SOLE * np.ptp(template, axis=0).max()]
        low = low[template[low, 0].argsort(kind="stable")]
        rows.append(low[np.linspace(0, len(low) - 1, _SOLE_VERTICES).round().astype(int)])
    return np.array(rows, np.int32)
