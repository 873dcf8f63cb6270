"""How often each kind of bird is photographed at each activity."""

import numpy as np

from pose_priors.prior import NEVER

# fmt: off
ACTIVITIES = ("perch", "lookout", "sing", "preen", "flutter", "stand", "walk", "hop", "peck",
              "cling", "swim", "fly", "cruise", "glide", "land", "hover")
_PERCENT = {
    "":            (36, 10, 3, 1, 2,   14,  5, 1, 3,    4,  8,    4,  3,  3, 2,  1),
    "songbird":    (55,  9, 7, 1, 2,   11,  2, 2, 3,    2,  0,    4,  0,  0, 2,  0),
    "finch":       (54, 12, 4, 1, 2,   15,  0, 2, 5,    0,  0,    3,  0,  0, 2,  0),
    "corvid":      (30, 16, 3, 1, 2,   20, 10, 2, 5,    0,  0,    7,  0,  2, 2,  0),
    "woodpecker":  (16,  8, 1, 1, 1,    7,  0, 1, 3,   57,  0,    4,  0,  0, 1,  0),
    "kingfisher":  (62, 22, 1, 1, 2,    2,  0, 0, 0,    0,  0,    6,  0,  0, 1,  3),
    "dove":        (28, 12, 0, 2, 1,   22, 16, 0, 9,    0,  0,    6,  0,  1, 3,  0),
    "raptor":      (32, 18, 1, 1, 3,    6,  1, 0, 1,    0,  0,    0, 11, 21, 4,  1),
    "gull":        ( 0, 14, 0, 0, 0,   28,  7, 0, 2,    0, 14,    0, 15, 16, 3,  1),
    "duck":        ( 0,  3, 0, 0, 0,   17,  7, 0, 3,    0, 56,    0, 11,  0, 3,  0),
    "seabird":     ( 0, 12, 0, 0, 0,   20,  3, 0, 0,    0, 40,    0, 10, 13, 2,  0),
    "wader":       ( 0,  6, 0, 0, 0,   36, 28, 0, 18,   0,  0,    0,  8,  2, 2,  0),
    "long_tailed": (46, 14, 2, 1, 2,   17,  9, 1, 1,    0,  0,    5,  0,  0, 1,  1),
    "hummingbird": (46,  0, 1, 2, 3,    0,  0, 0, 0,    0,  0,    5,  0,  0, 0, 43),
}
"""The first row is for birds at large, and for any kind that has none of its own."""
# fmt: on


def shares() -> dict[str, float]:
    """Of the activities, among birds at large."""
    return dict(zip(ACTIVITIES, _PERCENT[""], strict=True))


def habits() -> dict[str, dict[str, float]]:
    """As `PosePrior.habits`."""
    factors = {kind: np.maximum(np.divide(row, _PERCENT[""]), NEVER) for kind, row in _PERCENT.items() if kind}
    return {kind: dict(zip(ACTIVITIES, row.tolist(), strict=True)) for kind, row in factors.items()}
