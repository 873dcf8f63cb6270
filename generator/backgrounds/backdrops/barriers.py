"""Pictures of walls and fences, 5 m long, that repeat sideways. The second tint is for stains, mortar and wire."""

import cv2
import numpy as np

from generator.backgrounds.backdrops.noise import fractal, ramp
from generator.backgrounds.backdrops.solids import lit
from generator.backgrounds.backdrops.sprites import picture

RESOLUTION = 160
"""Pixels per metre."""
_SHAPE = (384, 800)
_Y, _X = np.arange(_SHAPE[0])[:, None], np.arange(_SHAPE[1])


def palisade(rng: np.random.Generator) -> np.ndarray:
    """Round poles side by side."""
    pole, across = _divide(rng, _SHAPE[1], 36, 0.3)
    across = across + 0.05 * fractal(rng, _SHAPE, 90, 2.2, 0.15)
    shade = np.sqrt(np.maximum(1 - across**2, 0.02)) * (0.9 - 0.2 * across)
    return _boards(rng, pole, shade, rng.uniform(0, 22, pole.max() + 1)[pole] + 3 * across**2)


def planks(rng: np.random.Generator) -> np.ndarray:
    """Upright boards with gaps between them."""
    plank, across = _divide(rng, _SHAPE[1], 30, 0.1)
    gap = rng.uniform(0.8, 0.98, plank.max() + 1)[plank]
    return _boards(rng, plank, 0.9 - 0.65 * ramp(abs(across) - gap, -0.06, 0.06), rng.uniform(0, 4, len(gap))[plank])


def _boards(rng: np.random.Generator, board: np.ndarray, shade: np.ndarray, top: np.ndarray) -> np.ndarray:
    count = board.max() + 1
    grain = fractal(rng, _SHAPE, 70, 1.1, 0.07)
    grain = grain[(_Y + rng.integers(_SHAPE[0], size=count)[board]) % _SHAPE[0], _X]
    damp = ramp(_Y + 25 * grain, 250, 420)
    shade = shade * rng.uniform(0.72, 1, count)[board] * (1 + 0.08 * grain) * (1 - 0.3 * damp)
    stain = ramp(0.6 * fractal(rng, _SHAPE, 120, 1.3, 0.25) + rng.normal(0, 0.5, count)[board] + damp, -1, 2)
    return picture(shade * (1 - stain), shade * stain, ramp(_Y - top, 0, 1))


def masonry(rng: np.random.Generator) -> np.ndarray:
    """Courses of rough stone blocks."""
    course, down = _divide(rng, _SHAPE[0], 11, 0.3)
    blocks, across = np.array(
        [np.roll(_divide(rng, _SHAPE[1], 12, 0.5), rng.integers(800), 1) for _ in range(11)]
    ).swapaxes(0, 1)
    block = (course[:, None] * 12 + blocks[course]).astype(np.intp)
    rough = fractal(rng, _SHAPE, 14, 1.5)
    inset = np.minimum(33 * (1 - abs(across[course])), 17 * (1 - abs(down[:, None]))).astype(np.float32) + 0.8 * rough
    shade = lit(4 * ramp(inset, 0.5, 5) + 0.55 * rough) * rng.uniform(0.95, 1.2, block.max() + 1)[block]
    stain = ramp(rng.normal(0, 0.4, block.max() + 1)[block] + 0.7 * fractal(rng, _SHAPE, 100, 1.3, 0.4), -1, 2)
    return picture(shade * (1 - stain), shade * stain, ramp(_Y + rough, 2, 3))


def cliff(rng: np.random.Generator) -> np.ndarray:
    """The sculpted rock face of an enclosure, with ledges and rain streaks."""
    bulges, strata = fractal(rng, _SHAPE, 130, 2.4, 1.3), fractal(rng, _SHAPE, 45, 2, 4)
    shade = 0.2 + 0.8 * lit(16 * abs(bulges) + 2.2 * abs(strata) + 0.25 * fractal(rng, _SHAPE, 12, 1.3))
    stain = ramp(fractal(rng, _SHAPE, 150, 1.7, 0.3) + 0.5 * strata, -1, 2.5)
    return picture(shade * (1 - stain), shade * stain, ramp(_Y + 6 * bulges[:1], 20, 21))


def concrete(rng: np.random.Generator) -> np.ndarray:
    """Rendered panels under a coping, streaked by rain and splashed with mud."""
    streaks, mottle = fractal(rng, _SHAPE, 160, 1.3, 0.08), fractal(rng, _SHAPE, 60, 1.1)
    shade = (0.85 + 0.03 * mottle) * np.where(_X % 400 < 2, 0.65, 1) * np.where((_Y > 14) & (_Y < 22), 0.55, 1)
    stain = ramp(0.5 * streaks + 0.3 * mottle + 1.2 * ramp(_Y, 150, 0) + 2 * ramp(_Y, 290, 384), -0.5, 2.5)
    return picture(shade * (1 - stain), shade * stain, np.ones(_SHAPE))


def rails(rng: np.random.Generator) -> np.ndarray:
    """Posts and three rails, 1.35 m tall."""
    image = np.zeros((216, _SHAPE[1], 4), np.uint8)
    for level in (32, 92, 152):
        left, middle = level + rng.integers(-3, 4, 2)
        path = np.array([(-200, middle), (200, left), (600, middle), (1000, left)], np.int32)
        for drop, light, thickness in (2, 110, 13), (0, 215, 11), (-5, 255, 1):
            cv2.polylines(
                image, [path + np.array([0, drop], np.int32)], False, (light, 0, 0, 255), thickness, cv2.LINE_AA
            )
    return _with_posts(rng, image, 18, 8)


def wires(rng: np.random.Generator) -> np.ndarray:
    """Stock netting on stakes, 1.3 m tall."""
    return _with_posts(rng, _netting(208, 25, 25, 220), 13, 0.5)


def mesh(rng: np.random.Generator) -> np.ndarray:
    """Welded mesh on a frame, 2.4 m tall."""
    image = _netting(_SHAPE[0], 16, 10, 150)
    for level in (12, 190, 365):
        image[level : level + 7] = np.outer(np.linspace(240, 120, 7), (1, 0, 0, 0))[:, None] + (0, 0, 0, 255)
    return _with_posts(rng, image, 12, 0.5)


def _netting(rows: int, down: int, across: int, opacity: int) -> np.ndarray:
    image = np.zeros((rows, _SHAPE[1], 4), np.uint8)
    image[12::down] = image[12:, ::across] = (0, opacity, 0, opacity)
    return image


def _with_posts(rng: np.random.Generator, image: np.ndarray, width: int, grain: float) -> np.ndarray:
    """Add two posts, and weather the rails. `grain` is the stretch of their marks."""
    shape = len(image), _SHAPE[1]
    image[..., 0] = image[..., 0] * np.clip(0.82 + 0.09 * fractal(rng, shape, 12, 1.1, grain), 0, 1)
    for centre in (200, 600):
        post = image[rng.integers(2, 10) :, centre - width // 2 :][:, :width]
        marks = 0.85 + 0.08 * fractal(rng, (len(post), width), 30, 1.1, 0.15)
        shade = np.interp(np.linspace(0, 1, width), (0, 0.25, 1), (0.75, 0.95, 0.4)) * marks
        post[:] = picture(shade, 0 * shade, np.ones_like(shade))
    return image


def _divide(rng: np.random.Generator, length: int, count: int, variety: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut `length` pixels into uneven pieces: each pixel's piece, and its place in it from -1 to 1."""
    edges = np.concatenate([[0], rng.uniform(1 - variety, 1 + variety, count).cumsum()])
    place = np.interp(np.arange(length) + 0.5, edges * length / edges[-1], np.arange(count + 1))
    return place.astype(np.intp), (2 * (place % 1) - 1).astype(np.float32)


def bedded(rng: np.random.Generator, barrier: np.ndarray) -> np.ndarray:
    """The same picture, dirtier towards a foot that the uneven ground makes ragged."""
    foot = barrier[-48:]
    height = np.arange(48, 0, -1)[:, None] - 2.5 * fractal(rng, (48, _SHAPE[1]), 20, 1.3, 2)
    dirt = 0.6 + 0.4 * ramp(height, 0, 40)
    foot[:] = foot * ramp(height, 2, 5)[..., None] * np.dstack([dirt, dirt, dirt, np.ones_like(dirt)])
    return barrier
