"""What savanna, bush, paddock and zoo are made of."""

from collections.abc import Callable, Sequence

import numpy as np

from generator.backgrounds.backdrops.landscape import Barrier, Cover, Ground, Landscape, Sky, Stand, Tints

Palette = Sequence[tuple[int, int, int]]

_DUST = ((186, 163, 132), (165, 140, 112), (200, 182, 155), (148, 130, 112), (180, 140, 105))
_RED_EARTH = ((188, 128, 92), (165, 108, 76), (205, 158, 122), (178, 148, 118), (150, 122, 100))
_LOAM = ((128, 110, 86), (150, 132, 104), (108, 92, 74), (145, 132, 116))
_SAND = ((208, 192, 168), (190, 170, 150), (184, 174, 160), (205, 175, 130), (164, 142, 118), (186, 150, 120))
_DRY_GRASS = ((190, 162, 108), (176, 158, 116), (202, 184, 138), (164, 136, 88), (160, 152, 96))
_WILD_GRASS = ((146, 150, 84), (124, 140, 76), (160, 158, 104), (136, 150, 98))
_LAWN = ((118, 138, 74), (136, 150, 82), (98, 122, 68), (144, 150, 92), (124, 144, 94))
_STRAW = ((222, 202, 150), (208, 196, 164), (204, 176, 120))
_DRY_LEAVES = ((140, 152, 92), (158, 160, 108), (118, 140, 84), (148, 160, 124), (160, 170, 88))
_LEAVES = ((100, 134, 66), (122, 152, 72), (76, 108, 62), (132, 148, 84))
_WOOD = ((186, 168, 144), (170, 136, 102), (204, 196, 182), (140, 118, 96), (222, 192, 146))
_STONE = ((214, 202, 182), (188, 182, 174), (214, 180, 140), (170, 152, 132))
_PAINT = ((240, 238, 230), (84, 72, 64), (170, 152, 130), (190, 180, 166), (150, 118, 88))
_METAL = ((170, 172, 170), (70, 84, 72), (110, 90, 76), (60, 60, 62))


def savanna(rng: np.random.Generator) -> Landscape:
    """Open grassland, grazed or tall, with scattered acacias."""
    tall = rng.random() < 0.55
    grasses = _DRY_GRASS if rng.random() < 0.7 else _WILD_GRASS
    ground = _ground(rng, _DUST, grasses, _DRY_GRASS + _WILD_GRASS[:2], (0.6, 2) if tall else (-0.6, 1.6))
    covers = [
        Cover("sand", 2.2),
        Cover("turf", 2.2),
        Cover("tuft", rng.uniform(0.1, 0.7), 0.6, glow=rng.uniform(0.7, 1.1)),
    ]
    covers += [Cover("tuft", rng.uniform(0.1, 1.2), 1.2, 2), Cover("straw", rng.uniform(0, 0.3))]
    covers += [Cover("meadow", rng.uniform(4, 7) if tall else 0.2, rng.uniform(0.8, 1.4), rng.uniform(2, 4), 1.12)]
    leaves = _colour(rng, _DRY_LEAVES), _colour(rng, _WOOD[:3])
    stands = [
        Stand("thorn", rng.uniform(7, 25), (4, 150), (0.3, 0.9), leaves),
        Stand("shrub", rng.uniform(18, 50), (15, 700), (0.5, 1.4), leaves),
        Stand("acacia", rng.uniform(55, 140), (60, 1200), (0.7, 1.4), leaves),
        Stand("tree", rng.uniform(18, 70), (1000, 1300), (0.5, 1.1), leaves),
    ]
    return _landscape(rng, ground, covers, stands, None, hills=0.035, shade=-3)


def bush(rng: np.random.Generator) -> Landscape:
    """Thorn scrub and thickets on red or grey earth."""
    ground = _ground(
        rng, _RED_EARTH if rng.random() < 0.6 else _DUST, _DRY_GRASS, _WILD_GRASS + _DRY_GRASS, (-1.2, 0.8)
    )
    covers = [Cover(str(rng.choice(["clods", "gravel", "sand"])), 2.6), Cover("turf", 1.5, 0.8)]
    covers += [Cover("straw", rng.uniform(0, 0.6)), Cover("tuft", rng.uniform(0.1, 0.6), 0.6)]
    covers += [Cover("tuft", rng.uniform(0.5, 2), 1.4, 2), Cover("meadow", rng.uniform(0.3, 4), 1, rng.uniform(2, 5))]
    twigs, edge = _colour(rng, _WOOD[:3]), rng.uniform(2.5, 7)
    leaves, thorns = (_colour(rng, _DRY_LEAVES + _LEAVES[:2]), twigs), (_colour(rng, _DRY_LEAVES + _WOOD[:2]), twigs)
    stands = [
        Stand("thorn", rng.uniform(2, 4), (edge, 25), (0.4, 1.3), thorns),
        Stand("shrub", rng.uniform(2.5, 6), (edge, 30), (0.3, 1.2), leaves),
        Stand("shrub", rng.uniform(6, 11), (30, 120), (0.8, 1.8), leaves),
        Stand("acacia", rng.uniform(22, 50), (30, 250), (0.6, 1.1), leaves),
        Stand("tree", rng.uniform(16, 30), (120, 400), (0.35, 0.8), leaves),
        Stand("rock", rng.uniform(1.5, 6), (2, 20), (0.12, 0.6), (0.6 * ground.earth[0] + 75, ground.earth[1])),
        Stand("log", 12, (3, 20), (0.4, 0.8), _stained(rng, _WOOD[:3])),
    ]
    return _landscape(rng, ground, covers, stands, None, hills=0.05, shade=-0.6)


def paddock(rng: np.random.Generator) -> Landscape:
    """Grazed pasture with a fence, a hedge or both, and trees beyond."""
    ground = _ground(rng, _LOAM, _LAWN, _LAWN + _WILD_GRASS, (0.4, 2.2))
    behind = _log_uniform(rng, 3, 25)
    covers = [Cover("clods", 2), Cover("turf", 2.6), Cover("tuft", rng.uniform(0, 0.5), 0.55, glow=0.72)]
    covers += [Cover("tuft", rng.uniform(0, 0.5), 1, 2, 0.78), Cover("meadow", rng.uniform(0, 1) ** 3 * 4, 0.8, behind)]
    leaves = _colour(rng, _LEAVES), _colour(rng, _WOOD[:2])
    hedge, wood = behind + _log_uniform(rng, 1.5, 40), rng.uniform(70, 300)
    stands = [
        Stand("tree", rng.uniform(7, 16), (wood, wood + 50), (0.7, 1.5), leaves),
        Stand("shrub", 3, (wood - 6, wood), (1, 2), leaves),
    ]
    if rng.random() < 0.55:
        stands.append(Stand("shrub", 0.7, (hedge, hedge + 1.2), (0.9, 1.4), leaves))
    kind = str(rng.choice(["rails", "rails", "wires"]))
    tints = _colour(rng, _PAINT if kind == "rails" else _WOOD), _colour(rng, _METAL[:1])
    fence = Barrier(kind, behind, rng.uniform(0.85, 1.05), tints, solid=False) if rng.random() < 0.85 else None
    return _landscape(rng, ground, covers, stands, fence, hills=0.02, shade=-0.5)


def zoo(rng: np.random.Generator) -> Landscape:
    """A sandy or worn yard with boulders and dead wood, closed by a wall, with shrubbery behind."""
    ground = _ground(rng, _SAND, _LAWN, _WILD_GRASS, (-3, -1) if rng.random() < 0.7 else (-0.5, 1.2))
    behind = _log_uniform(rng, 3, 14)
    covers = [Cover(str(rng.choice(["sand", "clods", "gravel"])), 2.4), Cover("clods", 0.7, 1.1)]
    covers += [Cover("straw", 1.2 * rng.random() ** 2), Cover("turf", 2.2), Cover("tuft", 0.6, 1, behind - 0.5)]
    leaves = _colour(rng, _LEAVES), _colour(rng, _WOOD[:2])
    stone, timber = _stained(rng, _STONE), _stained(rng, _WOOD)
    stands = [
        Stand("rock", rng.uniform(0.7, 3), (max(2, behind - 2), behind), (0.3, 1.2), stone),
        Stand("log", 10, (2, behind), (0.6, 1.1), timber),
        Stand("trunk", 8, (2, behind), (0.7, 1.2), timber),
        Stand("shrub", 1.4, (behind + 1.5, behind + 5), (1, 1.8), leaves),
        Stand("tree", 7, (behind + 30, behind + 60), (0.8, 1.3), leaves),
    ]
    if rng.random() < 0.3:
        stands.append(Stand("shrub", rng.uniform(0.7, 1.6), (behind - 0.8, behind), (0.5, 1.4), leaves))
    kind, palette = (
        ("palisade", _WOOD), ("planks", _WOOD), ("masonry", _STONE), ("cliff", _STONE), ("concrete", _STONE),
        ("mesh", _METAL), ("palisade", _WOOD), ("rails", _WOOD),
    )[rng.integers(8)]  # fmt: skip
    wall = Barrier(kind, behind, rng.uniform(0.8, 1.25), _stained(rng, palette), solid=kind not in ("mesh", "rails"))
    return _landscape(rng, ground, covers, stands, wall, hills=0, shade=0.6)


RECIPES: dict[str, Callable[[np.random.Generator], Landscape]] = {f.__name__: f for f in (savanna, bush, paddock, zoo)}


def _landscape(
    rng: np.random.Generator,
    ground: Ground,
    covers: list[Cover],
    stands: list[Stand],
    barrier: Barrier | None,
    hills: float,
    shade: float,
) -> Landscape:
    sky = Sky(
        haze=_colour(rng, ((196, 208, 222), (214, 218, 222), (178, 196, 218), (220, 216, 206))),
        blue=_colour(rng, ((132, 170, 220), (160, 188, 222), (150, 168, 196))),
        cloudiness=rng.uniform(-2, 1.5),
        visibility=_log_uniform(rng, 1500, 6000),
        hills=hills * max(rng.uniform(-0.2, 1), 0),
        hill_colour=_colour(rng, ((78, 98, 104), (100, 108, 92), (84, 100, 126))),
    )
    covers = [*covers, Cover("stones", 0.6 * rng.random() ** 2), Cover("dung", 0.2 * rng.random() ** 3)]
    shade -= rng.uniform(0, 4)
    return Landscape(ground, sky, covers, stands, barrier, shade, rng.uniform(-0.8, 0.8), rng.uniform(0.025, 0.07))


def _ground(
    rng: np.random.Generator, earths: Palette, grasses: Palette, others: Palette, grassiness: tuple[float, float]
) -> Ground:
    exposure = rng.uniform(0.88, 1.2)
    earth, grass = exposure * _colour(rng, earths), exposure * _colour(rng, grasses)
    return Ground(
        earth=(earth, 0.4 * earth + 0.52 * exposure * _colour(rng, earths)),
        grass=(grass, exposure * _colour(rng, others)),
        straw=exposure * _colour(rng, _STRAW),
        grassiness=rng.uniform(*grassiness),
        patches=rng.uniform(7, 18),
        roughness=rng.uniform(0.3, 0.85),
    )


def _colour(rng: np.random.Generator, palette: Palette) -> np.ndarray:
    """Near one of the palette's colours, on the way to another."""
    one, other, way, light, dull, *cast = rng.random(8).tolist()
    start, end = palette[int(one * len(palette))], palette[int(other * len(palette))]
    mixed = [a + 0.4 * way * (b - a) for a, b in zip(start, end, strict=True)]
    grey, gain = sum(mixed) / 3, 0.9 + 0.14 * light
    return np.array([(m + 0.35 * dull**3 * (grey - m)) * (gain + 0.02 * c) for m, c in zip(mixed, cast, strict=True)])


def _stained(rng: np.random.Generator, palette: Palette) -> Tints:
    colour = _colour(rng, palette)
    return colour, colour * rng.uniform(0.58, 0.85) * (1, rng.uniform(0.97, 1.03), 0.95)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
