"""What the animal stands in front of: the user's photos, COCO, or built-in backdrops (docs/backgrounds.md)."""

from generator.backgrounds.catalogue import Background, Catalogue
from generator.backgrounds.search import find_backgrounds

__all__ = ["Background", "Catalogue", "find_backgrounds"]
