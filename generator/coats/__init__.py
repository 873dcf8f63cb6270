"""Procedural coats. A recipe draws an individual's markings and returns a painter of points on the mesh."""

from collections.abc import Callable
from functools import partial

import numpy as np

from generator.coats import horse, zebra
from generator.coats.canvas import Painter, paint
from grevy.errors import GrevyError
from grevy.model.animal import AnimalModel

RECIPES: dict[str, Callable[[AnimalModel, np.random.Generator], Painter]] = {
    "grevys_zebra": partial(zebra.grevys, foal=False),
    "plains_zebra": partial(zebra.plains, foal=False),
    "grevys_foal": partial(zebra.grevys, foal=True),
    "plains_foal": partial(zebra.plains, foal=True),
    "horse": horse.any_colour,
    "brown": horse.plain_brown,
}


def paint_coat(model: AnimalModel, recipe: str, rng: np.random.Generator, size: int) -> np.ndarray:
    """A new (size, size, 3) uint8 sRGB coat by the named recipe."""
    if recipe not in RECIPES:
        raise GrevyError(f"There is no coat recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    return paint(model, RECIPES[recipe](model, rng), size)
