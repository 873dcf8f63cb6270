"""Water at z = 0: its ripples, what it hides of a swimmer, and the swimmer's reflection."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import fractal, log_uniform, ramp
from generator.backgrounds.backdrops.palettes import DRY_LEAVES, LEAVES, WOOD, pick
from generator.backgrounds.backdrops.terrain import plane
from generator.backgrounds.backdrops.view import resizing
from generator.foliage.strokes import animal_cover
from generator.surroundings.distance import SKIES, focused
from grevy.frame import Frame
from grevy.geometry.camera import Camera, project
from grevy.geometry.rasteriser import rasterise
from grevy.geometry.window import Window
from grevy.visibility import submerged

_DEPTHS = ((38, 62, 88), (52, 70, 66), (74, 76, 54), (60, 72, 84), (40, 84, 124), (88, 80, 62), (46, 92, 100))
"""What shows where a wave faces the camera."""
_SIZE = 320
"""Ripples are painted at no more than this."""


@dataclass(frozen=True, eq=False)
class Water:
    """As one camera sees it."""

    image: np.ndarray
    """(H, W, 3) uint8: the water, and the far shore if that shows."""
    tilt: np.ndarray
    """(H, W) float32 of about deviation 1: how far the surface leans away from the camera."""
    calm: float
    """From 0, waves, to 1, a mirror."""


def paint_water(
    rng: np.random.Generator, camera: Camera, shore: np.ndarray, swimmers: Sequence[np.ndarray], length: float
) -> Water:
    """With rings round the (V, 3) world vertices of each of the `swimmers`. `shore` is a picture of the distance."""
    full, size = (camera.width, camera.height), (min(camera.width, _SIZE),) * 2
    ground = camera.ground_from_pixel @ resizing(full[0] / size[0], full[1] / size[1])
    focus, calm = float(camera.from_world(swimmers[0].mean(axis=0))[2]), rng.random()
    nearness = plane(ground[2] * focus, size)
    x, y = (plane(row * focus / length, size) / np.maximum(nearness, 0.02) for row in ground[:2])

    tilt = np.zeros(size, np.float32)
    for weight, period in ((0.8, log_uniform(rng, 6, 14)), (0.85 - 0.45 * calm, log_uniform(rng, 2, 4))):
        angle, left, top = rng.uniform(0, 256, 3).tolist()
        cos, sin = 256 / period * math.cos(angle), 256 / period * math.sin(angle)
        places = cos * x - sin * y + left, sin * x + cos * y + top
        tilt += weight * cv2.remap(_waves(), *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    for vertices in swimmers:
        tilt += _rings(rng, vertices / length, x, y, tilt)
    tilt *= ramp(nearness, 0.15, 0.7)  # far ripples are smaller than pixels

    level = rng.uniform(95, 160) + (46 - 22 * calm) * tilt + 70 * (1 - nearness.clip(0, 1.5))
    level = cv2.resize(level.clip(0, 255).astype(np.uint8), full)
    water = cv2.LUT(cv2.cvtColor(level, cv2.COLOR_GRAY2RGB), _mirrored(rng))
    nearness = cv2.resize(nearness, full)
    if nearness[0, [0, -1]].min() < 0.1:
        land = ramp(nearness, 0.1, 0.06)
        water = cv2.blendLinear(water, cv2.resize(shore, full), 1 - land, land)
    return Water(focused(water, nearness, full[0] / 640 * log_uniform(rng, 1.5, 7)), cv2.resize(tilt, full), calm)


def _rings(rng: np.random.Generator, swimmer: np.ndarray, x: np.ndarray, y: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """The ripples at `x` and `y` that spread from the waterline of (V, 3) vertices. All are in body lengths."""
    level = abs(swimmer[:, 2])
    hull = 0.04 * np.unique(np.rint(swimmer[level < level.min() + 0.015, :2] / 0.04), axis=0)
    centre = hull.mean(axis=0)
    spread = (hull - centre).T @ (hull - centre) / len(hull) + 0.01 * np.eye(2)
    (a, b), (_, c) = (np.linalg.inv(spread) * np.sqrt(np.linalg.det(spread))).tolist()
    x, y = x - float(centre[0]), y - float(centre[1])
    away = np.sqrt(np.maximum(a * x * x + 2 * b * x * y + c * y * y, 0))
    return rng.uniform(0.5, 1.8) * np.sin(rng.uniform(40, 75) * np.sqrt(away) + tilt) / (1 + 8 * away * away * away)


def _mirrored(rng: np.random.Generator) -> np.ndarray:
    """(256, 1, 3) uint8 what the water shows as it leans away: its depths, then the bank, and then the sky."""
    deep, sky = pick(rng, _DEPTHS) * rng.uniform(0.7, 1.3), pick(rng, SKIES)
    bank = pick(rng, LEAVES + DRY_LEAVES + WOOD) * rng.uniform(0.5, 0.9) if rng.random() < 0.45 else (deep + sky) / 2
    stops = np.array([0.8 * deep, deep, 0.5 * (deep + bank), bank, 0.4 * bank + 0.55 * sky, 0.95 * sky])
    levels = np.arange(256)
    table = np.column_stack([np.interp(levels, (0, 50, 105, 150, 195, 255), channel) for channel in stops.T])
    # Trunks, gaps and clouds become the winding lines that make water look wet.
    bands = np.interp(levels, np.linspace(0, 255, 28), rng.normal(1, rng.uniform(0.01, 0.11), 28))
    return (table * bands[:, None]).clip(0, 255).astype(np.uint8)[:, None]


@dataclass(frozen=True, eq=False)
class Waterline:
    """What the water does to a frame's animals. It is used as `Foliage` is."""

    frame: Frame
    water: Water
    bare: np.ndarray
    """(H, W, 3) uint8: the picture before they were drawn."""
    opacity = None

    @cached_property
    def blocked(self) -> np.ndarray:
        """Over the frame's window."""
        return submerged(self.frame)

    def paint(self, image: np.ndarray) -> None:
        """Sink and reflect the animals in the (H, W, 3) uint8 `image`, in place."""
        frame, own = self.frame, self.frame.window.slices
        window, mirror, strength = self._reflection(image)
        nearness, free = animal_cover(*frame.samples)
        to_water, (height, width) = frame.camera.ground_from_pixel[2], free.shape
        surface = plane(to_water @ [[1, 0, frame.window.left], [0, 1, frame.window.top], [0, 0, 1]], (width, height))
        # The waterline is a pixel wide, and lies where the labels have it.
        sunk = (surface - nearness) / np.float32(abs(to_water[1]) + frame.pixel_size * nearness.max() ** 2) + 0.5
        sunk = sunk.clip(0, 1) * (free < 255)
        image[own] = cv2.blendLinear(image[own], self.bare[own], 1 - sunk, sunk)
        if strength.size:
            clear = np.ones(image.shape[:2], np.float32)
            clear[own] = 1 - (1 - free * np.float32(1 / 255)) * (1 - sunk)
            strength *= clear[window.slices]
            image[window.slices] = cv2.blendLinear(image[window.slices], mirror, 1 - strength, strength)

    def _reflection(self, image: np.ndarray) -> tuple[Window, np.ndarray, np.ndarray]:
        """Where it lies, its (h, w, 3) colours and its (h, w) strength. Each face has the colour that the picture
        has where the face itself is."""
        frame, camera, water = self.frame, self.frame.camera, self.water
        seen, faces = camera.from_world(frame.world * (1, 1, -1)), frame.faces[frame.world[frame.faces[:, 0], 2] > 0]
        pixels, sway = project(seen, camera.K), (0.035 - 0.027 * water.calm) * frame.model.length / frame.pixel_size
        window = Window.round(pixels[faces[:, 0]], 2 * sway).clipped(camera.width, camera.height)
        if not min(window.shape):
            return window, image[:0], np.zeros(0, np.float32)
        face = rasterise(np.column_stack([pixels - window[:2], 1 / seen[:, 2]]), faces, window.shape).face
        column, row = frame.pixels[faces].mean(axis=1).clip(0, camera.width - 1).round().astype(int).T
        colours = np.zeros((len(faces) + 1, 4), np.uint8)
        colours[:-1, :3], colours[:-1, 3] = 0.55 * image[row, column] + 0.16 * self.bare[-1].mean(axis=0), 255
        tilt, (rows, columns) = water.tilt[window.slices] * np.float32(sway), np.indices(window.shape, np.float32)
        mirror = cv2.blur(
            cv2.remap(colours.take(face, axis=0), columns + 0.5 * tilt, rows + tilt, cv2.INTER_LINEAR), (3, 3)
        )
        strength = mirror[..., 3] * np.float32((0.4 + 0.5 * water.calm) / 255) * (1 - 0.5 * abs(float(camera.R[2, 2])))
        return window, cv2.cvtColor(mirror, cv2.COLOR_mRGBA2RGBA)[..., :3].copy(), strength


@cache
def _waves() -> np.ndarray:
    return fractal(np.random.default_rng(0), (256, 256), 12, 4.5, 1.6)
