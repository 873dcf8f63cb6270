"""How a posed mesh's silhouette and a mask's outline pull at each other.

Each point of either is matched with the nearest one of the other that faces about the same way.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from grevy.fitting.outlines import REACH, Mesh, Outline
from grevy.geometry.rasteriser import rasterise
from grevy.kernels import kernel

FACING = 0.08
"""Normals that differ by a unit count as this much distance, in places."""
PIECE = 0.04
"""The longest stretch of the mesh's outline that is matched as one, in places."""


class Match(NamedTuple):
    """The robust energy, and its quadratic in the places of P of the mesh's vertices."""

    energy: float
    vertices: np.ndarray
    """(P,) their numbers in the model."""
    pulls: np.ndarray
    """(5, P) half the gradient by x and y, and half the curvature's xx, xy and yy."""


def match(
    places: np.ndarray, mesh: Mesh, outline: Outline, size: int, stride: int, weight: float, softness: float
) -> Match:
    """Of a mesh whose vertices are at the (2, U) `places`, drawn at `size` pixels, with every `stride`th outline point.

    A unit of outline at the distance d costs `weight` d², or ever less than that beyond the distance `softness`.
    """
    covered = silhouette(places, mesh, REACH, size)
    pieces, owners = edge_pieces(places, mesh.faces, mesh.edges, mesh.face_edges, mesh.along, covered, REACH)
    if not len(owners):
        return Match(math.inf, owners, np.zeros((5, 0), np.float32))
    points, cut, spacing, photo, _, memory = outline
    energy, vertices, pulls = _pull(
        pieces, owners, mesh.patches, covered, points, cut, spacing, photo, memory, REACH, stride, weight, softness
    )
    return Match(energy, mesh.vertices[vertices], pulls)


def silhouette(places: np.ndarray, mesh: Mesh, reach: float, size: int) -> np.ndarray:
    """(size, size) bool: what the mesh at the (2, U) `places` covers, from -`reach` to `reach`."""
    points = np.ones((places.shape[1], 3))
    points[:, :2] = (places.T + reach) * (size / (2 * reach)) - 0.5
    return rasterise(points, mesh.faces, (size, size), mesh.closed).face >= 0


@njit(inline="always")
def _covers(covered: np.ndarray, reach: float, x: float, y: float) -> bool:
    scale = len(covered) / (2 * reach)
    return (
        abs(x) < reach - 1e-4 and abs(y) < reach - 1e-4 and covered[int((y + reach) * scale), int((x + reach) * scale)]
    )


@kernel(nogil=True, error_model="numpy")
def edge_pieces(
    places: np.ndarray,
    faces: np.ndarray,
    edges: np.ndarray,
    face_edges: np.ndarray,
    along: np.ndarray,
    covered: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The silhouette's edge as (5, n) places, outward normals and lengths, and the (n,) vertex nearest to each."""
    xs, ys = places[0], places[1]
    # The two faces of an edge cancel, unless the surface folds over there.
    folds = np.zeros(edges.shape[1], np.float32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        side = 1 if (xs[b] - xs[a]) * (ys[c] - ys[a]) > (xs[c] - xs[a]) * (ys[b] - ys[a]) else -1
        for k in range(3):
            folds[face_edges[k, f]] += side * along[k, f]
    room = len(folds) + 2000
    pieces, owners, count = np.empty((5, room), np.float32), np.empty(room, np.int64), 0
    probe = 1.5 * reach / len(covered)
    for edge in np.flatnonzero(folds):
        a, b = edges[0, edge], edges[1, edge]
        dx, dy = xs[b] - xs[a], ys[b] - ys[a]
        length = math.sqrt(dx * dx + dy * dy)
        if not 0 < length < 1e3:
            continue
        outward = math.copysign(1 / length, folds[edge])
        parts = min(int(length / PIECE) + 1, 50, room - count)
        for part in range(parts):
            share = (part + 0.5) / parts
            x, y, nx, ny = xs[a] + share * dx, ys[a] + share * dy, dy * outward, -dx * outward
            if not _covers(covered, reach, x + probe * nx, y + probe * ny):
                pieces[0, count], pieces[1, count], pieces[2, count], pieces[3, count] = x, y, nx, ny
                pieces[4, count], owners[count] = length / parts, a if share < 0.5 else b
                count += 1
    return pieces[:, :count].copy(), owners[:count]


@kernel(nogil=True, fastmath=True)
def _nearest(points: np.ndarray, x: float, y: float, nx: float, ny: float) -> int:
    # A positive float sorts as its bits do, so the index rides in the low ones, and the loop can use vectors.
    best = np.int64(2**62)
    u, v, nu, nv, facing = np.float32(x), np.float32(y), np.float32(nx), np.float32(ny), np.float32(FACING**2)
    xs, ys, nxs, nys = points[0], points[1], points[2], points[3]
    for k in range(len(xs)):
        cost = (xs[k] - u) ** 2 + (ys[k] - v) ** 2 + facing * ((nxs[k] - nu) ** 2 + (nys[k] - nv) ** 2)
        best = min(best, np.int64(np.float32(cost).view(np.int32)) << 32 | k)
    return int(best & 0xFFFFFFFF)


@kernel(nogil=True, error_model="numpy")
def _pull(
    pieces: np.ndarray,
    owners: np.ndarray,
    patches: np.ndarray,
    covered: np.ndarray,
    points: np.ndarray,
    cut: np.ndarray,
    spacing: float,
    photo: np.ndarray,
    memory: np.ndarray,
    reach: float,
    stride: int,
    weight: float,
    softness: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    count, cells, headings = len(owners), memory.shape[0], memory.shape[2]
    sums = np.zeros((patches.max() + 1, 5))
    strongest, chosen = np.zeros(len(sums)), np.zeros(len(sums), np.int64)
    energy = 0.0
    for pair in range(count + (len(cut) + stride - 1) // stride):
        if pair < count:
            piece = pair
            x, y = pieces[0, piece], pieces[1, piece]
            if not (photo[0] < x < photo[2] and photo[1] < y < photo[3]):
                continue
            column = int(min(max((x / reach + 1) * cells / 2, 0), cells - 1))
            row = int(min(max((y / reach + 1) * cells / 2, 0), cells - 1))
            heading = round(math.atan2(pieces[3, piece], pieces[2, piece]) / math.tau * headings) % headings
            if memory[row, column, heading] < 0:
                cx, cy = ((column + 0.5) * 2 / cells - 1) * reach, ((row + 0.5) * 2 / cells - 1) * reach
                angle = heading * math.tau / headings
                memory[row, column, heading] = _nearest(points, cx, cy, math.cos(angle), math.sin(angle))
            point = int(memory[row, column, heading])
            nx, ny, slack, length = points[2, point], points[3, point], spacing, pieces[4, piece]
        else:
            point = (pair - count) * stride
            x, y, nx, ny = points[0, point], points[1, point], points[2, point], points[3, point]
            if cut[point] and _covers(covered, reach, x, y):
                continue
            piece = _nearest(pieces, x, y, nx, ny)
            nx, ny, slack, length = pieces[2, piece], pieces[3, piece], PIECE / 2, spacing * stride
        # The match stands for a short, straight stretch, along which sliding is free.
        dx, dy = pieces[0, piece] - points[0, point], pieces[1, piece] - points[1, point]
        sideways = min(max(dy * nx - dx * ny, -slack), slack)
        dx, dy = dx + sideways * ny, dy - sideways * nx
        square = dx * dx + dy * dy
        if square > 1e-10:
            nx, ny = dx / math.sqrt(square), dy / math.sqrt(square)
        energy += weight * length * softness**2 * math.log(1 + square / softness**2)
        trust, patch = weight * length / (1 + square / softness**2), patches[owners[piece]]
        for k, term in enumerate((dx, dy, nx * nx, nx * ny, ny * ny)):
            sums[patch, k] += trust * np.float64(term)
        if trust > strongest[patch]:
            strongest[patch], chosen[patch] = trust, owners[piece]
    used = np.flatnonzero(strongest)
    return energy, chosen[used], sums[used].T.astype(np.float32)
