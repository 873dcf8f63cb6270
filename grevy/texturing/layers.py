"""What single photos show of the atlas, and how several such layers become one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas

CONTRAST = 16
"""The power of its sharpness that weighs a layer. The best one nearly takes all, so that stripes do not ghost."""

BORROWED = 0.4
"""What trust in the other side's colours counts for."""


class Layer(NamedTuple):
    """The n texels that one photo shows, or whose mirror images it shows."""

    texels: np.ndarray
    """(n,) numbers among the atlas's."""
    colours: np.ndarray
    """(n, 3) float32 sRGB, from 0 to 255."""
    trust: np.ndarray
    """(n,) from 0 to 1, that the colour is the animal's there."""
    sharpness: np.ndarray
    """(n,) pixels to a body length on the skin, the way in which there are fewest."""
    mirrored: bool


def blended(model: AnimalModel, size: int, layers: Sequence[Layer]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) colours at the atlas's texels, and their (N,) trust. The other side counts as far as a side is unseen."""
    count = len(atlas(model, size).face)
    sums, trust = np.zeros((2, count, 4)), np.zeros((2, count), np.float32)
    for layer in layers:
        weights = layer.sharpness.astype(np.float64) ** CONTRAST * np.square(np.square(layer.trust))
        side = int(layer.mirrored)
        sums[side, layer.texels] += np.column_stack([layer.colours * weights[:, None], weights])
        trust[side, layer.texels] = np.maximum(trust[side, layer.texels], layer.trust)
    own, other = (sums[..., :3] / np.maximum(sums[..., 3:], 1e-300)).astype(np.float32)
    # The two sides' stripes do not meet, so one gives way to the other over a short distance.
    odds = np.square(np.square(trust * np.array([[1], [BORROWED]], np.float32)))
    odds[1] *= 1 - trust[0]
    return other + (odds[0] / np.maximum(odds.sum(axis=0), 1e-30))[:, None] * (own - other), trust.max(axis=0)
