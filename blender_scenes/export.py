"""One sample as a `.blend` file that a person can open, pose and render."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from blender_scenes.objects import Daylight, add_animal, add_camera, add_ground, add_object, aim, new_image
from blender_scenes.session import quiet
from blender_scenes.tracer import empty_scene, use_cycles
from grevy.geometry.rotation import rotation_matrix
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel, Posed
from grevy.scene import Animal, Scene

SAMPLES = 64
LEAF_BONE = 0.04
"""Body lengths of a bone that has no child to point at."""


def write_blend(
    path: Path,
    model: AnimalModel,
    scene: Scene,
    rests: Sequence[Posed],
    textures: Sequence[np.ndarray],
    image: np.ndarray,
) -> None:
    """Write `scene`. Each animal has its shape at rest and its (S, S, 3) uint8 texture, already tinted. The sample's
    (H, W, 3) `image` becomes the camera's backdrop in the viewport."""
    empty_scene()
    use_cycles(SAMPLES)
    camera = add_camera()
    aim(camera, scene.camera, Window(0, 0, scene.camera.width, scene.camera.height))
    camera.data.show_background_images = True
    camera.data.background_images.new().image = _packed("sample", image)
    Daylight().set(scene.light)
    add_ground().set_albedo(scene.light.ground)
    for animal, rest, texture in zip(scene.animals, rests, textures, strict=True):
        body = add_animal(model, f"subject {animal.subject}")
        body.set_vertices(model.bulged(rest.vertices, animal.pose))
        node = body.shader.id_data.nodes.new("ShaderNodeTexImage")
        node.image, node.extension, node.location.x = _packed("coat", texture), "EXTEND", -350
        body.shader.id_data.links.new(node.outputs["Color"], body.shader.inputs["Color"])
        rig, bones = _add_rig(model, rest.joints, f"rig {animal.subject}")
        _bind(body.object, rig, bones, model)
        _pose(rig, bones, rest.joints[0], animal, scene)
    bpy.context.preferences.filepaths.save_version = 0  # no backup of the file that is there
    with quiet():
        bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, copy=True)


def _packed(name: str, rgb: np.ndarray) -> Any:
    image = new_image(name, np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]))
    image.pack()
    return image


def _add_rig(model: AnimalModel, joints: np.ndarray, name: str) -> tuple[Any, list[str]]:
    """The armature, and its bones' names: Blender shortens long ones."""
    rig = add_object(name, bpy.data.armatures.new(name))
    rig.show_in_front = True
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    bones = [rig.data.edit_bones.new(joint) for joint in model.joint_names]
    for j, (bone, parent) in enumerate(zip(bones, model.parents, strict=True)):
        children = [c for c, p in enumerate(model.parents) if p == j]
        flesh = model.weights[:, j] @ (model.template - model.joints[j])
        way = joints[children].mean(axis=0) - joints[j] if len(children) == 1 else flesh
        if len(children) != 1 or np.linalg.norm(way) < 5e-4 * model.length:  # Blender drops bones of no length
            way = way + np.array([0, 0, 1e-6])
            way *= LEAF_BONE * model.length / np.linalg.norm(way)
        bone.head, bone.tail, bone.parent = joints[j], joints[j] + way, bones[parent] if parent >= 0 else None
    names = [bone.name for bone in bones]
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig, names


def _bind(body: Any, rig: Any, bones: list[str], model: AnimalModel) -> None:
    groups = [body.vertex_groups.new(name=name) for name in bones]
    for vertex, joint in np.argwhere(model.weights > 0).tolist():
        groups[joint].add([vertex], float(model.weights[vertex, joint]), "REPLACE")
    body.parent = body.modifiers.new("skin", "ARMATURE").object = rig


def _pose(rig: Any, bones: list[str], root: np.ndarray, animal: Animal, scene: Scene) -> None:
    """The root's turn and the translation go to the rig as a whole, and the other joints' turns to its bones."""
    turns = rotation_matrix(animal.pose.astype(np.float64))
    placed = np.eye(4)
    placed[:3, :3] = scene.camera.R.T @ turns[0]
    placed[:3, 3] = scene.camera.to_world(root - turns[0] @ root + animal.translation)
    rig.matrix_world = Matrix(placed.tolist())
    for name, turn in zip(bones[1:], turns[1:], strict=True):
        bone = rig.pose.bones[name]
        axes = np.array(bone.bone.matrix_local)[:3, :3]
        bone.rotation_quaternion = Matrix((axes.T @ turn @ axes).tolist()).to_quaternion()
