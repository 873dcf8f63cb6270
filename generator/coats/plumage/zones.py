"""A bird's topography, as a field guide draws it: named zones on flat sheets.

On the skin, a place is a station and a share of the way from the back's midline to the belly's. The stations are the
bill's base (0), the eye (1), the nape (2), the base of the neck (3), the breast (4), the middle of the trunk (5), the
legs (6) and the tail's base (7). Elsewhere it is a row of coverts or a share of a quill's length, and a rank.
"""

from functools import cache

import cv2
import numpy as np

HEIGHT = 96
SHEETS = {
    "skin": (7, 280),
    "coverts": (7, 84),
    "lining": (7, 14),
    "tertial": (1, 48),
    "secondary": (1, 64),
    "primary": (1, 80),
    "rectrix": (1, 80),
}
"""Each sheet's length in its own units, and in pixels of the chart, where they lie side by side."""
STARTS = dict(zip(SHEETS, np.cumsum([0, *(pixels for _, pixels in SHEETS.values())]).tolist(), strict=False))
WIDTH = sum(pixels for _, pixels in SHEETS.values())
EYE = 0.38
"""How far round the skin the eye lies."""

Outline = tuple[tuple[float, float, float], ...]
"""At some places along a sheet, from where to where across it the zone reaches."""


def _box(start: float = 0, stop: float = 7, low: float = 0, high: float = 1) -> Outline:
    return (start, low, high), (stop, low, high)


_SKIN: dict[str, Outline] = {
    "head": ((0, 0, 1), (2.2, 0, 1), (2.45, 0, 0.5), (2.4, 0, 0)),
    "hood": ((0, 0, 1), (2.9, 0, 1), (3.0, 0.5, 1), (3.3, 0.9, 1)),
    "cowl": ((0, 0, 1), (3.2, 0, 1), (3.8, 0.5, 1), (4.4, 0.8, 1)),
    "cap": ((0, 0, 0.48), (1, 0, 0.45), (1.7, 0, 0.38), (2.2, 0, 0.2)),
    "crown": ((0, 0, 0.2), (1, 0, 0.22), (1.7, 0, 0.2), (2.15, 0, 0.12)),
    "crown_stripe": ((0.15, 0, 0.05), (1.2, 0, 0.07), (2.1, 0, 0.035)),
    "forehead": ((0, 0, 0.36), (0.55, 0, 0.27), (0.85, 0, 0.1)),
    "crest": ((0.7, 0, 0.12), (1.2, 0, 0.2), (2.1, 0, 0.2)),
    "hindcrown": ((1.55, 0, 0.15), (1.8, 0, 0.24), (2.15, 0, 0.2)),
    "nape": ((1.8, 0, 0.3), (2.3, 0, 0.32), (2.9, 0, 0.25)),
    "brow": ((0.1, 0.24, 0.35), (1, 0.21, 0.31), (1.6, 0.2, 0.3), (2.05, 0.2, 0.24)),
    "eyestripe": ((0, 0.37, 0.5), (1, 0.34, 0.42), (1.6, 0.3, 0.39), (2.05, 0.25, 0.31)),
    "lores": ((0, 0.3, 0.56), (0.6, 0.31, 0.48), (1.05, 0.32, 0.45)),
    "mask": ((0, 0.3, 0.55), (1, 0.3, 0.52), (1.5, 0.32, 0.56), (1.9, 0.38, 0.5)),
    "face": ((0, 0, 1), (0.45, 0, 1), (0.7, 0.24, 1), (1.15, 0.28, 1), (1.3, 0.7, 1)),
    "cheek": ((0.15, 0.52, 0.64), (1, 0.47, 0.72), (1.6, 0.4, 0.72), (2.1, 0.33, 0.62), (2.3, 0.38, 0.5)),
    "ear": ((1.1, 0.47, 0.54), (1.45, 0.41, 0.59), (1.85, 0.42, 0.55)),
    "moustache": ((0.05, 0.55, 0.68), (1, 0.58, 0.68), (1.9, 0.6, 0.68)),
    "malar": ((0.1, 0.68, 0.76), (1, 0.68, 0.77), (1.9, 0.66, 0.8), (2.15, 0.7, 0.75)),
    "chin": ((0, 0.62, 1), (0.7, 0.74, 1), (1.1, 0.88, 1)),
    "throat": ((0, 0.62, 1), (1, 0.72, 1), (2, 0.68, 1), (2.55, 0.78, 1)),
    "bib": ((0, 0.7, 1), (1.8, 0.72, 1), (3, 0.66, 1), (3.6, 0.78, 1), (3.9, 0.92, 1)),
    "collar": _box(2.35, 2.85),
    "half_collar": _box(2.45, 2.68, 0, 0.5),
    "neck_side": ((2.1, 0.45, 0.6), (2.4, 0.3, 0.66), (2.8, 0.36, 0.6)),
    "mantle": ((3, 0, 0.3), (3.6, 0, 0.42), (5, 0, 0.42), (5.9, 0, 0.36)),
    "braces": ((3.5, 0.22, 0.28), (4.4, 0.15, 0.3), (5.7, 0.12, 0.24)),
    "rump": _box(5.9, 7, 0, 0.42),
    "chest": ((2.5, 0.6, 1), (3.2, 0.45, 1), (4.2, 0.5, 1), (4.6, 0.8, 1)),
    "band": ((3.0, 0.45, 0.62), (3.25, 0.42, 1), (3.55, 0.55, 1), (3.75, 0.85, 1)),
    "sides": ((3.3, 0.5, 0.62), (3.9, 0.42, 0.76), (4.6, 0.5, 0.7)),
    "front": ((2.3, 0.65, 1), (3.2, 0.48, 1), (4.7, 0.45, 1), (5.3, 0.45, 0.82), (6.3, 0.45, 0.7)),
    "flank": ((3.9, 0.45, 0.66), (4.6, 0.4, 0.76), (5.8, 0.4, 0.78), (6.4, 0.42, 0.66)),
    "belly": ((4.3, 0.8, 1), (4.7, 0.55, 1), (6.2, 0.55, 1)),
    "zip": ((3, 0.9, 1), (5, 0.94, 1), (6, 0.9, 1)),
    "vent": ((6.05, 0.8, 1), (6.35, 0.5, 1), (7, 0.48, 1)),
}
_ABOVE = ((0, 0, 0.52), (1, 0, 0.58), (2, 0, 0.6), (3, 0, 0.52), (4, 0, 0.47), (7, 0, 0.47))
_FLIGHT = dict.fromkeys(("tertial", "secondary", "primary"), _box())
_COVERTS: dict[str, Outline] = {"coverts": ((0, 0.24, 1), (5, 0.17, 1), (6.3, 0, 1), (7, 0, 1))}
_SCAPULARS: dict[str, Outline] = {"coverts": ((0, 0, 0.24), (5, 0, 0.17), (6.3, 0, 0.02))}

ZONES: dict[str, dict[str, Outline]] = {
    **{name: {"skin": outline} for name, outline in _SKIN.items()},
    "body": dict.fromkeys(SHEETS, _box()),
    "skin": {"skin": _box()} | _SCAPULARS,
    "under": {"skin": tuple((station, low, 1) for station, _, low in _ABOVE), "lining": _box()},
    "upper": _FLIGHT | {"skin": _ABOVE, "coverts": _box(), "rectrix": _box()},
    **{name: {"skin": _SKIN[name]} | _SCAPULARS for name in ("mantle", "braces")},
    "wings": _COVERTS | _FLIGHT,
    "coverts": _COVERTS,
    "lining": {"lining": _box()},
    "shoulder": {"coverts": ((0, 0.2, 0.85), (3, 0.2, 0.72), (5, 0.22, 0.6), (5.5, 0.3, 0.5))},
    "greater": {"coverts": _box(6, 7, 0, 0.7)},
    "upper_bar": {"coverts": _box(5.55, 5.95, 0.16, 0.62)},
    "bar": {"coverts": _box(6.66, 7, 0.08, 0.64)},
    "flight": _FLIGHT,
    "tertials": {"tertial": _box()},
    "secondaries": {"secondary": _box()},
    "primaries": {"primary": _box()},
    "tertial_tips": {"tertial": _box(0.85)},
    "trailing": {"secondary": _box(0.9)},
    "speculum": {"secondary": _box(0.3, 0.88)},
    "secondary_base": {"secondary": ((0, 0, 1), (0.45, 0, 1), (0.62, 0.7, 1))},
    "patch": {"primary": ((0, 0, 0.85), (0.36, 0, 0.85), (0.56, 0, 0.3))},
    "tips": {"primary": ((0.35, 1, 1), (0.6, 0.65, 1), (0.85, 0.38, 1), (1, 0.38, 1))},
    "mirrors": {"primary": _box(0.965)},
    "tail": {"rectrix": _box()},
    "tail_centre": {"rectrix": _box(0, 1, 0, 0.3)},
    "tail_sides": {"rectrix": _box(0, 1, 0.8, 1)},
    "tail_corners": {"rectrix": ((0.65, 1, 1), (0.88, 0.35, 1), (1, 0.35, 1))},
    "tail_flash": {"rectrix": _box(0, 0.62, 0.2, 1)},
    "tail_band": {"rectrix": _box(0.74, 0.94)},
    "tail_tip": {"rectrix": _box(0.9)},
}


@cache
def depths(zone: str) -> list[tuple[slice, np.ndarray]]:
    """For each sheet that the `zone` lies on: its columns of the chart, and how many pixels inside the zone each is."""
    found = []
    for sheet, outline in ZONES[zone].items():
        (length, pixels), (along, low, high) = SHEETS[sheet], np.array(outline).T
        corners = np.column_stack([np.r_[along, along[::-1]] / length * pixels, np.r_[low, high[::-1]] * HEIGHT])
        inside = np.zeros((HEIGHT, pixels), np.uint8)
        cv2.fillPoly(inside, [np.rint(corners - 0.25).astype(np.int32)], (1,))
        within, without = (cv2.distanceTransform(side, cv2.DIST_L2, 5).clip(0, 40) for side in (inside, 1 - inside))
        found.append((slice(STARTS[sheet], STARTS[sheet] + pixels), cv2.GaussianBlur(within - without, (0, 0), 1.2)))
    return found
