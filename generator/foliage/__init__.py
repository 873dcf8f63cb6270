"""Grass, branches and fences that stand among the animals and hide parts of them."""

from dataclasses import dataclass

import numpy as np

from generator.foliage.fences import build_fence
from generator.foliage.grass import grow_grass
from generator.foliage.shrubs import grow_boughs, grow_shrubs
from generator.foliage.site import Site
from generator.foliage.strokes import draw_strokes, joined, lay_over, opacity
from grevy.frame import Frame
from grevy.scene import Light

__all__ = ["Foliage", "draw_foliage"]

_OBSTACLES = ((0.64, None), (0.17, grow_shrubs), (0.08, grow_boughs), (0.11, build_fence))
"""How often there is grass alone, and how often each other thing."""

GRASS_TOO_SHARE = 0.5
OUT_OF_FOCUS_SHARE = 0.35
COARSE_GRASS = 2.6


@dataclass(frozen=True, eq=False)
class Foliage:
    """Foliage as one frame's camera sees it."""

    layer: np.ndarray
    """(H, W), as `generator.foliage.strokes` describes it."""
    blocked: np.ndarray
    """Over the frame's window: the pixels of which it hides half or more from an animal. For `Frame.hide`."""

    @property
    def opacity(self) -> np.ndarray:
        """(H, W) uint8: how many 255ths of each pixel it covers."""
        return opacity(self.layer)

    def paint(self, image: np.ndarray) -> None:
        """Lay it over the (H, W, 3) uint8 `image`, which has its animals already, in place."""
        lay_over(image, self.layer)


def draw_foliage(
    rng: np.random.Generator, frame: Frame, light: Light, image: np.ndarray, small: bool = False
) -> Foliage:
    """Random foliage for `frame`, in the colours of the bare background `image`. A `small` animal gets only grass,
    whose blades are broad beside it."""
    site = Site.of(frame, light, image)
    obstacle = None if small else _OBSTACLES[rng.choice(len(_OBSTACLES), p=[share for share, _ in _OBSTACLES])][1]
    parts = [obstacle(rng, site)] if obstacle else []
    if not obstacle or rng.random() < GRASS_TOO_SHARE:
        parts.append(grow_grass(rng, site, COARSE_GRASS if small else 1))
    unit = frame.camera.width / 640
    if obstacle and rng.random() < OUT_OF_FOCUS_SHARE:
        defocus, widest = rng.uniform(10, 35), 1.5 if len(parts) > 1 else 5  # blurred grass is slow to draw
    else:
        defocus, widest = rng.uniform(0, 4), 1.2
    return Foliage(*draw_strokes(frame, joined(parts), defocus * unit, widest * unit))
