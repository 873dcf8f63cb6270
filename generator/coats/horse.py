"""Horses' coats: a base colour with its points, then white markings."""

from dataclasses import dataclass, replace

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.features import with_features
from generator.coats.figure import Figure, figure
from generator.coats.noise import Noise
from grevy.curves import smoothstep
from grevy.model.animal import AnimalModel

BLACK = rgb(0.02, 0.018, 0.018)
WHITE = rgb(0.72, 0.70, 0.66)


@dataclass(frozen=True, eq=False)
class Colouring:
    """One of the colours that horses come in."""

    share: float
    body: tuple[np.ndarray, np.ndarray]
    """Its darkest and lightest shade."""
    hair: np.ndarray | None = None
    """Of the mane and tail, if it is not the body's."""
    points: float = 0
    """How dark the lower legs and ear tips are."""
    dorsal_stripe: float = 0
    dapples: float = 0
    roan: float = 0
    """The share of white hairs on the trunk."""
    patches: bool = False
    plain: bool = False
    """Paint nothing that hints at a shape: no sheen on the muscles, and no mane lying on the neck."""


_BAY = Colouring(0.3, (rgb(0.045, 0.022, 0.014), rgb(0.21, 0.075, 0.03)), BLACK, points=1)
COLOURINGS = {
    "bay": _BAY,
    "chestnut": Colouring(0.22, (rgb(0.12, 0.04, 0.018), rgb(0.31, 0.115, 0.042))),
    "black": Colouring(0.1, (BLACK, rgb(0.036, 0.027, 0.023)), BLACK),
    "white grey": Colouring(0.06, (rgb(0.56, 0.55, 0.53), WHITE), rgb(0.6, 0.56, 0.48), dapples=0.1),
    "dapple grey": Colouring(
        0.07, (rgb(0.3, 0.3, 0.3), rgb(0.55, 0.55, 0.54)), rgb(0.16, 0.15, 0.14), 0.8, dapples=0.7
    ),
    "dun": Colouring(0.07, (rgb(0.33, 0.21, 0.1), rgb(0.52, 0.37, 0.19)), BLACK, points=0.95, dorsal_stripe=0.85),
    "palomino": Colouring(0.05, (rgb(0.45, 0.25, 0.085), rgb(0.6, 0.41, 0.19)), rgb(0.72, 0.65, 0.5)),
    "roan": replace(_BAY, share=0.04, roan=0.35),
    "pinto": replace(_BAY, share=0.09, body=(BLACK, _BAY.body[1]), patches=True),
}


def any_colour(model: AnimalModel, rng: np.random.Generator) -> Painter:
    """A horse of a colouring drawn by its share, often with socks and a star or blaze."""
    colourings = list(COLOURINGS.values())
    colouring = colourings[rng.choice(len(colourings), p=[c.share for c in colourings])]
    body = figure(model)
    pattern = _painter(body, colouring, _white_markings(body, colouring.patches, rng), rng)
    return with_features(body, pattern, rng, 0.6 * rng.beta(1, 4))


def plain_brown(model: AnimalModel, rng: np.random.Generator) -> Painter:
    """A brown coat with a darker mane and tail and no markings, which leaves only the shape to recognise."""
    body = figure(model)
    brown = Colouring(1, (rgb(0.14, 0.055, 0.024), rgb(0.22, 0.09, 0.035)), rgb(0.04, 0.022, 0.014), plain=True)
    return with_features(body, _painter(body, brown, np.full(len(body.points), -1.0), rng), rng, 0)


def _white_markings(body: Figure, patches: bool, rng: np.random.Generator) -> np.ndarray:
    """(V,) metres inside the socks, the mark on the face and a pinto's patches."""
    x, y, z = body.points.T
    noise = Noise(rng)
    has_sock = rng.random(4) < (0.9 if patches else rng.choice([0, 0.4, 0.9], p=[0.4, 0.45, 0.15]))
    socks = np.where(has_sock, rng.uniform(0.12, 0.42) * rng.uniform(0.8, 1.2, 4), -1)
    white = socks[2 * (x < 0) + (y < 0)] - z + 0.012 * noise(body.points, 0.06)[0] - body.tail
    if rng.random() < 0.55:
        star = 1 - np.abs(body.down_face - 0.11) / 0.04
        end = rng.uniform(0.36, 0.52)
        strip = np.interp(body.down_face, [0.1, 0.18, end, end + 0.08], [-1, 0.6, 0.7, -2])
        outline = np.maximum(star, strip) if rng.random() < 0.65 else star
        blaze = rng.uniform(0.014, 0.04) * outline - np.abs(y) - (body.into_face - 0.04).clip(0) - (1 - body.head)
        white = np.maximum(white, blaze)
    if patches:
        field = noise(body.points * [1, 0.4, 0.7], 0.3)[1] + 0.35 * noise(body.points, 0.1)[2] + rng.uniform(-0.4, 0.4)
        white = np.maximum(white, 0.08 * (field - 3 * body.head + 2 * smoothstep(0.7, 0.3, z) * body.legs))
    return white


def _short_hair(body: Figure, colouring: Colouring, shade: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(3, V) colours of a coat of the given `shade`, without its markings."""
    up = body.normals[:, 2]
    broad, patchy, speckle = Noise(rng)(body.points, 0.18)
    # Coats are darker along the top line and the face, and paler on the flanks and between the legs.
    sooty = rng.uniform(0.1, 0.4) * (smoothstep(0.2, 1, up) + 0.5 * body.head)
    pale = rng.uniform(0, 0.4) * np.maximum(smoothstep(0.2, 0, body.above_belly), body.inner_legs)
    coat = shade * np.exp((1 - shade[0]) ** 1.5 * (pale - sooty + 0.12 * broad))
    if not colouring.plain:
        sheen = smoothstep(-0.2, 1, body.relief + 0.3 * patchy) * smoothstep(-0.3, 0.5, up)
        coat = coat * np.exp(0.16 * (1 - shade[1]) ** 2 * body.relief) + rng.uniform(0.004, 0.016) * sheen
    coat = mix(coat, WHITE, colouring.roan * _trunk(body) * (1 + 0.2 * speckle))
    lower_legs = smoothstep(0.15, -0.08, body.points[:, 2] - rng.uniform(0.35, 0.52))
    coat = mix(coat, BLACK, colouring.points * np.maximum(lower_legs, smoothstep(0.6, 0.95, body["ear_height"])))
    coat = mix(coat, coat * 0.35, smoothstep(0.3, 0.9, body["ear_inner"]))
    return mix(coat, rgb(0.04, 0.034, 0.032), 0.85 * smoothstep(0.3, 0.95, body["muzzle"]))


def _trunk(body: Figure) -> np.ndarray:
    return smoothstep(0.45, 0.8, body.points[:, 2]) * (1 - body.head)


def _fallen_mane(body: Figure, rng: np.random.Generator) -> np.ndarray:
    """(V,) metres inside the hair that lies on one side of the neck."""
    x, y, z = body.points.T
    crest = np.interp(x, [0.25, 0.37, 0.63, 0.86, 0.95], [1.5, 1.33, 1.4, 1.48, 1.6])
    fall = rng.uniform(0.04, 0.2) * smoothstep(-0.01, 0.01, y * rng.choice([-1, 1])) * smoothstep(0.3, 0.5, x)
    return z - crest + fall - body.head


def _dapple_rings(cells: np.ndarray) -> np.ndarray:
    """(N,) cover of the dark net between pale spots at the corners and centres of unit cubes, at (3, N) `cells`."""
    to_corner = np.abs(cells - np.rint(cells))
    return smoothstep(0.1, 0.6, np.sqrt(np.minimum((to_corner**2).sum(0), ((0.5 - to_corner) ** 2).sum(0))))


def _painter(body: Figure, colouring: Colouring, white: np.ndarray, rng: np.random.Generator) -> Painter:
    noise = Noise(rng)
    shade = mix(*colouring.body, rng.uniform())
    hair = shade * rng.uniform(0.4, 1.1) if colouring.hair is None else colouring.hair
    coat = _short_hair(body, colouring, shade, rng)
    fallen = _fallen_mane(body, rng) - colouring.plain
    dapples = colouring.dapples * _trunk(body) * (0.85 + 0.15 * noise(body.points, 0.2)[2]).clip(0, 1.1)
    fields = np.column_stack([white, np.maximum(body["mane"], body.tail), fallen, dapples, body.from_spine])
    marking = mix(WHITE, rgb(0.5, 0.32, 0.28), smoothstep(0.6, 1, body["muzzle"]))

    def painter(texels: Texels) -> np.ndarray:
        points = texels(body.points)
        white, long_hair, fallen, dapples, from_spine = np.ascontiguousarray(texels(fields).T)
        ragged = noise(points, 0.014)
        colour = texels.colour(coat) * (1 + 0.25 * colouring.roan * ragged[2])
        if colouring.dapples:
            colour *= 1 - dapples * _dapple_rings(points.T / 0.07 + 0.15 * noise(points, 0.06) + 0.04 * ragged)
        colour = mix(colour, hair, colouring.dorsal_stripe * smoothstep(0.022, 0.008, from_spine))
        colour = mix(colour, hair, smoothstep(0.4, 0.6, long_hair + 0.04 * ragged[1]))
        on = fallen > -0.06
        locks = noise(points[on], (0.007, 1, 0.15))[0] + noise(points[on], (0.03, 1, 0.3))[1]
        cover = smoothstep(-0.012, 0.012, fallen[on] + 0.012 * locks)
        colour[:, on] = mix(colour[:, on], hair * np.exp(0.1 * (locks - 1)), cover)
        return mix(colour, texels.colour(marking), texels.inside(white + 0.002 * ragged[0], 0.004))

    return painter
