"""The shape space: 20 named ways in which equids differ, and the populations that it spans."""

import numpy as np

from blender_scenes.equid import body, head, rig
from blender_scenes.equid.clay import along
from blender_scenes.equid.regions import Regions, past_the_throat, up_the_neck
from grevy.curves import smoothstep
from grevy.model.animal import Kind, Species

X, Y, Z = np.eye(3)

_KINDS = ("grevys_zebra", "plains_zebra", "grevys_foal", "plains_foal", "riding_horse", "pony", "draught_horse")
# fmt: off
_SPACE = {
    # The spread within a kind, then the mean of each of _KINDS.
    "size":           (0.25, ( 0.5, -0.2, -2.3, -2.6,  1.1, -0.5,  1.6)),
    "leg_length":     (0.40, ( 0.5, -0.2,  2.6,  2.2,  1.4, -0.3,  0.4)),
    "body_length":    (0.45, ( 0.1,  0.1, -2.2, -2.1,  0.6,  0.1,  0.4)),
    "body_depth":     (0.45, ( 0.3,  0.1, -1.0, -1.0, -0.5, -0.2,  0.5)),
    "body_width":     (0.45, (-0.1,  0.2, -0.8, -0.7, -0.3,  0.1,  1.2)),
    "belly":          (0.80, ( 0.2,  0.4, -1.2, -1.0, -0.5,  0.3,  0.0)),
    "rump":           (0.70, ( 0.0, -0.3, -0.3, -0.3,  0.4,  0.6,  1.4)),
    "withers":        (0.55, ( 0.3, -0.3,  0.3,  0.0,  1.5,  0.1,  0.8)),
    "neck_length":    (0.45, (-0.1,  0.1, -0.5, -0.6,  1.9,  0.5,  1.2)),
    "neck_thickness": (0.70, (-0.2, -0.5, -0.5, -0.6, -0.7,  0.2,  1.0)),
    "head_size":      (0.40, (-0.1, -0.4,  0.1,  0.3, -1.0, -0.5, -0.7)),
    "head_length":    (0.60, ( 1.1,  0.3, -0.4, -0.8, -0.3, -1.2, -0.2)),
    "muzzle_width":   (0.50, (-0.1,  0.3, -0.7, -0.7, -0.4,  0.0,  0.6)),
    "ear_size":       (0.25, ( 0.9, -0.3,  1.2,  0.4, -1.8, -1.4, -2.0)),
    "ear_roundness":  (0.30, ( 1.1, -0.3,  1.0, -0.3, -1.3, -0.9, -1.3)),
    "mane_height":    (0.45, ( 0.1, -0.1, -0.2, -0.2, -1.7, -1.1, -1.5)),
    "tail_length":    (0.65, (-0.6, -0.2, -1.0, -1.0,  2.4,  2.2,  1.8)),
    "tail_fullness":  (0.25, ( 0.1,  0.1,  0.8,  0.8,  2.2,  2.6,  2.4)),
    "bone_thickness": (0.40, ( 0.1, -0.3,  0.2,  0.2, -0.5,  0.0,  1.6)),
    "hoof_size":      (0.40, (-0.5, -0.5, -0.4, -0.4,  1.3,  0.9,  2.6)),
}
# fmt: on
NAMES = tuple(_SPACE)


def species() -> dict[str, Species]:
    """Zebras and horses."""

    def kind(name: str, share: float, coat: str, spread: float = 1.0) -> Kind:
        means = tuple(row[_KINDS.index(name)] for _, row in _SPACE.values())
        return Kind(name, share, means, tuple(round(spread * std, 3) for std, _ in _SPACE.values()), coat)

    adults = [kind(name, 0.44, name) for name in ("grevys_zebra", "plains_zebra")]
    foals = [kind(name, 0.06, name, spread=0.6) for name in ("grevys_foal", "plains_foal")]
    horses = [kind(name, share, "horse") for name, share in zip(_KINDS[4:], (0.65, 0.2, 0.15), strict=True)]
    return {"zebra": Species("zebra", (*adults, *foals)), "horse": Species("horse", tuple(horses))}


def shape_directions(regions: Regions) -> np.ndarray:
    """(20, V, 3) for the left half, in the order of `NAMES`."""
    moves = {"size": 0.12 * regions.vertices} | _trunk(regions) | _forehand(regions) | _legs(regions) | _tail(regions)
    return np.array([moves[name] for name in NAMES])


def _scaled(share: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return share[:, None] * moves


def _trunk(regions: Regions) -> dict[str, np.ndarray]:
    x, y, z = regions.roots.T
    trunk = (1 - regions.tail) * smoothstep(0.25, -0.05, up_the_neck(regions.roots))
    limb = np.maximum(regions.foreleg, regions.hind_leg)
    # Below the body a leg moves sideways whole.
    breadth = y + (0.135 - y) * smoothstep(0.80, 0.60, z) * limb
    belly = smoothstep(0.58, 0.05, np.abs(x + 0.04)) * smoothstep(1.35, 0.85, z) * (1 - limb) * trunk
    rump = np.exp(-(((x + 0.55) / 0.25) ** 2)) * smoothstep(0.55, 1.0, z)
    carried = regions.vertices + _scaled(regions.tail, rig.PLACES["Tail1"] - regions.vertices)
    tail_root = np.exp(-(((rig.PLACES["Tail1"][0] + 0.55) / 0.25) ** 2))
    return {
        "body_length": _scaled(0.05 * (smoothstep(-0.45, 0.40, x) - 0.5), X),
        "body_depth": _scaled(0.032 * smoothstep(0.62, 1.25, z) + 0.032 * _head(regions) * smoothstep(1.25, 0.62, z), Z)
        - _scaled(0.010 * smoothstep(1.0, 0.7, z) * smoothstep(0.4, 0.7, z) * trunk, Z),
        "body_width": _scaled(0.085 * breadth * trunk, Y),
        "belly": _scaled(belly, (regions.vertices - (0, 0, 1.05)) * (0, 0.075, 0.08)),
        "rump": _scaled(rump + regions.tail * (tail_root - rump), (carried - (-0.45, 0, 1.0)) * (0.07, 0, 0.055))
        + _scaled(0.08 * rump * y * (1 - regions.tail) * smoothstep(0.7, 1.0, z), Y),
        "withers": _scaled(0.022 * np.exp(-(((x - 0.30) / 0.22) ** 2)) * smoothstep(0.95, 1.28, z), Z),
    }


def _head(regions: Regions) -> np.ndarray:
    return smoothstep(-0.12, 0.04, past_the_throat(regions.roots))


def _forehand(regions: Regions) -> dict[str, np.ndarray]:
    vertices, skull, attributes = regions.vertices, _head(regions), regions.attributes
    forward = up_the_neck(regions.roots)
    stretched = np.maximum(smoothstep(-0.05, 0.50, forward), skull)
    neck = smoothstep(-0.12, 0.15, forward) * smoothstep(0.04, -0.22, past_the_throat(regions.roots))
    from_axis = regions.roots - along(regions.roots, [(0.3, 0, 0.95), (0.66, 0, 1.17), (1.0, 0, 1.43)])[0]
    local = head.to_head(vertices)
    face = smoothstep(0.25, 0.50, local[:, 0]) * skull
    in_ear = head.to_ear(vertices)
    grown = _scaled(0.6 * smoothstep(0.02, 0.12, in_ear[:, 2]), in_ear)
    grown[:, 2] = 1.25 * np.maximum(in_ear[:, 2] - 0.045, 0)
    pinna = regions.ear * smoothstep(0.2, 0.75, attributes["ear_height"])
    return {
        "neck_length": _scaled(0.055 * stretched, np.array([0.8, 0, 0.6])),
        "neck_thickness": _scaled(0.09 * neck, from_axis),
        "head_size": _scaled(0.05 * skull, vertices - rig.PLACES["Head"]),
        "head_length": _scaled(0.025 * skull * smoothstep(0.05, 0.5, local[:, 0]), head.HEAD_AXES[0]),
        "muzzle_width": _scaled(0.07 * face, (local - (0, 0, 0.06)) * (0, 1, 1)) @ head.HEAD_AXES,
        "ear_size": _scaled(0.13 * regions.ear, grown) @ head.EAR_AXES,
        "ear_roundness": _scaled(0.15 * pinna * in_ear[:, 1], head.EAR_AXES[1]),
        "mane_height": 0.22 * (vertices - regions.roots),
    }


def _legs(regions: Regions) -> dict[str, np.ndarray]:
    vertices, z = regions.vertices, regions.vertices[:, 2]
    limb = np.maximum(regions.foreleg, regions.hind_leg)
    # Every sole stays on the ground, as nothing here moves a vertex at z = 0 up or down.
    lines = (
        [(0.476, 0.0), (0.425, 0.135), (0.428, 0.39), (0.435, 0.57), (0.435, 0.8)],
        [(-0.60, 0.0), (-0.653, 0.145), (-0.662, 0.47), (-0.585, 0.62), (-0.50, 0.8)],
    )
    fore, hind = (np.interp(z, *np.transpose(line)[::-1]) for line in lines)
    centre = np.column_stack([np.where(vertices[:, 0] > 0, fore, hind), np.interp(z, [0.4, 0.7], [0.121, 0.145]), z])
    lift = np.interp(z, [0.05, 0.68], [0, 0.05])
    return {
        "leg_length": _scaled(lift + (0.05 - lift) * (1 - limb), Z),
        "bone_thickness": _scaled(0.09 * limb * smoothstep(0.85, 0.55, z), vertices - centre),
        "hoof_size": _scaled(0.08 * limb * smoothstep(0.17, 0.05, z), vertices - centre * (1, 1, 0)),
    }


def _tail(regions: Regions) -> dict[str, np.ndarray]:
    axis = along(regions.vertices, body.tail_line())[0]
    height = axis[:, 2]
    hair = regions.tail * np.interp(height, [0.43, 0.61, 0.85, 1.0, 1.19], [0.45, 0.30, 0.70, 0.50, 0.0])
    return {
        "tail_length": _scaled(-0.11 * regions.tail * np.maximum(1.12 - height, 0), Z),
        # The tail swells away from the buttocks, not into them.
        "tail_fullness": _scaled(hair, regions.vertices - axis - 0.018 * X),
    }
