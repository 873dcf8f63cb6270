"""Where each texel of a model's atlas lies on its mesh."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grevy.geometry.mesh import barycentric, interpolate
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
