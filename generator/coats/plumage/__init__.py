"""Plumage for the built-in bird, and for models that descend from it."""

import numpy as np

from generator.coats.canvas import Painter
from generator.coats.plumage import topography
from generator.coats.plumage.accounts import BARE, Layer, draw_layers, guide
from generator.coats.plumage.bare import with_bare_parts
from generator.coats.plumage.chart import paint_chart
from generator.coats.plumage.feathers import feathered
from grevy.model.animal import AnimalModel

FAMILIES = {
    **{"songbird": 1.0, "finch": 0.92, "corvid": 0.8, "woodpecker": 0.85, "kingfisher": 0.9, "dove": 0.85},
    **{
        "raptor": 1.05,
        "gull": 0.7,
        "duck": 0.65,
        "seabird": 0.7,
        "wader": 0.85,
        "long_tailed": 0.9,
        "hummingbird": 0.95,
    },
}
"""How large each one's eyes are for its head. Large birds have small eyes, and finer feathers too."""


def coat(model: AnimalModel, rng: np.random.Generator, family: str | None = None) -> Painter:
    """The plumage of one of the `FAMILIES`, or of any: each by its number of accounts."""
    if family is None:
        counts = np.array([len(guide()["families"][name]) - 1 for name in FAMILIES])
        family = list(FAMILIES)[rng.choice(len(FAMILIES), p=counts / counts.sum())]
    return dressed(model, draw_layers(family, rng), rng, FAMILIES[family])


def dressed(model: AnimalModel, layers: list[Layer], rng: np.random.Generator, scale: float = 1) -> Painter:
    """With these `layers`, as from `accounts.read`. `scale` is that of the eyes, as in `FAMILIES`."""
    bird = topography.survey(model)
    bare = {layer.zone: layer.ground for layer in layers if layer.zone in BARE and layer.ground is not None}
    return with_bare_parts(bird, feathered(bird, paint_chart(layers, rng), rng, scale), bare, rng, scale)
