"""Shrubs and boughs, bare or in leaf, that reach across the subject."""

import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.palettes import DRY_LEAVES, LEAVES, WOOD
from generator.foliage.site import Site
from generator.foliage.strokes import ALONG, KNOTS, Strokes, joined
from grevy.geometry.mesh import normalised

_UP = np.array([0, 0, 1.0])
_LEAF = np.array([[0.15], [1], [0.85], [0.05]])
_BARE_SHARE = 0.3


def grow_shrubs(rng: np.random.Generator, site: Site) -> Strokes:
    """One shrub before the subject, and up to two of its kind elsewhere, so that a shrub is no sign of an animal."""
    starts, reaches = [], []
    for plant in range(rng.integers(1, 4)):
        crown = site.before_subject(rng, rng.uniform(0.45, 1.2))
        if plant:
            crown += site.axes @ (rng.choice([-1, 1]) * rng.uniform(0.8, 1.8), rng.uniform(0, 2.5), 0) * site.stature
        height = np.clip(crown[2] * rng.uniform(0.8, 1.3), 0.5 * site.stature, 1.3 * site.stature)
        root = crown * (1, 1, 0) + site.axes[:, 0] * rng.normal(0, 0.3) * height
        stems = rng.integers(4, 9)
        starts.append(root + rng.normal(0, 0.04 * height, (stems, 3)) * (1, 1, 0))
        ways = normalised(_UP + rng.normal(0, rng.uniform(0.25, 0.55), (stems, 3)) * (1, 1, 0))
        reaches.append(ways * height * rng.uniform(0.5, 0.9, (stems, 1)))
    return _plant(rng, site, np.concatenate(starts), np.concatenate(reaches), log_uniform(rng, 0.018, 0.04), 0.45)


def grow_boughs(rng: np.random.Generator, site: Site) -> Strokes:
    """Boughs of a tree that stands outside the picture."""
    camera, count = site.frame.camera, rng.integers(1, 3)
    ends = np.stack([site.before_subject(rng, rng.uniform(0.8, 3)) for _ in range(count)])
    angle = rng.choice([0, np.pi]) + rng.normal(0, 0.5, count)
    outward = np.column_stack([np.cos(angle), 0.15 - abs(np.sin(angle)), 0 * angle])
    seen = camera.from_world(ends)
    columns = seen @ camera.K[0] / seen[:, 2]
    to_edge = np.where(outward[:, 0] > 0, camera.width - columns, columns) + 0.03 * camera.width
    reaches = -(outward @ camera.R) * (to_edge * seen[:, 2] / camera.K[0, 0] / abs(outward[:, 0]).clip(0.5))[:, None]
    starts = ends - reaches
    reaches *= np.maximum(rng.uniform(1, 1.3), site.stature / np.linalg.norm(reaches, axis=1, keepdims=True))
    return _plant(rng, site, starts, reaches, log_uniform(rng, 0.012, 0.035), 0.3, forks=(8, 5, 4))


def _plant(
    rng: np.random.Generator,
    site: Site,
    starts: np.ndarray,
    reaches: np.ndarray,
    thickness: float,
    shortening: float,
    forks: tuple[int, ...] = (4, 3, 3),
) -> Strokes:
    """Stems from (N, 3) `starts` along (N, 3) `reaches`, `thickness` times as wide as long, and all that they bear."""
    bark = site.lit(rng, WOOD) * rng.uniform(0.3, 0.8)
    crooked, widths = rng.uniform(0.04, 0.11), thickness * np.linalg.norm(reaches, axis=1)
    wood = []
    for fork in (*forks, 0):
        lengths = np.linalg.norm(reaches, axis=1)
        kinks = rng.normal(0, crooked * shortening / 0.5, (3, KNOTS, len(starts))) * lengths * (ALONG > 0)
        points = starts.T[:, None] + ALONG * reaches.T[:, None] + kinks.cumsum(1)
        points[2] = abs(points[2])
        tones = rng.uniform(0.75, 1.2, len(starts))
        taper = np.maximum(widths * (1 - 0.65 * ALONG), 0.003 * site.stature)
        wood.append(Strokes(points, taper, np.outer(bark, tones), rng.uniform(0.8, 1.15, taper.shape)))
        parent, along, starts = _places(rng, points, len(starts) * fork, 0.25)
        ways = normalised(normalised(reaches[parent]) + rng.normal(0, 0.6, (len(parent), 3)) + 0.15 * _UP)
        reaches = ways * (lengths[parent] * rng.uniform(0.65, 1.35, len(parent)) * shortening)[:, None]
        widths, shortening = 0.65 * widths[parent] * (1 - 0.65 * along), 0.5
    parts = [*wood, site.highlights(wood[0])]
    if rng.random() > _BARE_SHARE:
        parts.append(_leaves(rng, site, joined(wood[2:]).points))
    return joined(parts)


def _leaves(rng: np.random.Generator, site: Site, twigs: np.ndarray) -> Strokes:
    """Leaves of one kind on (3, KNOTS, N) twigs."""
    size = log_uniform(rng, 0.018, 0.055)
    count = min(round(twigs.shape[2] * rng.uniform(1.5, 5) * 0.035 / size), 3500)
    _, _, stalks = _places(rng, twigs, count, 0.1)
    lengths = size * site.stature * rng.uniform(0.6, 1.3, count)
    ways = normalised(rng.normal(0, 1, (count, 3)) - rng.uniform(0, 0.8) * _UP)
    points = stalks.T[:, None] + (ALONG + 0.15) * (ways.T * lengths)[:, None]
    points[2] = abs(points[2])
    turned, age, glint = rng.random((3, count))
    widths = _LEAF * lengths * rng.uniform(0.28, 0.6) * (0.35 + 0.65 * turned)
    young, old = site.lit(rng, LEAVES + DRY_LEAVES), site.lit(rng, DRY_LEAVES)
    # The side of a plant that faces the light is brighter than its depths.
    outer = stalks @ (site.light.direction * site.direct + _UP)
    outer = np.tanh((outer - outer.mean()) / (outer.std() + 1e-9))
    tones = rng.uniform(0.65, 0.9) + 0.15 * outer + (0.35 + 0.45 * site.direct) * (glint**1.5 - 0.45)
    colours = (young[:, None] + np.outer(old - young, age**2)) * tones
    return Strokes(points, widths, colours, np.broadcast_to(0.88 + 0.22 * ALONG, widths.shape))


def _places(rng: np.random.Generator, points: np.ndarray, count: int, bare: float) -> tuple[np.ndarray, ...]:
    """Random places on (3, KNOTS, N) strokes, past the share `bare` of each: which, how far along, and where."""
    stroke, along = np.arange(count) % points.shape[2], rng.uniform(bare, 1, count)
    part, knot = np.modf(along * (KNOTS - 1))
    before, after = (points[:, knot.astype(np.intp) + step, stroke] for step in (0, 1))
    return stroke, along, (before + part * (after - before)).T
