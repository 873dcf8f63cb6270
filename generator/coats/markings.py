"""Paints a zebra: its stripes, and the mane, tail, muzzle and ears that interrupt them."""

from dataclasses import dataclass

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.figure import Figure
from generator.coats.noise import Noise
from generator.coats.stripes import Stripes
from grevy.curves import smoothstep

SHADOW_STRIPE = rgb(0.19, 0.115, 0.065)
EAR_BAND = rgb(0.024, 0.019, 0.017)


@dataclass(frozen=True)
class Markings:
    """One zebra's colours, and the (V,) fields that say where its stripes give way to something else."""

    light: np.ndarray
    dark: np.ndarray
    """(3, V) colours of the stripes. The other colours are (3, 1)."""
    boldness: np.ndarray
    """Scales the black share. Stripes taper to points where it falls to 0."""
    solid: np.ndarray
    """Metres inside the dorsal and ventral stripes."""
    shadow: np.ndarray
    """The strength of the brown stripes that lie between the black ones."""
    muzzle: np.ndarray
    nose: np.ndarray
    """The colour of the patch above the nostrils."""
    hair_tips: np.ndarray
    """The colour of the mane's edge."""
    tuft_start: float
    """The height at which the tail's hair turns dark."""
    ear_band: tuple[float, float]
    """The lower and upper edge of the dark band on the back of the ear, in ear heights."""
    fur: float
    """How shaggy the coat is; 1 is a sleek adult's."""


def zebra_painter(body: Figure, stripes: Stripes, markings: Markings, rng: np.random.Generator) -> Painter:
    """The painter of a clean coat with these `stripes` and `markings`."""
    x, _, z = body.points.T
    noise = Noise(rng)
    bare_ear = smoothstep(0.3, 0.8, body["ear"]) * smoothstep(0.2, 0.4, body["ear_height"])
    share = stripes.black * markings.boldness * (1 - bare_ear) * (1 - 0.2 * smoothstep(0, 0.5, body["mane_height"]))
    share = mix(share, 1.2, smoothstep(0.11, 0.05, z) * rng.uniform(0.3, 1))  # the rings merge on the pasterns
    # A pale line on each side parts the dorsal stripe from those of the loins and the rump.
    gap = np.interp(x, [-0.78, -0.68, -0.3, 0.1], [0, 0.014, 0.012, -0.006])
    hairy = body["mane"] + body.tail
    fields = np.array([share, stripes.period, markings.solid, gap, markings.shadow, hairy, body.head], "f4").T.copy()
    long_hair = _long_hair_fields(body, markings, rng)

    def painter(texels: Texels) -> np.ndarray:
        points = texels(body.points)
        share, period, solid, gap, shadow, hairy, head = np.ascontiguousarray(texels(fields).T)
        wobble, ragged = noise(points, 0.03), noise(points, 0.007)
        on_hair, on_head = hairy > 0.3, head > 0.3
        hairs = texels[on_hair]
        streaks = noise(hairs(body.hair), 0.005)
        points += 0.0006 * wobble.T
        points[on_hair, 0] += 0.006 * streaks[1] * hairs(body["mane_height"])
        wave = stripes.waves.at(points, texels.corners, texels.weights)

        share += np.minimum(0.0005 / period, 0.02) * wobble[1]
        solid += 0.001 * wobble[0]
        # Without the last term a stripe of no width would still leave a half-covered hairline.
        depth = (share - wave - 0.15 * smoothstep(0.2, 0, share)) * period / 2
        depth = np.maximum(np.minimum(depth, -solid - gap), solid) + 0.00035 * markings.fur * ragged[0]
        light, dark = texels.colour(markings.light), texels.colour(markings.dark)
        faint = shadow * smoothstep(0.8, 0.92, wave + 0.015 * (ragged[1] + wobble[2]))
        colour = mix(mix(light, SHADOW_STRIPE, faint), dark, texels.inside(depth))

        colour[:, on_hair] = _long_hair(markings, hairs(long_hair).T, streaks, colour[:, on_hair], dark[:, on_hair])
        face, rough = texels[on_head], wobble[0, on_head] + ragged[2, on_head]
        muzzled = _muzzle(body, markings, face, rough, colour[:, on_head])
        colour[:, on_head] = _ears(body, markings, face, rough, muzzled)
        return colour

    return painter


def _long_hair_fields(body: Figure, markings: Markings, rng: np.random.Generator) -> np.ndarray:
    """(V, 3): positive on the mane's dark edge and forelock; positive on the tail's dark brush; 1 at the hair tips."""
    x, _, z = body.points.T
    edge_start = rng.uniform(0.7, 0.9) - 0.75 * smoothstep(0.95, 1.04, x)
    edge = mix(-1, body["mane_height"] - edge_start, smoothstep(0.3, 0.6, body["mane"]))
    brush = 5 * (markings.tuft_start - z + 2 * (0.02 - body.from_spine).clip(0)) - 9 * (1 - body.tail)
    return np.column_stack([edge, brush, body["mane_height"] + body.tail * smoothstep(0.7, 0.45, z)])


def _long_hair(
    markings: Markings, fields: np.ndarray, streaks: np.ndarray, colour: np.ndarray, dark: np.ndarray
) -> np.ndarray:
    edge = smoothstep(-0.2, 0.2, fields[0] + 0.11 * streaks[0])
    brush = smoothstep(-0.6, 0.6, fields[1] + 0.3 * streaks[2])
    ends = mix(dark, markings.hair_tips, smoothstep(0.2, 1.1, fields[2] + 0.15 * streaks[1]))
    stained = colour * mix(1, rgb(0.7, 0.58, 0.45), smoothstep(0, 0.4, brush))
    return mix(stained, ends, 1 - (1 - np.maximum(edge, brush)) ** 2)


def _muzzle(body: Figure, markings: Markings, texels: Texels, rough: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Add the muzzle, and the patch above it into which the nose's stripes fade. `rough` is (N,) noise."""
    off_middle = np.maximum(np.abs(texels(body.points[:, 1])), texels(body.into_face))
    patch = np.hypot((texels(body.down_face) - 0.43) / 0.115, off_middle / 0.046) + 0.025 * rough
    colour = mix(colour, np.minimum(colour, markings.nose * 1.6), 0.8 * smoothstep(1.35, 0.75, patch))
    colour = mix(colour, markings.nose, smoothstep(1, 0.6, patch))
    bare = texels(body["muzzle"]) + 0.02 * rough - 0.15 * smoothstep(1.1, 0.5, patch)
    return mix(colour, markings.muzzle * (1 + 0.08 * rough), smoothstep(0.25, 0.68, bare))


def _ears(body: Figure, markings: Markings, texels: Texels, rough: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Add the band on the back of each ear, its dark rim, and the pale fringe round its hollow."""
    height, inner = texels(body["ear_height"]) + 0.012 * rough, texels(body["ear_inner"])
    low, high = markings.ear_band
    band = smoothstep(low - 0.03, low + 0.03, height) * smoothstep(high + 0.03, high - 0.03, height)
    rim = smoothstep(0.05, 0.25, inner) * smoothstep(0.95, 0.85, height) * smoothstep(0.2, 0.4, height)
    depth = texels(body.ear_depth) + 0.025 * rough + 0.3 * (0.5 - height)
    hollow = mix(rgb(0.58, 0.52, 0.44), rgb(0.06, 0.047, 0.04), smoothstep(0.55, 1.1, depth))
    return mix(mix(colour, EAR_BAND, np.maximum(band, rim)), hollow, smoothstep(0.7, 1, inner))
