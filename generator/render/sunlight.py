"""Where the sun reaches: a shadow map, drawn by the rasteriser from the sun's side."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from grevy.frame import Frame
from grevy.geometry.mesh import directed_edges, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.kernels import kernel
from grevy.model.animal import AnimalModel

MAX_TEXELS = 2048
BORDER = 4
"""Empty texels round the animals, so that no look-up leaves the map."""
COARSE = 0.02
"""Body lengths: a mesh whose edges are mostly longer shows its facets in its own shadow."""


@dataclass(frozen=True, eq=False)
class ShadowMap:
    """The animals as the sun sees them."""

    height: np.ndarray
    """(H, W) texels from below the animals, towards the sun, up to the first surface; 0 where there is none."""
    from_world: np.ndarray
    """(3, 4) affine map from the world to column, row and height."""
    vertices: np.ndarray
    """Float32 where to look up each of `Frame.sides`' corners: a little off the skin, lest that shade itself."""


def shadow_map(frame: Frame, sun: np.ndarray, texel: float = 1) -> ShadowMap:
    """The map for the (3,) unit vector `sun`, with texels about `texel` of the image's pixels wide. A herd shares as
    many as one animal has."""
    right = np.array([-sun[1], sun[0], 0]) if abs(sun[2]) < 0.9999 else np.array([0, sun[2], -sun[1]])
    right = right / np.linalg.norm(right)
    axes = np.stack([right, np.cross(right, sun), sun])
    seen = axes @ frame.world.T
    low, extent = seen.min(axis=1), np.ptp(seen, axis=1)
    scale = min(frame.count**-0.5 / frame.pixel_size / texel, MAX_TEXELS / extent[:2].max())
    from_world = np.column_stack([axes * scale, BORDER - low * scale])
    points = (seen * scale + from_world[:, 3:]).T
    width, height = (extent[:2] * scale).astype(int) + 2 * BORDER + 2
    drawn = rasterise(points, frame.faces, (height, width), frame.model.closed)
    outward = frame.normals @ axes.T * 1.2
    if (bulges := _bulges(frame.model)) is not None:
        outward *= 1 + np.tile(bulges, frame.count)[:, None] * scale / 1.2
    lifted = frame.both_sides(points) + frame.both_sides(outward, -outward) + (0, 0, 0.5)
    return ShadowMap(drawn.nearness, from_world, np.ascontiguousarray(lifted, np.float32))


@lru_cache(maxsize=2)
def _bulges(model: AnimalModel) -> np.ndarray | None:
    """(V,) metres by which the smooth skin that a coarse mesh's normals suggest lies outside its faces. Looked up from
    there, the light fades round the body as the normals say, and does not stop at the edge of a facet."""
    start, end = directed_edges(model.faces).T
    edges, normals = model.template[end] - model.template[start], vertex_normals(model.template, model.faces)
    if np.median(np.linalg.norm(edges, axis=1)) < COARSE * model.length:
        return None
    drops = np.maximum(-(edges * normals[start]).sum(axis=1), 0)
    return 0.6 * np.bincount(start, drops, len(normals)) / np.bincount(start, minlength=len(normals)).clip(1)


@njit(inline="always", fastmath=True)
def sunlit(height: np.ndarray, x: float, y: float, z: float) -> np.float32:
    """The share, 0 to 1, of the four texels round (x, y) in which height z is above every surface."""
    column, row = min(max(int(x), 0), height.shape[1] - 2), min(max(int(y), 0), height.shape[0] - 2)
    s, t = x - column, y - row
    upper = (1 - s) * (z >= height[row, column]) + s * (z >= height[row, column + 1])
    lower = (1 - s) * (z >= height[row + 1, column]) + s * (z >= height[row + 1, column + 1])
    return np.float32((1 - t) * upper + t * lower)


@kernel()
def sunlit_points(height: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`sunlit` for (N, 3) points, which may lie off the map."""
    lit = np.ones(len(points), np.float32)
    for i in range(len(points)):
        if 0 <= points[i, 0] < height.shape[1] - 1 and 0 <= points[i, 1] < height.shape[0] - 1:
            lit[i] = sunlit(height, points[i, 0], points[i, 1], max(points[i, 2], 0.0))
    return lit
