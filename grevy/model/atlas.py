"""Where each texel of a model's atlas lies on its mesh."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grevy.geometry.mesh import barycentric, interpolate, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel


@dataclass(frozen=True, eq=False)
class Atlas:
    """The N texels of a square texture whose centres lie on the mesh, in row order."""

    mask: np.ndarray
    """(size, size) bool, true at those texels."""
    face: np.ndarray
    """(N,)."""
    corners: np.ndarray
    """(N, 3) vertex numbers."""
    weights: np.ndarray
    """(N, 3) barycentric weights."""

    def sample(self, values: np.ndarray) -> np.ndarray:
        """Per-vertex (V, C) values at the texels, as (N, C) float32."""
        return interpolate(values, self.corners, self.weights)


@lru_cache(maxsize=4)
def atlas(model: AnimalModel, size: int) -> Atlas:
    """The model's atlas at `size` × `size` texels."""
    texels = model.uv.astype(np.float64) * size - 0.5
    face = rasterise(np.column_stack([texels, np.ones(len(texels))]), model.uv_faces, (size, size)).face
    mask = face >= 0
    face = face[mask]
    weights = barycentric(texels[model.uv_faces[face]], np.argwhere(mask)[:, ::-1])
    return Atlas(mask, face, model.faces[face], weights.astype(np.float32))


@lru_cache(maxsize=2)
def mirrored_texels(model: AnimalModel, size: int) -> np.ndarray:
    """(size, size) for each texel, the flat index of the one nearest to its mirror image on the other side of the body.
    A texel off the mesh goes with the nearest one on it."""
    from scipy.ndimage import distance_transform_edt  # slow to import, and only mirroring needs them
    from scipy.spatial import KDTree

    texels = atlas(model, size)
    # Lifting the texels off the skin keeps the two faces of an ear apart.
    points = texels.sample(model.template + 0.005 * model.length * vertex_normals(model.template, model.faces))
    partners = np.zeros((size, size), np.intp)
    partners[texels.mask] = np.flatnonzero(texels.mask)[KDTree(points).query(points * [1, -1, 1])[1]]
    return partners[tuple(distance_transform_edt(~texels.mask, return_distances=False, return_indices=True))]
