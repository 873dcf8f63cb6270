"""Standing a wall or fence on the ground behind the animal."""

import math

import cv2
import numpy as np

from generator.backgrounds.backdrops.bank import barrier_pyramid, fields
from generator.backgrounds.backdrops.barriers import RESOLUTION
from generator.backgrounds.backdrops.landscape import Barrier, Landscape
from generator.backgrounds.backdrops.sprites import pack_colours, stamp, words
from generator.backgrounds.backdrops.terrain import dapples, haziness
from generator.backgrounds.backdrops.view import CLEARING, View, resizing


def safe_skew(view: View, barrier: Barrier, skew: float) -> float:
    """As much of `skew` as keeps the barrier behind the clearing from one side of the picture to the other."""
    reach = abs(view.position[0]) + 1.2 * view.half_width * (view.focus + barrier.behind)
    limit = min((barrier.behind - CLEARING) / reach, 0.3 / view.half_width)
    return min(max(skew, -limit), limit)


def barrier_depth(view: View, barrier: Barrier) -> float:
    """Of its foot, straight behind the animal."""
    return view.focus + barrier.behind * max(float(view.camera.R[2, 1]), 0)


def barrier_shadow(view: View, barrier: Barrier, skew: float, cast: np.ndarray) -> np.ndarray:
    """(8, 2) outline on the ground, when each metre of height casts the (2,) shadow `cast`."""
    x = view.position[0] + np.linspace(-2, 2, 4) * view.half_width * (view.focus + barrier.behind)
    foot = np.column_stack([x, barrier.behind + skew * x])
    towards = min(2 * barrier.size * cast[1], 0) - 0.3
    return np.concatenate([foot, foot[::-1]]) + np.repeat([(0, 1), (0, towards)], 4, 0)


def paint_barrier(
    canvas: np.ndarray, view: View, landscape: Landscape, barrier: Barrier, rng: np.random.Generator
) -> None:
    """Paint it on the half-size canvas, in true perspective."""
    depth = barrier_depth(view, barrier)
    pyramid = barrier_pyramid(barrier.kind)
    level = min(max(int(math.log2(RESOLUTION / barrier.size * depth / view.focal) + 1.5), 0), len(pyramid) - 1)
    tile, texel = pyramid[level], barrier.size / RESOLUTION * 2**level
    along = np.array([1, landscape.skew, 0]) / math.hypot(1, landscape.skew)
    reach = (abs(view.position[0]) + 1.6 * view.half_width * depth) / along[0]
    first, count = rng.integers(tile.shape[1]), min(int(2 * reach / texel) + 2, 8000)
    corner = np.array([0, barrier.behind, (len(tile) - 1) * texel]) - along * count * texel / 2
    plane = np.column_stack([along * texel, (0, 0, -texel), corner])
    ends = view.locate(np.array([[0, 0, 1], [count, 0, 1], [0, len(tile), 1], [count, len(tile), 1]]) @ plane.T)[0]
    top, bottom = np.clip([ends[:, 1].min() / 2, ends[:, 1].max() / 2 + 2], 0, len(canvas)).astype(int).tolist()
    if top == bottom:
        return
    camera, size = view.camera, (canvas.shape[1], bottom - top)
    to_pixels = resizing(0.5, 0.5) @ camera.K @ (camera.R @ plane + np.outer(camera.t, (0, 0, 1)))
    to_pixels[1] -= top * to_pixels[2]
    texture = words(tile).take(np.arange(first, first + count) % tile.shape[1], 1)[..., None].view(np.uint8)
    picture = cv2.warpPerspective(texture, to_pixels, size)
    if landscape.shade > -2:
        picture = _dappled(picture, view.focal / depth / 2, landscape.shade, rng)
    # It faces the camera, so it is sunlit when the sun is on the camera's side.
    tints = np.interp(view.sun[:2] @ (along[1], -along[0]), (-0.1, 0.4), (0.85, 1.15)) * np.array(barrier.tints)
    colours = pack_colours(tints[:1], tints[1:], landscape.sky.haze, haziness(landscape.sky, np.array([depth])))
    stamp(words(canvas), words(picture).ravel(), np.array([[0, top, *size, 0, *size, *colours[0]]], np.int64))


def _dappled(picture: np.ndarray, scale: float, amount: float, rng: np.random.Generator) -> np.ndarray:
    """An upright picture of `scale` pixels a metre, in the shade of trees."""
    size = picture.shape[1::-1]
    rows, columns = (
        min(max(round(side / scale * density), 2), 128) for side, density in zip(size[::-1], (12, 20), strict=True)
    )
    y, x = rng.integers(128, size=2)
    light = (255 - 95 * dapples(fields()[y : y + rows, x : x + columns], amount + 0.3)).astype(np.uint8)
    return cv2.multiply(picture, cv2.resize(cv2.cvtColor(light, cv2.COLOR_GRAY2RGBA), size), scale=1 / 255)
