"""What savanna, bush, paddock and zoo are made of."""

from collections.abc import Callable

import numpy as np

from generator.backgrounds.backdrops.landscape import Barrier, Cover, Ground, Landscape, Sky, Stand, Tints
from generator.backgrounds.backdrops.noise import log_uniform
from generator.backgrounds.backdrops.palettes import (
    DRY_GRASS,
    DRY_LEAVES,
    DUST,
    LAWN,
    LEAVES,
    LOAM,
    METAL,
    PAINT,
    RED_EARTH,
    SAND,
    STONE,
    STRAW,
    WILD_GRASS,
    WOOD,
    Palette,
    pick,
)


def savanna(rng: np.random.Generator) -> Landscape:
    """Open grassland, grazed or tall, with scattered acacias."""
    tall = rng.random() < 0.55
    grasses = DRY_GRASS if rng.random() < 0.7 else WILD_GRASS
    ground = _ground(rng, DUST, grasses, DRY_GRASS + WILD_GRASS[:2], (0.6, 2) if tall else (-0.6, 1.6))
    covers = [
        Cover("sand", 2.2),
        Cover("turf", 2.2),
        Cover("tuft", rng.uniform(0.1, 0.7), 0.6, glow=rng.uniform(0.7, 1.1)),
    ]
    covers += [Cover("tuft", rng.uniform(0.1, 1.2), 1.2, 2), Cover("straw", rng.uniform(0, 0.3))]
    covers += [Cover("meadow", rng.uniform(4, 7) if tall else 0.2, rng.uniform(0.8, 1.4), rng.uniform(2, 4), 1.12)]
    leaves = pick(rng, DRY_LEAVES), pick(rng, WOOD[:3])
    stands = [
        Stand("thorn", rng.uniform(7, 25), (4, 150), (0.3, 0.9), leaves),
        Stand("shrub", rng.uniform(18, 50), (15, 700), (0.5, 1.4), leaves),
        Stand("acacia", rng.uniform(55, 140), (60, 1200), (0.7, 1.4), leaves),
        Stand("tree", rng.uniform(18, 70), (1000, 1300), (0.5, 1.1), leaves),
    ]
    return _landscape(rng, ground, covers, stands, None, hills=0.035, shade=-3)


def bush(rng: np.random.Generator) -> Landscape:
    """Thorn scrub and thickets on red or grey earth."""
    ground = _ground(rng, RED_EARTH if rng.random() < 0.6 else DUST, DRY_GRASS, WILD_GRASS + DRY_GRASS, (-1.2, 0.8))
    covers = [Cover(str(rng.choice(["clods", "gravel", "sand"])), 2.6), Cover("turf", 1.5, 0.8)]
    covers += [Cover("straw", rng.uniform(0, 0.6)), Cover("tuft", rng.uniform(0.1, 0.6), 0.6)]
    covers += [Cover("tuft", rng.uniform(0.5, 2), 1.4, 2), Cover("meadow", rng.uniform(0.3, 4), 1, rng.uniform(2, 5))]
    twigs, edge = pick(rng, WOOD[:3]), rng.uniform(2.5, 7)
    leaves, thorns = (pick(rng, DRY_LEAVES + LEAVES[:2]), twigs), (pick(rng, DRY_LEAVES + WOOD[:2]), twigs)
    stands = [
        Stand("thorn", rng.uniform(2, 4), (edge, 25), (0.4, 1.3), thorns),
        Stand("shrub", rng.uniform(2.5, 6), (edge, 30), (0.3, 1.2), leaves),
        Stand("shrub", rng.uniform(6, 11), (30, 120), (0.8, 1.8), leaves),
        Stand("acacia", rng.uniform(22, 50), (30, 250), (0.6, 1.1), leaves),
        Stand("tree", rng.uniform(16, 30), (120, 400), (0.35, 0.8), leaves),
        Stand("rock", rng.uniform(1.5, 6), (2, 20), (0.12, 0.6), (0.6 * ground.earth[0] + 75, ground.earth[1])),
        Stand("log", 12, (3, 20), (0.4, 0.8), _stained(rng, WOOD[:3])),
    ]
    return _landscape(rng, ground, covers, stands, None, hills=0.05, shade=-0.6)


def paddock(rng: np.random.Generator) -> Landscape:
    """Grazed pasture with a fence, a hedge or both, and trees beyond."""
    ground = _ground(rng, LOAM, LAWN, LAWN + WILD_GRASS, (0.4, 2.2))
    behind = log_uniform(rng, 3, 25)
    covers = [Cover("clods", 2), Cover("turf", 2.6), Cover("tuft", rng.uniform(0, 0.5), 0.55, glow=0.72)]
    covers += [Cover("tuft", rng.uniform(0, 0.5), 1, 2, 0.78), Cover("meadow", rng.uniform(0, 1) ** 3 * 4, 0.8, behind)]
    leaves = pick(rng, LEAVES), pick(rng, WOOD[:2])
    hedge, wood = behind + log_uniform(rng, 1.5, 40), rng.uniform(70, 300)
    stands = [
        Stand("tree", rng.uniform(7, 16), (wood, wood + 50), (0.7, 1.5), leaves),
        Stand("shrub", 3, (wood - 6, wood), (1, 2), leaves),
    ]
    if rng.random() < 0.55:
        stands.append(Stand("shrub", 0.7, (hedge, hedge + 1.2), (0.9, 1.4), leaves))
    kind = str(rng.choice(["rails", "rails", "wires"]))
    tints = pick(rng, PAINT if kind == "rails" else WOOD), pick(rng, METAL[:1])
    fence = Barrier(kind, behind, rng.uniform(0.85, 1.05), tints, solid=False) if rng.random() < 0.85 else None
    return _landscape(rng, ground, covers, stands, fence, hills=0.02, shade=-0.5)


def zoo(rng: np.random.Generator) -> Landscape:
    """A sandy or worn yard with boulders and dead wood, closed by a wall, with shrubbery behind."""
    ground = _ground(rng, SAND, LAWN, WILD_GRASS, (-3, -1) if rng.random() < 0.7 else (-0.5, 1.2))
    behind = log_uniform(rng, 3, 14)
    covers = [Cover(str(rng.choice(["sand", "clods", "gravel"])), 2.4), Cover("clods", 0.7, 1.1)]
    covers += [Cover("straw", 1.2 * rng.random() ** 2), Cover("turf", 2.2), Cover("tuft", 0.6, 1, behind - 0.5)]
    leaves = pick(rng, LEAVES), pick(rng, WOOD[:2])
    stone, timber = _stained(rng, STONE), _stained(rng, WOOD)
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
        ("palisade", WOOD), ("planks", WOOD), ("masonry", STONE), ("cliff", STONE), ("concrete", STONE),
        ("mesh", METAL), ("palisade", WOOD), ("rails", WOOD),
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
        haze=pick(rng, ((196, 208, 222), (214, 218, 222), (178, 196, 218), (220, 216, 206))),
        blue=pick(rng, ((132, 170, 220), (160, 188, 222), (150, 168, 196))),
        cloudiness=rng.uniform(-2, 1.5),
        visibility=log_uniform(rng, 1500, 6000),
        hills=hills * max(rng.uniform(-0.2, 1), 0),
        hill_colour=pick(rng, ((78, 98, 104), (100, 108, 92), (84, 100, 126))),
    )
    covers = [*covers, Cover("stones", 0.6 * rng.random() ** 2), Cover("dung", 0.2 * rng.random() ** 3)]
    shade -= rng.uniform(0, 4)
    return Landscape(ground, sky, covers, stands, barrier, shade, rng.uniform(-0.8, 0.8), rng.uniform(0.025, 0.07))


def _ground(
    rng: np.random.Generator, earths: Palette, grasses: Palette, others: Palette, grassiness: tuple[float, float]
) -> Ground:
    exposure = rng.uniform(0.88, 1.2)
    earth, grass = exposure * pick(rng, earths), exposure * pick(rng, grasses)
    return Ground(
        earth=(earth, 0.4 * earth + 0.52 * exposure * pick(rng, earths)),
        grass=(grass, exposure * pick(rng, others)),
        straw=exposure * pick(rng, STRAW),
        grassiness=rng.uniform(*grassiness),
        patches=rng.uniform(7, 18),
        roughness=rng.uniform(0.3, 0.85),
    )


def _stained(rng: np.random.Generator, palette: Palette) -> Tints:
    colour = pick(rng, palette)
    return colour, colour * rng.uniform(0.58, 0.85) * (1, rng.uniform(0.97, 1.03), 0.95)
