"""One individual of a species."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Subject:
    """What stays the same in all pictures of an individual."""

    kind: str
    betas: np.ndarray
    """(B,) float32. Samples add their own noise."""
    offsets: np.ndarray
    """(V, 3) float32 metres, added to the shaped template."""
    textures: np.ndarray
    """(2, S, S, 3) uint8 sRGB albedo: the coat as it is, and white-balanced."""
