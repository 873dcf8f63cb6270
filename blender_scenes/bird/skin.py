"""A thrush's body plumage and its bill: one skin of rings, from the tail to the tips of the two mandibles."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from blender_scenes.bird.pieces import Piece, bell, outwards, shared, triangles
from grevy.curves import smoothstep

# Top x, z, bottom x, z, half-width, how much wider it is below than above, and rings up to the next. A row's number is
# its station.
# fmt: off
_SECTIONS = np.array([
    (-88.0,  57.0, -87.0,  50.5,  4.5,  0.00, 2),  # tips of the tail coverts
    (-73.0,  65.5, -69.0,  47.5, 10.5, -0.05, 2),
    (-56.0,  75.0, -50.0,  43.5, 15.2, -0.05, 3),  # rump and vent
    (-38.0,  85.5, -29.0,  39.5, 20.3,  0.03, 3),
    (-18.0,  96.0,  -5.0,  38.5, 24.8,  0.08, 3),
    (  0.0, 103.8,  20.0,  43.0, 26.5,  0.10, 3),
    ( 14.0, 109.2,  42.0,  55.0, 25.7,  0.12, 3),
    ( 24.0, 113.7,  57.0,  71.5, 22.8,  0.10, 4),  # mantle and breast
    ( 31.5, 118.7,  64.8,  86.5, 18.9,  0.05, 4),
    ( 37.5, 125.0,  68.5,  97.5, 16.1,  0.00, 4),
    ( 44.0, 132.2,  71.3, 105.5, 14.6,  0.00, 4),  # nape and throat
    ( 54.5, 138.7,  74.8, 111.0, 14.0,  0.03, 4),
    ( 67.0, 140.0,  78.5, 114.8, 12.3,  0.06, 3),  # crown
    ( 78.0, 135.7,  82.2, 117.5,  8.6,  0.10, 3),
    ( 85.5, 129.2,  85.5, 119.6,  4.8,  0.00, 0),  # base of the bill
])
# fmt: on
BILL_BASE, BILL_LENGTH = np.array([85.5, 0, 124.4]), 20.0
_AROUND, _GAPE = 16, 8
"""Edges from the back's midline to the belly's, and to the corner of the mouth."""
_BILL_RINGS = np.array([0.1, 0.25, 0.42, 0.58, 0.72, 0.84, 0.94, 1.0])
STATIONS = {"body": 4.1, "chest": 5.0, "neck1": 7.0, "neck2": 8.0, "neck3": 9.0, "head": 10.0, "tail": 2.0}
"""Where the joints of the spine lie."""
_SPINE = (
    *((1.1, "tail"), (2.9, "body"), (4.2, "body"), (5.6, "chest"), (6.2, "chest")),
    *((7.4, "neck1"), (8.5, "neck2"), (9.6, "neck3"), (10.8, "head")),
)
_JAW = np.array([72.0, 0, 122])


def skin() -> Piece:
    """The left half."""
    stations = np.concatenate([k + np.arange(n) / n for k, n in enumerate(_SECTIONS[:-1, 6])] + [[len(_SECTIONS) - 1]])
    rings, centres = _rings(stations)
    grid = 1 + np.arange(rings.size // 3).reshape(len(rings), -1)
    end = centres[0] - (2.5, 0, 0.6)
    throat = grid.max() + 1
    (upper, line), (lower, _) = _mandible(rings[-1, : _GAPE + 1], 1), _mandible(rings[-1, : _GAPE - 1 : -1], -1)
    upper_grid = np.minimum(np.arange(upper.size // 3), upper[:-1].size // 3).reshape(len(upper), -1) + throat + 1
    lower_grid = upper_grid + upper_grid.max() - throat
    count = lower_grid.max() + 1

    def laid(body: Any, above: Any, below: Any, tail: Any, inside: Any) -> np.ndarray:
        """Per-vertex values, from those on the three grids, at the tail's end and at the back of the mouth."""
        values = np.zeros((count, *np.shape(tail)))
        values[grid], values[upper_grid], values[lower_grid] = body, above, below
        values[0], values[throat] = tail, inside
        return values

    vertices = laid(rings, upper, lower, end, BILL_BASE - (1, 0, 0))
    patches = (
        triangles(np.vstack([0 * grid[:1], grid])),
        triangles(np.vstack([np.r_[grid[-1, : _GAPE + 1], throat], upper_grid])),
        triangles(np.vstack([np.r_[grid[-1, : _GAPE - 1 : -1], throat], lower_grid])[:, ::-1]),
    )
    faces, flat = outwards(vertices, *patches)

    last, turn = stations[-1], np.linspace(0, 1, _AROUND + 1)
    station = laid(stations[:, None], last, last, 0, last)
    bill_turn, roof = np.r_[turn[: _GAPE + 1], 0.5], np.arange(_GAPE + 2) > _GAPE
    around = laid(turn, bill_turn, 1 - bill_turn, 0.5, 0.5)
    way = np.r_[0, np.cumsum(np.linalg.norm(np.diff(centres, axis=0), axis=1))]
    way = (way - np.interp(1, stations, way)).clip(0)
    palate = roof * (_BILL_RINGS[:, None] < 1)
    base = (stations == last)[:, None] * 0.5
    fields = {
        "skin": np.ones(count),
        "station": station,
        "axis": laid(centres[:, None], line[:, None], line[:, None], end, BILL_BASE),
        "along": laid(way[:, None] / way[-1], 1, 1, 0, 1),
        "around": around,
        "bill": laid(base, 1, 1, 0, 1),
        "lower_bill": laid(base * (turn > 0.5), 0, 1, 0, 0),
        "bill_along": laid(0, _BILL_RINGS[:, None], _BILL_RINGS[:, None], 0, 0),
        "mouth": laid(0, palate, palate, 0, 1),
        "crest": np.clip(1.6 * bell(station - 11.3, 1.1) * bell(around, 0.2), 0, 1),
    }
    jaw = laid(smoothstep(11.5, last, stations)[:, None] * smoothstep(0.42, 0.58, turn), 0, 1, 0, 0.5)
    blurred = shared(station + np.linspace(-0.5, 0.5, 5)[:, None], *_SPINE)
    weights = {name: shares.mean(axis=0) * (1 - jaw) for name, shares in blurred.items()} | {"jaw": jaw}

    middle = station[faces].mean(axis=1)
    patch = np.repeat([0, 1, 2], [len(one) for one, _ in patches])
    joints = {name: _rings(np.array([at]))[1][0] for name, at in STATIONS.items()}
    near = {name: bell(station - at, 0.25) for name, at in STATIONS.items()}
    return Piece(
        vertices=vertices,
        faces=faces,
        parts=np.select([patch > 0, middle > 10, middle > 7.5], ["bill", "head", "neck"], "torso"),
        islands=np.select([patch == 1, patch == 2, middle > 9], ["upper_bill", "lower_bill", "head"], "trunk"),
        flat=flat,
        fields=fields,
        weights=weights,
        joints=joints | {"jaw": _JAW, "left_hip": joints["body"] + (4, 12, 6)},
        near=near | {"jaw": bell(station - 12, 0.6), "left_hip": bell(station - 4.3, 0.5)},
    )


def _rings(stations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(R, C, 3) half rings from the back to the belly, and their (R, 3) centres."""
    knots = np.r_[0, np.cumsum(np.linalg.norm(np.diff(_SECTIONS[:, :5], axis=0), axis=1))]
    rows = CubicSpline(knots, _SECTIONS[:, :6], bc_type="natural")(np.interp(stations, np.arange(len(knots)), knots))
    x0, z0, x1, z1, width, taper = rows.T[..., None]
    angle = np.linspace(0, np.pi, _AROUND + 1)
    down, out = (1 - np.cos(angle)) / 2, np.sin(angle).round(12)
    rings = np.stack([x0 + down * (x1 - x0), width * out * (1 - taper * np.cos(angle)), z0 + down * (z1 - z0)], axis=-1)
    return rings, rings[:, [0, -1]].mean(axis=1)


def _mandible(arc: np.ndarray, up: int) -> tuple[np.ndarray, np.ndarray]:
    """(R, C, 3) half rings that run from the ridge over the cutting edge to the middle of the palate, as `arc` does at
    the base, and the (R, 3) line where the mandibles meet."""
    t = _BILL_RINGS[:, None]
    reach = t * (1 if up > 0 else 0.97)
    line = BILL_BASE + reach * (BILL_LENGTH, 0, 0) - reach**2.5 * (0, 0, 1.6)
    section = np.vstack([arc - BILL_BASE, (0, 0, 0.8 * up)]) * (0, 1, 1)
    depth = (1 - t) ** (0.68 if up > 0 else 0.85) * (1 - 0.14 * smoothstep(0, 0.3, t))
    width = (1 - t) ** 0.8 * (1 - 0.2 * smoothstep(0, 0.4, t))
    return line[:, None] + section * np.stack([0 * t, width, depth], axis=-1), line
