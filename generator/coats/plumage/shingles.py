"""Feathers that overlap like shingles, in staggered rows on a plane. Each lies on top of those behind it."""

import math
from typing import NamedTuple

import numpy as np

from grevy.kernels import kernel

PERIOD = 64
_HALF_WIDTH, _ROUNDING = 0.66, 0.85


class Shingles(NamedTuple):
    """The feather that shows at each of N points. Fields are (N,), and lengths are in rows and columns."""

    row: np.ndarray
    """A whole number: its tip is about there."""
    column: np.ndarray
    """Where its shaft is."""
    across: np.ndarray
    """From -1 to 1."""
    depth: np.ndarray
    """How far ahead of its rear margin the point is."""
    gap: np.ndarray
    """How far behind the margin of the feather above, up to 1."""
    luck: np.ndarray
    """The feather's own random number, from -1 to 1."""


def shingles(rows: np.ndarray, columns: np.ndarray, chances: np.ndarray, disorder: float) -> Shingles:
    """At the (N,) points. `chances` is (PERIOD, PERIOD, 3), from -1 to 1, and moves the feathers by `disorder`."""
    return Shingles(*_shingles(rows.astype(np.float32), columns.astype(np.float32), chances, disorder))


@kernel(fastmath=True)
def _shingles(rows: np.ndarray, columns: np.ndarray, chances: np.ndarray, disorder: float) -> np.ndarray:
    out = np.zeros((6, len(rows)), np.float32)
    for n in range(len(rows)):
        x, y, gap, best = rows[n], columns[n], 1.0, -9.0
        for i in range(math.floor(x) - 1, math.floor(x) + 4):
            stagger = 0.5 * (i % 2)
            for j in range(math.floor(y - stagger), math.floor(y - stagger) + 2):
                chance = chances[i % PERIOD, j % PERIOD]
                shaft = j + stagger + 0.3 * disorder * chance[0]
                across = (y - shaft) / _HALF_WIDTH
                if abs(across) < 1:
                    depth = i + 0.5 * disorder * chance[1] - x - _ROUNDING * (1 - math.sqrt(1 - across * across))
                    if depth < 0:
                        gap = min(gap, -depth)
                    elif depth > best:
                        best = depth
                        out[0, n], out[1, n], out[2, n], out[3, n], out[5, n] = i, shaft, across, depth, chance[2]
            if best >= 0:
                break
        out[4, n] = gap
    return out
