"""Opening a file without running its scripts, and finding the animal among its objects."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any
from unittest import mock

import bpy

from blender_scenes.rigs.data import UnfitRig
from blender_scenes.rigs.meshes import Piece
from blender_scenes.versions import open_blend


def open_rig(path: Path) -> None:
    """Make the file Blender's scene."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    try:
        if path.suffix.lower() == ".blend":
            open_blend(str(path))
        elif path.suffix.lower() == ".fbx":
            bpy.ops.import_scene.fbx(filepath=str(path))
        else:
            # Playing the first animation would lose the nodes' own pose, which holds wherever a clip has no channel.
            with mock.patch("io_scene_gltf2.blender.imp.animation.BlenderAnimation.restore_animation"):
                bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        cause = lines[-1].removeprefix("Error: ").strip(". ") if lines else "it gives no reason"
        version = "{}.{}".format(*bpy.app.version)
        raise UnfitRig(
            f"cannot be opened by Blender {version}: {cause}. Export it again, as a plain .glb or a binary FBX."
        ) from None
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    _find_images(path.parent)


def _find_images(folder: Path) -> None:
    """Downloads keep their author's paths. The images lie in the file's folder, or in `textures` in or beside that."""
    places = [folder / "textures", folder / "Textures", folder.parent / "textures", folder.parent / "Textures", folder]
    for image in bpy.data.images:
        if image.source == "FILE" and not (image.packed_file or Path(bpy.path.abspath(image.filepath)).is_file()):
            name = PureWindowsPath(image.filepath.lstrip("/")).name.casefold()
            files = (file for place in places for file in place.glob("*") if file.name.casefold() == name)
            if found := next(files, None):
                image.filepath = str(found)


def find_animal(notes: list[str]) -> tuple[list[Any], list[Piece]]:
    """The armature that moves most vertices with those that hang from it, and the visible meshes that they move."""
    things = list(bpy.context.view_layer.objects)
    armatures = [thing for thing in things if thing.type == "ARMATURE"]
    if not any(armature.data.bones for armature in armatures):
        raise UnfitRig("has no armature, so nothing poses it. Rig the mesh, and export it with its bones and skin.")
    widgets = {bone.custom_shape for armature in armatures for bone in armature.pose.bones}
    meshes = [thing for thing in things if thing.type == "MESH" and thing.data.polygons and thing not in widgets]
    shown = [thing for thing in meshes if thing.visible_get() and not thing.hide_render]
    if not shown:
        raise UnfitRig("has an armature, but no visible mesh. Unhide the animal's mesh, or export it with the bones.")
    pieces = [piece for thing in shown if (piece := _attached(thing))]
    sizes = Counter[Any]()
    for piece in pieces:
        sizes[_topmost(piece.armature)] += len(piece.thing.data.vertices) * (1 if piece.bone else 1000)
    if not pieces:
        raise UnfitRig(
            "has no skin weights: no visible mesh is bound to a bone. In Blender, parent the mesh to the armature "
            "With Automatic Weights."
        )
    top = sizes.most_common(1)[0][0]
    pieces = [piece for piece in pieces if _topmost(piece.armature) == top]
    if others := sorted({thing.name for thing in meshes} - {piece.thing.name for piece in pieces}):
        listed = ", ".join(others[:6]) + f" and {len(others) - 6} more" * (len(others) > 6)
        notes.append(f"Left out, as hidden or not moved by the armature {top.name}: {listed}.")
    family = [armature for armature in {*armatures, top} if _topmost(armature) == top]
    return sorted(family, key=lambda one: (len(list(lineage(one))), one.name)), pieces


def lineage(thing: Any) -> Iterator[Any]:
    """An object or a bone, its parent, and so on."""
    while thing is not None:
        yield thing
        thing = thing.parent


def parents_first(armature: Any) -> list[Any]:
    """Its bones."""
    return sorted(armature.data.bones, key=lambda bone: len(list(lineage(bone))))


def parent_of(armature: Any, bone: Any) -> tuple[str, str]:
    """The names of an armature and of the bone in it that carries `bone`. They are empty for a root."""
    if bone.parent:
        return armature.name, bone.parent.name
    carrier = _carrier(armature)
    return (carrier[0].name, carrier[1]) if carrier else ("", "")


def _carrier(thing: Any) -> tuple[Any, str] | None:
    for one in lineage(thing):
        if one.parent and one.parent_type == "BONE" and one.parent_bone in getattr(one.parent.data, "bones", ()):
            return one.parent, one.parent_bone
    return None


def _topmost(armature: Any) -> Any:
    while carrier := _carrier(armature):
        armature = carrier[0]
    return armature


def _attached(thing: Any) -> Piece | None:
    if thing.parent and thing.parent_type == "ARMATURE":  # the way of old files, without a modifier
        thing.modifiers.new("Armature", "ARMATURE").object, thing.parent_type = thing.parent, "OBJECT"
    for modifier in thing.modifiers:
        if modifier.type == "ARMATURE" and modifier.object and modifier.use_vertex_groups:
            bones = modifier.object.data.bones
            groups = {one.index for one in thing.vertex_groups if one.name in bones and bones[one.name].use_deform}
            if any(one.group in groups and one.weight > 0 for vertex in thing.data.vertices for one in vertex.groups):
                modifier.show_viewport = modifier.show_render = True
                return Piece(thing, modifier.object, "")
    carrier = _carrier(thing)
    return Piece(thing, *carrier) if carrier else None
