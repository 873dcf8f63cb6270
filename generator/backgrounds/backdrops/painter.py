"""Painting a landscape from far to near."""

import math
from itertools import pairwise

import cv2
import numpy as np

from generator.backgrounds.backdrops.bank import atlas, barrier_pyramid, fields
from generator.backgrounds.backdrops.barriers import RESOLUTION
from generator.backgrounds.backdrops.habitats import RECIPES
from generator.backgrounds.backdrops.landscape import Barrier, Landscape
from generator.backgrounds.backdrops.scatter import Pieces, joined, plant_stands, shaded, strew_cover
from generator.backgrounds.backdrops.sprites import FIRST, pack_colours, place, stamp, words
from generator.backgrounds.backdrops.terrain import CELL, dapples, haziness, survey, underlay
from generator.backgrounds.backdrops.view import CLEARING, View, resizing
from grevy.geometry.camera import Camera

CANVAS_SIZES = (256, 1024)
"""Smaller and larger backdrops are painted at these sizes and resized: the sprites hold no more detail."""

_SHARP_UNTIL = (1.1, 1.4)
"""Between these multiples of the animal's depth, things pass from the sharp layer to the soft one."""

_DEFOCUS = (0.78, 0.52)
"""The soft layer is blurred further where the blur reaches these shares of that at infinity."""


def paint_backdrop(habitat: str, camera: Camera, rng: np.random.Generator, sun: np.ndarray) -> np.ndarray:
    """A new (height, width, 3) uint8 sRGB picture of `habitat`, round an animal at the world's origin."""
    size = camera.width, camera.height
    zoom = min(max(*size, CANVAS_SIZES[0]), CANVAS_SIZES[1]) / max(size)
    view = View.of(camera, sun, *(CELL[0] * math.ceil(side * zoom / CELL[0]) for side in size))
    image = cv2.cvtColor(paint(view, RECIPES[habitat](rng), rng), cv2.COLOR_RGBA2RGB)
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC)


def paint(view: View, landscape: Landscape, rng: np.random.Generator) -> np.ndarray:
    """The canvas of `landscape`: a soft layer of distant things, painted at half size, and a sharp one over it."""
    barrier = landscape.barrier
    if barrier:  # a skewed barrier must stay out of the clearing from one side of the picture to the other
        reach = abs(view.position[0]) + 1.2 * view.half_width * (view.focus + barrier.behind)
        limit = min((barrier.behind - CLEARING) / reach, 0.3 / view.half_width)
        landscape = landscape._replace(skew=min(max(landscape.skew, -limit), limit))
    standing = plant_stands(view, landscape, rng)
    terrain = survey(view, landscape, _shadows(view, landscape, standing), rng)
    pieces = joined([shaded(view, standing, terrain), strew_cover(view, landscape, terrain, rng)])
    cover = np.arange(len(pieces.sprite)) >= len(standing.sprite)
    foot, depth = view.locate(pieces.spot)
    scale = pieces.size * view.focal / depth
    colours = pack_colours(pieces.first, pieces.second, landscape.sky.haze, haziness(landscape.sky, depth))

    # Cover changes layer at random depths, which hides the change. Nothing sharp may lie behind a soft bush.
    soft = depth > view.focus * np.where(cover, rng.uniform(*_SHARP_UNTIL, len(depth)), _SHARP_UNTIL[1])
    shown, barrier_depth = np.ones(len(depth), bool), 0.0
    if barrier:
        barrier_depth = float(view.locate(np.array([[0, barrier.behind, 0.0]]))[1][0])
        line = pieces.spot * (1, 0, 0)
        line[:, 1] = barrier.behind + landscape.skew * line[:, 0]
        beyond = pieces.spot[:, 1] > line[:, 1]
        top = foot[:, 1] - atlas().metres[pieces.sprite, 1] * scale * pieces.stretch / 2
        soft |= beyond | (pieces.flat & (top < view.locate(line)[0][:, 1]))  # or relief would climb the wall
        depth = np.where(beyond, np.maximum(depth, barrier_depth * 1.001), np.minimum(depth, barrier_depth))
        shown = ~(beyond & cover & barrier.solid)
    zoom = np.where(soft, 0.5, 1)
    stamps = place(atlas(), pieces.sprite, foot * zoom[:, None], scale * zoom, pieces.stretch)
    stamps[:, FIRST:] = colours
    nearness = np.where(pieces.flat, -1e9, -depth)
    order = np.argsort(nearness, kind="stable")
    far, near = order[(shown & soft)[order]], order[(shown & ~soft)[order]]

    width, height = view.camera.width, view.camera.height
    canvas = cv2.resize(underlay(view, landscape, terrain, rng), (width // 2, height // 2))
    done = 0
    for at, blur in sorted([*_defocus_steps(view, landscape), (barrier_depth, 0)], reverse=True):
        upto = int(np.searchsorted(nearness[far], -at))
        stamp(words(canvas), atlas().pixels, stamps[far[done:upto]])
        done = upto
        if blur:
            _blur(canvas[: int(max(view.row(1 / at, width / 2) / 2, 0))], blur / 2)
        elif barrier:
            _paint_barrier(canvas, view, landscape, barrier, at, rng)
    stamp(words(canvas), atlas().pixels, stamps[far[done:]])
    canvas = cv2.resize(canvas, (width, height))
    stamp(words(canvas), atlas().pixels, stamps[near])
    return cv2.flip(canvas, 1, canvas) if view.mirrored else canvas


def _defocus_steps(view: View, landscape: Landscape) -> list[tuple[float, float]]:
    """Depths, and the deviation in pixels by which to blur all that lies beyond each. The blurs add up."""
    widest = landscape.aperture * view.focal / view.focus / 4  # a disc's deviation is a quarter of its diameter
    middles = [(a + b) / 2 for a, b in pairwise((1, *_DEFOCUS, 1 - 1 / _SHARP_UNTIL[1]))]
    return [
        (view.focus / (1 - share), widest * math.sqrt(farther**2 - nearer**2))
        for share, (farther, nearer) in zip(_DEFOCUS, pairwise(middles), strict=True)
    ]


def _blur(canvas: np.ndarray, deviation: float) -> None:
    if len(canvas) > 1 and deviation > 0.35:
        taps = 2 * round(1.6 * deviation) + 1
        canvas[:] = cv2.GaussianBlur(canvas, (taps, taps), deviation)


def _shadows(view: View, landscape: Landscape, standing: Pieces) -> np.ndarray:
    """(N, 8, 2) pixel outlines of the largest shadows on the ground. They stop at the clearing, which is sunlit."""
    cast = -view.sun[:2] / max(view.sun[2], 0.4)
    width, height = (atlas().metres[standing.sprite] * standing.size[:, None]).T
    largest = np.argsort(-width / (standing.spot[:, 1] + view.focus) ** 2, kind="stable")[:30]
    turns = np.arange(8) * np.pi / 4
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    lean = np.where(circle @ cast > 0, 0.7, 0.1)[:, None] * cast
    outlines = standing.spot[largest, None, :2] + 0.42 * width[largest, None, None] * circle
    outlines += height[largest, None, None] * lean
    if (barrier := landscape.barrier) and barrier.solid:
        x = view.position[0] + np.linspace(-2, 2, 4) * view.half_width * (view.focus + barrier.behind)
        foot = np.column_stack([x, barrier.behind + landscape.skew * x])
        towards = min(2 * barrier.size * cast[1], 0) - 0.3
        strip = np.concatenate([foot, foot[::-1]]) + np.repeat([(0, 1), (0, towards)], 4, 0)
        outlines = np.concatenate([outlines, strip[None]])
    outlines[..., 1] = np.maximum(outlines[..., 1], CLEARING)
    return view.locate(np.concatenate([outlines, 0 * outlines[..., :1]], -1))[0]


def _paint_barrier(
    canvas: np.ndarray, view: View, landscape: Landscape, barrier: Barrier, depth: float, rng: np.random.Generator
) -> None:
    """Paint it on the half-size canvas, in true perspective."""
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
