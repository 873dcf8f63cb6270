"""What all renderers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from generator.render.coat import Coat
from grevy.frame import Frame
from grevy.scene import Scene


class Renderer(ABC):
    """Paints a scene. What it paints depends on nothing that it painted before."""

    uses_light = True
    """Whether the image shows the scene's light. If not, none is stored."""
    uses_background = True
    """Likewise for the background."""

    @abstractmethod
    def draw(self, image: np.ndarray, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> None:
        """Paint the animals and their shadow into `image`, which holds the background as (H, W, 3) uint8 sRGB."""

    def blocked(self, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> np.ndarray | None:
        """The pixels of the frame's window at which scenery of the renderer's own hides an animal, if it has any."""
        return None
