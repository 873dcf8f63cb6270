"""Procedural coats. A recipe draws an individual's markings and returns a painter of points on the mesh."""

from collections.abc import Callable
from functools import partial

import numpy as np

from generator.coats import figure, generic, horse, own, plumage, zebra
from generator.coats.canvas import Painter, paint
from generator.coats.plumage import topography
from grevy.annotations.categories import listing
from grevy.errors import GrevyError
from grevy.model.animal import OWN, AnimalModel

Recipe = Callable[[AnimalModel, np.random.Generator], Painter]

EQUID: dict[str, Recipe] = {
    "grevys_zebra": partial(zebra.grevys, foal=False),
    "plains_zebra": partial(zebra.plains, foal=False),
    "grevys_foal": partial(zebra.grevys, foal=True),
    "plains_foal": partial(zebra.plains, foal=True),
    "horse": horse.any_colour,
    "brown": horse.plain_brown,
}
BIRD: dict[str, Recipe] = {
    "plumage": plumage.coat,
    **{f"plumage_{name}": partial(plumage.coat, family=name) for name in plumage.FAMILIES},
}
GENERIC: dict[str, Recipe] = {
    "generic": generic.coat,
    **{name: partial(generic.coat, pattern=name) for name in generic.PATTERNS},
}


def recipes_for(model: AnimalModel) -> dict[str, Recipe]:
    """Those that suit `model`, the most particular first."""
    particular = ({} if figure.lacking(model) else EQUID) | ({} if topography.lacking(model) else BIRD)
    return particular | ({} if model.texture is None else {OWN: own.coat}) | GENERIC


def find_recipe(model: AnimalModel, name: str) -> Recipe:
    """The recipe called `name`. With no name, variations of the model's texture, or else plumage or generic coats."""
    recipes = recipes_for(model)
    if not name:
        return recipes.get(OWN) or recipes.get("plumage", generic.coat)
    if name not in recipes:
        missing = figure.lacking(model) if name in EQUID else topography.lacking(model) if name in BIRD else []
        why = f": it lacks {listing(missing)}" if missing else ""
        raise GrevyError(f"The model {model.name} has no coat recipe {name!r}{why}. Choose from: {', '.join(recipes)}.")
    return recipes[name]


def paint_coat(model: AnimalModel, recipe: str, rng: np.random.Generator, size: int) -> np.ndarray:
    """A new (size, size, 3) uint8 sRGB coat by the named recipe."""
    return paint(model, find_recipe(model, recipe)(model, rng), size)
