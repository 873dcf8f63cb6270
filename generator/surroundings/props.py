"""Wood, stone and leaves as small meshes: tubes round curves, and blades."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grevy.geometry.mesh import normalised, vertex_normals

UP = np.array([0, 0, 1.0])

_ALONG = np.array([0, 0.12, 0.3, 0.5, 0.7, 0.87, 1])
_BREADTH = np.array([0.04, 0.6, 0.95, 1, 0.76, 0.38, 0.01])
"""A leaf's outline, from its stalk to its tip."""


class Surface(NamedTuple):
    """What a prop is made of."""

    colour: np.ndarray
    """(3,) linear albedo."""
    furrows: float
    speckle: float
    lichen: float
    """These three are how strongly each of the `grain`'s patterns shows, from 0 to 1."""
    texel: float
    """Metres that a texel of the grain spans across a tube."""
    stretch: float = 1
    """How many times as much it spans along it."""


class Props(NamedTuple):
    """A mesh in the world frame."""

    points: np.ndarray
    """(N, 3)."""
    normals: np.ndarray
    """(N, 3)."""
    looks: np.ndarray
    """(N, 8) column and row in the grain, and then as the first four fields of `Surface`."""
    faces: np.ndarray
    """(F, 3)."""


def joined(groups: Sequence[Props]) -> Props:
    starts = np.cumsum([0, *(len(group.points) for group in groups)])
    groups = [group._replace(faces=group.faces + int(start)) for group, start in zip(groups, starts, strict=False)]
    return Props(*map(np.concatenate, zip(*groups, strict=True)))


def tubes(
    rng: np.random.Generator,
    centres: np.ndarray,
    radii: np.ndarray,
    surface: Surface,
    sides: int,
    lumps: float = 0,
    squareness: float = 2,
) -> Props:
    """T tubes with (T, K) `radii` round (T, K, 3) `centres`. `lumps` is the radius's relative noise. With a
    `squareness` well above 2 they are beams, whose top is level unless they stand upright."""
    count, knots = radii.shape
    ways = normalised(np.gradient(centres, axis=1).reshape(-1, 3)).reshape(centres.shape)
    chords = normalised(centres[:, -1] - centres[:, 0])
    other = np.where(abs(chords[:, 2:]) < 0.8, UP, (*normalised(rng.normal(size=(1, 2)))[0], 0))
    across = normalised(np.cross(ways, other[:, None]).reshape(-1, 3)).reshape(centres.shape)
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    ring = np.stack([np.sin(angles), np.cos(angles)])
    ring /= (abs(ring) ** squareness).sum(axis=0) ** (1 / squareness)
    noise = 1 + lumps * rng.standard_normal((count, knots, sides))[..., np.arange(sides + 1) % sides]
    spokes = ring[0, :, None] * across[:, :, None] + ring[1, :, None] * np.cross(ways, across)[:, :, None]
    points = (centres[:, :, None] + (radii[..., None] * noise)[..., None] * spokes).reshape(-1, 3)

    steps = np.hypot(np.linalg.norm(np.diff(centres, axis=1), axis=-1), np.diff(radii))
    looks = np.empty((count, knots, sides + 1, 8))
    looks[..., 0] = angles * radii.mean(axis=1)[:, None, None] / surface.texel
    looks[..., 1] = np.hstack([np.zeros((count, 1)), steps.cumsum(axis=1)])[..., None] / surface.texel / surface.stretch
    looks[..., :2] += rng.uniform(0, 512, (count, 1, 1, 2))
    looks[..., 2:] = *surface.colour, *surface[1:4]
    faces = _grids(count, knots, sides + 1)
    return Props(points, vertex_normals(points, faces), looks.reshape(-1, 8), faces)


def leaves(rng: np.random.Generator, stalks: np.ndarray, reaches: np.ndarray, breadth: float, look: Surface) -> Props:
    """Leaves from (N, 3) `stalks` along (N, 3) `reaches`, `breadth` times as wide as long, creased and drooping."""
    count, lengths = len(stalks), np.linalg.norm(reaches, axis=1)[:, None]
    across = normalised(np.cross(reaches, UP + rng.normal(0, 0.8, (count, 3)))) * lengths
    upper = np.cross(across, reaches) / lengths
    droop, crease, age, shade = rng.random((4, count, 1, 1, 1))
    along, aside = _ALONG[:, None, None], (0.5 * breadth * np.outer(_BREADTH, (-1, 0, 1)))[..., None]
    offsets = (along, reaches), (aside, across), (0.6 * crease * abs(aside) - 0.35 * droop * along**2, upper)
    points = (stalks[:, None, None] + sum(share * way[:, None, None] for share, way in offsets)).reshape(-1, 3)
    faces = _grids(count, len(_ALONG), 3)
    normals = vertex_normals(points, faces)
    looks = np.empty((count, len(_ALONG), 3, 8))
    looks[..., :2] = np.dstack(np.broadcast_arrays(along, aside)) * 90 + rng.uniform(0, 512, (count, 1, 1, 2))
    looks[..., 2:5] = look.colour * (0.4 + 0.9 * shade) * (1 + age**4 * np.array([1.1, 0.3, -0.2]))
    looks[:, :, 1, 2:5] *= 1.2  # the midrib
    looks[..., 5:] = look[1:4]
    # Light passes through a leaf, so both of its sides get what falls on the upper one.
    return Props(points, normals * np.copysign(1, normals[:, 2:]), looks.reshape(-1, 8), faces)


@lru_cache(maxsize=256)
def _grids(count: int, rows: int, columns: int) -> np.ndarray:
    """The faces of `count` grids of vertices, one after another."""
    corners = np.arange(count * rows * columns, dtype=np.int32).reshape(count, rows, columns)[:, :-1, :-1]
    return (corners.reshape(-1, 1) + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)
