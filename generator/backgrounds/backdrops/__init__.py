"""Built-in backdrops: landscapes of tinted sprites, stood on the ground plane in the sample's own camera."""

from generator.backgrounds.backdrops.habitats import RECIPES
from generator.backgrounds.backdrops.painter import paint_backdrop

HABITATS = tuple(RECIPES)

__all__ = ["HABITATS", "paint_backdrop"]
