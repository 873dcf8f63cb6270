"""The rims of thin plates, such as feathers, across which smooth shading would swing from one side to the other."""

from functools import lru_cache

import numpy as np

from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel


@lru_cache(maxsize=4)
def rim_faces(model: AnimalModel) -> np.ndarray:
    """The numbers of the faces that have two corners whose normals are more than 120° apart."""
    normals = vertex_normals(model.template, model.faces)[model.faces]
    return np.flatnonzero((normals * np.roll(normals, 1, axis=1)).sum(axis=-1).min(axis=1) < -0.5)
