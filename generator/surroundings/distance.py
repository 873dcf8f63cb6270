"""What a long lens shows behind a small animal: thickets and sky, and everything far out of focus."""

import dataclasses
import math

import cv2
import numpy as np

from generator.backgrounds.backdrops.bank import fields
from generator.backgrounds.backdrops.noise import log_uniform, ramp
from generator.backgrounds.backdrops.palettes import DRY_GRASS, DRY_LEAVES, LAWN, LEAVES, WOOD, pick
from generator.backgrounds.backdrops.view import resizing
from generator.optics import soft
from generator.surroundings.painting import picture_of
from generator.surroundings.plants import Plant, sprays
from grevy.geometry.camera import Camera
from grevy.scene import Light

SKIES = ((112, 156, 214), (142, 180, 226), (84, 130, 200), (176, 200, 228), (204, 210, 218), (230, 232, 236))
LONG_LENS = 12
"""Image widths. Through a shorter one, whole trees and fences would stand beside a bird like toys."""

_WOODS = (LEAVES + LAWN, LEAVES + DRY_LEAVES, DRY_GRASS + WOOD, WOOD + LEAVES, WOOD[:4])
_SMALL = 80
"""Pixels across what has no detail."""
_LAYERS = ((160, 1.6, 6, 9, 0.7), (320, 1.15, 2, 4, 0.6))
"""Of branches: pixels across, depth over the subject's, relative blur, the most stems, and how often it is there."""


def resized(camera: Camera, size: int) -> Camera:
    """The same view in `size` × `size` pixels."""
    K = resizing(size / camera.width, size / camera.height) @ camera.K
    return dataclasses.replace(camera, K=K, width=size, height=size)


def from_afar(camera: Camera, target: np.ndarray, width: float) -> Camera:
    """The view of a `LONG_LENS` that spans `width` metres at the world point `target`, in the direction of `camera`,
    but never upwards."""
    azimuth, elevation = math.atan2(-camera.R[2, 1], -camera.R[2, 0]), max(-math.asin(camera.R[2, 2]), 0.01)
    return Camera.looking_at(target, azimuth, elevation, LONG_LENS * width, LONG_LENS * camera.width, camera.width)


def paint_sky(rng: np.random.Generator) -> np.ndarray:
    """A small picture of clear, cloudy or overcast sky."""
    noise, blue = _noise(rng, log_uniform(rng, 0.4, 1.6), 2), pick(rng, SKIES)
    paler = np.linspace(0, rng.uniform(0, 0.3), _SMALL)[:, None]
    cloud = np.maximum(ramp(noise[..., 3] + 0.3 * noise[..., 0] + rng.uniform(-3.5, 1), 0, 2.5), paler)[..., None]
    return cv2.convertScaleAbs(blue + cloud * ((226, 229, 234) * (1 + 0.03 * noise[..., 1:2]) - blue))


def paint_woods(rng: np.random.Generator) -> np.ndarray:
    """A small picture of distant trees, blurred to patches of colour, with discs of light where the sky shows."""
    noise, palette = _noise(rng, log_uniform(rng, 0.4, 2.5)), _WOODS[rng.integers(len(_WOODS))]
    first, second = (pick(rng, palette) * rng.uniform(0.55, 1.15) for _ in range(2))
    colour = first + ramp(noise[..., :1], -1, 1) * (second - first)
    linear = (colour / 255) ** 2.2 * np.exp(rng.uniform(0.1, 0.8) * noise[..., 3:])
    gaps = ramp(noise[..., 2:3] + 0.5 * noise[..., 1:2] - rng.uniform(0.5, 5), 0, 0.3)
    linear += gaps * (1.5 * (pick(rng, SKIES) / 255) ** 2.2 - linear)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(rng.integers(2, 7)) + 1,) * 2).astype(np.float32)
    return cv2.convertScaleAbs(cv2.filter2D(linear, -1, disc / disc.sum()).clip(0, 1) ** (1 / 2.2), alpha=255)


def with_branches(
    rng: np.random.Generator, image: np.ndarray, camera: Camera, light: Light, plant: Plant, focus: float
) -> np.ndarray:
    """`image`, of any size, behind up to two layers of the `plant`, the farther one the more blurred. They lie behind
    the depth `focus`."""
    blur = log_uniform(rng, 0.5, 2.2)
    for size, beyond, softness, stems, share in _LAYERS:
        if rng.random() > share:
            continue
        count, depth = rng.integers(stems // 2, stems + 1), beyond * focus
        width, angles = camera.width * depth / camera.K[0, 0], rng.uniform(0, 2 * np.pi, count)
        starts = np.column_stack([0.72 * width * np.cos(angles), 0.72 * width * np.sin(angles), np.full(count, depth)])
        reaches = (width * rng.uniform(-0.7, 0.7, (count, 3)) - starts * (1, 1, 0)) * rng.uniform(0.8, 1.7, (count, 1))
        radii = focus * camera.width / camera.K[0, 0] * 0.004 * 7 ** rng.random(count) ** 2
        branches = sprays(rng, plant, camera.to_world(starts), reaches @ camera.R, radii)
        size = max(min(size, camera.width), len(image))
        image = cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC)
        deviation = max(blur * softness * size / 640, 0.6)
        picture_of(branches, resized(camera, size), light, deviation, fine=deviation < 1.2).paint(image)
    return image


def focused(image: np.ndarray, nearness: np.ndarray, deviation: float) -> np.ndarray:
    """`image`, blurred by up to `deviation` pixels as its (H, W) `nearness` departs from the subject's, which is 1."""
    height, width = nearness.shape
    small = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    share = ramp(abs(nearness - 1), 0.02, 0.3 / max(deviation * 320 / width, 1))
    return cv2.blendLinear(image, cv2.resize(soft(small, deviation / 2), (width, height)), 1 - share, share)


def _noise(rng: np.random.Generator, step: float, stretch: float = 1) -> np.ndarray:
    """(SMALL, SMALL, 4) of the random fields, `step` texels to a pixel, and `stretch` times as many downwards."""
    place = np.column_stack([np.diag([step, step * stretch]), rng.uniform(0, 256, 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(fields(), place, (_SMALL, _SMALL), flags=flags, borderMode=cv2.BORDER_WRAP)
