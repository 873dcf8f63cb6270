"""Choosing where each sprite stands, how large it is and what colour."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from generator.backgrounds.backdrops.bank import atlas
from generator.backgrounds.backdrops.landscape import Cover, Landscape, Stand
from generator.backgrounds.backdrops.terrain import Terrain
from generator.backgrounds.backdrops.view import CLEARING, View

MOST_IN_A_STAND = 200

_RELIEF, _LITTER, _DUNG, _GRASS = range(4)
_ROLES = {"sand": _RELIEF, "clods": _RELIEF, "gravel": _RELIEF, "stones": _RELIEF, "straw": _LITTER, "dung": _DUNG}
"""All other cover is grass."""
_DUNG_COLOUR = (122, 102, 74)
_SMALLEST_PATCH = 60
"""Ground cover that would be narrower than about this many pixels is drawn larger and sparser, to bound its count."""


class Pieces(NamedTuple):
    """N sprites on the ground."""

    sprite: np.ndarray
    spot: np.ndarray
    """(N, 3) in the view's frame."""
    size: np.ndarray
    stretch: np.ndarray
    """A further factor on the height."""
    first: np.ndarray
    """(N, 3) tint."""
    second: np.ndarray
    flat: np.ndarray
    """Whether it lies on the ground, under everything that stands."""

    def where(self, keep: np.ndarray) -> "Pieces":
        index = np.flatnonzero(keep)
        return Pieces(*(column.take(index, 0) for column in self))


def joined(groups: list[Pieces]) -> Pieces:
    return Pieces(*map(np.concatenate, zip(*groups, strict=True)))


def plant_stands(view: View, landscape: Landscape, rng: np.random.Generator) -> Pieces:
    """The plants, rocks and timber in view or near it. None reaches into the clearing."""
    stands = landscape.stands
    kinds = _kinds(stands)
    table = np.array([(stand.spacing, *stand.behind, *stand.sizes) for stand in stands])
    spacing, near, far, _, largest = table.T
    reach = view.half_width * np.hypot(far - view.position[1], view.position[2])
    reach += atlas().metres[kinds[:, 0], 0] * largest / 2
    counts = np.minimum(rng.poisson(2 * reach * (far - near) / spacing**2), MOST_IN_A_STAND)
    stand = np.repeat(np.arange(len(stands)), counts)
    _, near, far, smallest, largest = table[stand].T
    across, along, growth, variant, stretch, tone, hue = rng.random((7, len(stand)))
    x = view.position[0] + reach[stand] * (2 * across - 1)
    y = near + (far - near) * along + landscape.skew * x
    sprite = kinds[stand, 0] + (variant * kinds[stand, 1]).astype(np.int64)
    size = smallest * (largest / smallest) ** growth
    tints = np.array([stand.tints for stand in stands])[stand] * (0.9 + 0.3 * tone)[:, None, None]
    tints[:, :, 0] *= 0.98 + 0.06 * hue[:, None]
    tints *= 1.03 - 0.08 * view.sun[1]  # against the light, we see their shaded side
    spot = np.column_stack([x, y, 0 * x])
    pieces = Pieces(sprite, spot, size, 0.8 + 0.3 * stretch, tints[:, 0], tints[:, 1], np.zeros(len(x), bool))
    return pieces.where(y - size * atlas().metres[sprite, 0] / 2 > CLEARING)


def shaded(view: View, standing: Pieces, terrain: Terrain) -> Pieces:
    """The same pieces, darker where the ground on their sunny side is in shade."""
    reach = 0.6 * standing.size * atlas().metres[standing.sprite, 0] + 0.2
    pixel, _ = view.locate(standing.spot + np.outer(reach, view.sun * (1, 1, 0)) / max(np.hypot(*view.sun[:2]), 0.1))
    light = 0.52 + 0.53 * terrain.light.take(terrain.cells(pixel.T))[:, None]
    return standing._replace(first=standing.first * light, second=standing.second * light)


def strew_cover(view: View, landscape: Landscape, terrain: Terrain, rng: np.random.Generator) -> Pieces:
    """All ground cover at once: grass where the terrain is grassy, and relief and litter where it shows through."""
    covers, ground = landscape.covers, landscape.ground
    kinds = _kinds(covers)
    table = np.array([(c.size, c.layers, c.behind, c.glow) for c in covers])
    cover, pixel, enlargement = _spread(view, atlas().metres[kinds[:, 0]] * table[:, :1], table[:, 1], rng)
    size, _, behind, glow = table[cover].T
    role = np.array([_ROLES.get(c.kind, _GRASS) for c in covers])[cover]
    x, y, inverse_depth = view.ground[:, :2] @ pixel + view.ground[:, 2:]
    x, y = x / inverse_depth, y / inverse_depth
    cell = terrain.cells(pixel)
    grassiness, vigour, light = terrain.grassiness.take(cell), terrain.vigour.take(cell), terrain.light.take(cell)
    luck, growth, variant, tone = rng.random((4, len(cell)))

    grass, relief = role == _GRASS, role == _RELIEF
    inside = ((y - behind) / 3).clip(0, 1)  # tall grass shortens towards the clearing
    thrives = np.where(behind > 0, 0.7 * vigour + inside - 1, 0) + grassiness > 1.4 * luck - 0.7
    keep = (y > behind) & np.where(grass, thrives, np.where(relief, grassiness < 2.2, vigour > 2 * luck - 1))
    # Relief looks flatter from a lower angle, though less so than the ground's plan does.
    slant = np.minimum(0.55 + 2.2 * view.position[2] * inverse_depth, 1.3)
    stretch = np.where(grass, (0.9 + 0.15 * vigour).clip(0.6, 1.2) * (0.5 + 0.5 * inside), slant)

    under, blades = (
        terrain.colour.reshape(-1, 3)[cell].T,
        terrain.grass.reshape(-1, 3)[cell].T * (1.12 + 0.32 * tone) * glow,
    )
    straw, contrast = np.outer(ground.straw, light), ground.roughness * (0.6 + 0.4 * tone)
    brown = np.outer(_DUNG_COLOUR, light * (0.7 + 0.6 * tone))
    first = np.choose(role, [under * (1 + 0.35 * contrast), straw, brown, blades])
    second = np.choose(role, [under * (1 - 0.8 * contrast), 0.45 * under, 0.4 * brown, 0.45 * blades + 0.6 * straw])
    sprite = kinds[cover, 0] + (variant * kinds[cover, 1]).astype(np.int64)
    size = size * enlargement * (0.8 + 0.35 * growth)
    return Pieces(sprite, np.column_stack([x, y, 0 * x]), size, stretch, first.T, second.T, ~grass).where(keep)


def _kinds(groups: Sequence[Cover | Stand]) -> np.ndarray:
    """(N, 2) the first sprite of each group's kind, and how many the kind has."""
    kinds = atlas().kinds
    return np.array([(kinds[group.kind].start, len(kinds[group.kind])) for group in groups])


def _spread(
    view: View, metres: np.ndarray, layers: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spread sprites of C widths and heights evenly over the ground in the picture, so as to cover it (C,) times.

    Returns each one's (N,) index into those, its (2, N) pixel and the (N,) factor by which to enlarge it.
    """
    width, height, band = view.camera.width, view.camera.height, 4
    middle = width / 2
    tilt = view.ground[2, 0] / max(view.ground[2, 1], 1e-12)
    margin = min(abs(tilt) * middle + 0.12 * view.focal / view.focus, height)
    rows = np.arange(-margin, height + margin, band)
    scale = view.focal * (view.ground[2] @ (middle, 0, 1) + view.ground[2, 1] * rows)
    wide = metres[:, :1] * np.maximum(scale, 1e-6)
    enlargement = np.maximum(1, (_SMALLEST_PATCH / wide) ** 0.6)
    visible, wide = wide > 8, wide * enlargement
    tall = np.maximum(wide * (metres[:, 1:] / metres[:, :1]), 6)
    total = np.cumsum(visible * band * layers[:, None] * (width + wide) / (wide * tall))
    start, shift = rng.random(2)
    index = np.arange(start, total[-1])
    at = np.searchsorted(total, index, "right")
    cover, row = np.divmod(at, len(rows))
    # The golden ratio leaves no large gaps, and the jitter hides its lattice.
    jitter = rng.random((2, len(index)))
    across = ((0.618034 * index + shift) % 1 - 0.5) * (width + wide.take(at)) + 0.3 * wide.take(at) * (jitter[0] - 0.5)
    return cover, np.stack([middle + across, rows[row] + band * jitter[1] - tilt * across]), enlargement.take(at)
