"""The left wing, folded: flight feathers that overlap like slates, under a pad of coverts, all draped on the body.

Places on the body are given as forwards along the trunk, and degrees round it from the back's midline.
"""

from collections.abc import Callable

import bpy  # noqa: F401  (it brings mathutils)
import numpy as np
from mathutils.bvhtree import BVHTree
from scipy.interpolate import RectBivariateSpline
from scipy.ndimage import gaussian_filter

from blender_scenes.bird.feathers import ACROSS, ALONG, feather
from blender_scenes.bird.pieces import Piece, bell, from_trunk, joined, plate, shared, to_trunk
from grevy.curves import smoothstep

Radius = Callable[[np.ndarray, np.ndarray], np.ndarray]

GROUPS = {"tertial": 3, "secondary": 6, "primary": 8}
"""Feathers, from the body outwards."""
# A rib runs from the leading edge through a feather to its tip. The feather's number; the front; the tip; degrees by
# which it bows downwards; the share of it that is under coverts; the feather's half-width.
# fmt: off
_RIBS = np.array([
    (-1.2, 20,  27, -22,  4,  0, 0.72, 4.5),
    ( 0.0, 28,  39, -33, 16,  0, 0.62, 4.8),
    ( 1.0, 32,  47, -45, 22,  1, 0.55, 4.8),
    ( 2.0, 35,  55, -55, 28,  2, 0.51, 4.6),
    ( 3.0, 39,  62, -55, 39,  3, 0.53, 4.2),
    ( 5.5, 43,  78, -51, 56,  4, 0.54, 4.2),
    ( 8.0, 43,  93, -46, 73,  5, 0.55, 4.2),
    ( 9.0, 43,  95, -53, 71,  7, 0.52, 4.0),
    (11.0, 43,  97, -69, 65, 10, 0.44, 3.8),
    (13.0, 42,  99, -85, 56, 13, 0.39, 3.5),
    (14.0, 42, 100, -90, 54, 14, 0.37, 3.4),
    (15.0, 41, 101, -86, 61, 15, 0.37, 3.2),
    (16.0, 40, 102, -72, 78, 13, 0.39, 3.0),
    (16.6, 39, 104, -60, 98, 13, 0.38, 3.0),
])
# fmt: on
_FAN = (
    (-1.2, "chest"),
    (-0.4, "left_tertials"),
    (8.5, "left_secondaries"),
    (12.5, "left_primaries"),
    (16, "left_wrist"),
)
_SLATE = 0.26
"""How far each feather lies above the next one out."""
_PAD_RIBS = np.array([-1.2, -0.4, 0.8, 2, 3.5, 5, 6.7, 8.5, 10.5, 12.5, 14.5, 16, 16.6])
# The share of the way to the coverts' tips, the height over the feathers, and the thickness.
_PAD_ROWS = np.array(
    [(0, -3.2, 0.5), (0.06, -0.9, 2.4), (0.18, 1, 3.8), (0.38, 1.8, 4), (0.6, 1.7, 3.2), (0.8, 1.3, 2.3), (1, 0.7, 1.2)]
)
# The rib, and the share of the way to the coverts' tips.
_JOINTS = {
    "left_shoulder": (0.3, 0.04),
    "left_tertials": (0, 0.08),
    "left_elbow": (4, 0.9),
    "left_wrist": (13, 0.02),
    "left_secondaries": (8.5, 0.04),
    "left_primaries": (11.5, 0.05),
}
_LONG_ARM, _ARM_UNITS = 0.32, 4
"""The coverts of a long arm cover this much more of the ribs, at so many units of `bone_elbow`."""


def wing(skin: Piece) -> Piece:
    """On this `skin`."""
    radius, pieces = _support(skin), list[Piece]()
    for group, count in GROUPS.items():
        for rank in range(count):
            number = len(pieces)
            covered, half_width = (np.interp(number, _RIBS[:, 0], column) for column in _RIBS[:, 6:].T)
            share = covered - 0.16 + ALONG * (1.16 - covered)
            upper = _draped(radius, np.array(number), share, half_width * ACROSS, 0.1 * ACROSS)
            fields = {"wing": 1, group: 1, "feather_rank": rank / (count - 1)}
            pieces.append(feather(f"{group}{rank}", number, upper, "left_wing", _FAN, fields))
    return joined([*pieces, _pad(radius)])


def _pad(radius: Radius) -> Piece:
    """The arm and the hand, with their coverts."""
    along, height, thickness = _PAD_ROWS.T[..., None]
    rank = (_PAD_RIBS - _PAD_RIBS[0]) / np.ptp(_PAD_RIBS)
    edge = np.interp(_PAD_RIBS, [-1.2, -0.4, 14.5, 16.6], [0.1, 0.9, 1, 0.2])
    height = edge * height - (1 - edge) * np.where(_PAD_RIBS < 0, 2, 0)

    def side(ribs: np.ndarray, along: np.ndarray, height: np.ndarray, more: float = 0) -> np.ndarray:
        covered = np.interp(ribs, _RIBS[:, 0], _RIBS[:, 6]) + more * np.interp(ribs, [-1.2, 3, 7, 11], [0.5, 1, 0.9, 0])
        return _draped(radius, ribs, along * covered, 0 * along, height)

    upper, under = side(_PAD_RIBS, along, height), side(_PAD_RIBS, along, height - edge * thickness)
    longer = (side(_PAD_RIBS, along, height, _LONG_ARM) - upper) / _ARM_UNITS
    fields = {"wing": 1, "covert": 1, "feather_along": along, "feather_rank": rank, "long_arm": longer}
    flat = np.stack(np.broadcast_arrays(rank, along), axis=-1)
    pad = plate(upper, under, flat, "coverts", "left_wing", fields, shared(_PAD_RIBS, *_FAN))
    for name, (rib, share) in _JOINTS.items():
        lift = np.interp(share, along[:, 0], _PAD_ROWS[:, 1] - _PAD_ROWS[:, 2] / 2)
        pad.joints[name] = side(np.array(rib), np.array(share), lift)
        pad.near[name] = bell(np.linalg.norm(pad.vertices - pad.joints[name], axis=1), 7)
    return pad


def _draped(radius: Radius, number: np.ndarray, share: np.ndarray, aside: np.ndarray, lift: np.ndarray) -> np.ndarray:
    """(..., 3) points a `share` of the way along the ribs of that `number`, `aside` towards the lower edge, and `lift`
    above the rib's feather."""
    front, first, tip, last, bow = (np.interp(number, _RIBS[:, 0], column) for column in _RIBS[:, 1:6].T)
    forwards = front + share * (tip - front)
    # Ribs are straight in space before they are bowed and draped.
    ends = [radius(u, angle) * np.exp(1j * np.radians(angle)) for u, angle in ((front, first), (tip, last))]
    angle = np.degrees(np.angle(ends[0] + share * (ends[1] - ends[0]))) + bow * np.sin(np.pi * share)
    angle = angle + np.degrees(aside / radius(forwards, angle))
    out = radius(forwards, angle) + 0.7 + _SLATE * (_RIBS[-1, 0] - number) - 4.2 * smoothstep(70, 0, angle) + lift
    angle = np.radians(angle.clip(1))
    return from_trunk(np.stack(np.broadcast_arrays(forwards, out * np.sin(angle), out * np.cos(angle)), axis=-1))


def _support(skin: Piece) -> Radius:
    """How far from the trunk's axis the wing lies: on the skin, but over the rump and under the neck's feathers."""
    tree = BVHTree.FromPolygons(to_trunk(skin.vertices).tolist(), skin.faces.tolist())
    forwards, angles = np.arange(-100.0, 54, 2), np.arange(1.0, 140, 4)
    rays = np.column_stack([0 * angles, np.sin(np.radians(angles)), np.cos(np.radians(angles))]).tolist()
    found = np.array([[tree.ray_cast((u, 0, 0), ray)[3] or 0 for ray in rays] for u in forwards])
    least = np.interp(forwards, [-100, -60, -20], [9, 15.5, 22])[:, None]
    smooth = gaussian_filter(np.clip(found, least, 31), (2, 1), mode="nearest")
    return RectBivariateSpline(forwards, angles, smooth).ev
