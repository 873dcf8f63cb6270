"""Paints a plumage's layers onto the flat chart of zones, where each feather then looks up its colours."""

import numpy as np

from generator.coats.plumage.accounts import Layer
from generator.coats.plumage.zones import HEIGHT, WIDTH, ZONES, depths
from grevy.curves import smoothstep

MARKS = ("streak", "shaft", "spot", "bar", "mottle", "gloss", "edge")
"""The last has a colour of its own, and the others share the ink."""
GROUND, INK, FRINGE, AMOUNTS = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 9 + len(MARKS))
"""The chart's channels: three colours, and how much there is of each mark."""

_GRADED = ("upper", "mantle", "rump", "chest", "front", "flank", "belly", "vent", "cowl", "nape")
"""Zones whose borders are crisp on some birds and graded on others."""


def paint_chart(layers: list[Layer], rng: np.random.Generator) -> np.ndarray:
    """(channels, HEIGHT, WIDTH). The first layer covers all. The others' zones vary in size from bird to bird."""
    chart, blur = np.zeros((AMOUNTS.stop, HEIGHT, WIDTH), np.float32), rng.uniform(1.5, 7)
    first, *others = (layer for layer in layers if layer.zone in ZONES)
    _lay(chart, first, np.ones((1, 1), np.float32))
    for layer in others:
        growth, opacity = rng.uniform(-0.2, 0.3), rng.uniform(0.75, 1) if layer.soft else 1
        for columns, depth in depths(layer.zone):
            girth = min(float(depth.max()), 16)
            width = 0.8 * girth if layer.soft or layer.ground is None else blur if layer.zone in _GRADED else 1.3
            cover = opacity * smoothstep(-width, width, depth + np.float32(growth * girth))
            _lay(chart[:, :, columns], layer, cover)
    return chart


def _lay(sheet: np.ndarray, layer: Layer, cover: np.ndarray) -> None:
    amounts = sheet[AMOUNTS]
    if layer.ground is not None:
        sheet[GROUND] += (layer.ground.astype(np.float32)[..., None] - sheet[GROUND]) * cover
        amounts *= 1 - cover
    for mark, ink in layer.marks.items():
        channels, before = (FRINGE, amounts[-1]) if mark == "edge" else (INK, amounts[:-1].max(axis=0))
        share = cover / (cover + (1 - cover) * before + np.float32(1e-6))
        sheet[channels] += (ink.astype(np.float32)[..., None] - sheet[channels]) * share
        np.maximum(amounts[MARKS.index(mark)], cover, out=amounts[MARKS.index(mark)])
