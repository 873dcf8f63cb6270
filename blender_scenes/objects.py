"""Grevy's meshes, cameras and lights as Blender objects. docs/conventions.md has the conversions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import bpy
import numpy as np
from mathutils import Matrix, Vector

from blender_scenes.versions import node_tree
from grevy.frame import near
from grevy.geometry.camera import Camera
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel
from grevy.model.rims import rim_faces
from grevy.scene import Light

SUN_ANGLE = np.radians(0.53)
GROUND_SIZE = 400.0


@dataclass
class Matte:
    """A mesh object and the diffuse shader node of its own material."""

    object: Any
    shader: Any

    def set_vertices(self, vertices: np.ndarray) -> None:
        """Move the mesh's vertices to (V, 3) `vertices`."""
        mesh = self.object.data
        mesh.attributes["position"].data.foreach_set("vector", np.ascontiguousarray(vertices, np.float32).ravel())
        mesh.update()

    def set_albedo(self, albedo: np.ndarray) -> None:
        """Give it a plain (3,) linear colour."""
        self.shader.inputs["Color"].default_value = (*albedo, 1)


M = TypeVar("M", bound=Matte)


def call_up(cast: list[M], count: int, make: Callable[[], M]) -> list[M]:
    """The first `count` of `cast`, which grows if it must. The others are hidden: making one again would be slow."""
    cast.extend(make() for _ in range(count - len(cast)))
    for place, member in enumerate(cast):
        # With hide_render, Blender would free its coat while Cycles still knew that by its address.
        if member.object.visible_camera != (place < count):
            for ray in ("camera", "diffuse", "glossy", "transmission", "volume_scatter", "shadow"):
                setattr(member.object, f"visible_{ray}", place < count)
    return cast[:count]


def add_object(name: str, data: Any) -> Any:
    """Put a mesh, light, camera or armature into the current scene."""
    made = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(made)
    return made


def add_mesh(name: str, vertices: Any, faces: Any) -> Matte:
    """A mesh object with a matte material of its own."""
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices, [], faces)
    material = bpy.data.materials.new(name)
    material.cycles.emission_sampling = "NONE"
    nodes = node_tree(material).nodes
    nodes.clear()
    shader, output = nodes.new("ShaderNodeBsdfDiffuse"), nodes.new("ShaderNodeOutputMaterial")
    output.location.x = 250
    material.node_tree.links.new(shader.outputs[0], output.inputs["Surface"])
    mesh.materials.append(material)
    return Matte(add_object(name, mesh), shader)


def add_animal(model: AnimalModel, name: str, textured: bool = True) -> Matte:
    """The model's template, smooth-shaded but for the rims of thin plates."""
    animal = add_mesh(name, model.template.tolist(), model.faces.tolist())
    mesh = animal.object.data
    mesh.shade_smooth()
    for corner in (3 * rim_faces(model)[:, None] + np.arange(3)).ravel().tolist():
        mesh.edges[mesh.loops[corner].edge_index].use_edge_sharp = True
    if textured:
        uv = model.uv[model.uv_faces] * (1, -1) + (0, 1)
        mesh.uv_layers.new(name="atlas").data.foreach_set("uv", uv.astype(np.float32).ravel())
    return animal


def new_image(name: str, rgba: np.ndarray) -> Any:
    """An sRGB image from (H, W, 4) uint8 pixels whose first row is the top one."""
    image = bpy.data.images.new(name, rgba.shape[1], rgba.shape[0])
    image.pixels.foreach_set((rgba[::-1] * np.float32(1 / 255)).ravel())
    return image


def add_camera() -> Any:
    """A camera, made the scene's own."""
    camera = bpy.context.scene.camera = add_object("camera", bpy.data.cameras.new("camera"))
    camera.data.sensor_fit, camera.data.clip_end = "HORIZONTAL", 1e5
    return camera


def aim(target: Any, camera: Camera, window: Window, stride: int = 1) -> tuple[int, int]:
    """Make the Blender camera `target` render every `stride`-th pixel of `window`, from its corner on.

    Returns the height and width of the result. Blender renders at least 4 × 4 pixels, and crops to the top left.
    """
    wanted = tuple(-(-side // stride) for side in window.shape)
    height, width = (max(side, 4) for side in wanted)
    render = bpy.context.scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage = width, height, 100
    centre = (camera.K[:2, 2] - window[:2]) / stride
    target.data.lens = camera.K[0, 0] / stride * target.data.sensor_width / width
    target.data.shift_x = ((width - 1) / 2 - centre[0]) / width
    target.data.shift_y = (centre[1] - (height - 1) / 2) / width
    target.data.clip_start = near(float(np.linalg.norm(camera.t)))
    placed = np.eye(4)
    placed[:3, :3], placed[:3, 3] = camera.R.T * (1, -1, -1), camera.position
    target.matrix_world = Matrix(placed.tolist())
    return wanted[0], wanted[1]


class Daylight:
    """A sun and an even sky."""

    def __init__(self) -> None:
        self.sun = add_object("sun", bpy.data.lights.new("sun", "SUN"))
        self.sun.rotation_mode = "QUATERNION"
        self.sun.data.angle = SUN_ANGLE
        self.sun.data.cycles.use_multiple_importance_sampling = False
        world = bpy.context.scene.world = bpy.data.worlds.new("sky")
        world.cycles.sampling_method = "NONE"  # an even sky needs no importance map
        self._sky = next(node for node in node_tree(world).nodes if node.type == "BACKGROUND")

    def set(self, light: Light) -> None:
        """Blender's sun strength is irradiance, π times the brightness that it gives a white surface."""
        peak = max(float(light.sun.max()), 1e-9)
        self.sun.data.color, self.sun.data.energy = light.sun / peak, np.pi * peak
        self.sun.rotation_quaternion = Vector(light.direction).to_track_quat("Z", "Y")
        self._sky.inputs["Color"].default_value = (*light.sky, 1)


def add_ground() -> Matte:
    """A wide plane at z = 0."""
    corners = [(x * GROUND_SIZE / 2, y * GROUND_SIZE / 2, 0) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return add_mesh("ground", corners, [(0, 1, 2, 3)])
