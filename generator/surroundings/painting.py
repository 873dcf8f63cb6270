"""Drawing props: the rasteriser finds them, and each pixel gets their grain, the sky's light and the sun's."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import fractal
from generator.render.compositing import overlay
from generator.render.sunlight import ShadowMap, sunlit
from generator.surroundings.props import Props
from grevy.geometry.camera import Camera, project
from grevy.geometry.rasteriser import rasterise
from grevy.geometry.window import Window
from grevy.kernels import kernel
from grevy.scene import Light

GRAIN_SIZE = 512
_LICHEN = (0.36, 0.4, 0.3)
_NO_SHADOW = ShadowMap(np.zeros((2, 2), np.float32), np.zeros((3, 4)), np.zeros((0, 3)))


class Picture(NamedTuple):
    """Props as a camera sees them, over a window of its image."""

    window: Window
    rgba: np.ndarray
    """(h, w, 4) float32 linear colour times coverage, and coverage."""
    nearness: np.ndarray
    """(h, w) 1 / depth, or 0. Blur leaves it as it was."""

    def paint(self, image: np.ndarray) -> None:
        """Lay it over the (H, W, 3) uint8 `image`, in place."""
        overlay(image, self.window, self.rgba)


def picture_of(
    props: Props, camera: Camera, light: Light, blur: float = 0, shadows: ShadowMap = _NO_SHADOW, fine: bool = True
) -> Picture:
    """`blur` is a deviation in pixels. `shadows` fall on the props. If `fine`, a pixel has 2 × 2 samples."""
    seen = camera.from_world(props.points)
    before = seen[:, 2] > 0.2 * np.median(seen[:, 2])
    seen[:, 2] = np.where(before, seen[:, 2], np.median(seen[:, 2]))
    pixels, faces = project(seen, camera.K), props.faces if before.all() else props.faces[before[props.faces].all(1)]
    window = Window.round(pixels, 3 * blur).clipped(camera.width, camera.height)
    samples = 2 if fine else 1
    points = np.column_stack([(pixels - window[:2] + 0.5) * samples - 0.5, 1 / seen[:, 2]])
    drawn = rasterise(points, faces, (samples * window.shape[0], samples * window.shape[1]))

    below = light.ground * light.on_open_ground
    ambient = (light.sky + below) / 2 + np.outer(props.normals[:, 2], (light.sky - below) / 2)
    on_map = props.points @ shadows.from_world[:, :3].T + shadows.from_world[:, 3]
    columns = [props.looks, ambient, (props.normals @ light.direction)[:, None], on_map, points[:, 2:]]
    rgba, nearness = np.zeros((*window.shape, 4), np.float32), np.zeros(window.shape, np.float32)
    table, sun = np.hstack(columns, dtype=np.float32), light.sun.astype(np.float32)
    _shade(drawn.face, samples, points.astype(np.float32), faces, table, _grain(), shadows.height, sun, rgba, nearness)
    if blur and rgba.size:
        taps = 2 * round(2 * blur) + 1
        cv2.GaussianBlur(rgba, (taps, taps), blur, dst=rgba)
    return Picture(window, rgba, nearness)


@cache
def _grain() -> np.ndarray:
    """(S, S, 4) float32 patterns that tile: furrows, speckle, patches of lichen, and the slope of the furrows."""
    rng, shape = np.random.default_rng(0), (GRAIN_SIZE, GRAIN_SIZE)
    broad, fine, patches = fractal(rng, shape, 14, 2.1), fractal(rng, shape, 40, 0.85), fractal(rng, shape, 50, 1.35)
    ridges = np.tanh(2.2 * abs(broad + 0.16 * fine))
    slope = np.roll(ridges, 1, axis=1) - np.roll(ridges, -1, axis=1)
    return np.dstack([1.5 * (ridges - ridges.mean()), 0.4 * fine, patches, 0.3 * slope / slope.std()]).astype(
        np.float32
    )


@kernel(fastmath=True, error_model="numpy")
def _shade(
    face: np.ndarray,
    samples: int,
    points: np.ndarray,
    faces: np.ndarray,
    table: np.ndarray,
    grain: np.ndarray,
    shadow: np.ndarray,
    sun: np.ndarray,
    rgba: np.ndarray,
    nearness: np.ndarray,
) -> None:
    """Fill `rgba` and `nearness`, each pixel from the last of its samples that shows a face. A vertex's row of the
    `table` has its looks, its ambient light, its cosine to the sun, its place on the `shadow` map and its nearness."""
    f32, u64, last = np.float32, np.uint64, GRAIN_SIZE - 1
    at, pattern, zero, one = np.empty(16, f32), np.empty(4, f32), f32(0), f32(1)
    for row in range(rgba.shape[0]):
        for column in range(rgba.shape[1]):
            count = f = x = y = 0
            for r in range(row * samples, (row + 1) * samples):
                for k in range(column * samples, (column + 1) * samples):
                    if face[u64(r), u64(k)] >= 0:
                        count, f, x, y = count + 1, face[u64(r), u64(k)], k, r
            if not count:
                continue
            a, b, c = u64(faces[f, 0]), u64(faces[f, 1]), u64(faces[f, 2])
            x1, y1 = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
            x2, y2 = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
            dx, dy, scale = f32(x) - points[a, 0], f32(y) - points[a, 1], one / (x1 * y2 - x2 * y1 + f32(1e-12))
            w1, w2 = min(max((dx * y2 - x2 * dy) * scale, zero), one), min(max((x1 * dy - dx * y1) * scale, zero), one)
            for k in range(16):
                at[k] = table[a, k] + w1 * (table[b, k] - table[a, k]) + w2 * (table[c, k] - table[a, k])
            left, top = int(at[0]), int(at[1])
            s, t = at[0] - f32(left), at[1] - f32(top)
            c0, c1, r0, r1 = u64(left & last), u64(left + 1 & last), u64(top & last), u64(top + 1 & last)
            for k in range(4):
                upper = grain[r0, c0, k] + s * (grain[r0, c1, k] - grain[r0, c0, k])
                pattern[k] = upper + t * (grain[r1, c0, k] + s * (grain[r1, c1, k] - grain[r1, c0, k]) - upper)
            tone = max(one + at[5] * pattern[0] + at[6] * pattern[1], f32(0.08))
            lichen = min(max(f32(3) * (pattern[2] + pattern[1] + f32(3) * at[7] - f32(3.3)), zero), f32(0.85))
            lit = max(at[11] + at[5] * pattern[3], zero)
            if lit > zero:
                lit *= sunlit(shadow, max(at[12], 0.0), max(at[13], 0.0), max(at[14], 0.0))
            cover = f32(count) / f32(samples * samples)
            for k in range(3):
                albedo = (at[2 + k] + lichen * (f32(_LICHEN[k]) - at[2 + k])) * tone
                rgba[row, column, k] = cover * albedo * (at[8 + k] + lit * sun[k])
            rgba[row, column, 3], nearness[row, column] = cover, at[15]
