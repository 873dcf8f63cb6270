"""Light other than the direct sun, in closed form: sky, ground and one bounce.

Under an even sky over even ground, the light on a surface follows from its normal. The animals and their shadow are
then added as a few hundred discs, each of which replaces what lies behind it by its own brightness, in proportion to
its form factor.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy import sparse

from generator.render.sunlight import ShadowMap, sunlit_points
from grevy.frame import Frame
from grevy.geometry.mesh import vertex_normals
from grevy.kernels import kernel
from grevy.model.animal import AnimalModel
from grevy.scene import Light

PATCH_SIZE = 0.14
"""Body lengths across the cells that group vertices into discs."""

GROUND_DISCS = 12
GROUND_CELLS = 4 * GROUND_DISCS
GROUND_REACH = 0.5
"""Body lengths beyond the animals' footprint over which the ground is looked at."""

CONTACT_REACH = 0.035
"""Body lengths over which the ground darkens where an animal touches it. Discs are too coarse to show that."""

CONTACT_DETAIL = 4

OFF_SCREEN = 0.1
"""Image widths beyond its edge within which a vertex may still belong to a face that shows."""


@dataclass(frozen=True, eq=False)
class Ambient:
    """All light but the direct sun's."""

    on_vertices: np.ndarray
    """Float32, how bright it makes a white surface at each of `Frame.sides`' corners."""
    ground_change: np.ndarray
    """(n, n, 3) float32, what the animals add to it on the ground: mostly negative, and zero at the edge."""
    ground_from_cell: np.ndarray
    """(3, 3) affine map from a cell's column and row to x and y in the world."""


def ambient_light(frame: Frame, light: Light, shadows: ShadowMap, albedos: np.ndarray) -> Ambient:
    """Estimate it for animals whose coats have the (A, 3) mean `albedos`."""
    below = light.ground * light.on_open_ground
    points, normals = frame.both_sides(frame.world), frame.both_sides(frame.normals, -frame.normals)
    unshaded = (np.outer((light.sky - below) / 2, normals[:, 2]) + (light.sky + below)[:, None] / 2).T
    sun = np.maximum(normals @ light.direction, 0) * sunlit_points(shadows.height, shadows.vertices)
    body = _body_discs(frame, (unshaded + np.outer(light.sun, sun).T)[: len(frame.world)], albedos)

    cells, ground_from_cell = _ground_cells(frame)
    up = np.tile(np.array([0, 0, 1], np.float32), (len(cells), 1))
    change = _gather(cells, up, np.ones(len(cells), np.bool_), body, light.sky, below)
    lit = sunlit_points(
        shadows.height, (cells @ shadows.from_world[:, :3].T + shadows.from_world[:, 3]).astype(np.float32)
    )
    shaded = below + light.ground * (change - (1 - lit[:, None]) * light.sun * light.direction[2])
    cell_area = ground_from_cell[0, 0] * ground_from_cell[1, 1]
    ground = _coarser(np.hstack([cells, up * cell_area * (GROUND_CELLS / GROUND_DISCS) ** 2, shaded]))

    shown = np.zeros(len(points), np.bool_)
    shown[frame.sides.compress(frame.facing | (not frame.model.closed), axis=0)] = True
    x, y = frame.both_sides(frame.pixels).T / frame.camera.width - 0.5
    shown &= np.maximum(abs(x), abs(y)) < 0.5 + OFF_SCREEN
    # Apart, because a disc of ground that lies behind a disc of the body must not count twice in full.
    on_vertices = unshaded + _gather(points, normals, shown, body, light.sky, below)
    on_vertices *= 1 + _gather(points, normals, shown, ground, light.sky, below) / np.maximum(unshaded, 1e-6)
    on_vertices = np.maximum(on_vertices, 0.05 * unshaded).astype(np.float32)
    return Ambient(on_vertices, *_with_contact(change, ground_from_cell, frame, light.sky))


@lru_cache(maxsize=2)
def _patches(model: AnimalModel) -> sparse.csr_array:
    """(P, V) membership of patches whose vertices lie together, look one way and follow one joint."""
    normals = vertex_normals(model.template, model.faces)
    keys = np.column_stack(
        [
            np.floor(model.template / (PATCH_SIZE * model.length)),
            np.argmax(np.hstack([normals, -normals]), axis=1),
        ]
    )
    patch = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    return sparse.csr_array((np.ones(len(patch), np.float32), (patch, np.arange(len(patch)))))


def _body_discs(frame: Frame, lighting: np.ndarray, albedos: np.ndarray) -> np.ndarray:
    """(P, 9) centre, vector area and brightness of each patch of each animal."""
    area = np.einsum("ij,ij->i", frame.areas, frame.normals)[:, None] + np.float32(1e-12)
    weighted = np.hstack([frame.world * area, frame.areas, lighting * area, area], dtype=np.float32)
    discs = []
    for animal, albedo in enumerate(albedos):
        sums = _patches(frame.model) @ weighted[frame.vertex_range(animal)]
        discs.append(np.hstack([sums[:, :3] / sums[:, 9:], sums[:, 3:6], albedo * sums[:, 6:9] / sums[:, 9:]]))
    return np.concatenate(discs)


def _ground_cells(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """(GROUND_CELLS², 3) centres of a grid on the ground round the animals, and its `ground_from_cell`."""
    x, y = frame.world[:, 0], frame.world[:, 1]
    reach = GROUND_REACH * frame.model.length
    xs, ys = (np.linspace(v.min() - reach, v.max() + reach, GROUND_CELLS) for v in (x, y))
    cells = np.zeros((GROUND_CELLS, GROUND_CELLS, 3), np.float32)
    cells[..., 0], cells[..., 1] = xs, ys[:, None]
    return cells.reshape(-1, 3), np.array([[xs[1] - xs[0], 0, xs[0]], [0, ys[1] - ys[0], ys[0]], [0, 0, 1]])


def _with_contact(
    change: np.ndarray, ground_from_cell: np.ndarray, frame: Frame, sky: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`change` on a finer grid, faded out at its edge, and with the sky shut out close to the skin."""
    ramp = np.minimum(np.arange(GROUND_CELLS), np.arange(GROUND_CELLS)[::-1]) / (GROUND_CELLS / 6)
    taper = np.outer(ramp.clip(0, 1), ramp.clip(0, 1)).astype(np.float32)[..., None]
    fine = cv2.resize(change.reshape(GROUND_CELLS, GROUND_CELLS, 3) * taper, None, fx=CONTACT_DETAIL, fy=CONTACT_DETAIL)
    ground_from_fine = ground_from_cell @ stretch(1 / CONTACT_DETAIL, 1 / CONTACT_DETAIL)
    _shut_out(fine, ground_from_fine, frame.world, CONTACT_REACH * frame.model.length, sky.astype(np.float32))
    return fine, ground_from_fine


def stretch(x: float, y: float, left: float = 0, top: float = 0) -> np.ndarray:
    """(3, 3) map from a grid whose cells are `x` by `y` pixels, and whose corner is pixel (left, top)'s, to pixels."""
    return np.array([[x, 0, left + (x - 1) / 2], [0, y, top + (y - 1) / 2], [0, 0, 1]])


@kernel(fastmath=True, error_model="numpy")
def _shut_out(change: np.ndarray, to_ground: np.ndarray, vertices: np.ndarray, reach: float, sky: np.ndarray) -> None:
    hidden = np.zeros(change.shape[:2], np.float32)
    wide, deep = to_ground[0, 0], to_ground[1, 1]
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0] - to_ground[0, 2], vertices[i, 1] - to_ground[1, 2], vertices[i, 2]
        if z >= reach:
            continue
        for row in range(max(int((y - reach) / deep) + 1, 0), min(int((y + reach) / deep) + 1, len(change))):
            for column in range(max(int((x - reach) / wide) + 1, 0), min(int((x + reach) / wide) + 1, len(change))):
                share = 0.6 * max(1 - np.sqrt((column * wide - x) ** 2 + (row * deep - y) ** 2 + z * z) / reach, 0) ** 2
                if share > hidden[row, column]:
                    for k in range(3):
                        left = (sky[k] + change[row, column, k]) * (1 - share) / (1 - hidden[row, column])
                        change[row, column, k] = left - sky[k]
                    hidden[row, column] = share


def _coarser(cells: np.ndarray) -> np.ndarray:
    grid = cells.reshape(GROUND_CELLS, GROUND_CELLS, -1).astype(np.float32)
    return cv2.resize(grid, (GROUND_DISCS,) * 2, interpolation=cv2.INTER_AREA).reshape(GROUND_DISCS**2, -1)


def _gather(
    points: np.ndarray, normals: np.ndarray, wanted: np.ndarray, discs: np.ndarray, above: np.ndarray, below: np.ndarray
) -> np.ndarray:
    """(N, 3) change that (P, 9) `discs` make to the light at the `wanted` ones of `points`, where the brightness behind
    a disc is `above` if it lies higher than the point and `below` if not."""
    table = np.zeros((10, -(-len(discs) // 32) * 32), np.float32)  # empty discs fill the last round of vector steps
    table[:9, : len(discs)], table[9, : len(discs)] = discs.T, np.linalg.norm(discs[:, 3:6], axis=1)
    return _form_factors(points, normals, wanted, table, np.array([above, below], np.float32))


@kernel(fastmath=True, error_model="numpy")
def _form_factors(
    points: np.ndarray, normals: np.ndarray, wanted: np.ndarray, discs: np.ndarray, behind: np.ndarray
) -> np.ndarray:
    """`_gather`, for (10, P) `discs` whose last row is their area."""
    out = np.zeros((len(points), 3), np.float32)
    zero, pi = np.float32(0), np.float32(np.pi)
    for i in range(len(points)):
        if not wanted[i]:
            continue
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        nx, ny, nz = normals[i, 0], normals[i, 1], normals[i, 2]
        red = green = blue = upper = total = zero
        for p in range(discs.shape[1]):
            dx, dy, dz = discs[0, p] - x, discs[1, p] - y, discs[2, p] - z
            squared = dx * dx + dy * dy + dz * dz + np.float32(1e-8)
            towards = max(nx * dx + ny * dy + nz * dz, zero)
            facing = max(-(discs[3, p] * dx + discs[4, p] * dy + discs[5, p] * dz), zero)
            factor = towards * facing / (squared * (pi * squared + discs[9, p]))
            red += factor * discs[6, p]
            green += factor * discs[7, p]
            blue += factor * discs[8, p]
            upper += factor if dz > zero else zero
            total += factor
        for k, brightness in enumerate((red, green, blue)):
            # Discs that hide one another count twice in the total. At most, they hide everything.
            out[i, k] = (brightness - upper * behind[0, k] - (total - upper) * behind[1, k]) / max(total, np.float32(1))
    return out
