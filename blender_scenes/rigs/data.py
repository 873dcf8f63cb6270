"""A rig as plain data, in Blender's world frame and the file's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MOST_TRIANGLES, KEPT_TRIANGLES = 400_000, 20_000
"""A mesh with more than the first is refused, and one with more than the second is decimated to that."""


class UnfitRig(Exception):
    """The message goes on from the file's name: "has no armature. Add one." """


class Clip(NamedTuple):
    """T frames of one animation."""

    name: str
    transforms: np.ndarray
    """(T, B, 3, 4) affine maps that take what follows each bone from rest to pose."""
    vertices: np.ndarray
    """(T, V, 3) as Blender evaluates them."""


@dataclass(frozen=True, eq=False)
class Rig:
    """V vertices and F triangles of all its meshes, at rest, and B bones, parents first."""

    vertices: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    """(F, 3, 2) in Blender's convention. NaN where a mesh has none."""
    weights: np.ndarray
    """(V, B). A row sums to one, or to zero."""
    shape_keys: dict[str, np.ndarray]
    """(V, 3) what each adds at full strength."""
    bone_names: tuple[str, ...]
    parents: tuple[int, ...]
    heads: np.ndarray
    """(B, 3)."""
    deforms: np.ndarray
    """(B,) bool: whether the file allows a bone to move skin."""
    clips: list[Clip]
    metres: float
    """In one of the file's units, by its own account."""
    notes: list[str]
    """What was left out or changed."""
    unlike: list[str]
    """What it uses that linear blend skinning does not have."""
