"""The `cycles` renderer: Blender traces every pixel."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from blender_scenes.studio import Studio
from blender_scenes.user_stage import UserStage
from generator.render.coat import Coat
from generator.render.compositing import overlay
from generator.render.ground import ShadedGround
from generator.render.interface import Renderer
from grevy.frame import Frame
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel
from grevy.scene import Scene


class Cycles(Renderer):
    """Traces the animals on plain ground, and carries the ground's shadow over to the background."""

    def __init__(self, model: AnimalModel, samples: int, gpu: bool = True) -> None:
        self._studio = Studio(model, samples, gpu)

    def draw(self, image: np.ndarray, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> None:
        ground = ShadedGround.under(frame, scene.light)
        window = frame.window.joined(ground.window)
        traced = self._studio.trace(scene, window, *_dressed(frame, coats))
        colour, covered = traced[..., :3], traced[..., 3:]

        # At the outline a pixel mixes animal and ground. The ground's share is taken from its clear neighbours.
        clear = (covered < 1e-3).astype(np.float32)
        nearby = cv2.blur(colour * clear, (5, 5)) / np.maximum(cv2.blur(clear, (5, 5))[..., None], 1e-6)
        floor = np.where(clear > 0, colour, nearby)
        change = floor / np.maximum(scene.light.ground * scene.light.on_open_ground, 1e-6) - 1
        ground.apply(image, np.ascontiguousarray(change[ground.window.inside(window).slices], np.float32))
        overlay(image, window, np.dstack([np.maximum(colour - (1 - covered) * floor, 0), covered * (1 - clear)]))


class Staged(Renderer):
    """Traces the whole image in a user's own `.blend` file."""

    def __init__(self, model: AnimalModel, samples: int, path: Path) -> None:
        self._stage = UserStage(model, samples, path)
        self.uses_light, self.uses_background = not self._stage.has_light, self._stage.transparent

    def blocked(self, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> np.ndarray:
        return (self._stage.coverage(scene, frame.window, *_dressed(frame, coats)) < 0.5) & (frame.face >= 0)

    def draw(self, image: np.ndarray, frame: Frame, scene: Scene, coats: Sequence[Coat]) -> None:
        window = Window(0, 0, frame.camera.width, frame.camera.height)
        overlay(image, window, self._stage.trace(scene, window, *_dressed(frame, coats)))


def _dressed(frame: Frame, coats: Sequence[Coat]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    return [frame.world[frame.vertex_range(a)] for a in range(frame.count)], [coat.rgba for coat in coats]
