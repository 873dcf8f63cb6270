"""Sprites of rocks and dead wood, as reliefs lit from the upper left. The second tint is for stains and lichen."""

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import fractal, ramp
from generator.backgrounds.backdrops.sprites import Sprite, picture

RESOLUTION = 200


def lit(relief: np.ndarray) -> np.ndarray:
    """The sRGB brightness of a float32 surface that comes (H, W) pixels towards the viewer. Hollows are darker."""
    down, across = np.gradient(relief)
    length = np.sqrt(1 + down**2 + across**2)
    sun = np.maximum((0.5 * across + 0.72 * down + 0.48) / length, 0)
    hollow = np.clip(1 + 0.15 * (relief - cv2.blur(relief, (15, 15))), 0.2, 1)
    return np.sqrt((0.75 * sun + 0.24 + 0.1 * down / length) * hollow)


def rock(rng: np.random.Generator) -> Sprite:
    """A boulder about a metre across: a dome with faces chipped off it."""
    shape = (int(rng.choice([104, 128, 168])), 256)
    y, x = _grid(shape)
    y = 0.66 * y - 0.34
    rough, cracks = fractal(rng, shape, 40, 1.7), fractal(rng, shape, 70, 2.3, 2)
    relief = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    edge = 0.95 - np.hypot(x, y)
    for turn, tilt, distance in rng.uniform((0, 0.25, 0.66), (2 * np.pi, 1.5, 0.92), (22, 3)).tolist():
        towards = float(np.cos(turn)) * x + float(np.sin(turn)) * y
        relief = np.minimum(relief, (distance - float(np.sin(tilt)) * towards) / float(np.cos(tilt)))
        edge = np.minimum(edge, distance / float(np.sin(tilt)) - towards)
    base = 0.26 - 0.15 * x**2 - y + 0.015 * rough
    shade = lit(100 * np.maximum(relief, 0) + 1.1 * rough + 4 * ramp(abs(cracks), 0, 0.5)) * (
        0.4 + 0.6 * ramp(base, 0, 0.22)
    )
    return _weathered(rng, shade, 1, ramp(np.minimum(edge + 0.015 * rough, base), 0, 0.015), 0.12)


def log(rng: np.random.Generator) -> Sprite:
    """A fallen trunk, 3 m long, with one end nearer than the other."""
    relief, opacity = _timber(rng, (150, 600), rng.choice([-1, 1]) * rng.uniform(0.2, 0.75))
    return _weathered(rng, lit(relief), 8, opacity, 0.4)


def trunk(rng: np.random.Generator) -> Sprite:
    """A dead tree that still stands, 4 m tall."""
    relief, opacity = _timber(rng, (110, 800), rng.uniform(-0.3, 0.3))
    return _weathered(rng, lit(np.ascontiguousarray(relief.T)), 1 / 8, opacity.T, 0.03)


def _timber(rng: np.random.Generator, shape: tuple[int, int], slant: float) -> tuple[np.ndarray, np.ndarray]:
    """The relief and opacity of a crooked, furrowed cylinder that lies along the rows, with splintered ends."""
    y, x = _grid(shape)
    bend, girth = fractal(rng, shape, 150, 2)[[0, shape[0] // 2]]
    across = (y * shape[0] / 96 - float(slant) * x - 0.09 * bend) / (0.6 + 0.12 * x + 0.04 * girth)
    bark = fractal(rng, shape, 5, 1.5, 7)
    relief = 28 * np.sqrt(np.maximum(1 - across**2, 0)) + 1.3 * abs(bark)
    ends = 0.96 - abs(x) + 0.008 * bark - 0.02 * across**2
    return relief, ramp(1 - abs(across) + 0.03 * bark, 0, 0.05) * ramp(ends, 0, 0.005)


def _weathered(rng: np.random.Generator, shade: np.ndarray, grain: float, opacity: np.ndarray, sunk: float) -> Sprite:
    stains = fractal(rng, (shade.shape[0], shade.shape[1]), 25, 1.1, grain)
    stained = ramp(stains, -0.8, 1.8)
    image = cv2.copyMakeBorder(
        picture(shade * (1 - stained), shade * stained, opacity), 0, 8, 0, 0, cv2.BORDER_CONSTANT
    )
    # The ground is dark where they meet: black, and partly opaque, under the lowest part of the outline.
    rows = max(40, round(2 * sunk * len(shade)))
    foot = image[-rows:, :, 3]
    contact = cv2.blur(image[-rows - 6 : -6, :, 3], (31, 7)) * np.minimum(np.arange(rows) / 50, 0.8)[:, None]
    foot[:] = foot + contact * (1 - foot / 255)
    return Sprite(image, RESOLUTION, (sunk * len(shade) + 8) / len(image))


def _grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """(H, 1) and (W,) coordinates from -1 to 1."""
    return np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None], np.linspace(-1, 1, shape[1], dtype=np.float32)
