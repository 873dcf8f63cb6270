"""The coats of Grevy's zebra and the plains zebra."""

from dataclasses import dataclass

import numpy as np

from generator.coats import strokes
from generator.coats.canvas import Painter, Texels, mix, rgb, smoothstep
from generator.coats.features import with_features
from generator.coats.figure import Figure, figure
from generator.coats.noise import Noise
from generator.coats.stripes import Stripes, grow_stripes
from grevy.model.animal import AnimalModel


@dataclass(frozen=True)
class Markings:
    """One zebra's colours, (3, V) or (3, 1), and where its stripes give way to something else, as (V,) fields."""

    light: np.ndarray
    dark: np.ndarray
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


def grevys(model: AnimalModel, rng: np.random.Generator, foal: bool) -> Painter:
    """Narrow stripes, a white belly, and a broad dorsal stripe that is flanked by white over the rump."""
    body = figure(model)
    x, _, z = body.points.T
    stripes = grow_stripes(body, strokes.GREVYS, 0.015, rng)
    belly = rng.uniform(0.04, 0.12) * smoothstep(0.6, 0.35, x)
    rump = smoothstep(-0.15, -0.55, x) * (1 - body.tail)
    dorsal = np.interp(x, [-0.85, -0.72, -0.45, -0.1, 0.3], [0.005, 0.011, 0.024, 0.016, 0.012]) * rng.uniform(
        0.85, 1.2
    )
    margin = dorsal + rump * rng.uniform(0.02, 0.04)
    boldness = (
        rng.uniform(0.88, 1.06)
        * smoothstep(-0.035, 0.06, body.above_belly - belly) ** 0.7
        * mix(1, smoothstep(-0.005, 0.035, body.from_spine - margin), smoothstep(0.05, -0.3, x) * (1 - body.tail))
        * (1 - body.inner_legs * (0.15 + 0.85 * smoothstep(0.5, 0.75, z)))
        * _clear_of_the_tail(body, 0.05)
        * (1 - body.head * smoothstep(0.33, 0.39, body.down_face - 0.5 * body.into_face))
        * (1 - 0.4 * body.tail)
    )
    light, dark = _colours(body, rng, cream=rng.beta(1.3, 3.5), brown=rng.uniform(0.6, 1) if foal else rng.beta(1, 9))
    markings = Markings(
        light,
        dark,
        boldness,
        solid=np.maximum(dorsal - body.from_spine, _ventral_stripe(body, 0.008)),
        shadow=0 * x,
        muzzle=mix(rgb(0.05, 0.045, 0.043), rgb(0.17, 0.155, 0.145), rng.uniform()),
        nose=rgb(0.26, 0.12, 0.05) * rng.uniform(0.6, 1.2),
        hair_tips=mix(rgb(0.02, 0.016, 0.014), rgb(0.13, 0.055, 0.025), 1 if foal else rng.beta(1, 3)),
        tuft_start=rng.uniform(0.56, 0.72),
        ear_band=(0.5, 0.88),
        fur=1.6 if foal else 1,
    )
    return with_features(body, _painter(body, stripes, markings, rng), rng, rng.beta(1.3, 3.5), markings.fur)


def plains(model: AnimalModel, rng: np.random.Generator, foal: bool) -> Painter:
    """Broad stripes that sweep back over the rump. Southern animals have shadow stripes and paler legs and bellies."""
    body = figure(model)
    x, _, z = body.points.T
    stripes = grow_stripes(body, strokes.PLAINS, 0.018, rng)
    south = rng.uniform(0.3, 1) if rng.random() < 0.45 else 0.0
    dorsal = np.interp(x, [-0.85, -0.7, -0.4, 0.3], [0.006, 0.009, 0.013, 0.009])
    bare_legs = south * rng.uniform(0.4, 0.95) * smoothstep(0.9, 0.5, z) * body.legs
    boldness = (
        rng.uniform(0.95, 1.12)
        * (1 - 0.14 * south * smoothstep(0.2, -0.3, x))
        * (1 - (0.35 + 0.65 * south) * smoothstep(0.16, 0, body.above_belly))
        * mix(1, smoothstep(0.004, 0.022, body.from_spine - dorsal), smoothstep(0.1, -0.2, x) * (1 - body.tail))
        * (1 - body.inner_legs * (0.25 + 0.75 * smoothstep(0.5, 0.8, z)))
        * (1 - bare_legs)
        * _clear_of_the_tail(body, 0.025)
    )
    cream = np.clip(rng.beta(1.4, 3) + 0.3 * south, 0, 1)
    light, dark = _colours(body, rng, cream, brown=rng.uniform(0.6, 1) if foal else rng.beta(1, 9))
    markings = Markings(
        light,
        dark,
        boldness,
        solid=np.maximum(dorsal - body.from_spine, _ventral_stripe(body, 0.016)),
        shadow=south
        * smoothstep(0.06, 0.11, stripes.period)
        * smoothstep(0.3, -0.3, x)
        * smoothstep(0.6, 0.9, boldness),
        muzzle=rgb(0.024, 0.021, 0.021) * rng.uniform(0.85, 1.5),
        nose=mix(rgb(0.025, 0.02, 0.018), rgb(0.09, 0.045, 0.025), rng.uniform()),
        hair_tips=mix(rgb(0.02, 0.016, 0.014), rgb(0.11, 0.05, 0.025), 1 if foal else rng.beta(1, 4)),
        tuft_start=rng.uniform(0.7, 0.86),
        ear_band=(0.6, 0.84),
        fur=1.8 if foal else 1,
    )
    return with_features(body, _painter(body, stripes, markings, rng), rng, rng.beta(1.3, 3), markings.fur)


def _colours(body: Figure, rng: np.random.Generator, cream: float, brown: float) -> tuple[np.ndarray, np.ndarray]:
    """The (3, V) colours of the light and dark stripes. Both are warmest on the back and the rump."""
    x, _, z = body.points.T
    upper = smoothstep(0.55, 1.15, z) * (1 - 0.6 * smoothstep(0.3, 0.8, x))
    light = mix(rgb(0.72, 0.70, 0.66), rgb(0.64, 0.48, 0.30), cream * (0.4 + 0.6 * upper)) * rng.uniform(0.9, 1)
    black = rgb(0.021, 0.018, 0.018) * rng.uniform(0.85, 1.4)
    return light, mix(black, rgb(0.17, 0.07, 0.03), brown * (0.15 + 0.85 * upper**2))


def _clear_of_the_tail(body: Figure, width: float) -> np.ndarray:
    """0 on the pale skin between the buttocks, and 1 elsewhere."""
    x, y, z = body.points.T
    behind = smoothstep(-0.5, -0.6, x) * smoothstep(1.22, 1.15, z) * (1 - body.tail)
    return 1 - behind * smoothstep(width + 0.07, width - 0.01, np.abs(y))


def _ventral_stripe(body: Figure, half_width: float) -> np.ndarray:
    """Metres inside the line along the belly, which goes on up between the buttocks as bare black skin."""
    x, y, z = body.points.T
    below = smoothstep(0.62, 0.45, x) * smoothstep(1.16, 1.1, z) * smoothstep(0.1, 0, body.tail)
    return half_width - np.abs(y) - 0.1 * (1 - below)


def _painter(body: Figure, stripes: Stripes, markings: Markings, rng: np.random.Generator) -> Painter:
    noise = Noise(rng)
    ear = smoothstep(0.3, 0.8, body["ear"])
    share = stripes.black * markings.boldness * (1 - ear * smoothstep(0.2, 0.4, body["ear_height"]))
    share = mix(share, 1.2, smoothstep(0.11, 0.05, body.points[:, 2]) * rng.uniform(0.3, 1))
    tip_start = rng.uniform(0.6, 0.8) - 0.7 * smoothstep(0.93, 1.02, body.points[:, 0])
    tips = (body["mane_height"] - tip_start) * smoothstep(0.3, 0.6, body["mane"]) - smoothstep(0.6, 0.3, body["mane"])
    tuft = (markings.tuft_start - body.points[:, 2] + 2 * (0.02 - body.from_spine).clip(0)) * 5 - 9 * (1 - body.tail)
    fields = np.column_stack(
        [share, stripes.period, markings.solid, markings.shadow, body["mane"] + body.tail, body.head]
    )

    def painter(texels: Texels) -> np.ndarray:
        points = texels(body.points)
        share, period, solid, shadow, hairy, head = np.ascontiguousarray(texels(fields).T)
        wobble, ragged = noise(points, 0.03), noise(points, 0.007)
        wave = stripes.waves.at(points + wobble.T * np.float32(0.0013), texels.corners, texels.weights)
        share = share * (1 + 0.045 * wobble[1])
        depth = (share - wave - 0.15 * smoothstep(0.2, 0, share)) * period / 2
        depth = np.maximum(depth, solid + 0.001 * wobble[0]) + 0.0005 * markings.fur * ragged[0]
        light, dark = texels.colour(markings.light), texels.colour(markings.dark)
        if shadow.any():
            faint = smoothstep(0.84, 0.95, wave + 0.015 * (ragged[1] + wobble[2]))
            light = mix(light, rgb(0.19, 0.115, 0.065), 0.85 * shadow * faint)
        colour = mix(light, dark, texels.inside(depth))
        if (on := hairy > 0.3).any():
            some = texels[on]
            streaks = noise(some(body.hair), 0.006)
            colour[:, on] = mix(
                colour[:, on], markings.hair_tips, smoothstep(-0.18, 0.18, some(tips) + 0.09 * streaks[0])
            )
            colour[:, on] = mix(colour[:, on], dark[:, on], smoothstep(-0.4, 0.4, some(tuft) + 0.3 * streaks[2]))
        if (on := head > 0.3).any():
            colour[:, on] = _head(
                body, markings, texels[on], colour[:, on], light[:, on], wobble[0, on] + ragged[2, on]
            )
        return colour

    return painter


def _head(
    body: Figure, markings: Markings, texels: Texels, colour: np.ndarray, light: np.ndarray, rough: np.ndarray
) -> np.ndarray:
    """Add the muzzle, the patch above it and the ears' markings to `colour`. `rough` is (N,) noise."""
    down, into = texels(body.down_face), texels(body.into_face)
    patch = np.hypot((down - 0.42) / 0.085, into / 0.042) + 0.03 * rough
    colour = mix(colour, markings.nose, smoothstep(1.1, 0.75, patch))
    colour = mix(
        colour,
        markings.muzzle,
        smoothstep(0.38, 0.7, texels(body["muzzle"]) + 0.015 * rough - 0.25 * smoothstep(1.1, 0.5, patch)),
    )

    height, inner = texels(body["ear_height"]) + 0.012 * rough, texels(body["ear_inner"])
    low, high = markings.ear_band
    band = smoothstep(low - 0.03, low + 0.03, height) * smoothstep(high + 0.03, high - 0.03, height)
    colour = mix(colour, rgb(0.028, 0.021, 0.018), band)
    hollow = mix(light * 0.65, rgb(0.07, 0.055, 0.045), smoothstep(0.8, 0.2, height + 0.05 * rough) * 0.85)
    colour = mix(colour, rgb(0.04, 0.032, 0.028), smoothstep(0.1, 0.35, inner) * smoothstep(0.92, 0.8, height))
    return mix(colour, hollow, smoothstep(0.6, 0.95, inner))
