"""A texture that is to be lit again and seen from every side. It takes seconds, where `texture_from_views` is quick."""

from collections.abc import Iterable

import numpy as np

from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel
from grevy.model.atlas import atlas
from grevy.texturing.filling import inpainted, padded
from grevy.texturing.layers import Layer, blended
from grevy.texturing.lighting import gains_between, levelled, unshaded
from grevy.texturing.patches import patched
from grevy.texturing.projection import Sight, View, layers_of
from grevy.texturing.sharpening import Footprints, sharpened


def thorough_texture(
    model: AnimalModel, views: Iterable[View], size: int, keep_light: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The (size, size, 3) uint8 texture, and (N,) how far each of the atlas's texels is from a photo.

    The views are rid of their shading, unless `keep_light`, and brought to one exposure. What none of them shows comes
    from the other side, or else continues the pattern round it. If every mesh meets its mask exactly, the texture is
    then sharpened until its pictures are like the photos.
    """
    layers: list[Layer] = []
    sights, plain = [], []
    for view in views:
        pair = layers_of(model, sight := Sight.of(model, view, size), size)
        layers += pair if keep_light else unshaded(model, size, *pair, vertex_normals(view.vertices, model.faces))
        if sight.exact:
            sights.append(sight)
            plain.append(pair[0])
    layers = levelled(model, size, layers)
    colours, trust = blended(model, size, layers)
    filled = patched(model, size, colours, trust, inpainted(model, size, colours, trust))
    texture = padded(model, size, np.rint(filled.clip(0, 255)).astype(np.uint8))
    if sights and 2 * len(sights) == len(layers):
        gains = (gains_between(model, size, *both) for both in zip(plain, layers[::2], strict=True))
        footprints = [Footprints.of(model, sight, size, own) for sight, own in zip(sights, gains, strict=True)]
        texture = padded(model, size, sharpened(texture, footprints)[atlas(model, size).mask])
    return texture, trust
