"""A texture that is to be lit again and seen from every side. It takes seconds, where `texture_from_views` is quick."""

from collections.abc import Iterable

import numpy as np

from grevy.geometry.mesh import vertex_normals
from grevy.model.animal import AnimalModel
from grevy.texturing.filling import inpainted, padded
from grevy.texturing.layers import Layer, blended
from grevy.texturing.lighting import levelled, unshaded
from grevy.texturing.patches import patched
from grevy.texturing.projection import View, look


def thorough_texture(
    model: AnimalModel, views: Iterable[View], size: int, keep_light: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The (size, size, 3) uint8 texture, and (N,) how far each of the atlas's texels is from a photo.

    The views are rid of their shading, unless `keep_light`, and brought to one exposure. What none of them shows comes
    from the other side, or else continues the pattern round it.
    """
    layers: list[Layer] = []
    for view in views:
        pair = look(model, view, size)
        layers += pair if keep_light else unshaded(model, size, *pair, vertex_normals(view.vertices, model.faces))
    colours, trust = blended(model, size, levelled(model, size, layers))
    filled = patched(model, size, colours, trust, inpainted(model, size, colours, trust))
    return padded(model, size, np.rint(filled.clip(0, 255)).astype(np.uint8)), trust
