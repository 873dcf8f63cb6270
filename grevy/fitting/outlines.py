"""A mask's outline, and meshes at several levels of detail to lay against it."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch

from grevy.differentiable.topology import topology_of
from grevy.fitting.evidence import Evidence
from grevy.geometry.crop import Crop
from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel

REACH = 1.25
"""Maps span the places from minus this to this."""
MAP_SIZE = 512
SPACING = 0.02
"""Between the outline's points, in places."""
MOST_POINTS = 2000
SPECK = 0.15
"""Islands and holes with a shorter outline, in places, are noise."""
CELLS, HEADINGS = 160, 16
"""The memory of matches has this many cells along a side, and this many directions in each."""


class Outline(NamedTuple):
    """M points, evenly spread along a mask's edge."""

    points: np.ndarray
    """(4, M) place and outward normal."""
    cut: np.ndarray
    """(M,) whether the photo ends there, and not the animal."""
    spacing: float
    photo: np.ndarray
    """(4,) the places of the photo's left, top, right and bottom. A side that does not cut the mask is infinite."""
    inside: np.ndarray
    """uint8: the mask, on its square map."""
    memory: np.ndarray
    """(CELLS, CELLS, HEADINGS) the point that matches each place and normal, or -1 until that is first needed."""


def trace(evidence: Evidence) -> Outline:
    """The outline of the evidence's mask."""
    assert evidence.mask is not None
    centre, half = evidence.square
    soft = Crop.of(centre, 2 * REACH * half, MAP_SIZE).cut((evidence.mask != 0).astype(np.uint8) * 255, (0,))
    photo = evidence.places(np.array([[0, 0], evidence.mask.shape[::-1]]) - 0.5)
    return trace_map(soft, soft.max() // 2, photo, 1 / half)


def trace_map(soft: np.ndarray, level: float, photo: np.ndarray, grain: float) -> Outline:
    """Where the square map `soft`, which spans `REACH`, passes `level`. It was made from a photo with those (2, 2)
    corners, whose pixels are `grain` wide; both are in places."""
    inside = (soft > level).view(np.uint8)
    pixel = 2 * REACH / len(soft)
    loops = [loop[:, 0] for loop in cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]]
    longest = max(map(len, loops), default=0)
    loops = [loop for loop in loops if len(loop) >= min(SPECK / pixel, longest)] or [np.zeros((1, 2), int)]
    along = np.concatenate([np.hypot(*(loop - np.roll(loop, 1, axis=0)).T) for loop in loops]).cumsum() * pixel
    spacing = max(SPACING, along[-1] / MOST_POINTS)
    marks = np.minimum(np.arange(0, along[-1] + 1e-9, spacing), along[-1])  # the last may round to beyond the end
    columns, rows = np.concatenate(loops)[np.searchsorted(along, marks)].T
    # A small photo's steps must not show in the normals.
    smooth = cv2.GaussianBlur(soft.astype(np.float32), (0, 0), max(2, grain / pixel))
    normals = -np.stack([cv2.Sobel(smooth, -1, *order)[rows, columns] for order in ((1, 0), (0, 1))])
    normals /= np.hypot(*normals) + 1e-9
    places = (np.stack([columns, rows]) + 0.5 + 0.45 * normals) * pixel - REACH  # from pixel centres to their edges
    # Drawn and model-labelled masks often stop a pixel or two short of the photo's edge.
    margin = 2 * grain + pixel
    cut = ((photo[0] + margin > places.T) | (photo[1] - margin < places.T)).any(axis=1)
    photo = photo + np.array([[margin], [-margin]])
    memory = np.full((CELLS, CELLS, HEADINGS), -1, np.int16)
    return Outline(np.vstack([places, normals]).astype(np.float32), cut, spacing, photo.ravel(), inside, memory)


class Mesh(NamedTuple):
    """Some of a model's vertices, joined up."""

    vertices: np.ndarray
    """(U,) their numbers in the model."""
    faces: np.ndarray
    """(F, 3) rows of `vertices`."""
    edges: np.ndarray
    face_edges: np.ndarray
    along: np.ndarray
    """These three are as in `Topology`."""
    patches: np.ndarray
    """(U,) the patch of each vertex. What pulls at a patch is taken to pull at one vertex of it."""
    closed: bool


@lru_cache(maxsize=16)
def simplified(model: AnimalModel, cell: float, patch: float) -> Mesh:
    """With a vertex for each `cell` and a patch for each `patch`, in body lengths. Zero keeps every vertex apart."""
    kept, merged = clusters(model, cell)
    faces = merged[model.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    faces, _, edges, face_edges, along = (
        part.numpy() for part in topology_of(torch.from_numpy(faces), len(kept), torch.device("cpu"))
    )
    return Mesh(kept, faces, edges, face_edges, along, clusters(model, patch)[1][kept], model.closed)


def clusters(model: AnimalModel, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The middle vertex of each cluster, and each vertex's cluster. Skin that faces another way or follows another
    joint is in another cluster, so that thin limbs keep their width."""
    if not cell:
        return np.arange(len(model.template)), np.arange(len(model.template))
    normals = vertex_normals(model.template, model.faces)
    facing = np.column_stack([normals, -normals]).argmax(axis=1)
    keys = np.column_stack([model.template // (cell * model.length), facing, model.weights.argmax(axis=1)])
    cluster = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    centres = np.stack([np.bincount(cluster, axis) for axis in model.template.T], 1) / np.bincount(cluster)[:, None]
    order = np.lexsort((np.linalg.norm(model.template - centres[cluster], axis=1), cluster))
    return order[np.flatnonzero(np.diff(cluster[order], prepend=-1))], cluster
