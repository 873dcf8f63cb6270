"""The stage of the cycles renderer: textured animals on plain ground."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np

from blender_scenes.objects import Daylight, Matte, add_animal, add_ground, call_up, new_image
from blender_scenes.tracer import Tracer, empty_scene
from grevy.frame import ALOFT
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel
from grevy.scene import Scene

GROUND_ALPHA = 0.5


class _Actor(Matte):
    """An animal whose texture is tinted in the shader, so that the image is sent only when the coat changes."""

    def __init__(self, model: AnimalModel) -> None:
        plain = add_animal(model, "animal")
        super().__init__(plain.object, shader := plain.shader)
        nodes, links = shader.id_data.nodes, shader.id_data.links
        self._texture, self._worn = nodes.new("ShaderNodeTexImage"), np.empty(0)
        self._shed: list[Any] = []
        self._texture.extension = "EXTEND"
        combine, limit = nodes.new("ShaderNodeCombineXYZ"), nodes.new("ShaderNodeVectorMath")
        self._tint_rows = [nodes.new("ShaderNodeVectorMath") for _ in range(3)]
        for row, channel in zip(self._tint_rows, combine.inputs, strict=True):
            row.operation = "DOT_PRODUCT"
            links.new(self._texture.outputs["Color"], row.inputs[0])
            links.new(row.outputs["Value"], channel)
        limit.operation, limit.inputs[1].default_value = "MINIMUM", (1, 1, 1)
        links.new(combine.outputs[0], limit.inputs[0])
        links.new(limit.outputs["Vector"], shader.inputs["Color"])

    def dress(self, rgba: np.ndarray, tint: np.ndarray) -> None:
        if rgba is not self._worn:
            self._shed.append(self._texture.image)
            self._texture.image, self._worn = new_image("coat", rgba), rgba
        for node, row in zip(self._tint_rows, tint, strict=True):
            node.inputs[1].default_value = row

    def tidy(self) -> None:
        """Free its earlier coats, but only after a render. Cycles knows an image by its address, and until then would
        take another animal's new coat for the old one whose memory it was given."""
        while self._shed:
            if (old := self._shed.pop()) is not None:
                bpy.data.images.remove(old)


class Stage:
    """Adds textured animals to the current scene, and the sampled light if `daylight`."""

    def __init__(self, model: AnimalModel, samples: int, gpu: bool, daylight: bool) -> None:
        self._model, self._tracer = model, Tracer(samples, gpu)
        self._daylight = Daylight() if daylight else None
        self._actors: list[_Actor] = []

    def trace(
        self, scene: Scene, window: Window, vertices: Sequence[np.ndarray], textures: Sequence[np.ndarray]
    ) -> np.ndarray:
        """As `Tracer.render`, for animals with (V, 3) world `vertices` and (S, S, 4) uint8 `textures`."""
        cast = call_up(self._actors, len(vertices), lambda: _Actor(self._model))
        for actor, animal, points, texture in zip(cast, scene.animals, vertices, textures, strict=True):
            actor.set_vertices(points)
            actor.dress(texture, animal.tint)
        if self._daylight:
            self._daylight.set(scene.light)
        traced = self._tracer.render(scene.camera, window)
        for actor in cast:
            actor.tidy()
        return traced


class Studio(Stage):
    """Animals on plain ground. In what it traces, colour includes the ground, unless they are far above it, but alpha
    covers the animals alone."""

    def __init__(self, model: AnimalModel, samples: int, gpu: bool) -> None:
        empty_scene()
        super().__init__(model, samples, gpu, daylight=True)
        bpy.context.scene.render.film_transparent = True
        self._ground = add_ground()
        _make_half_holdout(self._ground.shader)

    def trace(
        self, scene: Scene, window: Window, vertices: Sequence[np.ndarray], textures: Sequence[np.ndarray]
    ) -> np.ndarray:
        self._ground.set_albedo(scene.light.ground)
        shown = bool(vertices[0][:, 2].min() < ALOFT * self._model.length)
        if self._ground.object.visible_camera != shown:
            self._ground.object.visible_camera = shown
        traced = super().trace(scene, window, vertices, textures)
        if shown:
            traced[..., 3] = np.clip((traced[..., 3] - GROUND_ALPHA) / (1 - GROUND_ALPHA), 0, 1)
        return traced


def _make_half_holdout(shader: Any) -> None:
    """Lower a surface's alpha to `GROUND_ALPHA` and keep its colour. A whole holdout would end the path."""
    nodes, links = shader.id_data.nodes, shader.id_data.links
    surface = shader.outputs[0].links[0].to_socket
    half, both = nodes.new("ShaderNodeMixShader"), nodes.new("ShaderNodeAddShader")
    half.inputs[0].default_value = 1 - GROUND_ALPHA
    links.new(nodes.new("ShaderNodeHoldout").outputs[0], half.inputs[2])
    links.new(shader.outputs[0], both.inputs[0])
    links.new(half.outputs[0], both.inputs[1])
    links.new(both.outputs[0], surface)
