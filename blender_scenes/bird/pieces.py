"""The shells that the bird's left half is made of: tubes and plates, with fields on them. All is in millimetres."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grevy.geometry.mesh import normalised
from pose_priors.bird.wings import TRUNK

MIDDLE = np.array([0, 0, 74.0])
"""The origin of the trunk's frame."""


def to_trunk(points: Any) -> np.ndarray:
    """(..., 3) places as forwards, left and up along the trunk."""
    return (points - MIDDLE) @ TRUNK.T


def from_trunk(points: Any) -> np.ndarray:
    """The inverse of `to_trunk`."""
    return points @ TRUNK + MIDDLE


@dataclass(frozen=True, eq=False)
class Piece:
    """A mesh of V vertices and F faces. A field that a piece lacks is zero on it."""

    vertices: np.ndarray
    faces: np.ndarray
    parts: np.ndarray
    """(F,) names."""
    islands: np.ndarray
    """(F,) names."""
    flat: np.ndarray
    """(F, 3, 2) corners in their island's unit square. Blender flattens the skin instead."""
    fields: dict[str, np.ndarray]
    """(V,) or (V, 3): attributes, and what the shape directions go by."""
    weights: dict[str, np.ndarray]
    """(V,) by joint."""
    joints: dict[str, np.ndarray] = field(default_factory=dict)
    """The (3,) places of those that lie in it."""
    near: dict[str, np.ndarray] = field(default_factory=dict)
    """(V,) how much each vertex has to say on where a joint or an inner landmark lies."""


def joined(pieces: list[Piece]) -> Piece:
    """All as one."""
    starts = np.cumsum([0] + [len(piece.vertices) for piece in pieces])

    def tables(name: str) -> dict[str, np.ndarray]:
        whole: dict[str, np.ndarray] = {}
        for piece, start in zip(pieces, starts, strict=False):
            for key, values in getattr(piece, name).items():
                rows = whole.setdefault(key, np.zeros((starts[-1], *np.shape(values)[1:])))
                rows[start : start + len(piece.vertices)] = values
        return whole

    return Piece(
        vertices=np.vstack([piece.vertices for piece in pieces]),
        faces=np.vstack([piece.faces + start for piece, start in zip(pieces, starts, strict=False)]),
        parts=np.concatenate([np.broadcast_to(piece.parts, len(piece.faces)) for piece in pieces]),
        islands=np.concatenate([np.broadcast_to(piece.islands, len(piece.faces)) for piece in pieces]),
        flat=np.vstack([piece.flat for piece in pieces]),
        fields=tables("fields"),
        weights=tables("weights"),
        joints={name: place for piece in pieces for name, place in piece.joints.items()},
        near=tables("near"),
    )


def shared(place: np.ndarray, *knots: tuple[float, str]) -> dict[str, np.ndarray]:
    """Skin weights that pass linearly from joint to joint, each having all at its own knots of the (V,) `place`."""
    places, names = zip(*knots, strict=True)
    return {name: np.interp(place, places, np.equal(names, name)) for name in names}


def bell(offset: np.ndarray, width: float) -> np.ndarray:
    """1 where `offset` is 0, and falling off over `width`."""
    return np.exp(-((offset / width) ** 2))


def triangles(grid: np.ndarray, flat: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The faces of an (R, C) `grid` of vertex numbers, and their corners in the (R, C, 2) `flat`. A row that repeats
    one vertex makes a tip."""
    nodes = np.arange(grid.size).reshape(grid.shape)
    a, b, c, d = nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]
    corners = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    corners = corners[np.diff(np.sort(grid.ravel()[corners])).all(axis=1)]
    return grid.ravel()[corners], (np.zeros((grid.size, 2)) if flat is None else flat.reshape(-1, 2))[corners]


def outwards(vertices: np.ndarray, *patches: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The faces and flat corners of a shell's `patches`, all turned over if they face inwards."""
    faces, flat = (np.vstack(arrays) for arrays in zip(*patches, strict=True))
    order = [0, 1, 2] if np.linalg.det(vertices[faces]).sum() > 0 else [0, 2, 1]
    return faces[:, order], flat[:, order]


def tube(line: np.ndarray, radii: np.ndarray, side: Any, around: int) -> tuple[np.ndarray, ...]:
    """Vertices, faces, flat corners and each vertex's row of the (R, 3) `line`, whose first and last points are tips.
    The (R, 2) `radii` are across the line and along `side`."""
    side = np.asarray(side, float)
    across = normalised(np.cross(side, np.gradient(line, axis=0)))
    angle = 2 * np.pi * np.arange(around)[:, None] / around
    rings = line[:, None] + radii[:, :1, None] * np.cos(angle) * across[:, None]
    rings += radii[:, 1:, None] * np.sin(angle) * side
    grid = np.arange(len(line) * around).reshape(-1, around)
    grid[0], grid[-1] = grid[0, -1], grid[-1, 0]
    used = np.arange(grid[0, 0], grid[-1, 0] + 1)
    vertices = np.vstack([line[:1], rings[1:-1].reshape(-1, 3), line[-1:]])
    way = np.r_[0, np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1) ** 0.5)]
    flat = np.stack(np.meshgrid(np.linspace(0, 1, around + 1), way / way[-1]), axis=-1)
    return vertices, *outwards(vertices, triangles(np.c_[grid, grid[:, 0]] - used[0], flat)), used // around


def plate(
    upper: np.ndarray,
    under: np.ndarray,
    flat: np.ndarray,
    name: str,
    part: str,
    fields: dict[str, Any],
    weights: dict[str, np.ndarray],
) -> Piece:
    """A closed shell between two (R, C, 3) grids, whose nodes lie at the (R, C, 2) `flat` in the unit square. Its
    `fields` and `weights` broadcast to the grid, and hold on both sides."""
    shape = upper.shape[:2]
    top = np.arange(np.prod(shape)).reshape(shape)
    rim = np.r_[top[0, :-1], top[:-1, -1], top[-1, :0:-1], top[::-1, 0]]
    # The rim is a narrow skirt round the upper side's island.
    inset = 0.5 + (flat - 0.5) * (0.92, 0.98)
    skirt = np.stack([flat.reshape(-1, 2)[rim], inset.reshape(-1, 2)[rim]])
    vertices = np.vstack([upper.reshape(-1, 3), under.reshape(-1, 3)])
    above = triangles(top, inset)
    # Both sides are cut along the same diagonals, or they would cross where the plate twists.
    below = above[0][:, ::-1] + top.size, triangles(top, flat)[1][:, ::-1]
    faces, corners = outwards(vertices, above, triangles(np.stack([rim + top.size, rim]), skirt), below)

    def both(values: Any) -> np.ndarray:
        rest = np.shape(values)[2:]
        return np.broadcast_to(values, (2, *shape, *rest)).reshape(-1, *rest)

    return Piece(
        vertices=vertices,
        faces=faces,
        parts=np.array(part),
        islands=np.where(faces.min(axis=1) < top.size, name, f"{name}_under"),
        flat=corners,
        fields={key: both(values) for key, values in fields.items()} | {"underside": np.repeat([0.0, 1.0], top.size)},
        weights={joint: both(values) for joint, values in weights.items()},
    )
