"""Individuals from a model's own texture: its markings stay, and their colours, edges and grain vary."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from generator.coats.canvas import Painter, Texels, mix, padded
from generator.coats.layout import Layout, layout
from generator.coats.noise import Noise
from generator.coats.pelt import BLACK, WHITE, piebald, with_pelt
from grevy.colour import LUMA, colour_matrix, to_linear
from grevy.curves import smoothstep
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas

FLAT = 0.6
"""A texture is of flat colours if this share of its texels are just like their neighbours."""
MORPHS = {(1.0, 1.0): 0.5, (0.3, 0.7): 0.18, (1.8, 0.7): 0.16, (0.7, 0.4): 0.16}
"""Brightness and saturation of the usual, dark, pale and grey animals, and their shares."""
PIEBALD_SHARE = 0.15
GAUDIEST = 0.42
"""How far the channels of a flat colour may lie apart. Paint and pixels can be more vivid than hair."""

_COARSE, _FRAY, _LIFT = 256, 0.012, 0.01
"""The size at which borders are found; and, in body lengths, how far they fray and how far off the skin it is done."""


class _Borders(NamedTuple):
    """The texture as a cloud of coarse texels, which knows no seams."""

    tree: KDTree
    colours: np.ndarray
    near: np.ndarray
    """(_COARSE, _COARSE) whether another colour lies within reach."""


def coat(model: AnimalModel, rng: np.random.Generator) -> Painter:
    """The model must have a texture."""
    body, borders, noise = layout(model), _borders(model), Noise(rng)
    brightness, saturation = list(MORPHS)[rng.choice(len(MORPHS), p=list(MORPHS.values()))]
    changes = np.clip(rng.standard_normal(4), -2, 2)
    brightness, contrast = brightness * np.exp(0.3 * changes[0]), np.exp(0.12 * changes[1])
    saturation *= np.exp(0.06 * changes[2]) * (0.9 if borders else 0.97)
    tint = colour_matrix(1, np.radians(2) * changes[3], min(saturation, 1) ** 0.6).astype(np.float32)
    white = WHITE * np.exp(rng.uniform(-0.01, 0.1) * np.array([[0], [-1], [-3]]) - rng.uniform(0, 0.25))
    pivot = max(float(np.median(LUMA @ _coarse(model))), 0.02)
    darkening = np.float32(rng.uniform(0.3, 1.3) * (rng.random() < 0.45))
    mantle = smoothstep(rng.uniform(-0.6, 0.3), 0.9, body.up) * (1 - body.legs) * (1 - body.head * body.out)
    patches = piebald(body, rng) if rng.random() < PIEBALD_SHARE else None
    socks = rng.uniform(0.2, 0.6) if rng.random() < 0.3 else -1

    def painter(texels: Texels) -> np.ndarray:
        colour = to_linear(_base(model, texels.size).reshape(-1, 3)[texels.places]).T
        if borders:
            colour = _frayed(colour, texels, body, borders, noise)
            colour = colour / np.sqrt(1 + (np.ptp(colour, axis=0) / GAUDIEST) ** 2)
        light = LUMA.astype(np.float32) @ colour + np.float32(1e-3)
        # White markings stay white in a dark animal, and nothing gets brighter or darker than hair can be.
        gain = mix(float(brightness), 1, smoothstep(0.35, 0.7, colour.min(axis=0)) * (pivot < 0.5))
        # Thinner pigment is partly a power of the colour, so that red fades to sand. Grey alone would make it pink.
        colour = (np.maximum(tint @ colour, 0) / light + np.float32(0.03)) ** np.float32(saturation**0.4)
        colour = colour * gain * light * (light / pivot) ** np.float32(contrast - 1)
        colour = (BLACK + white * np.tanh(1.4 * colour / np.maximum(colour.max(axis=0), 1))).astype(np.float32)
        colour *= 1 - 0.65 * texels(body.legs * smoothstep(socks + 0.15, socks - 0.15, body.shin))
        if darkening:
            uneven = (0.9 + 0.25 * noise(texels(body.points), 0.07)[2]).clip(0)
            colour = mix(colour, BLACK + 0.2 * colour.mean(axis=0), np.tanh(darkening * uneven * texels(mantle)))
        if patches:
            colour = mix(colour, WHITE, patches(texels) * texels(smoothstep(0.6, 0.4, body.head * body.out)))
        return colour

    return with_pelt(body, painter, rng, 1 if borders else 0.5)


def _frayed(colour: np.ndarray, texels: Texels, body: Layout, borders: _Borders, noise: Noise) -> np.ndarray:
    """Ragged edges between flat colours, in place of straight ones. The face keeps its own: eyes are small."""
    rows, columns = np.array(np.divmod(texels.places, texels.size)) * _COARSE // texels.size
    freedom = texels(smoothstep(0.65, 0.45, body.head * body.out))
    on = borders.near[rows, columns] & (freedom > 0)
    points = texels[on](body.points + _LIFT * body.normals)
    drift, tufts = noise(points, 0.05).T, noise(points, (0.012, 0.004, 0.004)).T
    found = (borders.tree.query(points + _FRAY * (0.5 * drift + share * tufts))[1] for share in (0.2, 0.55))
    colour[:, on] = mix(colour[:, on], sum(borders.colours[:, own] for own in found) / 2, freedom[on])
    return colour


@lru_cache(maxsize=2)
def _base(model: AnimalModel, size: int) -> np.ndarray:
    """The model's texture at `size`, with no colour from between the islands."""
    assert model.texture is not None
    method = cv2.INTER_AREA if size < len(model.texture) else cv2.INTER_LINEAR
    return cv2.resize(padded(model, model.texture), (size, size), interpolation=method)


@lru_cache(maxsize=1)
def _coarse(model: AnimalModel) -> np.ndarray:
    """(3, N) linear colours of the coarse atlas's texels."""
    return to_linear(_base(model, _COARSE)[atlas(model, _COARSE).mask]).T


@lru_cache(maxsize=1)
def _borders(model: AnimalModel) -> _Borders | None:
    """None, unless the texture is of flat colours."""
    body, sheet, colours = layout(model), atlas(model, _COARSE), _coarse(model)
    steps = cv2.morphologyEx(_base(model, _COARSE), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)).max(axis=2)
    if (steps[sheet.mask] <= 1).mean() < FLAT:
        return None
    tree = KDTree(points := sheet.sample(body.points + _LIFT * body.normals))
    near = np.zeros(sheet.mask.shape, np.uint8)
    for step in np.vstack([np.eye(3), -np.eye(3)]) * 2 * _FRAY:
        near[sheet.mask] |= np.abs(colours[:, tree.query(points + step)[1]] - colours).max(axis=0) > 0.02
    return _Borders(tree, colours, cv2.dilate(near, np.ones((5, 5), np.uint8)) > 0)
