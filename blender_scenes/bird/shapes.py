"""The shape directions: named ways in which birds differ. Each moves the left half, in millimetres a unit."""

import numpy as np

from blender_scenes.bird.feathers import TAIL_ROOT
from blender_scenes.bird.legs import KNEE
from blender_scenes.bird.pieces import Piece, bell, from_trunk, to_trunk
from blender_scenes.bird.skin import BILL_BASE, BILL_LENGTH, STATIONS
from grevy.curves import smoothstep
from pose_priors.bird.wings import TRUNK

X, Y, Z = np.eye(3)
FORWARDS, _, UP = TRUNK
Moves = dict[str, np.ndarray]


def shape_directions(half: Piece) -> Moves:
    """(V, 3) by name."""
    moves = {"size": 0.1 * half.vertices}
    for group in (_trunk, _neck, _head, _bill, _wing, _tail, _legs):
        moves |= group(half)
    return moves


def _scaled(share: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return share[:, None] * moves


def _ramp(start: float, stop: float, x: np.ndarray) -> np.ndarray:
    return np.clip((x - start) / (stop - start), 0, 1)


def _trunk(half: Piece) -> Moves:
    """Warps of space, which the wings share with the skin under them. Head, tail and legs go with their roots."""
    at, roots = half.fields, half.vertices
    for share, root in (
        (smoothstep(6.8, 10, at["station"]), half.joints["neck1"] + 8 * Z),
        (at["rectrix"], from_trunk(np.array([-80, 0, 4]))),
        (at["leg"], KNEE),
    ):
        roots = roots + _scaled(share, root - roots)
    u, y, v = to_trunk(roots).T
    outwards = _scaled(y, Y) + _scaled(v - 4 * smoothstep(-30, -60, u), UP)
    body = smoothstep(-100, -20, u)
    moves = {
        "bone_chest": _scaled(4 * smoothstep(-20, 45, u), FORWARDS),
        "bone_tail": _scaled(-4 * smoothstep(-5, -75, u), FORWARDS),
        "body_depth": _scaled(0.08 * body * v, UP),
        "body_width": _scaled(0.08 * (0.4 + 0.6 * body) * y, Y),
        "breast": _scaled(bell(u - 45, 28) * smoothstep(15, -25, v), 2.2 * FORWARDS + 0.08 * outwards),
        "belly": _scaled(0.1 * bell(u + 22, 30) * smoothstep(8, -20, v), outwards),
        "back": _scaled(2.2 * bell(u + 5, 35) * smoothstep(-5, 25, v), UP),
        "rump": _scaled(0.12 * bell(u + 62, 26), outwards),
    }
    for move in moves.values():
        move[:, 2] *= 1 - at["leg"] * smoothstep(55, 5, half.vertices[:, 2])
    return moves


def _neck(half: Piece) -> Moves:
    station, out = half.fields["station"], half.vertices - half.fields["axis"]
    girth = np.interp(station, [5, 6, 7, 7.6, 8.3, 9.3, 10, 10.7, 12], [0, 0.08, 0.45, 0.82, 1.06, 1, 0.8, 0.35, 0])
    around = half.fields["around"]
    moves = {
        f"bone_{end}": _scaled(3 * _ramp(STATIONS[start], STATIONS[end], station), heading)
        for start, end, heading in (
            ("neck1", "neck2", 0.55 * X + 0.83 * Z),
            ("neck2", "neck3", 0.1 * X + Z),
            ("neck3", "head", 0.1 * X + Z),
        )
    }
    return moves | {
        "neck_thickness": _scaled(0.1 * girth, out),
        "throat": _scaled(0.12 * bell(station - 10.3, 1.8) * smoothstep(0.45, 0.95, around), out),
        "nape": _scaled(0.12 * bell(station - 8.8, 1.5) * smoothstep(0.5, 0.05, around), out),
    }


def _head(half: Piece) -> Moves:
    at = half.fields
    station, around, out = at["station"], at["around"], half.vertices - at["axis"]
    skull, top = smoothstep(8, 10.8, station), smoothstep(0.45, 0.05, around)
    tuft = np.exp(-((around / 0.19) ** 1.5))
    return {
        "head_size": _scaled(0.08 * skull, half.vertices - half.joints["head"]),
        "head_length": _scaled(2 * smoothstep(10, 14, station), X),
        "head_width": _scaled(0.08 * skull * smoothstep(14, 12, station) * half.vertices[:, 1], Y),
        "crown": _scaled(0.1 * bell(station - 11.3, 1.3) * top, out),
        "forehead": _scaled(0.12 * bell(station - 12.8, 0.75) * (1 - at["bill"]) * top, out + 4 * X),
        "crest": _scaled(
            tuft * np.interp(station, [10.2, 11, 11.25, 12, 13.4], [0, 0.9, 1, 0.66, 0]), 2.8 * Z - 0.9 * X
        ),
        "hind_crest": _scaled(
            tuft * np.interp(station, [9.7, 10.5, 10.75, 11.5, 12.8], [0, 0.9, 1, 0.55, 0]), 1.1 * Z - 3 * X
        ),
    }


def _bill(half: Piece) -> Moves:
    at = half.fields
    t, out = at["bill_along"], half.vertices - at["axis"]
    face = _ramp(11.5, 14, at["station"]) ** 3
    outer = np.interp(t, [0, 0.42, 0.72, 0.84, 0.94], [0, 0.13, 0.42, 0.7, 1.3])
    upper = 1 - at["lower_bill"]
    return {
        "beak_length": _scaled(0.2 * (t > 0) * (half.vertices[:, 0] - BILL_BASE[0]), X),
        "bill_depth": _scaled(0.15 * face * out[:, 2], Z),
        "bill_width": _scaled(0.15 * face * out[:, 1], Y),
        "bill_bluntness": _scaled(0.4 * outer * out[:, 2], Z),
        "bill_flatness": _scaled(0.6 * outer * out[:, 1], Y),
        "bill_curve": _scaled(-0.07 * BILL_LENGTH * t**2, Z),
        "bill_hook": _scaled(-1.1 * upper * _ramp(0.75, 1, t) ** 2, Z) - _scaled(0.5 * at["lower_bill"] * t, X),
    }


def _wing(half: Piece) -> Moves:
    at, u = half.fields, to_trunk(half.vertices)[:, 0]
    backwards = (at["heading"] - FORWARDS) / 2
    beyond = at["primary"] * np.maximum(-42 - u, 0) / 48
    point = np.interp(at["feather_rank"], np.linspace(0, 1, 8), [0, -0.25, -0.55, -0.7, -0.5, -0.05, 0.3, 1.1])
    inner = at["secondary"] + 0.6 * at["tertial"] + at["primary"] * (1 - at["feather_rank"]) ** 1.5
    return {
        "bone_elbow": at["long_arm"],
        "bone_wrist": _scaled(
            2 * at["covert"] * smoothstep(0, 42, u) * smoothstep(0, 0.5, at["feather_rank"]), FORWARDS
        ),
        "wing_length": _scaled(10 * beyond, backwards),
        "wing_point": _scaled(6 * at["primary"] * at["feather_along"] * point, backwards),
        "wing_breadth": _scaled(4 * inner * at["feather_along"] ** 2, at["heading"]),
    }


def _tail(half: Piece) -> Moves:
    at, (u, y, _) = half.fields, to_trunk(half.vertices).T
    along, rank = at["rectrix"] * at["feather_along"], at["feather_rank"]
    coverts = at["skin"] * np.minimum(u - TAIL_ROOT, 0)
    return {
        "tail_length": _scaled(0.15 * at["rectrix"] * (u - TAIL_ROOT) + 0.04 * coverts, FORWARDS),
        "tail_fork": _scaled(-8 * along * (rank - 0.4), FORWARDS),
        "tail_width": _scaled(0.15 * along * y, Y),
        "tail_roof": _scaled(-0.15 * np.sqrt(along) * y, UP),
    }


def _legs(half: Piece) -> Moves:
    """Legs lengthen straight upwards, so the feet stay under the body, and a long leg is a straight one."""
    at = half.fields
    rest, out = 1 - at["leg"], half.vertices - at["axis"]
    out[:, 2] *= at["axis"][:, 2] == 0
    return {
        "bone_knee": _scaled(2.5 * (rest + at["thigh_share"]), Z),
        "bone_ankle": _scaled(3 * (rest + at["shank_share"]), Z),
        "bone_foot": _scaled(4 * (rest + at["tarsus_share"]), Z) - _scaled(1.2 * (rest + at["tarsus_share"]), X),
        "leg_position": _scaled(4 * at["leg"], X),
        "leg_thickness": _scaled(0.15 * at["leg"] * (0.3 + 0.7 * at["bare_leg"]), out),
        "toe_length": 0.12 * at["front_toe"],
        "hallux_length": 0.18 * at["hind_toe"],
        "webs": 0.65 * at["web"],
    }
