"""The rasteriser. It answers one question: which face, and how near, at each pixel centre?"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from grevy.kernels import kernel


class Visibility(NamedTuple):
    """(H, W) maps. Where no face covers the pixel, `face` is -1 and `nearness` is 0."""

    face: np.ndarray
    nearness: np.ndarray


def rasterise(points: np.ndarray, faces: np.ndarray, shape: tuple[int, int], cull: bool = False) -> Visibility:
    """Draw (F, 3) `faces` into an image of `shape` = (height, width).

    `points` is (V, 3): column, row and nearness. Pixel centres lie at whole numbers. Nearness is positive, greater for
    nearer points and linear across the image, which 1 / depth is under perspective. A pixel centre on an edge that two
    faces share belongs to exactly one of them. `cull` skips faces that look away, which changes nothing for a closed
    mesh with outward normals and halves the work.
    """
    seen = Visibility(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
    _scan(np.ascontiguousarray(points, np.float64), np.ascontiguousarray(faces, np.int32), cull, *seen)
    return seen


def nearness_at(points: np.ndarray, faces: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N,) what `rasterise` would find if there were pixel centres at the few (N, 2) `places`."""
    places = np.ascontiguousarray(places, np.float64)
    return _probe(np.ascontiguousarray(points, np.float64), np.ascontiguousarray(faces, np.int32), False, places)


@kernel(nogil=True, error_model="numpy")
def _probe(points: np.ndarray, faces: np.ndarray, cull: bool, places: np.ndarray) -> np.ndarray:
    # For each vertex, a bit for each place: is it to the right of it, and is it below? A face can cover a place only
    # if its corners differ in both, which a few operations tell for many places at once.
    found = np.zeros((len(places), 1, 1), np.float32)
    corners, triangle, unused = np.empty((3, 3)), np.arange(3, dtype=np.int32).reshape(1, 3), np.empty((1, 1), np.int32)
    past = np.empty((len(points), 2), np.int64)
    for first in range(0, len(places), 62):
        count = min(len(places) - first, 62)
        for v in range(len(points)):
            right = below = 0
            for i in range(count):
                right |= int(points[v, 0] > places[first + i, 0]) << i
                below |= int(points[v, 1] > places[first + i, 1]) << i
            past[v, 0], past[v, 1] = right, below
        for f in range(len(faces)):
            a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
            spanned = (past[a, 0] ^ past[b, 0]) | (past[a, 0] ^ past[c, 0])
            spanned &= (past[a, 1] ^ past[b, 1]) | (past[a, 1] ^ past[c, 1])
            for i in range(count if spanned else 0):
                if spanned >> i & 1:
                    for k in range(3):
                        corners[k, 0] = points[faces[f, k], 0] - places[first + i, 0]
                        corners[k, 1] = points[faces[f, k], 1] - places[first + i, 1]
                        corners[k, 2] = points[faces[f, k], 2]
                    _scan(corners, triangle, cull, unused, found[first + i])
    return found.ravel()


@kernel(nogil=True, error_model="numpy")
def _scan(points: np.ndarray, faces: np.ndarray, cull: bool, face: np.ndarray, nearness: np.ndarray) -> None:
    height, width = face.shape
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x0, y0, w0 = points[a, 0], points[a, 1], points[a, 2]
        x1, y1, w1 = points[b, 0], points[b, 1], points[b, 2]
        x2, y2, w2 = points[c, 0], points[c, 1], points[c, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        # Rows run downwards, so a face that looks at the camera has a negative area. NaN fails both tests.
        if not (area < 0 or (area > 0 and not cull)):
            continue
        per_column = ((w1 - w0) * (y2 - y0) - (w2 - w0) * (y1 - y0)) / area
        per_row = ((w2 - w0) * (x1 - x0) - (w1 - w0) * (x2 - x0)) / area
        at_origin = w0 - per_column * x0 - per_row * y0
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        if y1 > y2:
            x1, y1, x2, y2 = x2, y2, x1, y1
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        # Every edge is followed from its upper end, so that both of its faces round it the same way.
        long, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
        for row in range(_first_pixel(y0, height), _first_pixel(y2, height)):
            p = x0 + (row - y0) * long
            q = x0 + (row - y0) * upper if row < y1 else x1 + (row - y1) * lower
            start, stop = _first_pixel(min(p, q), width), _first_pixel(max(p, q), width)
            r, k = np.uint64(row), np.uint64(start)  # unsigned indices skip Numba's wrap-around test
            w = at_origin + per_row * row + per_column * start
            while k < np.uint64(stop):
                if np.float32(w) > nearness[r, k]:
                    nearness[r, k], face[r, k] = w, f
                k += np.uint64(1)
                w += per_column


@njit(inline="always")
def _first_pixel(x: float, size: int) -> int:
    return math.ceil(min(max(x, 0.0), size))
