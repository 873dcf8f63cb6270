"""Sprites of what covers the ground: blades of grass, crumbs of earth, pebbles and straw."""

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import fractal, ramp
from generator.backgrounds.backdrops.sprites import Sprite, picture

RESOLUTION = 256
_SHIFT = 4
"""Bits of the fixed-point coordinates that OpenCV draws with."""


def grass(
    rng: np.random.Generator, width: float, height: float, tufts: int, blades: int, splay: float, seeds: float = 0
) -> Sprite:
    """A patch of tufts, sized in metres. Live blades take the first tint; dead ones and seed heads the second.

    Blades lean by about `splay` radians, and the share `seeds` of them are stalks with a head.
    """
    resolution = 2 * RESOLUTION  # blades are thinner than a pixel
    columns, tall = round(width * resolution), height * resolution
    deep = 0.25 * tall + 40
    image = np.zeros((round(tall + deep), columns, 4), np.uint8)
    margin = min(0.7 * splay * tall + 4, 0.4 * columns)
    along = np.sort(rng.random(tufts))
    across = rng.uniform(-1, 1, tufts) * np.sqrt(1 - 3 * (along - 0.5) ** 2)  # a rounded patch
    roots = np.column_stack([columns / 2 + (columns / 2 - margin) * across, tall + (deep - 6) * along])
    tuft = np.sort(rng.integers(tufts, size=blades))
    vigour, glow = rng.uniform(0.35, 1, tufts)[tuft], rng.uniform(0.8, 1, tufts)[tuft]
    stalk = rng.random(blades) < seeds
    length = (
        tall * vigour * np.where(stalk, rng.uniform(0.8, 1, blades), rng.uniform(0.25, 0.8 if seeds else 1, blades))
    )
    lean = rng.normal(0, splay, blades) * np.where(stalk, 0.4, 1) + rng.normal(0, splay / 3, tufts)[tuft]
    angle = lean[:, None] * np.linspace(0.5, 1.6, 4) + rng.normal(0, 0.5 * splay, (blades, 1)) * np.linspace(0, 1.5, 4)
    steps = np.stack([np.sin(angle), -np.cos(angle)], -1) * length[:, None, None] / 4
    start = roots[tuft] + rng.normal(0, 1, (blades, 2)) * (2 + 0.06 * tall, 1 + 0.03 * tall)
    paths = _fixed(np.concatenate([start[:, None], steps], 1).cumsum(1))
    hollows = 0.91 + 0.09 * np.sin(start[:, 0] * rng.uniform(0.015, 0.05) + rng.uniform(0, 7))
    dead = np.where(stalk | (rng.random(blades) < 0.18), rng.uniform(0.5, 1, blades), rng.uniform(0, 0.2, blades))
    shade = 255 * glow * hollows * (1 - 0.42 * rng.random(blades) ** 2)
    for path, first, second, head in zip(paths, shade * (1 - dead), shade * dead, stalk, strict=True):
        _stroke(image, path[:2], 0.6 * first, 0.6 * second)  # little light gets down to the roots
        _stroke(image, path[1:3], 0.86 * first, 0.86 * second)
        _stroke(image, path[2:], first, second)
        if head:
            _stroke(image, np.stack([(path[3] + path[4]) // 2, path[4]]) + 12, first, second)
    return Sprite(cv2.resize(image, None, fx=0.5, fy=0.5), RESOLUTION, 0.5 * deep / len(image))


def earth(rng: np.random.Generator, grain: float, trodden: float, pebbles: int, pebble_size: float) -> Sprite:
    """The relief of a patch of bare ground, seen at a slant: lit faces in the first tint, shadows in the second.

    `grain` is the size of its lumps and `pebble_size` that of its median pebble, in metres.
    `trodden` is the depth of hoof prints.
    """
    rows, columns = shape = (96, 256)
    relief = fractal(rng, shape, grain * RESOLUTION, 1.45, 2.2)
    relief *= 0.45 + ramp(fractal(rng, shape, 12, 2, 5), -1, 1.5)
    slope = np.roll(relief, -1, 0) - np.roll(relief, 1, 0)
    prints = ramp(fractal(rng, shape, 9, 2.6, 3), 0.7, 1.7)  # hoof prints and scrapes, dark along their far side
    slope = (
        0.8 * slope / slope.std()
        + 0.45 * fractal(rng, shape, 10, 1.4, 4)
        + trodden * (np.roll(prints, 3, 0) - 1.3 * prints)
    )
    y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    inside = ramp(np.maximum(abs(x), abs(y)), 1, 0.7).astype(np.float32)
    lit = (slope > 0).astype(np.float32)
    image = picture(lit, 1 - lit, inside * np.where(slope > 0, 0.4 * slope, 0.12 * slope**2 - 0.12 * slope))
    _pebbles(rng, image, rng.uniform(0.08, 0.92, (pebbles, 2)), pebble_size)
    return Sprite(image, RESOLUTION, 0.5)


def heap(rng: np.random.Generator, lumps: int, size: float, spread: float) -> Sprite:
    """Stones or droppings, about `size` metres each, tinted like `earth`."""
    image = np.zeros((48, 128, 4), np.uint8)
    _pebbles(rng, image, np.clip(rng.normal(0.5, spread, (lumps, 2)), 0.2, 0.8), size)
    image[..., 0] = image[..., 0] * np.clip(0.85 + 0.12 * fractal(rng, (48, 128), 3), 0, 1)
    return Sprite(image, RESOLUTION, 0.5)


def _pebbles(rng: np.random.Generator, image: np.ndarray, places: np.ndarray, size: float) -> None:
    """Paint pebbles at (N, 2) shares of the picture's width and height."""
    centres = places[np.argsort(places[:, 1], kind="stable")] * image.shape[1::-1]
    radii = np.minimum(size * RESOLUTION / 2 * rng.lognormal(0, 0.5, len(places)), 7)
    turns = np.linspace(0, 2 * np.pi, 6, endpoint=False) + rng.normal(0, 0.4, (len(places), 6))
    outlines = np.stack([1.3 * np.cos(turns), 0.8 * np.sin(turns)], -1) * radii[:, None, None]
    layers = [_fixed(centres[:, None] + part * outlines + np.outer(radii, shift)[:, None]) for part, shift in _PEBBLE]
    for shadow, body, top, light in zip(*layers, rng.uniform(110, 255, len(places)), strict=True):
        for outline, first in (shadow, 0), (body, 0.55 * light), (top, light):
            cv2.fillConvexPoly(image, outline, (first, 255 - first, 0, 255), cv2.LINE_AA, _SHIFT)


_PEBBLE = ((1.0, (0.3, 0.4)), (0.9, (0, 0)), (0.6, (-0.2, -0.25)))
"""The size and offset, in radii, of a pebble's shadow, body and lit top."""


def straw(rng: np.random.Generator, stalks: int) -> Sprite:
    """Stalks that lie on the ground, in the first tint, over their shadows in the second."""
    image = np.zeros((56, 192, 4), np.uint8)
    centres = np.clip(rng.normal(0.5, 0.17, (stalks, 1, 2)), 0.12, 0.88) * image.shape[1::-1]
    halves = rng.normal(0, 1, (stalks, 1, 2)) * (8, 2)
    paths = _fixed(centres + halves * np.array([[-1], [0], [1]]) + rng.normal(0, 0.6, (stalks, 3, 2)))
    for path, light in zip(paths, rng.uniform(150, 255, stalks), strict=True):
        _stroke(image, path + np.int32(12), 60, 195)
        _stroke(image, path, light, 255 - light)
    return Sprite(image, RESOLUTION, 0.5)


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.rint(points * 2**_SHIFT).astype(np.int32)


def _stroke(image: np.ndarray, path: np.ndarray, first: float, second: float) -> None:
    cv2.polylines(image, [path], False, (first, second, 0, 255), 1, cv2.LINE_AA, _SHIFT)
