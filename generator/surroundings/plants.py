"""Twigs and leaves at the scale of a small animal that sits among them."""

from typing import NamedTuple

import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.palettes import DRY_LEAVES, LEAVES, WOOD, Palette, pick
from generator.surroundings.props import UP, Props, Surface, joined, leaves, tubes
from grevy.geometry.mesh import normalised

_BARK = (*WOOD, (150, 148, 142), (128, 96, 80), (120, 122, 100))
_AUTUMN = ((206, 170, 70), (190, 110, 56), (150, 110, 70), (230, 200, 205))
_KNOTS = 9


class Plant(NamedTuple):
    """One species of tree."""

    bark: Surface
    leaf: Surface
    leaf_length: float
    """Metres, or 0 if it is bare."""
    leaf_breadth: float
    crooked: float


def albedo(rng: np.random.Generator, palette: Palette) -> np.ndarray:
    """(3,) one of the palette's colours, linear."""
    return (pick(rng, palette) / 255) ** 2.2


def draw_plant(rng: np.random.Generator, length: float, pixel: float) -> Plant:
    """For an animal that is `length` metres long, where a pixel spans `pixel` metres. A finer grain would flicker."""
    rough, speckle, lichen, season = rng.random(4)
    texel = max(length * log_uniform(rng, 0.0012, 0.003), 0.75 * pixel)
    grain = rough**2 * 0.8, 0.2 + 0.5 * speckle, max(1.8 * lichen - 0.8, 0), texel
    bark = Surface(albedo(rng, _BARK) * log_uniform(rng, 0.18, 0.9), *grain, 1 + 3 * rough)
    leaf = Surface(albedo(rng, _AUTUMN if season > 0.9 else LEAVES * 2 + DRY_LEAVES), 0.08, 0.2, 0, 1)
    size = length * log_uniform(rng, 0.1, 0.38) * (season > 0.38)
    return Plant(bark, leaf, size, log_uniform(rng, 0.2, 0.7), rng.uniform(0.06, 0.2))


def sprays(
    rng: np.random.Generator, plant: Plant, starts: np.ndarray, reaches: np.ndarray, radii: np.ndarray, forks: int = 3
) -> Props:
    """Stems from (N, 3) `starts` along (N, 3) `reaches`, with (N,) `radii` there, each with twigs and their leaves."""
    stems = _crooked(rng, plant, starts, reaches)
    taper, parent = np.linspace(1, 0.3, _KNOTS), np.arange(forks * len(stems)) % len(stems)
    knot, lengths = rng.integers(2, _KNOTS - 1, len(parent)), np.linalg.norm(reaches, axis=1)[parent]
    ways = normalised(normalised(reaches)[parent] + rng.normal(0, 0.55, (len(parent), 3)) + 0.15 * UP)
    twigs = _crooked(rng, plant, stems[parent, knot], ways * (lengths * rng.uniform(0.15, 0.5, len(parent)))[:, None])
    wood, widths = np.concatenate([stems, twigs]), np.r_[radii, 0.65 * radii[parent] * taper[knot]]
    parts = [tubes(rng, wood, np.outer(widths, taper), plant.bark, 6, 0.07)]
    if plant.leaf_length:
        count = int(np.clip(lengths.sum() / plant.leaf_length * rng.uniform(0.4, 1.1), 1, 260))
        on, knot = rng.integers(len(wood), size=count), rng.integers(3, _KNOTS, count)
        ways = normalised(wood[on, knot] - wood[on, knot - 1]) + rng.normal(0, 0.8, (count, 3)) - 0.3 * UP
        blades = normalised(ways) * plant.leaf_length * rng.uniform(0.6, 1.2, (count, 1))
        parts.append(leaves(rng, wood[on, knot], blades, plant.leaf_breadth, plant.leaf))
    return joined(parts)


def _crooked(rng: np.random.Generator, plant: Plant, starts: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(N, KNOTS, 3) lines that bend as a whole, and kink at each bud."""
    kinks = rng.normal(0, plant.crooked, (2, len(starts), _KNOTS - 1, 3))
    steps = reaches[:, None] + (kinks[0] + 0.6 * kinks[1].cumsum(1)) * np.linalg.norm(reaches, axis=1)[:, None, None]
    return starts[:, None] + np.concatenate([0 * steps[:, :1], steps.cumsum(1) / (_KNOTS - 1)], axis=1)
