"""Inverse rendering: the texture whose pictures are most like the photos.

A blend of photos is as blurred as they are, and more so where they see the skin at an angle. Here a pixel is the mean,
in linear light, of the texels that it covers, and marks are taken to run on smoothly and to have sharp edges. Only the
brightness is solved for, since photos hold little detail in their colour.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse

from grevy.geometry.mesh import barycentric, interpolate
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.texturing.projection import Sight

GAMMA = 2.2
"""Greys run from 0 to 1, and this power of a grey is near enough its light."""
DARKEST = 0.02
ROUNDS, STEPS = 5, 10
"""The marks' directions are measured anew in each round."""
ALONG, ACROSS = 0.08, 0.035
"""What a squared step from texel to texel costs along a mark and across it, where a pixel's squared error costs 1."""
EDGE, OUTLIER = 0.04, 0.1
"""The step in grey, and the error of a pixel, beyond which each counts ever less."""
GRAIN = 3.5
"""Texels over which a mark's direction is measured."""

_GREY = np.array([0.299, 0.587, 0.114], np.float32) / 255
_STEP = np.array([[-0.5, 0.5], [-0.5, 0.5]], np.float32)


class Footprints(NamedTuple):
    """The n pixels of a photo that show nothing but the animal."""

    cover: sparse.csr_array
    """(n, size²) each texel's share in each pixel."""
    grey: np.ndarray
    """(n,)."""

    @classmethod
    def of(cls, model: AnimalModel, sight: Sight, size: int, gains: np.ndarray) -> "Footprints":
        """On a texture of that `size`. The photo's linear colours are multiplied by the (V, 3) `gains`."""
        side, depth = len(sight.picture), sight.on_vertices[:, 2:3]
        fine = math.ceil(1.3 * size / side)
        points = np.hstack([(sight.on_vertices[:, :2] / depth + 0.5) * fine - 0.5, 1 / depth])
        face = rasterise(points, model.faces, (side * fine, side * fine), model.closed).face
        face = face.reshape(side, fine, side, fine).swapaxes(1, 2)
        rows, columns = np.nonzero(sight.animal & (face >= 0).all(axis=(2, 3)))
        face = face[rows, columns].ravel()
        samples = fine * np.column_stack([columns, rows])[:, None] + np.argwhere(np.ones((fine, fine)))[:, ::-1]
        weights = barycentric(points[:, :2][model.faces[face]], samples.reshape(-1, 2)).astype(np.float32)
        places = interpolate(model.uv * size - 0.5, model.uv_faces[face], weights).clip(0, size - 1.001)
        (x, y), (u, v) = places.T.astype(np.int32), places.T % 1
        texels = (y * size + x)[:, None] + np.array([0, 1, size, size + 1], np.int32)
        shares = np.column_stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v]) / fine**2
        starts = np.arange(0, texels.size + 1, 4 * fine**2, dtype=np.int32)
        cover = sparse.csr_array((shares.ravel(), texels.ravel(), starts), (len(rows), size**2))
        cover.sum_duplicates()
        factors = interpolate(gains ** (1 / GAMMA), model.faces[face[:: fine**2]], weights[:: fine**2])
        return cls(cover, (sight.picture[rows, columns] * factors).clip(0, 255) @ _GREY)


def sharpened(texture: np.ndarray, footprints: Sequence[Footprints]) -> np.ndarray:
    """From a (size, size, 3) uint8 `texture`, which stays as it is where no pixel falls."""
    cover = sparse.vstack([one.cover for one in footprints], format="csr")
    wanted, start = np.concatenate([one.grey for one in footprints]), texture @ _GREY
    grey, shape = start.clip(DARKEST), start.shape
    seen = cv2.dilate(cover.sum(axis=0).reshape(shape), np.ones((5, 5), np.uint8)) > 0
    for _ in range(ROUNDS):
        xx, xy, yy = _stiffness(grey)
        trust = 1 / (1 + np.square(((cover @ grey.ravel() ** GAMMA) ** (1 / GAMMA) - wanted) / OUTLIER))
        # Nesterov's descent, in which each texel's stride is bounded by its own curvature.
        stride, last = seen / (1.5 * (trust @ cover).reshape(shape) + 4 * cv2.blur(xx + yy, (3, 3))), grey
        for step in range(STEPS):
            grey, last = (grey + step / (step + 3) * (grey - last)).clip(DARKEST, 1), grey
            slope = grey ** (GAMMA - 1)
            light = cover @ (slope * grey).ravel()
            drawn, (dx, dy) = light ** (1 / GAMMA), _steps(grey)
            pull = slope * ((trust * (drawn - wanted) * drawn / light) @ cover).reshape(shape)
            pull -= cv2.filter2D(xx * dx + xy * dy, -1, _STEP) + cv2.filter2D(xy * dx + yy * dy, -1, _STEP.T)
            grey = (grey - stride * pull).clip(DARKEST, 1)
    return np.rint(texture + 255 * (seen * (grey - start))[..., None]).clip(0, 255).astype(np.uint8)


def _steps(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along x and y, at the corners between texels."""
    return cv2.filter2D(grey, -1, _STEP, anchor=(0, 0)), cv2.filter2D(grey, -1, _STEP.T, anchor=(0, 0))


def _stiffness(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The xx, xy and yy of what `_steps` cost."""
    dx, dy = _steps(grey)
    xx, xy, yy = (cv2.GaussianBlur(one, (0, 0), GRAIN) for one in (dx * dx, dx * dy, dy * dy))
    across, total = ACROSS / np.sqrt(1 + (dx * dx + dy * dy) / EDGE**2), xx + yy + 1e-5
    a, b, c = (yy + 5e-6) / total, -xy / total, (xx + 5e-6) / total
    return across + ALONG * (a * a + b * b), ALONG * b, across + ALONG * (c * c + b * b)
