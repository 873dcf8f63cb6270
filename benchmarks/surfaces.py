"""Meshes and the distances between them, for the benchmarks beside this file."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from grevy.geometry.mesh import face_areas

Mesh = tuple[np.ndarray, np.ndarray]
"""(V, 3) vertices and (F, 3) faces."""


def read_ply(path: Path) -> Mesh:
    """One of the AVES release's meshes, in its own axes."""
    header, content = path.read_bytes().split(b"end_header\n", 1)
    points, faces = (int(line.split()[2]) for line in header.splitlines() if line.startswith(b"element"))
    face = np.dtype([("count", "u1"), ("corners", "<i4", 3), ("colour", "u1", 3)])
    vertices = np.frombuffer(content, "<f4", 3 * points).reshape(-1, 3)
    return vertices, np.frombuffer(content, face, faces, 12 * points)["corners"].copy()


def nearest_on(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """For (N, 3) `points`: the (N,) distance to the mesh, and the nearest place's (N,) face and (N, 3) weights.

    The twelve faces with the nearest centres are tried, so a distance is never too small.
    """
    near = KDTree(vertices[faces].mean(axis=1)).query(points, 12)[1]
    corners = vertices[faces[near]] - points[:, None, None]
    edges = np.roll(corners, -1, axis=2) - corners
    normal = np.cross(edges[..., 0, :], edges[..., 1, :])
    inside = np.roll((np.cross(corners, edges) * normal[..., None, :]).sum(axis=-1), -1, axis=2)
    inside /= inside.sum(axis=2, keepdims=True)
    along = np.clip(-(corners * edges).sum(axis=-1) / np.square(edges).sum(axis=-1), 0, 1)[..., None]
    on_edges = np.eye(3) * (1 - along) + np.roll(np.eye(3), 1, axis=1) * along
    inside = np.where((inside >= 0).all(axis=2, keepdims=True), inside, on_edges[..., 0, :])
    weights = np.concatenate([inside[:, :, None], on_edges], axis=2)
    distances = np.linalg.norm(weights @ corners, axis=-1).reshape(len(points), -1)
    rows, best = np.arange(len(points)), distances.argmin(axis=1)
    return distances[rows, best], near[rows, best // 4], weights.reshape(len(points), -1, 3)[rows, best]


def distance_to(mesh: Mesh, other: Mesh) -> float:
    """The mean distance from the faces of `mesh` to the `other`, by area."""
    distances = nearest_on(*other, mesh[0][mesh[1]].mean(axis=1))[0]
    return float(np.average(distances, weights=np.linalg.norm(face_areas(*mesh), axis=1)))


def distance_between(one: Mesh, other: Mesh) -> float:
    """The mean of `distance_to` both ways."""
    return (distance_to(one, other) + distance_to(other, one)) / 2
