"""Colourless cut-outs, and the kernel that tints them and stamps them on a canvas.

A picture is (H, W, 4) uint8: how much of a first tint, how much of a second, nothing, and opacity. The amounts are
premultiplied by opacity. A canvas is (H, W, 4) uint8 too: sRGB and a spare byte.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from grevy.kernels import kernel

STEPS_PER_OCTAVE = 3
LEVELS = 19
"""Each sprite is kept at this many sizes, so that stamping it seldom needs resampling."""

LEFT, TOP, WIDTH, HEIGHT, START, COLUMNS, ROWS, FIRST, SECOND, VEIL = range(10)
"""The columns of a table of stamps: where on the canvas, where in the atlas, and three packed colours."""


class Sprite(NamedTuple):
    picture: np.ndarray
    resolution: float
    """Pixels per metre."""
    sunk: float = 0
    """The share of its height that lies below the point where it stands."""


class Atlas(NamedTuple):
    pixels: np.ndarray
    """(P,) uint32: all pictures at all sizes, end to end."""
    levels: np.ndarray
    """(sprites, LEVELS, 3): START, COLUMNS and ROWS."""
    metres: np.ndarray
    """(sprites, 2): width and height."""
    sunk: np.ndarray
    kinds: Mapping[str, range]


def picture(first: np.ndarray, second: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """A picture from three (H, W) float32 maps. The two amounts are not premultiplied, and are cut to a sum of 1."""
    first, second, alpha = np.maximum(first, 0), np.maximum(second, 0), 255 * np.clip(opacity, 0, 1)
    gain = alpha / np.maximum(first + second, 1)
    planes = [plane.astype(np.uint8) for plane in (first * gain, second * gain, alpha)]
    return cv2.merge([planes[0], planes[1], np.zeros_like(planes[0]), planes[2]])


def pack_atlas(kinds: Mapping[str, Sequence[Sprite]]) -> Atlas:
    sprites: list[Sprite] = []
    ranges = {}
    for kind, variants in kinds.items():
        ranges[kind] = range(len(sprites), len(sprites) + len(variants))
        sprites += variants
    pixels = np.array([sprite.picture.shape[1::-1] for sprite in sprites])
    sizes = np.ceil(pixels[:, None] * 2 ** (-np.arange(LEVELS)[:, None] / STEPS_PER_OCTAVE)).astype(np.int64)
    widths = sizes[..., 0]
    sizes[..., 0] = np.where(widths > 20, (widths + 4) // 8 * 8, widths)  # whole vectors for `stamp`
    areas = sizes.prod(-1)
    starts = areas.cumsum().reshape(areas.shape) - areas
    store = np.empty((areas.sum(), 4), np.uint8)
    for sprite, offsets, shapes in zip(sprites, starts.tolist(), sizes.tolist(), strict=True):
        ladder: list[np.ndarray] = []
        for level, (start, (width, height)) in enumerate(zip(offsets, shapes, strict=True)):
            # Linear interpolation that halves a picture averages all its pixels, at a fraction of INTER_AREA's cost.
            source = sprite.picture if level < STEPS_PER_OCTAVE else ladder[level - STEPS_PER_OCTAVE]
            ladder.append(cv2.resize(source, (width, height)))
            store[start : start + width * height] = ladder[-1].reshape(-1, 4)
    metres = pixels / np.array([sprite.resolution for sprite in sprites])[:, None]
    sunk = np.array([sprite.sunk for sprite in sprites])
    return Atlas(words(store), np.dstack([starts, sizes]), metres, sunk, ranges)


def words(array: np.ndarray) -> np.ndarray:
    """A view of (..., 4) uint8 as (...) uint32."""
    return array.view(np.uint32)[..., 0]


def pack_colours(first: np.ndarray, second: np.ndarray, haze: np.ndarray, share: np.ndarray) -> np.ndarray:
    """(N, 3) FIRST, SECOND and VEIL of stamps with (N, 3) tints from 0 to 255, seen through a (N,) share of `haze`."""
    colours = np.zeros((len(share), 3, 4), np.uint8)
    clear = 1 - share[:, None]
    for index, tint in enumerate((first, second)):
        brightest = np.maximum(np.maximum(tint[:, 0], tint[:, 1]), tint[:, 2])[:, None]
        colours[:, index, :3] = tint * (clear * 250 / np.maximum(brightest, 250))  # clipping would turn straw blue
    colours[:, 2, :3] = np.minimum(haze, 250) * share[:, None]
    return words(colours)


def place(atlas: Atlas, sprite: np.ndarray, foot: np.ndarray, scale: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """The (N, 10) stamps, not yet coloured, of sprites that stand at (N, 2) pixels.

    `scale` is in pixels per metre. Widths are rounded to a size that the atlas holds, unless they exceed them all;
    heights are exact, and multiplied by `stretch`.
    """
    width, height = atlas.metres[sprite].T * scale
    level = np.rint(STEPS_PER_OCTAVE * np.log2(atlas.levels[sprite, 0, 1] / width)).astype(np.int64)
    stamps = np.zeros((len(sprite), VEIL + 1), np.int64)
    stamps[:, START : ROWS + 1] = atlas.levels[sprite, np.clip(level, 0, LEVELS - 1)]
    stamps[:, WIDTH] = np.where((level < 0) | (level >= LEVELS), np.ceil(width), stamps[:, COLUMNS])
    stamps[:, HEIGHT] = np.ceil(height * stretch)
    stamps[:, LEFT] = np.rint(foot[:, 0] - stamps[:, WIDTH] / 2)
    stamps[:, TOP] = np.rint(foot[:, 1] - stamps[:, HEIGHT] * (1 - atlas.sunk[sprite]))
    return stamps


@kernel(error_model="numpy")
def stamp(canvas: np.ndarray, pixels: np.ndarray, stamps: np.ndarray) -> None:
    """Paint `stamps` in order on the (H, W) words of a canvas, with the nearest of the words `pixels`."""
    # Numba widens `*` to 64 bits and checks signed indices for wrapping. Either would halve the vectorised speed.
    u32, u64, times = np.uint32, np.uint64, np.multiply
    pair, byte = u32(0x00FF00FF), u32(0xFF)
    line = np.empty(canvas.shape[1], np.uint32)
    for s in stamps:
        left, right = max(s[LEFT], 0), min(s[LEFT] + s[WIDTH], canvas.shape[1])
        if left >= right:
            continue
        # Red and blue are mixed at once, in the two halves of a word.
        first_rb, second_rb, veil_rb = u32(s[FIRST] & pair), u32(s[SECOND] & pair), u32(s[VEIL] & pair)
        first_g, second_g, veil_g = u32(s[FIRST] >> 8 & byte), u32(s[SECOND] >> 8 & byte), u32(s[VEIL] >> 8 & byte)
        step, rise, count = (s[COLUMNS] << 16) // s[WIDTH], s[ROWS] / s[HEIGHT], u64(right - left)
        column = (left - s[LEFT]) * step + step // 2
        resampled = s[COLUMNS] != s[WIDTH]
        source = line if resampled else pixels
        for y in range(max(s[TOP], 0), min(s[TOP] + s[HEIGHT], canvas.shape[0])):
            start = s[START] + int((y - s[TOP] + 0.5) * rise) * s[COLUMNS]
            if resampled:
                for i in range(right - left):
                    line[u64(i)] = pixels[u64(start + (column + i * step >> 16))]
            offset = u64(0 if resampled else start + (column >> 16))
            for x in range(count):
                word, under = source[offset + x], canvas[u64(y), u64(left) + x]
                alpha = u32(word >> 24)
                first = min(u32(word & byte), alpha)  # rounding can leave more tint than opacity, which would overflow
                second = min(u32(word >> 8 & byte), u32(alpha - first))
                clear = u32(256 - alpha)
                rb = times(u32(under & pair), clear) + times(alpha, veil_rb) + 0x800080
                g = times(u32(under >> 8 & byte), clear) + times(alpha, veil_g) + 0x80
                rb = u32(rb + times(first, first_rb) + times(second, second_rb))
                g = u32(g + times(first, first_g) + times(second, second_g))
                canvas[u64(y), u64(left) + x] = u32(rb >> 8 & pair) | u32(g & 0xFF00)
