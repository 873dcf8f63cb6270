"""Baking any material's colour into one texture. Each shader is made to emit its colour, so light plays no part."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from blender_scenes.rigs.meshes import Piece, corner_order
from blender_scenes.versions import node_tree

SAMPLES = 2
_NO_COLOUR = {"BSDF_TRANSPARENT", "HOLDOUT"}
_SHEEN = {"BSDF_GLOSSY", "BSDF_GLASS", "BSDF_REFRACTION", "BSDF_SHEEN", "BSDF_TRANSLUCENT"}
_GREY = (0.5, 0.5, 0.5, 1)


def bake_colours(pieces: list[Piece], uv: np.ndarray, size: int) -> tuple[np.ndarray, list[str]]:
    """As `reader.bake`."""
    image = bpy.data.images.new("baked", size, size, alpha=True, float_buffer=True)
    image.generated_color = (0, 0, 0, 0)
    _set_the_stage([piece.thing for piece in pieces])
    missing: set[str] = set()
    for piece in pieces:
        thing, mesh = piece.thing, piece.thing.data
        own, uv = uv[: len(mesh.polygons)], uv[len(mesh.polygons) :]
        _add_layout(mesh, own[:, corner_order(piece)])
        if not mesh.materials:
            mesh.materials.append(None)
        for slot in thing.material_slots:
            slot.material = _emitting(slot.material, mesh, missing)
            nodes = slot.material.node_tree.nodes
            nodes.active = nodes.new("ShaderNodeTexImage")
            nodes.active.image = image
    bpy.ops.object.bake(type="EMIT", margin=0, use_clear=False, use_selected_to_active=False, target="IMAGE_TEXTURES")
    pixels = np.empty((size, size, 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    note = "The image {} is missing, so a plain colour stands in for it. Put it beside the rig's file."
    return pixels, [note.format(name) for name in sorted(missing)]


def _set_the_stage(things: list[Any]) -> None:
    """A scene of their own, which has none of the file's settings, such as OSL shaders, which are programs."""
    scene = bpy.data.scenes.new("baking")
    scene.render.engine, scene.render.threads_mode, scene.render.threads = "CYCLES", "FIXED", 1
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.use_adaptive_sampling = SAMPLES, False, False
    scene.cycles.shading_system = False
    for thing in things:
        scene.collection.objects.link(thing)
    bpy.context.window.scene = scene
    for thing in things:
        thing.modifiers.clear()
        thing.hide_select = False
        thing.select_set(True)
    bpy.context.view_layer.objects.active = things[0]


def _add_layout(mesh: Any, uv: np.ndarray) -> None:
    """Baking writes by the active layer, while materials read by the one that is active for rendering."""
    if len(mesh.uv_layers) == 8:  # Blender's limit
        mesh.uv_layers.remove([layer for layer in mesh.uv_layers if not layer.active_render][-1])
    layer = mesh.uv_layers.new(name="grevy", do_init=False)
    layer.uv.foreach_set("vector", uv.astype(np.float32).ravel())
    mesh.uv_layers.active = layer


def _emitting(material: Any, mesh: Any, missing: set[str]) -> Any:
    """A copy. A mesh's vertex colours show where the material is plain white or grey, as exporters leave it."""
    nodal = material is not None and material.use_nodes and _surface(material.node_tree) is not None
    copy = material.copy() if nodal else bpy.data.materials.new("plain")
    if not nodal:
        shader = _surface(node_tree(copy)).links[0].from_node
        shader.inputs["Base Color"].default_value = material.diffuse_color if material else _GREY
    tree = copy.node_tree
    _emit_colours(tree, missing)
    colour = _surface(tree).links[0].from_node.inputs.get("Color") if _surface(tree) else None
    painted = mesh.color_attributes.get(mesh.color_attributes.default_color_name)
    if (
        painted
        and colour
        and not colour.is_linked
        and min(colour.default_value) == max(colour.default_value[:3]) >= 0.5
    ):
        attribute = tree.nodes.new("ShaderNodeVertexColor")
        attribute.layer_name = painted.name
        tree.links.new(attribute.outputs["Color"], colour)
    return copy


def _surface(tree: Any) -> Any:
    output = tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE")
    if output is None or not output.inputs["Surface"].is_linked:
        return None
    output.target = "ALL"
    return output.inputs["Surface"]


def _emit_colours(tree: Any, missing: set[str]) -> None:
    for node in list(tree.nodes):
        if node.type == "GROUP" and node.node_tree:
            _emit_colours(node.node_tree, missing)
        elif node.type == "TEX_IMAGE" and node.outputs["Color"].is_linked and not (node.image and node.image.size[0]):
            missing.add(Path(node.image.filepath.replace("\\", "/")).name if node.image else node.name)
            tree.nodes.remove(node)
        elif node.type == "MIX_SHADER":
            ranks = [_rank(socket) for socket in node.inputs[1:]]
            if ranks[0] != ranks[1]:
                for link in node.inputs[0].links:
                    tree.links.remove(link)
                node.inputs[0].default_value = ranks[1] > ranks[0]
        elif node.type == "ADD_SHADER" and _rank(node.inputs[0]) != _rank(node.inputs[1]):
            for link in min(node.inputs, key=_rank).links:
                tree.links.remove(link)
    for node in list(tree.nodes):
        if node.type.startswith(("BSDF_", "SUBSURFACE", "EEVEE_SPECULAR")) and (colour := _colour_of(node)):
            emission = tree.nodes.new("ShaderNodeEmission")
            emission.inputs["Color"].default_value = colour.default_value
            for link in colour.links:
                tree.links.new(link.from_socket, emission.inputs["Color"])
            for socket in [link.to_socket for link in node.outputs[0].links]:
                tree.links.new(emission.outputs[0], socket)


def _rank(socket: Any) -> int:
    """Of two shaders that are mixed, the one of higher rank alone has the animal's colour."""
    kind = socket.links[0].from_node.type if socket.is_linked else "HOLDOUT"
    return 0 if kind in _NO_COLOUR else 1 if kind in _SHEEN else 2


def _colour_of(shader: Any) -> Any:
    """Its base colour, or the glow of one that is black otherwise, which is how shadeless materials are often made."""
    base, glow = shader.inputs.get("Base Color") or shader.inputs.get("Color"), shader.inputs.get("Emission Color")
    black = base and not base.is_linked and not any(base.default_value[:3])
    return glow if black and glow and shader.inputs["Emission Strength"].default_value else base
