"""Painting a landscape from far to near."""

import math
from itertools import pairwise

import cv2
import numpy as np

from generator.backgrounds.backdrops.bank import atlas
from generator.backgrounds.backdrops.enclosure import barrier_depth, barrier_shadow, paint_barrier, safe_skew
from generator.backgrounds.backdrops.habitats import RECIPES
from generator.backgrounds.backdrops.landscape import Landscape
from generator.backgrounds.backdrops.scatter import Pieces, joined, plant_stands, shaded, strew_cover
from generator.backgrounds.backdrops.sprites import FIRST, pack_colours, place, stamp, words
from generator.backgrounds.backdrops.terrain import CELL, haziness, survey, underlay
from generator.backgrounds.backdrops.view import CLEARING, View
from grevy.geometry.camera import Camera

CANVAS_SIZES = (256, 1024)
"""Smaller and larger backdrops are painted at these sizes and resized: the sprites hold no more detail."""

_SHARP_UNTIL = (1.1, 1.4)
"""Between these multiples of the animal's depth, things pass from the sharp layer to the soft one."""

_DEFOCUS = (0.78, 0.52)
"""The soft layer is blurred further where the blur reaches these shares of that at infinity."""

_LENS = 0.55
"""Pixels of blur over everything. Sprites are crisper than any lens, and that would cost 30 kB of JPEG a sample."""


def paint_backdrop(habitat: str, camera: Camera, rng: np.random.Generator, sun: np.ndarray) -> np.ndarray:
    """A new (height, width, 3) uint8 sRGB picture of `habitat`, round an animal at the world's origin."""
    size = camera.width, camera.height
    zoom = min(max(*size, CANVAS_SIZES[0]), CANVAS_SIZES[1]) / max(size)
    view = View.of(camera, sun, *(CELL[0] * math.ceil(side * zoom / CELL[0]) for side in size))
    image = cv2.cvtColor(paint(view, RECIPES[habitat](rng), rng), cv2.COLOR_RGBA2RGB)
    image = cv2.GaussianBlur(image, (3, 3), _LENS)
    if image.shape[1::-1] == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom > 1 else cv2.INTER_CUBIC)


def paint(view: View, landscape: Landscape, rng: np.random.Generator) -> np.ndarray:
    """The canvas of `landscape`: a soft layer of distant things, painted at half size, and a sharp one over it."""
    barrier = landscape.barrier
    if barrier:
        landscape = landscape._replace(skew=safe_skew(view, barrier, landscape.skew))
    standing = plant_stands(view, landscape, rng)
    terrain = survey(view, landscape, _shadows(view, landscape, standing), rng)
    soft, depth, sharp = _layers(
        view, landscape, shaded(view, standing, terrain), strew_cover(view, landscape, terrain, rng), rng
    )

    width, height = view.camera.width, view.camera.height
    canvas = cv2.resize(underlay(view, landscape, terrain, rng), (width // 2, height // 2))
    done = 0
    pauses = [*_defocus_steps(view, landscape), (barrier_depth(view, barrier) if barrier else 0, 0)]
    for at, blur in sorted(pauses, reverse=True):
        upto = np.count_nonzero(depth > at)
        stamp(words(canvas), atlas().pixels, soft[done:upto])
        done = upto
        if blur:
            _blur(canvas[: int(max(view.row(1 / at, width / 2) / 2, 0))], blur / 2)
        elif barrier:
            paint_barrier(canvas, view, landscape, barrier, rng)
    stamp(words(canvas), atlas().pixels, soft[done:])
    canvas = cv2.resize(canvas, (width, height))
    stamp(words(canvas), atlas().pixels, sharp)
    return cv2.flip(canvas, 1, canvas) if view.mirrored else canvas


def _layers(
    view: View, landscape: Landscape, standing: Pieces, strewn: Pieces, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stamps of the soft layer, their depths, and the stamps of the sharp layer, each from far to near."""
    pieces = joined([standing, strewn])
    cover = np.arange(len(pieces.sprite)) >= len(standing.sprite)
    foot, depth = view.locate(pieces.spot)
    scale = pieces.size * view.focal / depth
    colours = pack_colours(pieces.first, pieces.second, landscape.sky.haze, haziness(landscape.sky, depth))

    # Cover changes layer at random depths, which hides the change. Nothing sharp may lie behind a soft bush.
    soft = depth > view.focus * np.where(cover, rng.uniform(*_SHARP_UNTIL, len(depth)), _SHARP_UNTIL[1])
    shown = np.ones(len(depth), bool)
    if barrier := landscape.barrier:
        middle = barrier_depth(view, barrier)
        line = pieces.spot * (1, 0, 0)
        line[:, 1] = barrier.behind + landscape.skew * line[:, 0]
        beyond = pieces.spot[:, 1] > line[:, 1]
        top = foot[:, 1] - atlas().metres[pieces.sprite, 1] * scale * pieces.stretch / 2
        soft |= beyond | (pieces.flat & (top < view.locate(line)[0][:, 1]))  # or relief would climb the wall
        depth = np.where(beyond, np.maximum(depth, middle + 0.01), np.minimum(depth, middle))
        shown = ~(beyond & cover & barrier.solid)
    zoom = np.where(soft, 0.5, 1)
    stamps = place(atlas(), pieces.sprite, foot * zoom[:, None], scale * zoom, pieces.stretch)
    stamps[:, FIRST:] = colours
    depth[pieces.flat] = np.inf
    order = np.argsort(-depth, kind="stable")
    far, near = order[(shown & soft)[order]], order[(shown & ~soft)[order]]
    return stamps[far], depth[far], stamps[near]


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
        outlines = np.concatenate([outlines, barrier_shadow(view, barrier, landscape.skew, cast)[None]])
    outlines[..., 1] = np.maximum(outlines[..., 1], CLEARING)
    return view.locate(np.concatenate([outlines, 0 * outlines[..., :1]], -1))[0]
