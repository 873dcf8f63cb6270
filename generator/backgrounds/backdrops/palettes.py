"""The sRGB colours of earth, plants and timber in daylight."""

from collections.abc import Sequence

import numpy as np

Palette = Sequence[tuple[int, int, int]]

DUST = ((186, 163, 132), (165, 140, 112), (200, 182, 155), (148, 130, 112), (180, 140, 105))
RED_EARTH = ((188, 128, 92), (165, 108, 76), (205, 158, 122), (178, 148, 118), (150, 122, 100))
LOAM = ((128, 110, 86), (150, 132, 104), (108, 92, 74), (145, 132, 116))
SAND = ((208, 192, 168), (190, 170, 150), (184, 174, 160), (205, 175, 130), (164, 142, 118), (186, 150, 120))
DRY_GRASS = ((190, 162, 108), (176, 158, 116), (202, 184, 138), (164, 136, 88), (160, 152, 96))
WILD_GRASS = ((146, 150, 84), (124, 140, 76), (160, 158, 104), (136, 150, 98))
LAWN = ((118, 138, 74), (136, 150, 82), (98, 122, 68), (144, 150, 92), (124, 144, 94))
STRAW = ((222, 202, 150), (208, 196, 164), (204, 176, 120))
DRY_LEAVES = ((140, 152, 92), (158, 160, 108), (118, 140, 84), (148, 160, 124), (160, 170, 88))
LEAVES = ((100, 134, 66), (122, 152, 72), (76, 108, 62), (132, 148, 84))
WOOD = ((186, 168, 144), (170, 136, 102), (204, 196, 182), (140, 118, 96), (222, 192, 146))
STONE = ((214, 202, 182), (188, 182, 174), (214, 180, 140), (170, 152, 132))
PAINT = ((240, 238, 230), (84, 72, 64), (170, 152, 130), (190, 180, 166), (150, 118, 88))
METAL = ((170, 172, 170), (70, 84, 72), (110, 90, 76), (60, 60, 62))


def pick(rng: np.random.Generator, palette: Palette) -> np.ndarray:
    """Near one of the palette's colours, on the way to another."""
    one, other, way, light, dull, *cast = rng.random(8).tolist()
    start, end = palette[int(one * len(palette))], palette[int(other * len(palette))]
    mixed = [a + 0.4 * way * (b - a) for a, b in zip(start, end, strict=True)]
    grey, gain = sum(mixed) / 3, 0.9 + 0.14 * light
    return np.array([(m + 0.35 * dull**3 * (grey - m)) * (gain + 0.02 * c) for m, c in zip(mixed, cast, strict=True)])
