"""Colours the feathers of skin, wings and tail from the chart."""

import numpy as np

from generator.coats.canvas import Painter, Texels, mix, rgb
from generator.coats.plumage.chart import AMOUNTS, FRINGE, GROUND, INK, MARKS
from generator.coats.plumage.topography import Topography
from generator.coats.plumage.vanes import Feathering, Vanes
from generator.coats.plumage.zones import HEIGHT, SHEETS, STARTS, WIDTH
from grevy.curves import smoothstep

SKY = rgb(0.8, 0.95, 1.25)
"""The tint of the sheen that shows the form of even a black bird."""
MELANIN = rgb(0.05, 0.042, 0.04)
PALEST = 0.72
"""Albedo above this is compressed."""

_SKIN, _COVERTS, _LINING = (list(SHEETS).index(name) for name in ("skin", "coverts", "lining"))


def feathered(bird: Topography, chart: np.ndarray, rng: np.random.Generator, scale: float) -> Painter:
    """`chart` is from `paint_chart`. Both sides of the bird are the same."""
    cut, boldness = Feathering(rng, scale), dict(zip(MARKS, rng.uniform(0.65, 1.15, len(MARKS)).tolist(), strict=True))
    boldness["gloss"], contrast = rng.uniform(0.25, 1), rng.uniform(0.8, 0.98)
    drift, broad = cut.noise(bird.points, 1.1), cut.noise(bird.points + 9, 1.5)
    # Zones wander a little, except round the eye and on the midlines.
    free = (bird.sheet == _SKIN) * smoothstep(0.1, 1.3, np.linalg.norm(bird.points - bird.eye, axis=1))
    lengthwise = bird.lengthwise + 0.1 * free * drift[0] * smoothstep(0, 1, bird.lengthwise)
    crosswise = bird.crosswise + 0.025 * free * drift[1] * np.sin(np.pi * bird.crosswise)
    light = np.array([rng.uniform(-0.2, 0.6), rng.uniform(0.3, 0.8), 0.7])
    shine = smoothstep(0.2, 1.1, (bird.normals * light / np.linalg.norm(light)).sum(axis=1) + 0.15 * drift[2])
    places = np.column_stack([lengthwise, crosswise, bird["feather_across"], bird["underside"]])
    tones = np.column_stack([shine, rng.uniform(0.05, 0.14) * (broad[0] + 0.5 * drift[2]), 0.035 * broad[1]])
    sheen, pallor, dusk = rng.uniform(0.003, 0.02), rng.uniform(0.2, 0.8), rng.uniform(0.15, 0.75)
    lining = chart[GROUND, HEIGHT // 2, STARTS["lining"], None]
    below = 0.04 + 0.2 * lining + 0.5 * lining.mean()
    starts, widths = np.array(list(STARTS.values())), np.array([pixels for _, pixels in SHEETS.values()])

    def coloured(texels: Texels, vanes: Vanes, sheet: np.ndarray) -> np.ndarray:
        column = starts[sheet] + (vanes.lengthwise.clip(0, 0.999) * widths[sheet]).astype(np.intp)
        row = (vanes.crosswise.clip(0, 0.999) * HEIGHT).astype(np.intp)
        found = chart.reshape(len(chart), -1).take(row * WIDTH + column, axis=1)
        colour, (shine, tone, warmth) = found[GROUND], np.ascontiguousarray(texels(tones).T)
        shine = shine * (1 + 0.35 * vanes.luck + 1.5 * vanes.shade).clip(0)
        for mark, amount in zip(MARKS, found[AMOUNTS], strict=True):
            if not amount.any():
                continue
            if mark == "gloss":
                cover = amount * (boldness[mark] * shine).clip(0, 1)
            else:
                size = boldness[mark] * (0.4 + 0.6 * amount)
                cover = smoothstep(0.35, -0.35, vanes.marks[mark] - size) * smoothstep(0, 0.6, amount) * contrast
            colour = mix(colour, found[FRINGE if mark == "edge" else INK], cover)
        colour = colour + sheen * SKY * shine * smoothstep(0.4, 0.05, colour.max(axis=0))
        # Light scatters in pale feathers and fills their shadows.
        colour = colour * np.exp((vanes.shade + tone) * (1.15 - colour.min(axis=0)))
        colour[::2] *= np.exp(np.array([[1], [-1.5]], np.float32) * warmth)
        return np.minimum(colour, mix(colour, PALEST, 0.6))

    def painter(texels: Texels) -> np.ndarray:
        along, round_, across, underside = np.ascontiguousarray(texels(places).T)
        sheet, colour = bird.sheet[texels.corners[:, 0]], np.empty((3, len(along)), np.float32)
        if (on := sheet == _SKIN).any():
            colour[:, on] = coloured(texels[on], cut.contour(along[on], round_[on]), sheet[on])
        if (on := sheet == _COVERTS).any():
            side = np.where(underside[on] > 0.5, _LINING, _COVERTS)
            coverts = coloured(texels[on], cut.covert(along[on], round_[on]), side)
            colour[:, on] = mix(coverts, below, 0.35 * pallor * smoothstep(0.5, 1, underside[on]))
        if (on := sheet > _LINING).any():
            above = coloured(texels[on], cut.quill(along[on], round_[on], across[on]), sheet[on])
            # The bright pigments lie on the outer vane, and melanin hardens the rest. White feathers have neither.
            inner = smoothstep(0.95, 0.55, across[on]) * smoothstep(0.35, 0.15, above.min(axis=0))
            above = mix(above, np.minimum(above, MELANIN), dusk * inner)
            paler = np.maximum(above, np.minimum(1.4 * np.sqrt(above * below), below))
            colour[:, on] = mix(above, paler, pallor * smoothstep(0.5, 1, underside[on]))
        return colour

    return painter
