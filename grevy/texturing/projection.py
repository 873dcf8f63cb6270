"""Textures from photos of a posed mesh: what they show, then the other side's colours, then inpainting."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from grevy.geometry.camera import project
from grevy.geometry.mesh import interpolate, normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.filling import inpainted, padded
from grevy.texturing.flow import cut_round
from grevy.texturing.layers import Layer, blended

GRAZING, EXACT_GRAZING = (0.2, 0.45), (0.0, 0.1)
"""Cosines between normal and line of sight, over which trust in a pixel grows from none to full: usually, and for a
mesh that meets its mask exactly."""

EDGE = (0.003, 0.008)
"""The same for its distance from the outline, or from a step in depth, in body lengths."""

STEP = 0.02
"""Body lengths in depth between two surfaces that count as different ones."""

MISFIT, MASK_MISFIT = 0.05, 0.012
"""Body lengths by which the mesh's outline, or a mask's, may miss the animal's. So far in, the background's colours are
suspect."""

EXACT = (0.3, 1.0)
"""Pixels between the outlines of mesh and mask, on average, from an exact fit to one that gets the margins above."""


class View(NamedTuple):
    """A photo, and the animal before its camera."""

    photo: np.ndarray
    """(H, W, 3) uint8."""
    vertices: np.ndarray
    """(V, 3) in the camera frame."""
    K: np.ndarray
    mask: np.ndarray | None = None
    """(H, W) bool. No colour is taken from outside it."""
    hidden: np.ndarray | None = None
    """(H, W) bool: where something stands before the animal. It counts as outside the photo."""


def texture_from_views(model: AnimalModel, views: Iterable[View], size: int) -> np.ndarray:
    """(size, size, 3) uint8. Where several views show a texel, the one that shows it sharpest counts most."""
    colours, trust = blended(model, size, [layer for view in views for layer in look(model, view, size)])
    return padded(model, size, np.rint(inpainted(model, size, colours, trust).clip(0, 255)).astype(np.uint8))


def look(model: AnimalModel, view: View, size: int) -> tuple[Layer, Layer]:
    """What the view shows of the atlas's texels, and of their mirror images."""
    return layers_of(model, Sight.of(model, view, size), size)


def layers_of(model: AnimalModel, sight: "Sight", size: int) -> tuple[Layer, Layer]:
    """`look`, from the view's sight."""
    texels, layers = atlas(model, size), []
    for mirrored, values in enumerate((sight.on_vertices, sight.on_vertices[model.mirror])):
        facing = np.flatnonzero((values[model.faces, 3].max(axis=1) > sight.grazing[0])[texels.face])
        found = interpolate(values, texels.corners[facing], texels.weights[facing])
        pixels, trust = sight.trust(found)
        seen = trust > 0
        colours = sampled(sight.picture, pixels[seen], cv2.INTER_CUBIC).clip(0, 255)
        layers.append(Layer(facing[seen], colours, trust[seen], sight.scale * found[seen, 3], bool(mirrored)))
    return layers[0], layers[1]


class Sight(NamedTuple):
    """A view's square round the animal, S pixels wide, and how far its pixels can be trusted."""

    picture: np.ndarray
    """(S, S, 3) float32."""
    K: np.ndarray
    on_vertices: np.ndarray
    """(V, 4) K times the vertices, and the cosine between normal and line of sight."""
    clear: np.ndarray
    """(S, S) from 0 to 1."""
    farthest: np.ndarray
    """(S, S) the depth beyond which a point is hidden."""
    scale: float
    """Pixels in a body length."""
    grazing: np.ndarray
    """As `GRAZING`."""
    animal: np.ndarray
    """(S, S) bool: the mask, or else the mesh."""
    exact: bool
    """Whether the mesh meets the mask to within about half a pixel."""

    @classmethod
    def of(cls, model: AnimalModel, view: View, size: int) -> "Sight":
        """As sharp as a texture of that `size` can use."""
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
        if view.hidden is not None:
            in_photo &= crop.cut(view.hidden * np.uint8(255), (0,)) < 128
        scale = float(K[0, 0] * model.length / view.vertices[:, 2].mean())
        depth = np.divide(1, nearness, out=np.zeros_like(nearness), where=nearness > 0)
        step = model.length * max(STEP, 4 / scale)  # a steep surface falls by some pixels' widths from pixel to pixel
        animal, misfit, doubt = nearness > 0, MISFIT, 1.0
        if view.mask is not None:
            animal, misfit = crop.cut((view.mask != 0) * np.uint8(255), (0,)) > 127, MASK_MISFIT
            missed = np.count_nonzero(in_photo & (animal != (nearness > 0)))
            doubt = float(np.interp(missed / max(np.count_nonzero(animal & (_inside(animal) < 1.2)), 1), EXACT, (0, 1)))
        clear = _clear(depth, in_photo & (_inside(animal) > 0.5 + 1.5 * doubt), step, doubt * scale)
        clear *= 1 - doubt * (1 - _unlike_background(picture, animal, in_photo, scale, misfit))
        grazing = doubt * np.array(GRAZING, np.float32) + (1 - doubt) * np.array(EXACT_GRAZING, np.float32)
        cosines = -np.einsum("ij,ij->i", vertex_normals(view.vertices, model.faces), normalised(view.vertices))
        values = np.column_stack([view.vertices @ K.T, cosines if model.closed else np.abs(cosines)])
        return cls(
            picture.astype(np.float32),
            K,
            values.astype(np.float32),
            clear,
            depth + np.float32(step / 2),
            scale,
            grazing,
            animal & in_photo,
            doubt < 0.25,
        )

    def trust(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2) pixels and (n,) trust from 0 to 1 of (n, 4) `points` of the surface: blends of `on_vertices`."""
        pixels = points[:, :2] / points[:, 2:3]
        clear, farthest = sampled(np.dstack([self.clear, self.farthest]).astype(np.float32), pixels).T
        return pixels, np.minimum(1.001 * clear * _ramp(points[:, 3], *self.grazing) * (points[:, 2] < farthest), 1)


def _clear(depth: np.ndarray, in_photo: np.ndarray, step: float, scale: float) -> np.ndarray:
    """(S, S) trust by the distance from where one surface ends. `scale` is the pixels in a body length."""
    edges = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > step
    distance = _inside((depth > 0) & ~edges & in_photo)
    return _ramp(distance, EDGE[0] * scale - 1, EDGE[1] * scale - 0.99) * (distance > 0)


def _unlike_background(
    picture: np.ndarray, mask: np.ndarray, in_photo: np.ndarray, scale: float, misfit: float
) -> np.ndarray:
    """(S, S) trust by colour. Near the outline it is low for colours that are commoner round the mesh than in it."""
    inside, outside = _inside(mask) / (misfit * scale), _inside(~mask) / (misfit * scale)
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


def sampled(image: np.ndarray, pixels: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """(N, C) at (N, 2) `pixels`, which are laid out in rows since OpenCV takes no more than 32,766 in one."""
    grid = np.pad(pixels, ((0, 1024 - len(pixels) % 1024), (0, 0))).reshape(-1, 1024, 2)
    values = cv2.remap(image, grid[..., 0], grid[..., 1], method)
    return values.reshape(grid.size // 2, -1)[: len(pixels)]
