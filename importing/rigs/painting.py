"""A rig's atlas and its baked texture."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt

from blender_scenes.rigs import reader
from blender_scenes.rigs.data import Rig, UnfitRig
from grevy.colour import to_srgb
from grevy.geometry.mesh import face_areas
from grevy.model.animal import AnimalModel
from importing.unwrap import Layout, overlap, regions, unwrap

TEXTURE_SIZE = 1024


def choose_layout(rig: Rig) -> tuple[Layout, str]:
    """The file's own, if each texel is one point of the skin and no part is starved of texels, and else a new one."""
    corners = np.stack([rig.uv[..., 0], 1 - rig.uv[..., 1]], axis=-1)
    if fault := _fault(rig, corners):
        return unwrap(rig.vertices, rig.faces), f"Unwrapped it, as its UVs {fault}."
    points, uv_faces = np.unique(
        np.column_stack([rig.faces.ravel(), corners.reshape(-1, 2)]), axis=0, return_inverse=True
    )
    uv, uv_faces = points[:, 1:].astype(np.float32), uv_faces.reshape(-1, 3).astype(np.int32)
    return Layout(uv, uv_faces, regions(uv, uv_faces)), "Kept its UVs."


def bake(call: Callable[..., Any], layout: Layout, corners: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    """The sRGB texture, and notes. `corners` are those from `welded`, of the `count` faces that Blender holds."""
    uv = np.full((3 * count, 2), -1.0)
    uv[corners] = layout.uv[layout.uv_faces] * [1, -1] + [0, 1]
    pixels, notes = call(reader.bake, uv.reshape(-1, 3, 2), TEXTURE_SIZE)
    empty = pixels[::-1, :, 3] < 0.5
    if empty.all():
        raise UnfitRig("has materials that Blender cannot bake. Give it plain colours or images.")
    rows, columns = distance_transform_edt(empty, return_distances=False, return_indices=True)
    return to_srgb(np.nan_to_num(pixels[::-1, :, :3]))[rows, columns], notes


def coated(model: AnimalModel, texture: np.ndarray) -> tuple[AnimalModel, list[str]]:
    """With its texture, and notes. One that is a plain light grey was never painted, and gets generic coats."""
    if np.ptp(texture) > 4 or texture.min() < 128:
        return replace(model, texture=texture), []
    species = {
        name: replace(one, kinds=tuple(replace(kind, coat="generic") for kind in one.kinds))
        for name, one in model.species.items()
    }
    return replace(model, species=species), ["It has no colours, so its subjects get generic coats."]


def _fault(rig: Rig, corners: np.ndarray) -> str | None:
    if not np.isfinite(corners).all():
        return "are missing"
    if corners.min() < 0 or corners.max() > 1:
        return "are tiled"
    texels = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2
    skin = np.linalg.norm(face_areas(rig.vertices, rig.faces), axis=1)
    if overlap(corners.reshape(-1, 2), np.arange(corners.size // 2).reshape(-1, 3)) > 0.001:
        return "overlap"
    starved = texels / skin < 0.1 / skin.sum()
    return "leave much of the skin too few texels" if skin[starved].sum() > 0.02 * skin.sum() else None
