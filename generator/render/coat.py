"""A texture in the form that the renderers use."""

from dataclasses import dataclass

import cv2
import numpy as np

from grevy.colour import to_linear
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas


@dataclass(frozen=True, eq=False)
class Coat:
    """One of a subject's textures."""

    rgba: np.ndarray
    """(S, S, 4) uint8 sRGB. The fourth channel only pads a texel to one word."""
    mean: np.ndarray
    """(3,) mean linear albedo."""

    @classmethod
    def of(cls, model: AnimalModel, texture: np.ndarray) -> "Coat":
        """From an (S, S, 3) uint8 `texture`."""
        coarse = cv2.resize(texture, (256, 256), interpolation=cv2.INTER_NEAREST)
        mean = to_linear(coarse[atlas(model, 256).mask]).mean(axis=0, dtype=np.float64)
        return cls(cv2.cvtColor(texture, cv2.COLOR_RGB2RGBA), mean)
