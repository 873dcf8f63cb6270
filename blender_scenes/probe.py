"""The light stage of the hybrid renderer: Cycles measures all light on the animals but the direct sun's."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from blender_scenes.objects import Daylight, Matte, add_animal, add_ground, call_up
from blender_scenes.tracer import Tracer, empty_scene, sample_centres
from blender_scenes.versions import node_tree
from grevy.geometry.camera import Camera
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel
from grevy.scene import Light


class LightProbe:
    """A warm scene of plain-coloured animals on ground that the camera does not see."""

    def __init__(self, model: AnimalModel, paths: int) -> None:
        empty_scene()
        self._model = model
        self._tracer = Tracer(paths, gpu=False)
        bpy.context.scene.render.film_transparent = True
        sample_centres(True)
        self._ground = add_ground()
        self._ground.object.visible_camera = False
        self._daylight = Daylight()
        _skip_first_hit(self._daylight.sun.data)
        self._animals: list[Matte] = []

    def trace(
        self,
        camera: Camera,
        window: Window,
        stride: int,
        light: Light,
        animals: Sequence[np.ndarray],
        albedos: np.ndarray,
    ) -> np.ndarray:
        """As `Tracer.render`, for animals with (V, 3) world vertices and (A, 3) `albedos`."""
        cast = call_up(self._animals, len(animals), lambda: add_animal(self._model, "animal", textured=False))
        for animal, vertices, albedo in zip(cast, animals, albedos, strict=True):
            animal.set_vertices(vertices)
            animal.set_albedo(albedo)
        self._ground.set_albedo(light.ground)
        self._daylight.set(light)
        return self._tracer.render(camera, window, stride)


def _skip_first_hit(lamp: Any) -> None:
    """Turn `lamp` off for the surfaces that the camera sees. A lamp's ray depth is 1 when it lights those."""
    nodes, links = node_tree(lamp).nodes, lamp.node_tree.links
    later = nodes.new("ShaderNodeMath")
    later.operation, later.inputs[1].default_value = "GREATER_THAN", 1.5
    links.new(nodes.new("ShaderNodeLightPath").outputs["Ray Depth"], later.inputs[0])
    links.new(later.outputs[0], next(node for node in nodes if node.type == "EMISSION").inputs["Strength"])
