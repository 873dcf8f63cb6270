"""The UV atlas: islands cut from the left half and flattened by Blender, then packed with their mirror images."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from blender_scenes.equid import head
from blender_scenes.equid.regions import Regions, past_the_throat, without_teeth
from blender_scenes.modelling.islands import border, flattened, island_borders, packed
from grevy.geometry.mesh import directed_edges, face_areas, normalised

REGIONS = np.array([(0, 0, 224, 96), (0, 96, 128, 256), (128, 96, 224, 256), (224, 0, 256, 256)])
"""The four rectangles of SMALST's texture decoder: left, top, right and bottom, in texels."""

# The region, and the texel density relative to the other islands there.
_ISLANDS = {
    "trunk": (0, 1.0),
    "forehand": (1, 1.0),
    "head": (1, 1.25),
    "foreleg": (2, 1.0),
    "hind_leg": (2, 1.0),
    "mane": (3, 1.0),
    "tail": (3, 1.0),
    "ear": (3, 1.1),
    "fore_sole": (3, 0.7),
    "hind_sole": (3, 0.7),
}
# Tubes are slit open where they are least seen, through these places.
_SLITS: dict[str, Any] = {
    "foreleg": [(0.42, 0.05, 0.72), (0.42, 0.08, 0.5), (0.42, 0.09, 0.25), (0.46, 0.06, 0)],
    "hind_leg": [(-0.55, 0.06, 0.80), (-0.59, 0.09, 0.62), (-0.66, 0.08, 0.45), (-0.66, 0.09, 0.25), (-0.61, 0.07, 0)],
    "ear": head.from_ear([(0.02, -0.03, 0.0), (0.015, -0.053, 0.11), (0, 0, head.EAR_LENGTH)]),
}


def unwrap(regions: Regions) -> np.ndarray:
    """(2, F, 3, 2) UVs of the left half's face corners, and of their mirror images."""
    vertices, faces = regions.vertices, regions.faces
    labels = _islands(regions)
    flat = flattened(vertices, faces, _seams(vertices, faces, labels))
    return packed(vertices, faces, flat, labels, _ISLANDS, REGIONS)


def _islands(regions: Regions) -> np.ndarray:
    centres = regions.vertices[regions.faces].mean(axis=1)
    x, _, z = centres.T
    fields = (regions.foreleg, regions.hind_leg, regions.tail, regions.ear, regions.attributes["mane"])
    foreleg, hind_leg, tail, ear, mane = map(regions.faces_within, fields)
    sole = (z < 0.01) & (normalised(face_areas(regions.vertices, regions.faces))[:, 2] < -0.7)
    islands = {
        "fore_sole": sole & foreleg,
        "hind_sole": sole,
        "foreleg": foreleg & (z < 0.70),
        "hind_leg": hind_leg & (z < 0.78),
        "tail": tail,
        "ear": ear,
        "mane": mane,
        "head": past_the_throat(centres) > 0,
        "forehand": x > 0.22,
    }
    return without_teeth(np.select(list(islands.values()), list(islands), "trunk"), regions.faces)


def _seams(vertices: np.ndarray, faces: np.ndarray, labels: np.ndarray) -> set[frozenset[int]]:
    seams = island_borders(faces, labels)
    for name, places in _SLITS.items():
        island = faces[labels == name]
        a, b = directed_edges(island).T
        graph = sparse.csr_array(
            (np.linalg.norm(vertices[a] - vertices[b], axis=1), (a, b)), shape=(len(vertices),) * 2
        )
        rim, anywhere = np.unique(border(island)), np.unique(island)
        choices = [rim, *[anywhere] * (len(places) - 2), anywhere if name == "ear" else rim]
        stops = [c[np.linalg.norm(vertices[c] - p, axis=1).argmin()] for c, p in zip(choices, places, strict=True)]
        for start, end in pairwise(stops):
            previous = dijkstra(graph, directed=False, indices=start, return_predecessors=True)[1]
            while end != start:
                seams.add(frozenset((end, previous[end])))
                end = previous[end]
    return seams
