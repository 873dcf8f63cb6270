"""What a prior needs to know of an animal at rest."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

X, Y, Z = range(3)
"""A positive turn about X tips the back to the right, about Y lowers the nose, and about Z turns to the left."""


class Skeleton(NamedTuple):
    """An animal standing square on z = 0, looking along +x with +y to its left."""

    joints: Mapping[str, np.ndarray]
    """(3,) positions, in the order of a pose's rows, root first."""
    soles: np.ndarray
    """(C, n, 3) points under each foot."""
    landmarks: Mapping[str, np.ndarray]
    """(3,) positions."""
    parts: Mapping[str, np.ndarray]
    """The (3,) middle of each body part."""

    def row(self, joint: str) -> int:
        """Which row of a pose belongs to `joint`."""
        return {name: row for row, name in enumerate(self.joints)}[joint]


def mirrored(poses: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """(..., J, 3) poses reflected in y = 0, given the (J,) row of each joint's partner on the other side."""
    return poses[..., partners, :] * np.array([-1.0, 1.0, -1.0])
