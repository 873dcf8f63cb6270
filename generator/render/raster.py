"""The `raster` renderer, which needs no Blender."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from generator.render.ambient import ambient_light
from generator.render.coat import Coat
from generator.render.compositing import overlay
from generator.render.ground import draw_shadow
from generator.render.interface import Renderer
from generator.render.shading import shade
from generator.render.sunlight import shadow_map
from grevy.frame import Frame
from grevy.scene import Scene


class Raster(Renderer):
    """The exact sun, with sky and bounce in closed form."""

    blends_texels = False

    def draw(self, image: np.ndarray, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> None:
        albedos = np.clip([a.tint @ coat.mean for a, coat in zip(scene.animals, coats, strict=True)], 0.01, 1)
        shadows = shadow_map(frame, scene.light.direction)
        ambient = ambient_light(frame, scene.light, shadows, albedos)
        draw_shadow(image, frame, scene.light, shadows, ambient)
        on_vertices = self.refine(ambient.on_vertices, frame, scene, albedos)
        overlay(image, frame.window, shade(frame, scene, coats, shadows, on_vertices, self.blends_texels))

    def refine(self, estimate: np.ndarray, frame: Frame, scene: Scene, albedos: np.ndarray) -> np.ndarray:
        """Improve the `estimate` of the ambient light on the corners of `Frame.sides`. Here it stands as it is."""
        return estimate


class Unlit(Renderer):
    """The texture's own colours, with no light or shadow."""

    uses_light = False

    def draw(self, image: np.ndarray, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> None:
        scene = replace(scene, light=replace(scene.light, sun=np.zeros(3)))
        shadows = shadow_map(frame, scene.light.direction)
        overlay(image, frame.window, shade(frame, scene, coats, shadows, np.ones_like(shadows.vertices), blend=True))
