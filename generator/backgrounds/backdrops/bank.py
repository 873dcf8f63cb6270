"""The sprites and textures that every backdrop is made of. Each process makes them once, from fixed seeds."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from generator.backgrounds.backdrops import barriers, solids
from generator.backgrounds.backdrops.grasses import earth, grass, heap, straw
from generator.backgrounds.backdrops.noise import fractal
from generator.backgrounds.backdrops.sprites import Atlas, Sprite, pack_atlas
from generator.backgrounds.backdrops.trees import Habit, plant

# crown, clearance, fork, trunk, sprays, spray, leaves, leaf, resolution
_HABITS = {
    "shrub": Habit((1.2, 1.5), 0.05, 0.0, 0.04, 220, (0.06, 0.055), 12000, 0.038, 170),
    "thorn": Habit((1.2, 1.4), 0.1, 0.0, 0.04, 300, (0.06, 0.04), 5000, 0.025, 170),
    "acacia": Habit((4.5, 1.5), 3.4, 1.3, 0.24, 130, (0.35, 0.08), 8000, 0.12, 40),
    "tree": Habit((4.0, 7.0), 1.3, 1.6, 0.5, 130, (0.33, 0.25), 11000, 0.17, 36),
}
_SPRITES: dict[str, tuple[int, Callable[[np.random.Generator], Sprite]]] = {
    "turf": (8, partial(grass, width=0.625, height=0.065, tufts=100, blades=800, splay=0.5)),
    "tuft": (10, partial(grass, width=0.375, height=0.18, tufts=3, blades=110, splay=0.5)),
    "meadow": (10, partial(grass, width=0.75, height=0.5, tufts=12, blades=260, splay=0.25, seeds=0.25)),
    "sand": (6, partial(earth, grain=0.025, trodden=1.2, pebbles=4, pebble_size=0.01)),
    "clods": (6, partial(earth, grain=0.06, trodden=2.2, pebbles=14, pebble_size=0.018)),
    "gravel": (6, partial(earth, grain=0.015, trodden=1, pebbles=110, pebble_size=0.012)),
    "stones": (8, partial(heap, lumps=7, size=0.025, spread=0.25)),
    "dung": (6, partial(heap, lumps=22, size=0.025, spread=0.12)),
    "straw": (6, partial(straw, stalks=50)),
    "rock": (7, solids.rock),
    "log": (3, solids.log),
    "trunk": (2, solids.trunk),
    **{name: (4, partial(plant, habit=habit)) for name, habit in _HABITS.items()},
}
_BARRIERS = {
    "palisade": barriers.palisade,
    "planks": barriers.planks,
    "masonry": barriers.masonry,
    "cliff": barriers.cliff,
    "concrete": barriers.concrete,
    "rails": barriers.rails,
    "wires": barriers.wires,
    "mesh": barriers.mesh,
}


@cache
def atlas() -> Atlas:
    kinds = {}
    for kind, (count, make) in _SPRITES.items():
        rng = _seeded(kind)
        kinds[kind] = [make(rng) for _ in range(count)]
    return pack_atlas(kinds)


@cache
def barrier_pyramid(kind: str) -> list[np.ndarray]:
    """The picture of a barrier at its full size, a half, a quarter and so on."""
    rng = _seeded(kind)
    pyramid = [barriers.bedded(rng, _BARRIERS[kind](rng))]
    for _ in range(4):
        pyramid.append(cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return pyramid


@cache
def fields() -> np.ndarray:
    """(256, 256, 4) float32: unrelated seamless fields of deviation 1."""
    rng = _seeded("fields")
    return np.dstack([fractal(rng, (256, 256), 36, slope) for slope in (1.3, 1.3, 1.05, 1.8)])


def _seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(list(name.encode()))
