"""Sculpting tools: lofted solids, blended and carved as a signed distance field of the animal's left half."""

from typing import Any

import bpy
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter, map_coordinates

from grevy.curves import smoothstep

VOXEL = 0.005
REACH = 0.07
"""Distances are true this far from a surface, so no blend can be wider."""
_ORIGIN = np.array([-1.0, -6.5 * VOXEL, -0.0325])
_SHAPE = (480, 86, 370)
_MIDDLE = 7
"""The first layer of voxels with y > 0."""


def along(points: np.ndarray, line: Any) -> tuple[np.ndarray, np.ndarray]:
    """The (N, D) nearest places on the polyline `line` to (N, D) `points`, and their (N,) fractional corner numbers."""
    line = np.asarray(line, float)
    steps = np.diff(line, axis=0)
    t = np.clip(np.einsum("nsd,sd->ns", points[:, None] - line[:-1], steps) / (steps**2).sum(axis=1), 0, 1)
    feet = line[:-1] + t[..., None] * steps
    best = ((feet - points[:, None]) ** 2).sum(axis=2).argmin(axis=1)
    rows = np.arange(len(points))
    return feet[rows, best], best + t[rows, best]


def distance_to(points: np.ndarray, line: Any) -> np.ndarray:
    """(N,) distances from (N, D) `points` to a polyline."""
    return np.linalg.norm(points - along(points, line)[0], axis=1)


def loft(sections: Any, squareness: float = 2.0) -> np.ndarray:
    """(rings, 48, 3) points of a smooth skin over cross-sections.

    A section is x0, z0, x1, z1, y, half-width, taper: its two ends in side view, where it lies across the body, and
    how much wider it is towards the second end than the first. `squareness` is the exponent of its superellipse.
    """
    sections = np.asarray(sections, float)
    knots = np.r_[0, np.cumsum(np.linalg.norm(np.diff(sections[:, :6], axis=0), axis=1))]
    rows = CubicSpline(knots, sections, bc_type="natural")(np.linspace(0, knots[-1], 8 * len(knots)))
    x0, z0, x1, z1, y, width, taper = rows.T[..., None]
    angle = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    radius = (np.abs(np.cos(angle)) ** squareness + np.abs(np.sin(angle)) ** squareness) ** (-1 / squareness)
    c, s = radius * np.cos(angle), radius * np.sin(angle)
    t = (c + 1) / 2
    return np.stack([x0 + t * (x1 - x0), y + width * s * (1 + taper * c), z0 + t * (z1 - z0)], axis=-1)


def ellipsoid(centre: Any, radii: Any) -> np.ndarray:
    """Rings, as from `loft`, of an ellipsoid along the axes."""
    up, round_ = np.meshgrid(np.linspace(0.05, np.pi - 0.05, 24), np.arange(32) * np.pi / 16, indexing="ij")
    return np.stack([np.sin(up) * np.cos(round_), np.sin(up) * np.sin(round_), np.cos(up)], axis=-1) * radii + centre


def _openvdb() -> Any:
    bpy.utils.expose_bundled_modules()
    import openvdb

    return openvdb


class Clay:
    """Signed distances, negative inside, on a grid over y ≥ 0."""

    def __init__(self, solid: np.ndarray) -> None:
        self.field = np.full(_SHAPE, REACH, np.float32)
        box, distance = _distances(solid)
        self.field[box] = distance

    def add(self, solid: np.ndarray, blend: float) -> None:
        """Join the rings `solid` on, with a fillet about `blend` metres wide."""
        box, distance = _distances(solid)
        self.field[box] = _smooth_minimum(self.field[box], distance, blend)

    def carve(self, solid: np.ndarray, blend: float) -> None:
        """Take `solid` away, rounding the edge over about `blend` metres."""
        box, distance = _distances(solid)
        self.field[box] = -_smooth_minimum(-self.field[box], distance, blend)

    def emboss(self, line: Any, radius: float, height: float, beyond: float) -> None:
        """Raise the skin, or sink it, along a side-view polyline of (x, z), wherever y exceeds `beyond`."""
        x, y, z = (_ORIGIN[k] + VOXEL * np.arange(_SHAPE[k]) for k in range(3))
        low, high = np.min(line, axis=0) - 2.5 * radius, np.max(line, axis=0) + 2.5 * radius
        columns, rows = slice(*np.searchsorted(x, [low[0], high[0]])), slice(*np.searchsorted(z, [low[1], high[1]]))
        view = np.stack(np.meshgrid(x[columns], z[rows], indexing="ij"), axis=-1)
        bump = np.exp(-((distance_to(view.reshape(-1, 2), line) / radius) ** 2)).reshape(view.shape[:2])
        self.field[columns, :, rows] -= height * bump[:, None] * smoothstep(beyond - 0.02, beyond + 0.02, y)[:, None]

    def finish(self) -> None:
        """Mirror the layers beyond the middle, smooth away the voxels' grain and cut the soles flat."""
        self.field[:, :_MIDDLE] = self.field[:, 2 * _MIDDLE - 1 : _MIDDLE - 1 : -1]
        self.field = np.maximum(
            gaussian_filter(self.field, 0.6), -(_ORIGIN[2] + VOXEL * np.arange(_SHAPE[2])), dtype=np.float32
        )

    def distance(self, points: np.ndarray) -> np.ndarray:
        """(N,) signed distances at (N, 3) `points`."""
        return map_coordinates(self.field, ((points - _ORIGIN) / VOXEL).T, float, order=1, mode="nearest")

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) `points` near the surface, moved onto it."""
        for _ in range(4):
            slope = np.column_stack([self.distance(points + h) - self.distance(points - h) for h in np.eye(3) * 0.002])
            slope /= np.linalg.norm(slope, axis=1, keepdims=True) + 1e-12
            points = points - self.distance(points)[:, None] * slope
        return points

    def surface(self) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and outward quads of a dense mesh of the left half. Its border lies on y = 0."""
        grid = _openvdb().FloatGrid(REACH)
        grid.copyFromArray(self.field)
        points, quads = grid.convertToQuads()
        points = points * VOXEL + _ORIGIN
        quads = quads[points[quads, 1].min(axis=1) > -VOXEL / 4]
        used, quads = np.unique(quads, return_inverse=True)
        return points[used], quads.reshape(-1, 4)


def _smooth_minimum(a: np.ndarray, b: np.ndarray, blend: float) -> np.ndarray:
    overlap = np.maximum(blend - np.abs(a - b), 0)
    return np.minimum(a, b) - overlap**2 / (4 * blend)


def _distances(rings: np.ndarray) -> tuple[tuple[slice, ...], np.ndarray]:
    """The box of voxels round a solid, and the signed distances in it."""
    count, around = rings.shape[:2]
    points = (np.vstack([rings.reshape(-1, 3), rings[[0, -1]].mean(axis=1)]) - _ORIGIN) / VOXEL
    here = np.arange(count * around).reshape(count, around)
    beside = np.roll(here, 1, axis=1)
    quads = np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=-1).reshape(-1, 4)
    caps = np.vstack([np.column_stack([here[k], beside[k], np.full(around, here.size - k)]) for k in (0, -1)])
    band = REACH / VOXEL
    vdb = _openvdb()
    grid = vdb.FloatGrid.createLevelSetFromPolygons(
        points.astype(np.float32), caps.astype(np.uint32), quads.astype(np.uint32), vdb.createLinearTransform(), band
    )
    low = np.maximum(points.min(axis=0) - band, 0).astype(int)
    high = np.minimum(points.max(axis=0) + band + 1, _SHAPE).astype(int)
    block = np.empty(high - low, np.float32)
    grid.copyToArray(block, tuple(low.tolist()))
    return tuple(map(slice, low, high)), block * VOXEL
