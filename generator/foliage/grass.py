"""Grass that the animals stand in, from a fringe over the hooves to stalks that reach the belly."""

import numpy as np

from generator.backgrounds.backdrops.bank import fields
from generator.backgrounds.backdrops.noise import log_uniform, ramp
from generator.backgrounds.backdrops.palettes import DRY_GRASS, LAWN, STRAW, WILD_GRASS
from generator.foliage.site import Site
from generator.foliage.strokes import ALONG, Strokes

HEIGHTS = ((0.5, 0.075, 0.16), (0.3, 0.16, 0.32), (0.2, 0.32, 0.58))
"""How often grass is short, middling and tall, and its least and greatest height then, in statures."""

_BLADES_IN_A_TUFT = 7
_MOST_BLADES = 6500
_MOST_LINES = 260
"""A bound on the cost: the blades' total length in the image, in image heights."""

_LEAF = np.array([[1], [1], [0.75], [0.2]], np.float32)
_STALK = np.array([[0.7], [0.5], [0.9], [0.45]], np.float32)
"""The widths of a blade, and of a stalk with its seed head."""


def grow_grass(rng: np.random.Generator, site: Site, coarseness: float = 1) -> Strokes:
    """A sward from one side of the picture to the other, which thins out some way behind the animals. Its blades
    are `coarseness` times as broad as usual."""
    _, low, high = HEIGHTS[rng.choice(len(HEIGHTS), p=[share for share, _, _ in HEIGHTS])]
    tallness = log_uniform(rng, low, high)
    height = tallness * site.stature
    width = site.stature * rng.uniform(0.0035, 0.0065) * (1 + 0.4 * tallness) * coarseness
    width = max(width, rng.uniform(0.8, 1.2) * site.frame.pixel_size)
    roots, thriving, breadth = _tufts(rng, site, height, width)

    cells = (roots[:2] * (40 / site.stature * log_uniform(rng, 0.5, 2)) + rng.uniform(0, 256, (2, 1))).astype(np.intp)
    vigour, dryness, tone, _ = fields()[cells[0] % 256, cells[1] % 256].T
    growth = np.clip(1 + rng.uniform(0.06, 0.26) * vigour, 0.3, 1.3) * rng.uniform(0.75, 1.15, len(vigour))
    tall = np.minimum(height * growth * (0.45 + 0.55 * thriving), _headroom(site, roots, height))
    live, dead = _colours(rng, site, roots, tallness)
    shadow = site.shaded(roots + np.outer((0, 0, 0.4), tall)) * (0.12 + 0.36 * site.direct)
    glow = (1 + 0.04 * tone + rng.normal(0, 0.035, len(tall))) * (1 - shadow)

    def each(of_tufts: np.ndarray) -> np.ndarray:
        return of_tufts.astype(np.float32).repeat(_BLADES_IN_A_TUFT, -1)

    count = len(tall) * _BLADES_IN_A_TUFT
    length, luck, facing, thickness, withering = rng.random((5, count), np.float32)
    outward, curl = rng.standard_normal((2, 2, count), np.float32)
    stalk = luck < rng.uniform(0, 1) * min(tallness, 0.3)
    length = each(tall) * np.where(stalk, 0.85 + 0.35 * length, 0.4 + 0.6 * length)
    splay = rng.uniform(0.14, 0.36) * (1.25 - tallness) * (1 - np.float32(0.5) * stalk)
    wind = rng.normal(0, 0.13, (2, 1)).astype(np.float32)
    lean, bend = splay * outward + wind, splay * (0.7 * curl + 0.4 * outward) + wind
    along = ALONG.astype(np.float32) ** 0.75
    points = np.empty((3, len(along), count), np.float32)
    points[:2] = (lean[:, None] + bend[:, None] * along) * (along * length)
    points[:2] += (each(roots[:2]) + (0.07 * height + 2 * width) * (0.7 * outward - 0.6 * curl))[:, None]
    points[2] = along * length * (1 - np.minimum(0.7 * (bend**2).sum(0), 0.45) * along**2)

    withered = np.where(stalk | (withering < rng.uniform(0.03, 0.25) + 0.1 * each(dryness)), 0.25 + 0.75 * thickness, 0)
    contrast = 0.2 + 0.3 * site.direct
    colours = (each(live) + withered * each(dead - live)) * (each(glow) * (1 + contrast * (0.55 - facing**1.5)))
    widths = np.where(stalk, _STALK, _LEAF) * (each(breadth) * (0.65 + 0.7 * thickness))
    shades = np.array([[rng.uniform(0.62, 0.85)], [0.92], [1.02], [1.1]], np.float32)  # little light gets to the roots
    return Strokes(points, widths, colours, np.broadcast_to(shades, widths.shape))


def _tufts(rng: np.random.Generator, site: Site, height: float, width: float) -> tuple[np.ndarray, ...]:
    """The (3, N) roots of the tufts in view, how well each thrives (0 to 1), and the (N,) width of its blades.

    The ground is cut into strips across the view, each with enough blades to cover its part of the picture about
    as many times over as the next.
    """
    frame, camera = site.frame, site.frame.camera
    focal, focus = float(camera.K[0, 0]), float(frame.pixel_size * camera.K[0, 0])
    seen = camera.K @ np.column_stack([camera.R @ site.axes, camera.t])  # from right, away, up and 1
    edges = site.stature * np.sinh(np.linspace(-4.5, 4.5, 241))
    away, deep = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    foot = seen[:, 1:2] * away + seen[:, 3:]
    sides = camera.width * np.array([[-0.06], [1.06]])
    left, right = (sides * foot[2] - foot[0]) / (seen[0, 0] - sides * seen[2, 0])
    ends = foot[:, None] + seen[:, 0, None, None] * np.stack([left, right])
    depth = np.maximum(ends[2].mean(0), 0.01 * focus)
    tips = (ends[1] + height * seen[1, 2]).min(0) / np.maximum(depth + height * seen[2, 2], 0.01 * focus)
    in_view = (depth > 0.2 * focus) & (tips < 1.03 * camera.height) & (ends[1].max(0) / depth > -0.03 * camera.height)

    animals = frame.world[::16] @ site.axes[:, 1]
    behind = site.stature * log_uniform(rng, 1, 4)
    thriving = ramp(away, animals.max() + behind, animals.max() + 0.2 * behind)
    eye = float(camera.position[2])
    steepness = np.clip(eye / depth, 0.09, 1)  # the sine of the angle at which the ground is seen
    length = 0.65 * height * np.sqrt(1.15 - steepness**2)
    breadth = np.maximum(width, width * depth / focus)
    layers = log_uniform(rng, 1.6, 4.5) * thriving * in_view
    blades = layers * abs(right - left) * deep * steepness / (0.75 * length * breadth)
    # Where that is too many, those far before and behind the subject go first, and the rest grow broader.
    lines = length * focal / depth / camera.height
    hiding = height / steepness  # the width of the band whose blades reach the subject in the picture
    band = 0.04 + 0.96 / (1 + ((away + 0.25 * hiding) / (0.45 * site.stature + 0.35 * hiding)) ** 4)
    for spared in (band, 0 * away):
        excess = max(blades.sum() / _MOST_BLADES, blades @ lines / _MOST_LINES, 1)
        blades = blades * (spared + (1 - spared) / excess)
    strip = np.repeat(np.arange(len(away)), rng.poisson(blades / _BLADES_IN_A_TUFT))
    across, within = rng.random((2, len(strip)))
    spots = np.stack([left[strip] + (right - left)[strip] * across, edges[strip] + deep[strip] * within])
    return site.axes[:, :2] @ spots, thriving[strip], breadth[strip] * min(excess**0.4, 1.25)


def _headroom(site: Site, roots: np.ndarray, height: float) -> np.ndarray:
    """(N,) how tall grass may grow at (3, N) roots. Before a low camera, it would else hide the whole animal."""
    eye = site.frame.camera.position
    way = np.clip(eye[:2] @ roots[:2] / max(eye[:2] @ eye[:2], 1e-6), 0, 1)
    return 1.3 * height * (1 - way) + eye[2] * way


def _colours(rng: np.random.Generator, site: Site, roots: np.ndarray, tallness: float) -> tuple[np.ndarray, np.ndarray]:
    """(3, N) sRGB of the live and the dead blades at (3, N) roots: the ground's own, if that could be grass."""
    red, green, blue = site.ground + 1
    grassy = min(max((green - blue) / green * 5 - 0.5, 0), 1) * min(max((1.35 - red / green) * 6, 0), 1)
    greener = rng.random() < (0.85 if green > red else 0.35 - 0.5 * tallness)
    own = site.lit(rng, LAWN + WILD_GRASS if greener else DRY_GRASS)
    share = grassy * rng.uniform(0.6, 1) + (1 - grassy) * rng.uniform(0.1, 0.55)
    live = (1 - share) * own[:, None] + share * (0.7 * site.behind(roots) + 0.3 * site.ground[:, None])
    return live, 0.55 * live + 0.5 * site.lit(rng, STRAW)[:, None]
