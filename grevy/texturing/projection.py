"""Textures from photos of a posed mesh: what they show, then the other side's colours, then inpainting."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from grevy.geometry.camera import project
from grevy.geometry.mesh import normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.filling import inpainted, padded
from grevy.texturing.flow import cut_round

GRAZING = (0.12, 0.35)
"""Cosines between normal and line of sight, over which trust in a pixel grows from none to full."""

EDGE = (0.003, 0.008)
"""The same for its distance from the outline, or from a step in depth, in body lengths."""

STEP = 0.02
"""Body lengths in depth between two surfaces that count as different ones."""

MISFIT = 0.05
"""Body lengths by which the mesh's outline may miss the animal's. So far in, the background's colours are suspect."""


class View(NamedTuple):
    """A photo, and the animal before its camera."""

    photo: np.ndarray
    """(H, W, 3) uint8."""
    vertices: np.ndarray
    """(V, 3) in the camera frame."""
    K: np.ndarray


def texture_from_views(model: AnimalModel, views: Iterable[View], size: int) -> np.ndarray:
    """(size, size, 3) uint8. Where several views show a texel, it is their mean, weighted by trust."""
    count = len(atlas(model, size).face)
    sums, trust = np.zeros((2, count, 3), np.float32), np.zeros((2, count), np.float32)
    for view in views:
        seen, weights = look(model, view, size)
        sums += seen * weights[..., None]
        trust += weights
    own, other = sums / np.maximum(trust, 1)[..., None]
    own_trust, other_trust = np.minimum(trust, 1)
    together = 1 - (1 - own_trust) * (1 - other_trust)
    colours = (own + (1 - own_trust[:, None]) * other) / np.maximum(together, 1e-4)[:, None]
    return padded(model, size, np.rint(inpainted(model, size, colours, together).clip(0, 255)).astype(np.uint8))


def look(model: AnimalModel, view: View, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(2, N, 3) colours and (2, N) trust from 0 to 1, at the atlas's N texels and at their mirror images."""
    height, width = view.photo.shape[:2]
    reach = np.clip(project(view.vertices, view.K), 0, (width - 1, height - 1))
    crop, picture = cut_round(view.photo, reach, size, margin=2 * MISFIT)
    K = crop.homography @ view.K
    points = np.column_stack([project(view.vertices, K), 1 / view.vertices[:, 2]])
    nearness = rasterise(points, model.faces, (crop.size, crop.size), model.closed).nearness
    (left, top), (right, bottom) = crop.pixels(np.array([[0.0, 0], [width - 1, height - 1]]))
    along = np.arange(crop.size)
    in_photo = (
        ((along > top - 0.01) & (along < bottom + 0.01))[:, None] & (along > left - 0.01) & (along < right + 0.01)
    )
    scale = K[0, 0] * model.length / view.vertices[:, 2].mean()
    depth = np.divide(1, nearness, out=np.zeros_like(nearness), where=nearness > 0)
    step = model.length * max(STEP, 4 / scale)  # a steep surface falls by some pixels' widths from pixel to pixel
    clear = _clear(depth, in_photo, step, scale) * _unlike_background(picture, nearness > 0, in_photo, scale)
    maps = np.dstack([picture, clear]).astype(np.float32)

    normals = vertex_normals(view.vertices, model.faces)
    cosines = -np.einsum("ij,ij->i", normals, normalised(view.vertices))
    values = np.column_stack([view.vertices @ K.T, cosines if model.closed else np.abs(cosines)])
    texels = atlas(model, size)
    found = np.concatenate([texels.sample(values), texels.sample(values[model.mirror])])
    pixels = found[:, :2] / found[:, 2:3]
    sampled = _sampled(maps, pixels)
    in_front = found[:, 2] < _sampled(depth, pixels)[:, 0] + step / 2
    trust = sampled[:, 3] * _ramp(found[:, 3], *GRAZING) * in_front
    return sampled[:, :3].reshape(2, -1, 3), np.minimum(trust * 1.001, 1).reshape(2, -1)


def _clear(depth: np.ndarray, in_photo: np.ndarray, step: float, scale: float) -> np.ndarray:
    """(S, S) trust by the distance from where one surface ends. `scale` is the pixels in a body length."""
    edges = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > step
    distance = _inside((depth > 0) & ~edges & in_photo)
    return _ramp(distance, EDGE[0] * scale - 1, EDGE[1] * scale - 1) * (distance > 0)


def _unlike_background(picture: np.ndarray, mask: np.ndarray, in_photo: np.ndarray, scale: float) -> np.ndarray:
    """(S, S) trust by colour. Near the outline it is low for colours that are commoner round the mesh than in it."""
    inside, outside = _inside(mask) / (MISFIT * scale), _inside(~mask) / (MISFIT * scale)
    coarse = cv2.cvtColor(cv2.GaussianBlur(picture, (0, 0), 0.7), cv2.COLOR_RGB2YCrCb).astype(np.intp)
    brightness, tints = coarse[..., 0] // 16, np.clip((coarse[..., 1:] - 64) // 4, 0, 31)
    bins = (brightness * 32 + tints[..., 0]) * 32 + tints[..., 1]
    animal = _shares(bins, np.minimum(inside, 1) ** 2 * in_photo)
    around = _shares(bins, (outside > 0.2) * (outside < 2) * in_photo)
    odds = cv2.GaussianBlur((animal / (animal + around)).astype(np.float32)[bins], (0, 0), max(0.003 * scale, 0.5))
    odds = cv2.erode(odds, np.ones((5, 5), np.uint8))  # where animal and background mix, the colour is rare in both
    return np.maximum(_ramp(odds, 0.25, 0.45), _ramp(inside, 0.7, 1))


def _shares(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins.ravel(), weights.ravel(), 16 * 32 * 32)
    return counts / max(counts.sum(), 1e-9) + 1e-6


def _inside(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)


def _sampled(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(N, C) at (N, 2) `pixels`, which are laid out in rows since OpenCV takes no more than 32,766 in one."""
    grid = np.pad(pixels, ((0, -len(pixels) % 1024), (0, 0))).reshape(-1, 1024, 2)
    values = cv2.remap(image, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR)
    return values.reshape(grid.size // 2, -1)[: len(pixels)]
