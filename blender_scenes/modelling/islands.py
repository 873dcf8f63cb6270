"""UV islands: flattened by Blender, and packed with their mirror images."""

import bpy
import numpy as np

from blender_scenes.modelling.packing import pack
from grevy.geometry.mesh import directed_edges, face_areas

SIZE = 256
"""Texels along the side of the map that regions are given in."""


def border(faces: np.ndarray) -> np.ndarray:
    """(N, 2) directed edges that have a face on one side only."""
    edges = directed_edges(faces).astype(np.int64)
    return edges[~np.isin(edges @ [1 << 32, 1], edges @ [1, 1 << 32])]


def blender_object(vertices: np.ndarray, faces: np.ndarray) -> "bpy.types.Object":
    """A mesh object, alone and active in an empty scene."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    mesh = bpy.data.meshes.new("animal")
    mesh.from_pydata(vertices.tolist(), [], faces.tolist())
    made = bpy.data.objects.new("animal", mesh)
    bpy.context.collection.objects.link(made)
    bpy.context.view_layer.objects.active = made
    return made


def island_borders(faces: np.ndarray, labels: np.ndarray) -> set[frozenset[int]]:
    """The edges round each set of faces that share one of the (F,) `labels`."""
    return {frozenset(edge) for name in np.unique(labels) for edge in border(faces[labels == name]).tolist()}


def flattened(vertices: np.ndarray, faces: np.ndarray, seams: set[frozenset[int]]) -> np.ndarray:
    """(F, 3, 2) places of the faces' corners, with the least stretch."""
    mesh = blender_object(100 * vertices, faces).data
    for edge in mesh.edges:
        edge.use_seam = frozenset(edge.vertices) in seams
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.unwrap(method="MINIMUM_STRETCH", iterations=30, no_flip=True)
    bpy.ops.object.mode_set(mode="OBJECT")
    return np.array([corner.uv for corner in mesh.uv_layers[0].data]).reshape(-1, 3, 2)


def packed(
    vertices: np.ndarray,
    faces: np.ndarray,
    flat: np.ndarray,
    labels: np.ndarray,
    islands: dict[str, tuple[int, float]],
    regions: np.ndarray,
) -> np.ndarray:
    """(2, F, 3, 2) UVs of the `flat` faces' corners, and of their mirror images.

    `islands` gives each label's row of the (R, 4) `regions`, and its texel density relative to the others there.
    """
    surface = np.linalg.norm(face_areas(vertices, faces), axis=1)
    uv = np.empty((2, *flat.shape))
    for region, (left, top, right, bottom) in enumerate(regions):
        names = [name for name, (home, _) in islands.items() if home == region]
        pieces = []
        for name in names:
            piece = flat[labels == name]
            area = np.linalg.det(piece[:, 1:] - piece[:, :1]).sum() / 2
            piece = piece * islands[name][1] * np.sqrt(surface[labels == name].sum() / area)
            # Blender's v runs upwards. So it is the left side that is turned over, and neither looks mirrored.
            pieces += [piece * (1, -1), piece]
        for k, piece in enumerate(pack(pieces, right - left, bottom - top)):
            uv[k % 2, labels == names[k // 2]] = (piece + np.array([left, top])) / SIZE
    return uv
