"""The left leg: a feathered shank, the bare tarsus, four toes, and a web that is all but absent at rest."""

from dataclasses import replace

import numpy as np

from blender_scenes.bird.pieces import Piece, bell, plate, shared, tube

# x, y, z, radius fore and aft, radius across, and its share of a lengthening of the thigh, the shank and the tarsus.
# fmt: off
_LEG = np.array([
    (15.0, 12.0, 66.0, 0.0, 0.0, 0.5, 1.00, 1.00),
    (13.0, 13.0, 58.0, 8.0, 5.5, 0.0, 1.00, 1.00),  # knee
    ( 6.5, 14.0, 48.5, 7.8, 5.8, 0.0, 1.00, 1.00),
    ( 1.8, 13.8, 42.0, 5.4, 4.3, 0.0, 0.88, 1.00),
    (-1.2, 13.4, 37.3, 3.1, 2.7, 0.0, 0.68, 1.00),
    (-2.5, 13.2, 35.0, 1.8, 1.5, 0.0, 0.52, 1.00),
    (-4.4, 13.0, 31.6, 1.9, 1.5, 0.0, 0.05, 1.00),
    (-5.0, 13.0, 29.6, 2.4, 1.9, 0.0, 0.00, 1.00),  # ankle
    (-4.1, 13.0, 27.4, 2.0, 1.6, 0.0, 0.00, 0.98),
    (-2.4, 13.0, 24.0, 1.6, 1.2, 0.0, 0.00, 0.86),
    ( 2.0, 13.0, 15.5, 1.5, 1.2, 0.0, 0.00, 0.48),
    ( 6.5, 13.0,  7.0, 1.5, 1.3, 0.0, 0.00, 0.08),
    ( 8.3, 13.0,  3.8, 2.0, 1.9, 0.0, 0.00, 0.00),  # foot
    ( 9.0, 13.0,  1.6, 2.3, 2.3, 0.0, 0.00, 0.00),
    ( 9.2, 13.0,  0.3, 0.0, 0.0, 0.0, 0.00, 0.00),
])
# fmt: on
_ROWS = {"left_knee": 1, "left_ankle": 7, "left_foot": 12}
_BONES = (
    *((0, "left_hip"), (2, "left_knee"), (6, "left_knee")),
    *((8, "left_ankle"), (11, "left_ankle"), (13, "left_foot")),
)
KNEE, FOOT = _LEG[1, :3], np.array([9.0, 13, 0])
# Degrees from straight ahead, and length with the claw.
_TOES = {"inner_toe": (-28, 17.0), "middle_toe": (3, 23.0), "outer_toe": (36, 18.0), "hallux": (190, 16.0)}
# The share of the length, radius, and height of the middle.
_TOE = np.array(
    [
        *((-0.05, 0, 1.5), (0.04, 1.5, 1.5), (0.26, 1.2, 1.2), (0.48, 1.2, 1.2)),
        *((0.70, 1.1, 1.1), (0.78, 0.6, 1.5), (0.90, 0.45, 1.3), (1, 0, 0.2)),
    ]
)
_KNUCKLE = 0.42


def leg() -> list[Piece]:
    """Its shells."""
    vertices, faces, flat, row = tube(_LEG[:, :3], _LEG[:, 3:5], (0, 1, 0), 8)
    fields = {"leg": np.ones(len(row)), "axis": _LEG[row, :3], "bare_leg": 1.0 * (row > 4)}
    fields |= dict(zip(("thigh_share", "shank_share", "tarsus_share"), _LEG[row, 5:].T, strict=True))
    joints = {name: _LEG[at, :3] for name, at in _ROWS.items()}
    near = {name: bell(row - at, 0.6) for name, at in _ROWS.items()} | {"tarsus": bell(row - 10, 0.6)}
    weights = shared(row, *_BONES)
    shank = Piece(vertices, faces, np.array("left_leg"), np.array("leg"), flat, fields, weights, joints, near)
    return [shank, *map(_toe, _TOES), _web()]


def _heading(degrees: np.ndarray | float) -> np.ndarray:
    angle = np.radians(degrees)
    return np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1)


def _toe(name: str) -> Piece:
    angle, length = _TOES[name]
    ground = FOOT + _TOE[:, :1] * length * _heading(angle)
    line = ground + _TOE[:, 2:] * (0, 0, 1)
    vertices, faces, flat, row = tube(line, _TOE[:, [1, 1]], _heading(angle - 90), 6)
    vertices[vertices[:, 2] < 0.15, 2] = 0
    share, ones = _TOE[row, 0], np.ones(len(row))
    fields = {"leg": ones, "bare_leg": ones, "claw": 1.0 * (share > 0.75), "axis": ground[row]}
    fields |= {"hind_toe" if name == "hallux" else "front_toe": ground[row] - FOOT}
    joint, at = ("left_hallux", 0.1) if name == "hallux" else ("left_toes", _KNUCKLE)
    weights = shared(share, (at - 0.15, "left_foot"), (at + 0.15, joint))
    piece = Piece(vertices, faces, np.array("left_leg"), np.array(name), flat, fields, weights)
    if name not in ("hallux", "middle_toe"):
        return piece
    place = FOOT + at * length * _heading(angle) + (0, 0, 1.3)
    return replace(piece, joints={joint: place}, near={joint: bell(share - at, 0.2)})


def _web() -> Piece:
    across, share = np.meshgrid(np.linspace(0, 2, 5), [0.03, 0.13, 0.24])
    angle, length = (np.interp(across, range(3), column) for column in np.transpose(list(_TOES.values())[:3]))
    reach = (share * length * np.where(across % 1, 0.9, 1))[..., None] * _heading(angle)
    upper = FOOT + reach + (0, 0, 1.2)
    fields = {"leg": 1, "bare_leg": 1, "axis": upper, "front_toe": reach, "web": reach * (share[..., None] > 0.1)}
    weights = shared(share, (0.13, "left_foot"), (0.3, "left_toes"))
    flat = np.stack([across / 2, (share - 0.03) / 0.21], axis=-1)
    web = plate(upper, upper - (0, 0, 0.4), flat, "web", "left_leg", fields, weights)
    del web.fields["underside"]
    return web
