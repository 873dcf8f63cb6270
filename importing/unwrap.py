"""Texture coordinates: new ones by xatlas, and the checks of those that a file brings."""

from typing import NamedTuple

import numpy as np
import xatlas

from grevy.geometry.rasteriser import rasterise

SMALLEST = 256
"""The side of the smallest texture in which islands must not bleed into each other."""

_PACKINGS = 4


class Layout(NamedTuple):
    """The `AnimalModel` fields of these names."""

    uv: np.ndarray
    uv_faces: np.ndarray
    uv_regions: np.ndarray


def unwrap(vertices: np.ndarray, faces: np.ndarray) -> Layout:
    """Islands that do not overlap, and lie two texels apart at `SMALLEST` unless there are too many to fit so."""
    # xatlas drops faces below a fixed area, so the mesh's units must not matter.
    points = (vertices - vertices.mean(axis=0)) * (1000 / np.ptp(vertices, axis=0).max())
    packing = xatlas.PackOptions()
    packing.padding, packing.bruteForce = 1, True
    resolution = 0.78 * SMALLEST  # it takes this as a hint, and comes out larger by the gutters
    for _ in range(_PACKINGS):
        packing.resolution = int(resolution)
        atlas = xatlas.Atlas()
        atlas.add_mesh(points.astype(np.float32), faces.astype(np.uint32))
        atlas.generate(pack_options=packing)
        if (side := max(atlas.width, atlas.height)) <= SMALLEST:
            break
        resolution *= max(SMALLEST / side, 0.8) ** 2
    _, uv_faces, uv = atlas.get_mesh(0)
    uv, uv_faces = np.nan_to_num(uv).clip(0, 1).astype(np.float32), uv_faces.astype(np.int32)
    return Layout(uv, uv_faces, regions(uv, uv_faces))


def regions(uv: np.ndarray, uv_faces: np.ndarray) -> np.ndarray:
    """(R, 4) up to four rectangles that tile the atlas, cut where no face is in the way."""
    corners = uv[uv_faces]
    boxes = np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)
    return np.array(_cut(np.array([[0.0, 0.0], [1.0, 1.0]]), boxes, 2), np.float32).reshape(-1, 4)


def overlap(uv: np.ndarray, uv_faces: np.ndarray, size: int = 1024) -> float:
    """The share of the texels in use that belong to more than one face."""
    corners = uv[uv_faces].reshape(-1, 2).astype(np.float64) * size - 0.5
    faces, rank = np.arange(len(corners)).reshape(-1, 3), np.arange(len(corners)) // 3
    last, first = (
        rasterise(np.column_stack([corners, nearness]), faces, (size, size)).face
        for nearness in (rank + 1, len(faces) - rank)
    )
    return float((first != last).sum() / max((first >= 0).sum(), 1))


def _cut(region: np.ndarray, boxes: np.ndarray, times: int) -> list[np.ndarray]:
    """Halve the (2, 2) `region`, as nearly as the faces' (F, 2, 2) `boxes` allow, and then its halves."""
    shares = sorted(np.linspace(0.125, 0.875, 193), key=lambda share: abs(share - 0.5)) if times else []
    for share in shares:
        for axis in (0, 1):
            line = np.rint(((1 - share) * region[0, axis] + share * region[1, axis]) * SMALLEST) / SMALLEST
            before, after = boxes[:, 1, axis] <= line, boxes[:, 0, axis] >= line
            if (before | after).all() and before.any() and after.any():
                first, second = region.copy(), region.copy()
                first[1, axis] = second[0, axis] = line
                return _cut(first, boxes[before], times - 1) + _cut(second, boxes[after], times - 1)
    return [region]
