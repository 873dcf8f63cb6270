"""Turns a painter, which gives the colour of points on the mesh, into a texture. Colours here are linear and (3, N)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from grevy.colour import to_srgb
from grevy.errors import GrevyError
from grevy.geometry.mesh import face_areas, interpolate
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas

BATCH = 2**15
"""Texels painted at once: few enough that a painter's arrays stay in the processor's cache."""


@dataclass(frozen=True)
class Texels:
    """N texels, as (N, 3) vertex numbers and barycentric weights, and their (N,) widths on the template."""

    corners: np.ndarray
    weights: np.ndarray
    width: np.ndarray
    places: np.ndarray
    """(N,) flat indices into the texture."""
    size: int
    """The texture's side."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Per-vertex values, (V,) or (V, C), at these texels: (N,) or (N, C)."""
        found = interpolate(values.reshape(len(values), -1), self.corners, self.weights)
        return found.reshape(-1, *values.shape[1:])

    def colour(self, values: np.ndarray) -> np.ndarray:
        """Per-vertex (3, V) colours at these texels: (3, N)."""
        return np.ascontiguousarray(self(values.T).T)

    def inside(self, depth: np.ndarray, blur: float = 0.001) -> np.ndarray:
        """(N,) antialiased cover of a marking, from how far inside its edge each texel lies."""
        return np.clip(0.5 + depth / (1.5 * self.width + np.float32(blur)), 0, 1)

    def __getitem__(self, chosen: np.ndarray) -> "Texels":
        return Texels(self.corners[chosen], self.weights[chosen], self.width[chosen], self.places[chosen], self.size)


Painter = Callable[[Texels], np.ndarray]


def paint(model: AnimalModel, painter: Painter, size: int) -> np.ndarray:
    """(size, size, 3) sRGB texture. Each texel outside the atlas's islands copies the nearest one inside."""
    sheet = atlas(model, size)
    if not sheet.mask.any():
        raise GrevyError(f"A texture of {size} × {size} has no texel on the model {model.name}. Use a larger one.")
    widths = _texel_widths(model) / np.float32(size)
    colours, places = np.empty((len(sheet.face), 3), np.uint8), np.flatnonzero(sheet.mask)
    for start in range(0, len(colours), BATCH):
        part = slice(start, start + BATCH)
        texels = Texels(sheet.corners[part], sheet.weights[part], widths[sheet.face[part]], places[part], size)
        colours[part] = to_srgb(painter(texels)).T
    return colours.take(_nearest_texel(model, size), axis=0)


def padded(model: AnimalModel, texture: np.ndarray) -> np.ndarray:
    """The (S, S, 3) `texture`, in which each texel outside the atlas's islands copies the nearest one inside."""
    mask = atlas(model, len(texture)).mask
    return texture[mask].take(_nearest_texel(model, len(texture)), axis=0) if mask.any() else texture


def mix(under: np.ndarray | float, over: np.ndarray | float, cover: np.ndarray | float) -> np.ndarray:
    """`over` laid on `under` with an opacity of `cover`."""
    return np.asarray(under + (over - under) * cover)


def rgb(red: float, green: float, blue: float) -> np.ndarray:
    """A (3, 1) linear colour, which broadcasts over texels or vertices."""
    return np.array([[red], [green], [blue]], np.float32)


def _texel_widths(model: AnimalModel) -> np.ndarray:
    """(F,) length on the template of one unit of the atlas."""
    flat = np.column_stack([model.uv, np.zeros_like(model.uv[:, 0])])
    on_atlas = np.abs(face_areas(flat, model.uv_faces)[:, 2])
    return np.sqrt(np.linalg.norm(face_areas(model.template, model.faces), axis=1) / np.maximum(on_atlas, 1e-12))


@lru_cache(maxsize=1)
def _nearest_texel(model: AnimalModel, size: int) -> np.ndarray:
    """(size, size) index, among the atlas's texels, of the nearest one."""
    outside = (~atlas(model, size).mask).astype(np.uint8)
    # OpenCV numbers the zero pixels from 1 in row order, which is the atlas's order too.
    return cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1] - 1
