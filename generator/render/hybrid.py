"""The `hybrid` renderer: Cycles traces the smooth part of the light, and the rasteriser supplies all that is sharp.

Cycles' few, noisy samples are not filtered in the image. They are collected on the mesh's vertices and smoothed along
its edges, so light cannot leak across an outline, from the background or from one limb to another. What is smoothed is
their ratio to the closed-form estimate, which keeps that estimate's fine detail and removes its bias.
"""

from functools import lru_cache

import numpy as np
from scipy import sparse

from blender_scenes.probe import LightProbe
from generator.render.raster import Raster
from grevy.frame import Frame
from grevy.geometry.mesh import barycentric, directed_edges, interpolate, vertex_normals
from grevy.model.animal import AnimalModel
from grevy.scene import Scene

STRIDE = 5
"""Cycles traces every fifth pixel of every fifth row of a 640-pixel image, and as many points at other sizes."""

PATHS = 2
SMOOTHING_STEPS = 10
TRUST = 0.03
"""How many traced points the estimate is worth at each vertex."""


class Hybrid(Raster):
    """`Raster`, with its ambient light corrected by Cycles."""

    blends_texels = True

    def __init__(self, model: AnimalModel) -> None:
        self._probe = LightProbe(model, PATHS)

    def refine(self, estimate: np.ndarray, frame: Frame, scene: Scene, albedos: np.ndarray) -> np.ndarray:
        stride = max(1, round(STRIDE * frame.camera.width / 640))
        face = frame.face[::stride, ::stride]
        if not (face >= 0).any():
            return estimate
        animals = [frame.world[frame.vertex_range(a)] for a in range(frame.count)]
        traced = self._probe.trace(frame.camera, frame.window, stride, scene.light, animals, albedos)

        rows, columns = np.nonzero((face >= 0) & (traced[..., 3] > 0.99))
        face = face[rows, columns]
        corners = frame.sides[face]
        pixels = np.column_stack([columns, rows]) * stride + frame.window[:2]
        weights = barycentric(frame.pixels[frame.faces[face]], pixels).astype(np.float32)
        light = traced[rows, columns, :3] / albedos[face // len(frame.model.faces)]
        both = np.hstack([light, interpolate(estimate, corners, weights)], dtype=np.float32)
        starts = np.arange(0, corners.size + 1, 3)
        sums = sparse.csc_array((weights.ravel(), corners.ravel(), starts), (len(estimate), len(face))) @ both

        for a in range(len(sums) // len(frame.model.template)):  # each side of each animal
            own = frame.vertex_range(a)
            for _ in range(SMOOTHING_STEPS):
                sums[own] = _smoothing(frame.model) @ sums[own]
        prior = TRUST * estimate + np.float32(1e-9)
        return estimate * (sums[:, :3] + prior) / (sums[:, 3:] + prior)


@lru_cache(maxsize=2)
def _smoothing(model: AnimalModel) -> sparse.csr_array:
    """(V, V) one step of averaging over neighbours, which hardly crosses creases."""
    start, end = directed_edges(model.faces).T
    normals = vertex_normals(model.template, model.faces)
    alike = np.maximum((normals[start] * normals[end]).sum(axis=1), 0) ** 2
    count = len(normals)
    graph = sparse.csr_array((alike, (start, end)), (count, count)) + 0.5 * sparse.eye_array(count)
    return sparse.csr_array(sparse.diags_array(1 / graph.sum(axis=1)) @ graph, dtype=np.float32)
