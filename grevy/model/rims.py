"""The rims of thin plates, such as feathers, across which smooth shading would swing from one side to the other."""

from functools import lru_cache

import numpy as np

from grevy.geometry.mesh import directed_edges, vertex_normals
from grevy.model.animal import AnimalModel

_HAIR = 0.001
"""In body lengths: the most that a vertex in the middle of a rim lies from either side."""


@lru_cache(maxsize=4)
def rim_faces(model: AnimalModel) -> np.ndarray:
    """The numbers of the faces that have two corners whose normals are more than 120° apart."""
    normals = vertex_normals(model.template, model.faces)[plate_sides(model)[model.faces].reshape(-1, 6)]
    return np.flatnonzero(np.einsum("fia,fja->fij", normals, normals).min(axis=(1, 2)) < -0.5)


@lru_cache(maxsize=4)
def plate_sides(model: AnimalModel) -> np.ndarray:
    """(V, 2) each vertex twice. But subdivision puts vertices in the middle of a rim, and each of those stands for its
    neighbours on the two sides."""
    sides = np.repeat(np.arange(len(model.template)), 2).reshape(-1, 2)
    edges = directed_edges(model.faces)
    edges = edges[np.linalg.norm(np.diff(model.template[edges], axis=1)[:, 0], axis=1) < _HAIR * model.length]
    middle, beside = edges[edges[:, 0].argsort(kind="stable")].T
    normals = vertex_normals(model.template, model.faces)[beside]
    between = (middle[:-1] == middle[1:]) & ((normals[:-1] * normals[1:]).sum(axis=1) < -0.5)
    sides[middle[1:][between]] = np.column_stack([beside[:-1], beside[1:]])[between]
    return sides
