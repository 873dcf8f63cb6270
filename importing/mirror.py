"""Each vertex's partner across y = 0."""

import numpy as np
from scipy.spatial import KDTree

ACROSS = np.array([1, -1, 1])
REACH = 0.05
"""No vertex is paired with one that is further than this from its mirror image, as a share of the mesh's length."""

_CANDIDATES, _ROUNDS = 8, 6
_TIE_BREAK = 0.01
"""How much a vertex's surroundings count, beside its place."""


def mirror_map(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,) int32 partners. The partner of a vertex's partner is always that vertex.

    The closest pairs are made first, so the map is exact wherever the mesh is symmetric. Vertices that coincide are
    told apart by the faces round them. One that finds no partner within `REACH` is its own.
    """
    vertices = np.asarray(vertices, np.float64)
    marks = np.column_stack([vertices, _TIE_BREAK * _towards_neighbours(vertices, faces)])
    images, reach = marks * np.tile(ACROSS, 2), REACH * np.ptp(vertices, axis=0).max()
    partners = [-1] * len(vertices)
    for _ in range(_ROUNDS):
        single = np.flatnonzero(np.array(partners) < 0)
        if not len(single):
            break
        gaps, found = KDTree(marks[single]).query(images[single], _CANDIDATES, distance_upper_bound=reach)
        order = np.argsort(gaps, axis=None, kind="stable")[: np.isfinite(gaps).sum()]
        for one, other in zip(single[order // _CANDIDATES].tolist(), single[found.flat[order]].tolist(), strict=True):
            if partners[one] < 0 and partners[other] < 0:
                partners[one], partners[other] = other, one
    return np.where(np.array(partners) < 0, np.arange(len(vertices)), partners).astype(np.int32)


def asymmetry(vertices: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """(V,) how far each vertex's mirror image is from its partner, as a share of the mesh's length."""
    return np.linalg.norm(vertices * ACROSS - vertices[mirror], axis=1) / np.ptp(vertices, axis=0).max()


def _towards_neighbours(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) from each vertex to the mean of the centres of its faces."""
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, vertices[faces].mean(axis=1, keepdims=True) - vertices[faces])
    return sums / np.bincount(faces.ravel(), minlength=len(vertices)).clip(1)[:, None]
