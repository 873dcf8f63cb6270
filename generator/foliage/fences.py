"""A fence between the camera and the animals: posts, with rails, wires or netting."""

import numpy as np

from generator.backgrounds.backdrops.palettes import METAL, PAINT, WOOD
from generator.foliage.site import Site
from generator.foliage.strokes import ALONG, Strokes, joined

_BAYS = 8
"""On each side of the middle: enough to leave the picture."""


def build_fence(rng: np.random.Generator, site: Site) -> Strokes:
    """A straight fence that runs at a slant across the view, and passes in front of every animal."""
    stature, turn = site.stature, rng.normal(0, 0.3)
    run, away = (site.axes[:, :2] @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]).T
    nearest = float((site.frame.thinned(8) @ away).min())
    room = max(nearest - float(site.frame.camera.position @ away), 0)
    level = min(0.15 * room / site.frame.camera.position[2], 1)  # from above, only a near fence crosses an animal
    middle = away * (nearest - min(stature * (0.05 + rng.uniform(0, 0.8) * level), 0.3 * room))
    height, bay = stature * rng.uniform(0.6, 0.95), stature * rng.uniform(1.1, 1.9)
    feet = middle[:, None] + np.outer(run, bay * (np.arange(-_BAYS, _BAYS + 1) + rng.random()))
    up = np.array([[0], [0], [height]])
    tops = feet + up + rng.normal(0, 0.015 * height, feet.shape)

    def lines(starts: np.ndarray, ends: np.ndarray, width: float, colour: np.ndarray, sag: float = 0) -> Strokes:
        count = starts.shape[1]
        points = starts[:, None] + ALONG * (ends - starts)[:, None]
        points[2] -= sag * 4 * ALONG * (1 - ALONG) * rng.random(count)
        shades = rng.uniform(0.88, 1.1, (len(ALONG), count))
        return Strokes(points, np.full(shades.shape, width), np.outer(colour, rng.uniform(0.9, 1.05, count)), shades)

    def spans(count: int, width: float, colour: np.ndarray, sag: float) -> Strokes:
        levels = np.linspace(0.93, 0, count, endpoint=False)
        joints = feet[:, None] + levels[:, None] * (tops - feet)[:, None]
        return lines(joints[..., :-1].reshape(3, -1), joints[..., 1:].reshape(3, -1), width, colour, sag)

    timber, metal = site.lit(rng, PAINT + WOOD) * rng.uniform(0.65, 1), site.lit(rng, METAL)
    gauge, kind = stature * rng.uniform(0.003, 0.008), rng.random()
    solid = [lines(feet, tops, stature * rng.uniform(0.03, 0.075), timber)]
    if kind < 0.4:
        solid.append(spans(rng.integers(1, 4), stature * rng.uniform(0.025, 0.06), timber, 0.008 * stature))
        wires = []
    elif kind < 0.8:
        wires = [spans(rng.integers(2, 7), gauge, metal, 0.025 * stature)]
    else:
        rows = rng.integers(6, 13)
        stays = middle[:, None] + np.outer(run, np.arange(-_BAYS * bay, _BAYS * bay, height / rows))
        wires = [spans(rows, 0.6 * gauge, metal, 0.005 * stature), lines(stays, stays + 0.93 * up, 0.6 * gauge, metal)]
    return joined([*solid, *wires, site.highlights(joined(solid))])
