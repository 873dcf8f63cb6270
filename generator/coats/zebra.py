"""The coats of Grevy's zebra and the plains zebra."""

import numpy as np

from generator.coats import strokes
from generator.coats.canvas import Painter, mix, rgb
from generator.coats.features import with_features
from generator.coats.figure import Figure, figure
from generator.coats.markings import Markings, zebra_painter
from generator.coats.noise import Noise
from generator.coats.stripes import grow_stripes
from grevy.curves import smoothstep
from grevy.model.animal import AnimalModel


def grevys(model: AnimalModel, rng: np.random.Generator, foal: bool) -> Painter:
    """Narrow stripes, a white belly, and a broad dorsal stripe that is flanked by white over the rump."""
    body = figure(model)
    x, _, z = body.points.T
    stripes = grow_stripes(body, strokes.GREVYS, 0.017, rng)
    belly = rng.uniform(0.08, 0.17) * smoothstep(0.65, 0.35, x) * (0.5 + 0.5 * smoothstep(-0.35, -0.1, x))
    rump = smoothstep(-0.15, -0.55, x) * (1 - body.tail)
    dorsal = np.interp(x, [-0.85, -0.72, -0.45, -0.1, 0.3], [0.005, 0.011, 0.024, 0.016, 0.012])
    dorsal *= rng.uniform(0.85, 1.2)
    margin = dorsal + rump * rng.uniform(0.02, 0.04)
    boldness = (
        rng.uniform(0.9, 1.05)
        * smoothstep(-0.035, 0.06, body.above_belly - belly) ** 0.7
        * mix(1, smoothstep(-0.005, 0.035, body.from_spine - margin), smoothstep(0.05, -0.3, x) * (1 - body.tail))
        * (1 - body.inner_legs * (0.15 + 0.85 * smoothstep(0.5, 0.75, z)))
        * _clear_of_the_tail(body, 0.05)
        * (1 - body.head * smoothstep(0.33, 0.39, body.down_face - 0.5 * body.into_face))
        * (1 - body.tail * (0.3 + 0.7 * smoothstep(1.0, 0.85, z)))
    )
    light, dark = _colours(body, rng, cream=rng.beta(1.6, 3), brown=rng.uniform(0.6, 1) if foal else rng.beta(0.6, 10))
    markings = Markings(
        light,
        dark,
        boldness,
        solid=np.maximum(dorsal - body.from_spine, _ventral_stripe(body, 0.008)),
        shadow=0 * x,
        muzzle=mix(rgb(0.045, 0.038, 0.035), rgb(0.15, 0.13, 0.115), rng.uniform()),
        nose=rgb(0.2, 0.105, 0.055) * rng.uniform(0.5, 1.2),
        hair_tips=mix(rgb(0.02, 0.016, 0.014), rgb(0.13, 0.055, 0.025), 1 if foal else rng.beta(0.6, 4)),
        tuft_start=rng.uniform(0.56, 0.7),
        ear_band=(0.5, 0.88),
        fur=1.6 if foal else 1,
    )
    return with_features(body, zebra_painter(body, stripes, markings, rng), rng, rng.beta(1.6, 2.8), markings.fur)


def plains(model: AnimalModel, rng: np.random.Generator, foal: bool) -> Painter:
    """Broad stripes that sweep back over the rump. Southern animals have shadow stripes and paler legs and bellies."""
    body = figure(model)
    x, _, z = body.points.T
    stripes = grow_stripes(body, strokes.PLAINS, 0.02, rng)
    south = rng.uniform(0.3, 1) if rng.random() < 0.45 else 0.0
    dorsal = np.interp(x, [-0.85, -0.7, -0.4, 0.3], [0.007, 0.011, 0.018, 0.012])
    bare_legs = south * rng.uniform(0.4, 0.95) * smoothstep(0.9, 0.5, z) * body.legs
    boldness = (
        rng.uniform(0.93, 1.14)
        * (1 - 0.2 * south * smoothstep(0.2, -0.3, x))
        * (1 - (0.3 + 0.5 * south) * smoothstep(0.16, 0, body.above_belly))
        * mix(1, smoothstep(-0.012, 0.03, body.from_spine - dorsal), smoothstep(0.1, -0.2, x) * (1 - body.tail))
        * (1 - body.inner_legs * (0.25 + 0.75 * smoothstep(0.5, 0.8, z)))
        * (1 - bare_legs * (1 + 0.3 * Noise(rng)(body.points, (0.035, 0.035, 0.025))[0])).clip(0)
        * (1 - body.tail * smoothstep(0.88, 0.76, z))
        * _clear_of_the_tail(body, 0.025)
    )
    broad = smoothstep(0.06, 0.11, stripes.period) * smoothstep(0.3, -0.3, x)
    cream = np.clip(rng.beta(1.6, 2.6) + 0.3 * south, 0, 1)
    light, dark = _colours(body, rng, cream, brown=rng.uniform(0.6, 1) if foal else rng.beta(0.6, 10))
    markings = Markings(
        light,
        dark,
        boldness,
        solid=np.maximum(dorsal - body.from_spine, _ventral_stripe(body, 0.016)),
        shadow=0.9 * south**0.6 * broad * smoothstep(0.6, 0.9, boldness),
        muzzle=rgb(0.024, 0.021, 0.021) * rng.uniform(0.85, 1.5),
        nose=mix(rgb(0.025, 0.02, 0.018), rgb(0.06, 0.034, 0.022), rng.uniform()),
        hair_tips=mix(rgb(0.02, 0.016, 0.014), rgb(0.11, 0.05, 0.025), 1 if foal else rng.beta(0.6, 4)),
        tuft_start=rng.uniform(0.7, 0.88),
        ear_band=(0.6, 0.84),
        fur=1.8 if foal else 1,
    )
    return with_features(body, zebra_painter(body, stripes, markings, rng), rng, rng.beta(1.6, 2.4), markings.fur)


def _colours(body: Figure, rng: np.random.Generator, cream: float, brown: float) -> tuple[np.ndarray, np.ndarray]:
    """The (3, V) colours of the light and dark stripes. Both are warmest on the back and the rump."""
    x, _, z = body.points.T
    upper = smoothstep(0.55, 1.15, z) * (1 - 0.6 * smoothstep(0.3, 0.8, x))
    light = mix(rgb(0.75, 0.72, 0.66), rgb(0.68, 0.53, 0.33), cream * (0.45 + 0.55 * upper)) * rng.uniform(0.93, 1)
    # The dark skin shows through the thin hair of the armpits and the groin.
    thin = smoothstep(0.13, 0, np.minimum(np.hypot(x - 0.32, z - 0.7), np.hypot(x + 0.33, z - 0.79)))
    light = light * mix(1, rgb(0.62, 0.58, 0.56), thin * rng.uniform(0.4, 1))
    black = rgb(0.018, 0.016, 0.016) * rng.uniform(0.9, 1.3)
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
