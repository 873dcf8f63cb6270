"""How far an animal's stored labels lie from those of its mesh, posed again from the stored parameters."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from grevy.dataset.format import FLOW_SIZE, FLOW_STEPS
from grevy.frame import Frame
from grevy.geometry.camera import project
from grevy.geometry.rasteriser import rasterise
from grevy.model.atlas import atlas
from grevy.visibility import landmarks

PIXEL_TOLERANCE = 0.01
MILLIMETRE_TOLERANCE = 0.1
STRAY_PIXELS = 8
"""Outline pixels that may differ, since another machine rounds a vertex's position differently."""

NEEDED = ("whole_silhouette", "keypoints", "keypoints_3d", "uv_flow", "uv_visible")


class Residual(NamedTuple):
    """One label's greatest error, and the most that rounding explains."""

    label: str
    error: float
    limit: float
    unit: str


def residuals(frame: Frame, animal: int, stored: Mapping[str, np.ndarray]) -> list[Residual]:
    """For the animal of `frame` whose `stored` labels include the `NEEDED` ones."""
    model, K, own = frame.model, frame.camera.K, frame.vertex_range(animal)
    vertices, whole, shape = frame.vertices[own], stored["whole_silhouette"], (frame.camera.height, frame.camera.width)
    drawn = rasterise(np.column_stack([frame.pixels[own], 1 / vertices[:, 2]]), model.faces, shape, model.closed)
    points, texels = landmarks(model, model.keypoints)[0] @ vertices, atlas(model, FLOW_SIZE)
    flow = stored["uv_flow"].reshape(-1, 2).compress((stored["uv_visible"] & texels.mask).ravel(), axis=0)
    seen_texels = texels.sample(vertices).compress(stored["uv_visible"][texels.mask], axis=0)
    rows = (
        ("Silhouette", np.count_nonzero((drawn.face >= 0) != whole), STRAY_PIXELS, "pixels"),
        ("2D keypoints", project(points, K) - stored["keypoints"][:, :2], PIXEL_TOLERANCE, "px"),
        ("3D keypoints", 1000 * (points - stored["keypoints_3d"]), MILLIMETRE_TOLERANCE, "mm"),
        ("uv-flow", flow - project(seen_texels, K), 0.5 / FLOW_STEPS + PIXEL_TOLERANCE, "px"),
    )
    return [Residual(label, float(np.abs(errors).max(initial=0)), limit, unit) for label, errors, limit, unit in rows]
