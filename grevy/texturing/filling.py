"""Colours for the texels that no photo shows. It works on the surface, so it does not stop at the atlas's seams."""

from functools import lru_cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.surface import laplacian, texel_weights

REACH = 0.07
"""Body lengths over which a pattern is drawn out into an unseen region, while it fades into the smooth colour."""

UNKNOWN = 128
"""The grey of an animal that nothing is known of."""


def inpainted(model: AnimalModel, size: int, colours: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The atlas's (N, 3) `colours`, replaced as far as their (N,) `trust` falls short of 1."""
    guess = _smooth(model, size, colours, trust)
    known, wanted = np.flatnonzero(trust > 0.9), np.flatnonzero(trust < 1)
    if len(known):
        places = _places(model, size)
        tree = KDTree(places[known], balanced_tree=False, compact_nodes=False)
        distance, nearest = tree.query(places[wanted], eps=0.3, distance_upper_bound=REACH)
        near = np.isfinite(distance)
        share = 1 - np.square(distance[near, None] / REACH)
        guess[wanted[near]] += share * (colours[known[nearest[near]]] - guess[wanted[near]])
    return guess + trust[:, None] * (colours - guess)


def padded(model: AnimalModel, size: int, values: np.ndarray) -> np.ndarray:
    """(size, size, C) from the atlas's (N, C) `values`. Texels off the mesh repeat the nearest on it, so that no seam
    shows where a renderer filters the texture."""
    return values.take(_nearest(model, size), axis=0)


def _smooth(model: AnimalModel, size: int, colours: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """(N, 3) from the colours at the vertices that keep near the trusted ones and vary least along the edges."""
    spread, trust = texel_weights(model, size).T, trust * (len(model.template) / len(trust))
    # A faint pull to the mean colour settles the pieces of a mesh that no photo shows.
    faint, mean = 1e-6, np.average(colours, 0, trust) if trust.any() else UNKNOWN
    system = laplacian(model) + sparse.diags_array(spread @ trust + faint)
    return atlas(model, size).sample(spsolve(system.tocsc(), spread @ (colours * trust[:, None]) + faint * mean))


@lru_cache(maxsize=2)
def _places(model: AnimalModel, size: int) -> np.ndarray:
    """(N, 3) texels in body lengths, a little above the skin, which keeps the two sides of an ear apart."""
    lifted = model.template / model.length + 0.004 * vertex_normals(model.template, model.faces)
    return atlas(model, size).sample(lifted)


@lru_cache(maxsize=4)
def _nearest(model: AnimalModel, size: int) -> np.ndarray:
    mask = atlas(model, size).mask
    rows, columns = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
    return (np.cumsum(mask).reshape(mask.shape) - 1)[rows, columns]
