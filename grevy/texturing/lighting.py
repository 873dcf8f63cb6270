"""Taking the photos' light out of their layers, since a renderer lights the texture again."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from grevy.colour import LUMA, to_linear, to_srgb
from grevy.curves import smoothstep
from grevy.geometry.mesh import interpolate
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.layers import Layer
from grevy.texturing.surface import areas, local_means, texel_weights

PATTERN, SEAM = 0.022, 0.04
"""Body lengths over which the light is measured, and over which layers are brought to one level."""

WHITE = 0.5
"""The linear colour that a patterned coat's light marks are raised towards, if the whole animal is in shade."""

GAINS = (0.75, 8)
"""The most that shading may darken and brighten a place, in linear colour."""

DEEPEST = 2.2
"""How many times darker a cast shadow may be than the normal explains. Fine marks on a dark ground look like one."""

PATTERNED = (0.15, 0.28)
"""By what share the local mean typically lies below the local light marks, from a plain coat to a patterned one."""


def unshaded(model: AnimalModel, size: int, own: Layer, other: Layer, normals: np.ndarray) -> tuple[Layer, Layer]:
    """One photo's two layers, as if all of the animal had the light of its well-lit parts. `normals` are (V, 3).

    On any coat, what varies with the normal is light. On one that has light and dark marks nearly everywhere, so is
    what varies in the light marks, which also tells cast shadows.
    """
    spread, linear = texel_weights(model, size)[own.texels], _linear(own.colours) + 1e-3
    luminance = linear @ LUMA.astype(np.float32)
    marks = local_means(model, spread, linear, own.trust * luminance**2, PATTERN)[0] + 1e-3
    mean = local_means(model, spread, luminance[:, None], own.trust, PATTERN)[0][:, 0]
    seen = spread.T @ own.trust
    if np.count_nonzero(seen) < 30:
        return own, other
    level = np.log(marks @ LUMA)
    contrast = 1 - mean / np.exp(level)
    patterned = smoothstep(*PATTERNED, _quantile(contrast, seen, 0.4))

    light = _regressed(np.column_stack([np.ones(len(normals)), normals]), level[:, None], seen)[:, 0]
    sure = patterned * smoothstep(*PATTERNED, contrast) * seen / np.maximum(areas(model), 1e-12)
    if patterned:
        light += patterned * _between(model, level - light, sure).clip(-np.log(DEEPEST), None)
        light += patterned * (level - light).clip(0)  # no part ends up lighter than the light marks
    lit = _quantile(light, seen, 0.75)
    # Sun, sky and ground differ in colour. Only a tint that goes with their light is taken out, so brown marks stay.
    causes = np.column_stack([np.ones(len(light)), light.clip(max=lit), normals])
    tint = _regressed(causes, np.log(marks) - level[:, None], seen)
    tint = patterned * (tint - np.average(tint, 0, seen)).clip(-0.35, 0.35)
    lift = 0.8 * patterned * max(np.log(WHITE) - lit, 0)
    gains = np.exp((lit + lift - light).clip(*np.log(GAINS))[:, None] - tint)
    return _scaled(model, size, own, gains), _scaled(model, size, other, gains[model.mirror])


def levelled(model: AnimalModel, size: int, layers: Sequence[Layer]) -> list[Layer]:
    """The `layers`, which come in pairs of own and mirrored, with one exposure and no steps where they meet."""
    layers = list(layers)
    for _ in range(3 * (len(layers) > 2)):
        common = _mean(model, size, layers, mirrored_too=True)
        for first in range(0, len(layers), 2):
            own = layers[first]
            gain = (own.trust @ common[own.texels] + 1e-3) / (own.trust @ _linear(own.colours) + 1e-3)
            gains = np.broadcast_to(gain, model.template.shape)
            layers[first : first + 2] = (_scaled(model, size, layer, gains) for layer in layers[first : first + 2])
    common = _mean(model, size, layers, mirrored_too=False)
    for index, layer in enumerate(layers):
        both = np.hstack([common[layer.texels], _linear(layer.colours)])
        means = local_means(model, texel_weights(model, size)[layer.texels], both, layer.trust, SEAM)[0] + 0.01
        layers[index] = _scaled(model, size, layer, (means[:, :3] / means[:, 3:]).clip(0.6, 1.7))
    return layers


def gains_between(model: AnimalModel, size: int, before: Layer, after: Layer) -> np.ndarray:
    """(V, 3) what the linear colours of a layer have been multiplied by."""
    both = np.hstack([_linear(after.colours), _linear(before.colours)])
    means = local_means(model, texel_weights(model, size)[before.texels], both, before.trust, PATTERN / 8)[0] + 1e-4
    return means[:, :3] / means[:, 3:]


def _mean(model: AnimalModel, size: int, layers: Sequence[Layer], mirrored_too: bool) -> np.ndarray:
    """(N, 3) linear. Unless `mirrored_too`, mirrored layers count only where there is little else."""
    sums = np.zeros((len(atlas(model, size).face), 4), np.float32)
    for layer in layers:
        weights = layer.trust * np.float32(1 if mirrored_too or not layer.mirrored else 0.1)
        sums[layer.texels] += np.column_stack([_linear(layer.colours) * weights[:, None], weights])
    return sums[:, :3] / np.maximum(sums[:, 3:], 1e-12)


def _between(model: AnimalModel, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(V,) `values` where their `weights` are high, and elsewhere the mean of such ones nearby."""
    weights = weights / max(weights.max(), 1e-30)
    identity = sparse.eye_array(len(values), format="csr")
    near = local_means(model, identity, values[:, None], (weights + 1e-4) * areas(model), PATTERN)[0][:, 0]
    return near + smoothstep(0, 0.3, weights) * (values - near)


def _regressed(causes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The (V, C) part of `values` that is linear in the (V, K) `causes`. Outliers, such as white socks, count less."""
    robust, fitted = weights, values
    for _ in range(5):
        weighted = causes.T * robust
        fitted = causes @ np.linalg.solve(weighted @ causes + 1e-6 * np.eye(len(weighted)), weighted @ values)
        robust = weights / (1 + np.square((values - fitted) / 0.3).sum(axis=1))
    return fitted


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = values.argsort()
    return float(values[order[np.searchsorted(weights[order].cumsum(), share * weights.sum())]])


def _linear(colours: np.ndarray) -> np.ndarray:
    return to_linear((colours + 0.5).astype(np.uint8))


def _scaled(model: AnimalModel, size: int, layer: Layer, gains: np.ndarray) -> Layer:
    """With its linear colours times the (V, 3) `gains`."""
    texels = atlas(model, size)
    factors = interpolate(gains, texels.corners[layer.texels], texels.weights[layer.texels])
    return layer._replace(colours=to_srgb(_linear(layer.colours) * factors).astype(np.float32))
