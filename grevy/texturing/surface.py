"""Smooth fields over the atlas's texels. They live on the mesh's vertices, so they do not stop at seams."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from grevy.geometry.mesh import directed_edges, face_areas
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas


@lru_cache(maxsize=2)
def laplacian(model: AnimalModel) -> sparse.csr_array:
    """(V, V): x @ L @ x sums the squares of x's steps along the edges."""
    start, end = directed_edges(model.faces).T
    edges = sparse.coo_array((np.ones(len(start)), (start, end)), (len(model.template),) * 2)
    edges = (edges + edges.T) / 2
    return (sparse.diags_array(edges.sum(axis=1)) - edges).tocsr()


@lru_cache(maxsize=2)
def areas(model: AnimalModel) -> np.ndarray:
    """(V,) the skin that belongs to each vertex, in square body lengths."""
    sizes = np.linalg.norm(face_areas(model.template, model.faces), axis=1) / (3 * model.length**2)
    return np.bincount(model.faces.ravel(), np.repeat(sizes, 3), len(model.template)) + 1e-12


@lru_cache(maxsize=2)
def texel_weights(model: AnimalModel, size: int) -> sparse.csr_array:
    """(N, V): takes values at the vertices to the atlas's texels. Its transpose gathers the texels' values."""
    texels = atlas(model, size)
    rows = np.arange(0, texels.corners.size + 1, 3, dtype=np.int32)
    return sparse.csr_array(
        (texels.weights.ravel(), texels.corners.ravel(), rows), (len(rows) - 1, len(model.template))
    )


def local_means(
    model: AnimalModel, spread: sparse.csr_array, values: np.ndarray, weights: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """(V, C) weighted means of (n, C) `values` over about `reach` body lengths round each vertex, and the (V,) density
    of the (n,) `weights` there. `spread` is those texels' rows of `texel_weights`."""
    sums = spread.T @ np.column_stack([values * weights[:, None], weights])
    solver = _diffusion(model, reach)
    sums = solver.solve(areas(model)[:, None] * solver.solve(sums.astype(np.float64)))
    return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-30), sums[:, -1]


@lru_cache(maxsize=4)
def _diffusion(model: AnimalModel, reach: float) -> SuperLU:
    """Two steps of it spread a point by `reach` along each axis, if the triangles are about equilateral."""
    return splu((sparse.diags_array(areas(model)) + reach**2 / (4 * np.sqrt(3)) * laplacian(model)).tocsc())
