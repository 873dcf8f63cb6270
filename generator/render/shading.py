"""Albedo times light on the animals. Albedo is taken at every subsample; light once for each surface in a pixel."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from generator.render.coat import Coat
from generator.render.sunlight import ShadowMap, sunlit
from grevy.colour import decode_table
from grevy.frame import SUBSAMPLES, Frame
from grevy.scene import Scene

SAME_SURFACE = 3.0
"""Pixel widths of depth within which subsamples share their light."""


def shade(frame: Frame, scene: Scene, coats: Sequence[Coat], shadows: ShadowMap, ambient: np.ndarray) -> np.ndarray:
    """(h, w, 4) float32 over the frame's window: linear colour times coverage, and coverage.

    `ambient` is (N, 3) light on the vertices, to which the direct sun is added.
    """
    model, light = frame.model, scene.light
    out = np.zeros((*frame.window.shape, 4), np.float32)
    attributes = np.hstack([frame.normals, shadows.vertices, ambient], dtype=np.float32)
    for a, (animal, coat) in enumerate(zip(scene.animals, coats, strict=True)):
        own, size = frame.vertex_range(a), len(coat.rgba)
        _shade(
            *frame.samples,
            a * len(model.faces),
            _planes(frame.points[own], model.faces, model.uv * np.float32(size), model.uv_faces),
            model.faces,
            attributes[own],
            coat.rgba.view(np.uint32)[..., 0],
            frame.camera.width > size,  # texels are then larger than pixels, and their edges would show
            decode_table(),
            np.vstack([animal.tint, light.direction, light.sun], dtype=np.float32),
            shadows.height,
            np.float32(SAME_SURFACE / frame.camera.K[0, 0]),
            out,
        )
    return out


@njit(cache=True, error_model="numpy")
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
def _texel(texture: np.ndarray, decode: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    last = texture.shape[0] - 1
    word = texture[np.uint64(min(max(int(v), 0), last)), np.uint64(min(max(int(u), 0), last))]
    return decode[np.uint8(word)], decode[np.uint8(word >> 8)], decode[np.uint8(word >> 16)]


@njit(cache=True, fastmath=True)
def _blended(texture: np.ndarray, decode: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    red = green = blue = 0.0
    s, t = (u - 0.5) % 1, (v - 0.5) % 1
    for corner in range(4):
        right, down = corner & 1, corner >> 1
        r, g, b = _texel(texture, decode, u - 0.5 + right, v - 0.5 + down)
        weight = (s if right else 1 - s) * (t if down else 1 - t)
        red, green, blue = red + weight * r, green + weight * g, blue + weight * b
    return np.float32(red), np.float32(green), np.float32(blue)


@njit(cache=True, fastmath=True, error_model="numpy")
def _shade(
    face: np.ndarray,
    nearness: np.ndarray,
    first_face: int,
    planes: np.ndarray,
    faces: np.ndarray,
    attributes: np.ndarray,
    texture: np.ndarray,
    blend: bool,
    decode: np.ndarray,
    constants: np.ndarray,
    shadow: np.ndarray,
    same_surface: float,
    out: np.ndarray,
) -> None:
    """Add one animal to `out`. `constants` has the rows of its tint, the sun's direction and the sun's colour."""
    count, zero, one = SUBSAMPLES**2, np.float32(0), np.float32(1)
    at = np.empty(9, np.float32)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            waiting = 0  # a bit for each subsample that shows this animal and is not yet shaded
            for s in range(count):
                y, x = np.uint64(row * SUBSAMPLES + s // SUBSAMPLES), np.uint64(column * SUBSAMPLES + s % SUBSAMPLES)
                waiting |= (np.uint64(face[y, x] - first_face) < np.uint64(len(faces))) << s
            while waiting:
                lead = count // 2
                while not waiting >> lead & 1:
                    lead = (lead + 1) % count
                lead_y, lead_x = row * SUBSAMPLES + lead // SUBSAMPLES, column * SUBSAMPLES + lead % SUBSAMPLES
                near = nearness[lead_y, lead_x]
                depth = one / near

                red = green = blue = covered = zero
                for s in range(count):
                    y = np.uint64(row * SUBSAMPLES + s // SUBSAMPLES)
                    x = np.uint64(column * SUBSAMPLES + s % SUBSAMPLES)
                    if waiting >> s & 1 and abs(nearness[y, x] - near) <= same_surface * near:
                        waiting ^= 1 << s
                        f = np.uint64(face[y, x] - first_face)
                        dx, dy = (np.float32(x) - planes[f, 0]) * depth, (np.float32(y) - planes[f, 1]) * depth
                        u = planes[f, 2] + planes[f, 4] * dx + planes[f, 5] * dy
                        v = planes[f, 3] + planes[f, 6] * dx + planes[f, 7] * dy
                        r, g, b = _blended(texture, decode, u, v) if blend else _texel(texture, decode, u, v)
                        red, green, blue, covered = red + r, green + g, blue + b, covered + one

                f = np.uint64(face[lead_y, lead_x] - first_face)
                dx, dy = (np.float32(lead_x) - planes[f, 0]) * depth, (np.float32(lead_y) - planes[f, 1]) * depth
                w1, w2 = planes[f, 8] * dx + planes[f, 9] * dy, planes[f, 10] * dx + planes[f, 11] * dy
                v0, v1, v2 = np.uint64(faces[f, 0]), np.uint64(faces[f, 1]), np.uint64(faces[f, 2])
                for k in range(9):
                    at[k] = attributes[v0, k] * (one - w1 - w2) + attributes[v1, k] * w1 + attributes[v2, k] * w2
                sun = max(at[0] * constants[3, 0] + at[1] * constants[3, 1] + at[2] * constants[3, 2], zero)
                if sun > zero:
                    sun *= sunlit(shadow, at[3], at[4], at[5]) / np.sqrt(at[0] ** 2 + at[1] ** 2 + at[2] ** 2)
                for k in range(3):
                    albedo = constants[k, 0] * red + constants[k, 1] * green + constants[k, 2] * blue
                    light = at[6 + k] + sun * constants[4, k]
                    out[row, column, k] += min(max(albedo, zero), covered) * light * np.float32(1 / count)
                out[row, column, 3] += covered * np.float32(1 / count)
