"""Quantities of a triangle mesh: normals, neighbours, and values inside faces."""

import numpy as np

from grevy.kernels import kernel


@kernel(error_model="numpy")
def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3) vector areas: each face's normal, as long as the face is large."""
    areas = np.empty((len(faces), 3), vertices.dtype)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            areas[f, k] = 0.5 * (
                (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
                - (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            )
    return areas


@kernel(error_model="numpy")
def vertex_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) vector areas: a third of each face that meets at the vertex."""
    per_face = face_areas(vertices, faces)
    areas = np.zeros(vertices.shape, vertices.dtype)
    for f in range(len(faces)):
        for corner in range(3):
            for k in range(3):
                areas[faces[f, corner], k] += per_face[f, k] / 3
    return areas


def normalised(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) vectors at unit length; zero stays zero."""
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-20)[:, None]


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) unit normals, weighted by face area."""
    return normalised(vertex_areas(vertices, faces))


@kernel()
def facing_camera(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) whether each face shows its outside, from (V, 2 or more) `points` that start with column and row."""
    facing = np.empty(len(faces), np.bool_)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x, y = points[a, 0], points[a, 1]
        facing[f] = (points[b, 0] - x) * (points[c, 1] - y) < (points[c, 0] - x) * (points[b, 1] - y)
    return facing


def directed_edges(faces: np.ndarray) -> np.ndarray:
    """(3F, 2) vertex pairs, each in its face's winding order."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def is_closed(faces: np.ndarray) -> bool:
    """Whether every edge is run through equally often in both directions: no holes, and one winding throughout."""
    start, end = directed_edges(faces).astype(np.int64).T
    return bool(np.array_equal(np.sort(start << 32 | end), np.sort(end << 32 | start)))


def barycentric(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) weights of the (N, 3, 2) triangle `corners` that give the (N, 2) `points`."""
    x, y = np.moveaxis(corners - points[:, None], -1, 0)
    weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
    return weights / weights.sum(axis=1, keepdims=True)


def interpolate(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, C) blends of per-vertex (V, C) `values`, at (N, 3) vertex numbers `corners` with (N, 3) `weights`."""
    return _interpolate(np.ascontiguousarray(values, np.float32), corners, weights)


@kernel()
def _interpolate(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty((len(corners), values.shape[1]), np.float32)
    for i in range(len(corners)):
        a, b, c = corners[i, 0], corners[i, 1], corners[i, 2]
        for k in range(values.shape[1]):
            out[i, k] = values[a, k] * weights[i, 0] + values[b, k] * weights[i, 1] + values[c, k] * weights[i, 2]
    return out
