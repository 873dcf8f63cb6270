"""Textures through a uv-flow, which gives the photo's pixel for each texel."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial import KDTree

from grevy.geometry.crop import Crop
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.filling import padded

SHARPNESS = 1.5
"""Pixels along the side of the crop that a texture is sampled from, for each texel along the texture's."""


def texture_from_flow(model: AnimalModel, photo: np.ndarray, flow: np.ndarray, size: int) -> np.ndarray:
    """(size, size, 3) uint8, from a (T, T, 2) `flow`, of which only the texels on the mesh count."""
    coarse = padded(model, len(flow), flow[atlas(model, len(flow)).mask])
    pixels = cv2.resize(coarse, (size, size), interpolation=cv2.INTER_LINEAR)
    pixels = np.clip(pixels, 0, np.array(photo.shape[1::-1], np.float32) - 1)
    crop, picture = cut_round(photo, pixels.reshape(-1, 2), size)
    texture = cv2.remap(picture, crop.pixels(pixels), None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
    return padded(model, size, texture[atlas(model, size).mask])


def cut_round(photo: np.ndarray, pixels: np.ndarray, size: int, margin: float = 0) -> tuple[Crop, np.ndarray]:
    """The square round (N, 2) `pixels` and a `margin` of its side, as sharp as a texture of that `size` can use.

    Unless it has to be scaled down, it holds the photo's own pixels, not blends of them.
    """
    columns = np.ascontiguousarray(pixels.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    side = 2 * int((high - low).max() * (0.5 + margin)) + 5
    crop = Crop.of(np.rint((low + high) / 2), side, min(side, round(SHARPNESS * size * (1 + 2 * margin))))
    return crop, crop.cut(photo)


def mirrored_flow(model: AnimalModel, flow: np.ndarray, width: int) -> np.ndarray:
    """The (T, T, 2) flow of the animal's mirror image, in the mirror image of a photo `width` pixels wide."""
    pixels = flow[atlas(model, len(flow)).mask][_partners(model, len(flow))]
    return padded(model, len(flow), (pixels * (-1, 1) + (width - 1, 0)).astype(np.float32))


@lru_cache(maxsize=2)
def _partners(model: AnimalModel, size: int) -> np.ndarray:
    """(N,) for each of the atlas's texels, the one that lies nearest to its mirror image."""
    texels = atlas(model, size)
    return KDTree(texels.sample(model.template)).query(texels.sample(model.template[model.mirror]))[1]
