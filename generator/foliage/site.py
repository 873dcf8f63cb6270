"""The place where foliage grows: its scale, its axes, its light and its colours."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from generator.backgrounds.backdrops.palettes import Palette, pick
from generator.foliage.strokes import Strokes
from grevy.colour import LUMA, to_linear
from grevy.frame import Frame
from grevy.geometry.camera import project
from grevy.scene import Light

_SWATCHES = 24
_SHADOW_CELLS = 96


@dataclass(frozen=True, eq=False)
class Site:
    frame: Frame
    light: Light
    swatches: np.ndarray
    """(S, S, 3) float32: the bare background, very small."""
    stature: float
    """The subject's height in metres: the unit of every plant."""
    axes: np.ndarray
    """(3, 3) whose columns are right and away, as the camera sees them along the ground, and up."""

    @classmethod
    def of(cls, frame: Frame, light: Light, image: np.ndarray) -> "Site":
        small = cv2.resize(cv2.resize(image, (4 * _SWATCHES,) * 2), (_SWATCHES,) * 2, interpolation=cv2.INTER_AREA)
        upright = float(np.ptp(frame.model.template[:, 2]))
        posed = float(np.ptp(frame.world[frame.vertex_range(0), 2]))
        x, y = frame.camera.R[0, :2] / np.hypot(*frame.camera.R[0, :2])
        axes = np.array([[x, -y, 0], [y, x, 0], [0, 0, 1]], np.float64)
        return cls(frame, light, small.astype(np.float32), min(upright, 1.15 * posed), axes)

    @cached_property
    def direct(self) -> float:
        """The sun's share of the light."""
        return float(LUMA @ self.light.sun / max(LUMA @ (self.light.sun + self.light.sky), 1e-6))

    @cached_property
    def ground(self) -> np.ndarray:
        """(3,) sRGB of the background's lowest third."""
        return self.swatches[2 * _SWATCHES // 3 :].mean((0, 1))

    def lit(self, rng: np.random.Generator, palette: Palette) -> np.ndarray:
        """(3,) sRGB: one of the palette's colours in this light, and about as bright as the ground."""
        colour = pick(rng, palette) * (0.6 * self.light.sun + 0.9 * self.light.sky) ** (1 / 2.2)
        ground = LUMA @ to_linear(self.ground.astype(np.uint8)) + 0.03
        return colour * (ground / (LUMA @ (colour / 255) ** 2.2 + 0.03)) ** 0.2

    def highlights(self, strokes: Strokes) -> Strokes:
        """Narrower, brighter strokes on the lit side of thick ones, which make those look round."""
        offset = 0.25 * self.light.direction - 0.5 * self.frame.camera.R[2]
        points = strokes.points + offset[:, None, None] * strokes.widths
        return Strokes(points, 0.45 * strokes.widths, strokes.colours * (1.1 + 0.2 * self.direct), strokes.shades)

    def before_subject(self, rng: np.random.Generator, statures: float) -> np.ndarray:
        """(3,) world point on the way from a random vertex of the subject to the camera, at most that far along it."""
        vertex = self.frame.world[rng.integers(len(self.frame.model.template))]
        way = self.frame.camera.position - vertex
        return vertex + way * min(statures * self.stature / np.linalg.norm(way), 0.35)

    def behind(self, points: np.ndarray) -> np.ndarray:
        """(3, N) sRGB of the background where (3, N) world points are seen, or at the nearest edge."""
        camera = self.frame.camera
        pixels = project((camera.R @ points + camera.t[:, None]).T, camera.K).T
        column, row = (pixels * [[_SWATCHES / camera.width], [_SWATCHES / camera.height]]).clip(0, _SWATCHES - 1)
        return self.swatches[row.astype(np.intp), column.astype(np.intp)].T

    def shaded(self, points: np.ndarray) -> np.ndarray:
        """(N,) how deep, from 0 to 1, (3, N) world points lie in the animals' shadows. The map is coarse."""
        towards = self.light.direction
        slide = np.column_stack([np.eye(2), -towards[:2] / max(towards[2], 0.2)])
        bodies = slide @ self.frame.world.T
        low, high = bodies.min(1, keepdims=True), bodies.max(1, keepdims=True)
        cell = np.maximum((high - low) / (_SHADOW_CELLS - 8), 0.05 * self.stature)

        def cells(flat: np.ndarray) -> tuple[np.ndarray, ...]:
            return tuple(((flat - low) / cell + 4).clip(0, _SHADOW_CELLS - 1).astype(np.intp))

        shadow = np.zeros((_SHADOW_CELLS, _SHADOW_CELLS), np.float32)
        shadow[cells(bodies)] = 1
        smooth = cv2.blur(cv2.morphologyEx(shadow, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)), (3, 3))
        return smooth[cells(slide @ points)]
