"""The animals' shadow on the background, which stands in for flat ground."""

from dataclasses import dataclass

import cv2
import numpy as np

from generator.render.ambient import Ambient, stretch
from generator.render.compositing import darken
from generator.render.sunlight import ShadowMap
from grevy.curves import smoothstep
from grevy.frame import Frame, near
from grevy.geometry.camera import project
from grevy.geometry.window import Window
from grevy.scene import Light

MARGIN = 0.1
"""Body lengths round the footprint and the sun's shadow, over which the soft shadow fades out."""


@dataclass(frozen=True, eq=False)
class ShadedGround:
    """The part of the image in which the animals shade the ground, and how strongly each row and column counts."""

    window: Window
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def under(cls, frame: Frame, light: Light) -> "ShadedGround":
        """Found from the animals flattened onto the ground, straight down and along the sun's rays. It is empty
        unless they are on the ground."""
        if not frame.on_ground:
            return cls(Window(*frame.window[:2] * 2), *np.zeros((2, 0), np.float32))
        camera, standing = frame.camera, frame.thinned(4)
        flat = [standing - standing[:, 2:] * (way / way[2]) for way in (np.array([0, 0, 1.0]), light.direction)]
        points = camera.from_world(np.concatenate(flat))
        points[:, 2] = np.maximum(points[:, 2], near(frame.model.length))
        margin = MARGIN * frame.model.length / frame.pixel_size
        full = Window.round(project(points, camera.K), margin)
        window = full.clipped(camera.width, camera.height)

        def fade(start: int, stop: int, low: int, high: int) -> np.ndarray:
            x = np.arange(start, stop)
            return smoothstep(0, margin, np.minimum(x - low, high - 1 - x)).astype(np.float32)

        rows = fade(window.top, window.bottom, full.top, full.bottom)
        ends = np.array([[window.left, 0, 1], [window.right, 0, 1]]) @ camera.ground_from_pixel[2]
        rows *= ends.min() + camera.ground_from_pixel[2, 1] * np.arange(window.top, window.bottom) > 0  # the horizon
        return cls(window, rows, fade(window.left, window.right, full.left, full.right))

    def apply(self, image: np.ndarray, change: np.ndarray) -> None:
        """Change the light on the ground in `image` by the (h, w, 3) fraction `change`, faded."""
        darken(image, self.window, change, self.rows, self.columns)


def draw_shadow(image: np.ndarray, frame: Frame, light: Light, shadows: ShadowMap, ambient: Ambient) -> None:
    """Darken `image` by the sun's sharp shadow and the sky's soft one."""
    ground = ShadedGround.under(frame, light)
    height, width = ground.window.shape
    if not height or not width:
        return
    open_ground = np.maximum(light.on_open_ground, 1e-6)
    to_ground = frame.camera.ground_from_pixel @ stretch(1, 1, *ground.window[:2])

    # The soft part is smooth, so it is warped at a quarter of the width.
    narrow = -(-width // 4)
    to_cell = np.linalg.inv(ambient.ground_from_cell) @ to_ground @ stretch(width / narrow, 1)
    soft = cv2.warpPerspective(
        ambient.ground_change, to_cell, (narrow, height), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    change: np.ndarray = cv2.resize(cv2.transform(soft, np.diag(1 / open_ground)), (width, height))

    # Seen from the side, a row of pixels spans much ground, so the sharp part takes two samples a row.
    to_texel = np.vstack([shadows.from_world[:2, [0, 1, 3]], [0, 0, 1]]) @ to_ground @ stretch(1, 0.5)
    blocked = cv2.blur((shadows.height > 0).view(np.uint8) * np.uint8(255), (3, 3))
    sharp = cv2.resize(
        cv2.warpPerspective(blocked, to_texel, (width, 2 * height), flags=cv2.WARP_INVERSE_MAP), (width, height)
    )
    lost = np.arange(256)[:, None] / 255 * light.sun * light.direction[2] / open_ground
    change -= lost.astype(np.float32).take(sharp, axis=0)
    ground.apply(image, change)
