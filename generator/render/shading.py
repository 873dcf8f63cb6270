"""Albedo times light on the animals. Albedo is taken at every subsample; light once for each surface in a pixel."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from generator.render.coat import Coat
from generator.render.sunlight import ShadowMap, sunlit
from grevy.colour import decode_table
from grevy.frame import SUBSAMPLES, Frame
from grevy.kernels import kernel
from grevy.model.rims import plate_sides, rim_faces
from grevy.scene import Scene

SAME_SURFACE = 3.0
"""Pixel widths of depth within which subsamples share their light."""

_COLUMNS, _ROWS = np.divmod(np.arange(SUBSAMPLES**2), SUBSAMPLES)
_ACROSS = (_COLUMNS + (_ROWS - SUBSAMPLES // 2) / SUBSAMPLES).astype(np.float32)
_DOWN = (_ROWS - (_COLUMNS - SUBSAMPLES // 2) / SUBSAMPLES).astype(np.float32)
"""Where in a pixel the texture is read: the subsamples' grid, turned so that no two reads share a row or a column.
Upright stripes then get nine levels of grey at their edges and not three."""


def shade(
    frame: Frame, scene: Scene, coats: Sequence[Coat], shadows: ShadowMap, ambient: np.ndarray, blend: bool
) -> np.ndarray:
    """(h, w, 4) float32 over the frame's window: linear colour times coverage, and coverage.

    `ambient` is the light on the corners of `Frame.sides`, to which the direct sun is added. Unless `blend`, each
    subsample takes the nearest texel, which is quicker and a little rougher.
    """
    model, light = frame.model, scene.light
    out = np.zeros((*frame.window.shape, 4), np.float32)
    attributes = np.hstack(
        [frame.both_sides(frame.normals, -frame.normals), shadows.vertices, ambient], dtype=np.float32
    )
    for a, (animal, coat) in enumerate(zip(scene.animals, coats, strict=True)):
        own, size = frame.vertex_range(a), len(coat.rgba)
        _shade(
            *frame.samples,
            *frame.window_of(a).inside(frame.window),
            a * len(model.faces),
            _planes(frame.points[own], model.faces, model.uv * np.float32(size), model.uv_faces),
            _lit_corners(frame, a, attributes[:, :3]),
            attributes,
            coat.rgba.view(np.uint32)[..., 0],
            blend or frame.camera.width > size,  # texels larger than pixels would show their edges
            decode_table(),
            np.vstack([animal.tint, light.direction, light.sun], dtype=np.float32),
            shadows.height,
            np.float32(SAME_SURFACE / frame.camera.K[0, 0]),
            out,
        )
    return out


def _lit_corners(frame: Frame, animal: int, normals: np.ndarray) -> np.ndarray:
    """One animal's `Frame.sides`. A plate's rim is lit as the side that shows, or a pixel whose centre fell on it would
    be a speck of the other side's light."""
    corners, rims = np.split(frame.sides, frame.count)[animal], rim_faces(frame.model)
    if len(rims):
        corners, faces = corners.copy(), frame.model.faces[rims]
        own = plate_sides(frame.model)[faces].reshape(-1, 6) + (corners[rims] - faces)[:, :1]
        corners[rims] = np.take_along_axis(own, (normals[own] @ frame.camera.R[2]).argmin(axis=1)[:, None], axis=1)
    return corners


@kernel(error_model="numpy")
def _planes(points: np.ndarray, faces: np.ndarray, uv: np.ndarray, uv_faces: np.ndarray) -> np.ndarray:
    """(F, 12): a face's first corner in the image and in the texture, then the slopes along column and row of
    nearness times each of: the texel's two offsets from that corner, and the second and third barycentric weight."""
    planes = np.empty((len(faces), 12), np.float32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        x, y = points[a, 0], points[a, 1]
        x1, y1, x2, y2 = points[b, 0] - x, points[b, 1] - y, points[c, 0] - x, points[c, 1] - y
        inverse = 1 / (x1 * y2 - x2 * y1)
        s1, s2 = points[b, 2] * inverse, points[c, 2] * inverse
        planes[f, 0], planes[f, 1] = x, y
        planes[f, 8], planes[f, 9], planes[f, 10], planes[f, 11] = y2 * s1, -x2 * s1, -y1 * s2, x1 * s2
        for k in range(2):
            origin = uv[uv_faces[f, 0], k]
            d1, d2 = uv[uv_faces[f, 1], k] - origin, uv[uv_faces[f, 2], k] - origin
            planes[f, 2 + k] = origin
            planes[f, 4 + 2 * k] = d1 * y2 * s1 - d2 * y1 * s2
            planes[f, 5 + 2 * k] = d2 * x1 * s2 - d1 * x2 * s1
    return planes


@njit(inline="always")
def _place(
    planes: np.ndarray, f: np.uint64, left: int, top: int, subsample: int, depth: np.float32
) -> tuple[float, float]:
    """Where in the texture a subsample of the pixel at (left, top) lies, if it is on face `f`."""
    dx = (np.float32(left) - planes[f, 0] + _ACROSS[subsample]) * depth
    dy = (np.float32(top) - planes[f, 1] + _DOWN[subsample]) * depth
    return planes[f, 2] + planes[f, 4] * dx + planes[f, 5] * dy, planes[f, 3] + planes[f, 6] * dx + planes[f, 7] * dy


@njit(inline="always")
def _texel(texture: np.ndarray, column: int, row: int) -> np.uint64:
    last = texture.shape[0] - 1
    return np.uint64(texture[np.uint64(min(max(row, 0), last)), np.uint64(min(max(column, 0), last))])


@njit(inline="always")
def _mixed(a: np.uint64, b: np.uint64, share: np.uint64) -> np.uint64:
    """Texel `a`, moved `share` 256ths of the way to `b`. Red and blue are far enough apart to share a product."""
    outer, middle, rest = np.uint64(0xFF00FF), np.uint64(0xFF00), np.uint64(256) - share
    red_blue = (a & outer) * rest + (b & outer) * share + np.uint64(0x800080)
    green = (a & middle) * rest + (b & middle) * share + np.uint64(0x8000)
    return red_blue >> np.uint64(8) & outer | green >> np.uint64(8) & middle


@njit(inline="always")
def _blended(texture: np.ndarray, u: float, v: float) -> np.uint64:
    """Bilinear on the stored sRGB values, as in Cycles."""
    x, y = int(u * np.float32(256)) - 128, int(v * np.float32(256)) - 128
    column, row, across = x >> 8, y >> 8, np.uint64(x & 255)
    upper = _mixed(_texel(texture, column, row), _texel(texture, column + 1, row), across)
    lower = _mixed(_texel(texture, column, row + 1), _texel(texture, column + 1, row + 1), across)
    return _mixed(upper, lower, np.uint64(y & 255))


@kernel(fastmath=True, error_model="numpy")
def _shade(
    face: np.ndarray,
    nearness: np.ndarray,
    first_column: int,
    first_row: int,
    end_column: int,
    end_row: int,
    first_face: int,
    planes: np.ndarray,
    faces: np.ndarray,
    attributes: np.ndarray,
    texture: np.ndarray,
    blend: bool,
    decode: np.ndarray,
    constants: np.ndarray,
    shadow: np.ndarray,
    same_surface: np.float32,
    out: np.ndarray,
) -> None:
    """Add one animal to the part of `out` that holds it. `constants` has the rows of its tint, the sun's direction and
    the sun's colour."""
    count, zero, one = SUBSAMPLES**2, np.float32(0), np.float32(1)
    middle, everything = SUBSAMPLES // 2, 2**count - 1
    us, vs, at = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(9, np.float32)
    owned = np.empty(face.shape[1], np.int32)
    for row in range(first_row, end_row):
        top = row * SUBSAMPLES
        for across in range(np.uint64(first_column * SUBSAMPLES), np.uint64(end_column * SUBSAMPLES)):
            bits = 0
            for r in range(SUBSAMPLES):
                bits |= int(np.uint32(face[top + r, across] - first_face) < np.uint32(len(faces))) << r
            owned[across] = bits
        for column in range(first_column, end_column):
            left = column * SUBSAMPLES
            waiting = 0  # a bit for each subsample, column by column, that shows this animal and is not yet shaded
            for k in range(SUBSAMPLES):
                waiting |= owned[np.uint64(left + k)] << k * SUBSAMPLES
            while waiting:
                y, x = top + middle, left + middle
                if not waiting >> count // 2 & 1:
                    s = 0
                    while not waiting >> s & 1:
                        s += 1
                    y, x = top + s % SUBSAMPLES, left + s // SUBSAMPLES
                near, f = nearness[np.uint64(y), np.uint64(x)], np.uint64(face[np.uint64(y), np.uint64(x)] - first_face)
                depth, alike = one / near, 0
                for s in range(count):
                    other = nearness[np.uint64(top + s % SUBSAMPLES), np.uint64(left + s // SUBSAMPLES)]
                    alike |= int(abs(other - near) <= same_surface * near) << s
                alike &= waiting
                waiting ^= alike

                taps = 0
                if alike == everything:  # most pixels: one face's plane serves for all of it
                    for s in range(count):
                        us[s], vs[s] = _place(planes, f, left, top, s, depth)
                    taps = count
                else:
                    for s in range(count):
                        if alike >> s & 1:
                            own = face[np.uint64(top + s % SUBSAMPLES), np.uint64(left + s // SUBSAMPLES)] - first_face
                            us[taps], vs[taps] = _place(planes, np.uint64(own), left, top, s, depth)
                            taps += 1
                red = green = blue = zero
                for s in range(taps):
                    word = _blended(texture, us[s], vs[s]) if blend else _texel(texture, int(us[s]), int(vs[s]))
                    red += decode[np.uint8(word)]
                    green += decode[np.uint8(word >> np.uint64(8))]
                    blue += decode[np.uint8(word >> np.uint64(16))]

                dx, dy = (np.float32(x) - planes[f, 0]) * depth, (np.float32(y) - planes[f, 1]) * depth
                w1, w2 = planes[f, 8] * dx + planes[f, 9] * dy, planes[f, 10] * dx + planes[f, 11] * dy
                v0, v1, v2 = np.uint64(faces[f, 0]), np.uint64(faces[f, 1]), np.uint64(faces[f, 2])
                for k in range(9):
                    at[k] = attributes[v0, k] * (one - w1 - w2) + attributes[v1, k] * w1 + attributes[v2, k] * w2
                sun = max(at[0] * constants[3, 0] + at[1] * constants[3, 1] + at[2] * constants[3, 2], zero)
                if sun > zero:
                    sun *= sunlit(shadow, at[3], at[4], at[5]) / np.sqrt(at[0] * at[0] + at[1] * at[1] + at[2] * at[2])
                for k in range(3):
                    albedo = constants[k, 0] * red + constants[k, 1] * green + constants[k, 2] * blue
                    light = at[6 + k] + sun * constants[4, k]
                    out[row, column, k] += min(max(albedo, zero), np.float32(taps)) * light * np.float32(1 / count)
                out[row, column, 3] += np.float32(taps) * np.float32(1 / count)
