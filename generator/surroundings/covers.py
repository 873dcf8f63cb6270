"""Props that stand before the animals, in whole or in part."""

from dataclasses import dataclass

import numpy as np

from generator.backgrounds.backdrops.noise import log_uniform
from generator.foliage.strokes import animal_cover
from generator.render.compositing import overlay
from generator.surroundings.painting import Picture, picture_of
from generator.surroundings.plants import draw_plant, sprays
from grevy.frame import Frame
from grevy.geometry.window import Window
from grevy.scene import Light


@dataclass(frozen=True, eq=False)
class Cover:
    """It is used as `Foliage` is."""

    window: Window
    rgba: np.ndarray
    """What to paint there once the animals are drawn, as in `Picture`."""
    blocked: np.ndarray
    """Over the frame's window: the pixels of which it hides half or more from an animal."""
    opacity: np.ndarray
    """(H, W) uint8: how many 255ths of each pixel the props cover, before the animals or not."""

    @classmethod
    def of(cls, picture: Picture, frame: Frame, painted: bool) -> "Cover":
        """If the `picture` is `painted` behind the animals already, only what is nearer than they are is left to do.
        If not, all of it is nearer."""
        opacity = np.zeros((frame.camera.height, frame.camera.width), np.uint8)
        opacity[picture.window.slices] = picture.rgba[..., 3] * 255 + 0.5
        nearness, _ = animal_cover(*frame.samples)
        before = nearness > 0
        if not painted:
            return cls(picture.window, picture.rgba, before & (opacity[frame.window.slices] >= 128), opacity)
        window = picture.window.clipped(frame.window.right, frame.window.bottom)
        window = Window(*map(max, window, frame.window[:2] * 2))
        own, shared = window.inside(picture.window).slices, window.inside(frame.window).slices
        nearer = np.zeros_like(before)
        nearer[shared] = before[shared] & (picture.nearness[own] > nearness[shared])
        rgba = np.zeros((*window.shape, 4), np.float32)
        rgba[nearer[shared]] = picture.rgba[own][nearer[shared]]
        return cls(window, rgba, nearer & (opacity[frame.window.slices] >= 128), opacity)

    def paint(self, image: np.ndarray) -> None:
        """Lay it over the (H, W, 3) uint8 `image`, which has its animals already, in place."""
        overlay(image, self.window, self.rgba)


def draw_twigs(rng: np.random.Generator, frame: Frame, light: Light) -> Cover:
    """Twigs that reach in from outside the picture, before all the animals, towards the subject."""
    camera, count, length = frame.camera, rng.integers(1, 4), frame.model.length
    targets = frame.vertices[rng.integers(len(frame.model.template), size=count)].astype(np.float64)
    depth = max(frame.vertices[:, 2].min() - 0.7 * length, 0.5 * frame.vertices[:, 2].min())
    targets *= depth / targets[:, 2:]
    width, angles = camera.width * depth / camera.K[0, 0], rng.uniform(0, 2 * np.pi, count)
    outward = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    starts = camera.to_world(targets * (0, 0, 1) + 0.72 * width * outward)
    reaches = (camera.to_world(targets) - starts) * rng.uniform(0.8, 1.6, (count, 1))
    twigs = sprays(
        rng, draw_plant(rng, length, frame.pixel_size), starts, reaches, length * rng.uniform(0.005, 0.018, count)
    )
    blur = camera.width / 640 * log_uniform(rng, 0.6, 4)
    return Cover.of(picture_of(twigs, camera, light, blur, fine=blur < 1), frame, painted=False)
