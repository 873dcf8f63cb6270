"""The animal's meshes: their modifiers applied, cut into triangles, and read."""

from typing import Any, NamedTuple

import bmesh
import bpy
import numpy as np
from scipy.spatial import KDTree

from blender_scenes.rigs.data import KEPT_TRIANGLES, MOST_TRIANGLES, UnfitRig

MOST_SHAPE_KEYS = 16
_SIMULATIONS = {"CLOTH", "COLLISION", "DYNAMIC_PAINT", "EXPLODE", "FLUID", "PARTICLE_SYSTEM", "SOFT_BODY"}
_MOVED_BY_BONES = {"HOOK", "LATTICE", "CURVE", "WARP"}
_AFTER_POSING = {"CORRECTIVE_SMOOTH"}
_NO_BONE = "neutral_bone"
"""Blender's glTF exporter binds vertices without weights to a bone of this name, which stays behind."""


class Piece(NamedTuple):
    """A mesh object."""

    thing: Any
    armature: Any
    bone: str
    """The one that carries it whole. It is empty for a mesh with skin weights."""


def freeze(pieces: list[Piece], notes: list[str]) -> dict[str, np.ndarray]:
    """Replace each mesh by the triangles that its modifiers give at rest, and give the shape keys' (V, 3) offsets.

    The armature then acts last, on a mesh that is mirrored and subdivided already.
    """
    things = [piece.thing for piece in pieces]
    for thing in things:
        if keys := thing.data.shape_keys:
            keys.animation_data_clear()
        for modifier in list(thing.modifiers):
            if modifier.type in _SIMULATIONS:
                thing.modifiers.remove(modifier)
    count = _fit_subdivision(things)
    if count > MOST_TRIANGLES:
        raise UnfitRig(f"has {count:,} triangles, and the limit is {MOST_TRIANGLES:,}. Decimate it first.")
    posing = [one for thing in things for one in thing.modifiers if one.show_viewport and _acts_in_poses(one)]
    for modifier in posing:
        modifier.show_viewport = False
    before, offsets = positions(pieces), _shape_keys(pieces, notes)
    if count > KEPT_TRIANGLES:
        notes.append(f"Decimated from {count:,} triangles to about {KEPT_TRIANGLES:,}.")
        for thing in things:
            _decimate(thing, KEPT_TRIANGLES / count)
    graph = bpy.context.evaluated_depsgraph_get()
    frozen = [
        bpy.data.meshes.new_from_object(thing.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
        for thing in things
    ]
    for thing, mesh in zip(things, frozen, strict=True):
        thing.data = _triangulated(mesh)
        for modifier in [modifier for modifier in thing.modifiers if modifier not in posing]:
            thing.modifiers.remove(modifier)
    if sum(len(thing.data.polygons) for thing in things) > 2 * KEPT_TRIANGLES:
        raise UnfitRig(
            f"has so many small pieces that it cannot be decimated to {KEPT_TRIANGLES:,} triangles. Drop some."
        )
    if offsets and count > KEPT_TRIANGLES:
        nearest = KDTree(before).query(positions(pieces))[1]
        offsets = {name: offset[nearest] for name, offset in offsets.items()}
    for modifier in posing:
        modifier.show_viewport = True
    return offsets


def positions(pieces: list[Piece]) -> np.ndarray:
    """(V, 3) all vertices in the world, as Blender evaluates them now."""
    graph, found = bpy.context.evaluated_depsgraph_get(), []
    for piece in pieces:
        thing = piece.thing.evaluated_get(graph)
        matrix = np.array(thing.matrix_world)
        found.append(_array(thing.data.attributes["position"].data, "vector", 3) @ matrix[:3, :3].T + matrix[:3, 3])
    return np.vstack(found)


def geometry(pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frozen pieces' (V, 3) vertices, (F, 3) faces and (F, 3, 2) UVs."""
    faces, uv, start = [], [], 0
    for piece in pieces:
        mesh, order = piece.thing.data, corner_order(piece)
        faces.append(start + _array(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3)[:, order])
        layer = next((layer for layer in mesh.uv_layers if layer.active_render), None)
        corners = _array(layer.uv, "vector", 2) if layer else np.full((len(mesh.loops), 2), np.nan)
        uv.append(corners.reshape(-1, 3, 2)[:, order])
        start += len(mesh.vertices)
    return positions(pieces), np.vstack(faces), np.vstack(uv)


def corner_order(piece: Piece) -> list[int]:
    """A negative scale turns faces inside out."""
    return [0, 2, 1] if piece.thing.matrix_world.is_negative else [0, 1, 2]


def weights(piece: Piece, rows: dict[tuple[str, str], int]) -> np.ndarray:
    """(n, B) for one frozen piece, given each bone's row by its armature's name and its own."""
    thing, armature = piece.thing, piece.armature
    found = np.zeros((len(thing.data.vertices), len(rows)), np.float32)
    if piece.bone:
        found[:, rows[armature.name, piece.bone]] = 1
        return found
    deforming = {bone.name for bone in armature.data.bones if bone.use_deform} - {_NO_BONE}
    columns = {group.index: rows[armature.name, group.name] for group in thing.vertex_groups if group.name in deforming}
    for row, vertex in zip(found, thing.data.vertices, strict=True):
        for member in vertex.groups:
            if member.group in columns:
                row[columns[member.group]] = member.weight
    total = found.sum(axis=1, keepdims=True)
    return np.where(total > 1e-4, found / total.clip(1e-4), 0)  # Blender's own threshold


def unlike_linear_skinning(pieces: list[Piece], armatures: list[Any]) -> list[str]:
    """The names of such features that are in use."""
    modifiers = [modifier for piece in pieces for modifier in piece.thing.modifiers]
    bones = [bone for armature in armatures for bone in armature.data.bones if bone.use_deform]
    used = {
        "Preserve Volume": any(getattr(one, "use_deform_preserve_volume", False) for one in modifiers),
        "bone envelopes": any(getattr(one, "use_bone_envelopes", False) for one in modifiers),
        "bendy bones": any(bone.bbone_segments > 1 for bone in bones),
        "an armature that is scaled unevenly": any(
            np.linalg.cond(one.matrix_world.to_3x3()) > 1.01 for one in armatures
        ),
    }
    others = {f"the modifier {one.name}" for one in modifiers if one.type != "ARMATURE"}
    return [name for name in used if used[name]] + sorted(others)


def _acts_in_poses(modifier: Any) -> bool:
    if modifier.type in _MOVED_BY_BONES:  # before the armature, they are a modeller's tools
        stack = list(modifier.id_data.modifiers)
        return any(one.type == "ARMATURE" for one in stack[: stack.index(modifier)])
    return modifier.type in {"ARMATURE", *_AFTER_POSING}


def _fit_subdivision(things: list[Any]) -> int:
    """Give subdivision modifiers their render levels, as far as the triangles allow. Gives how many there are then."""
    dividers = [one for thing in things for one in thing.modifiers if one.type in ("SUBSURF", "MULTIRES")]
    count = 0
    for level in range(4):
        for one in dividers:
            one.show_viewport, one.levels = one.show_render, min(level, one.render_levels)
        graph = bpy.context.evaluated_depsgraph_get()
        meshes = [thing.evaluated_get(graph).data for thing in things]
        count = sum(len(mesh.loops) - 2 * len(mesh.polygons) for mesh in meshes)
        if not dividers or 4 * count > KEPT_TRIANGLES:
            break
    return count


def _shape_keys(pieces: list[Piece], notes: list[str]) -> dict[str, np.ndarray]:
    blocks: dict[str, list[Any]] = {}
    for keys in {piece.thing.data.shape_keys: None for piece in pieces}:
        for block in keys.key_blocks[1:] if keys and keys.use_relative else ():
            if not block.mute:
                blocks.setdefault(block.name, []).append(block)
    if len(blocks) > MOST_SHAPE_KEYS:
        notes.append(f"Used the first {MOST_SHAPE_KEYS} of {len(blocks)} shape keys.")
    base, offsets = positions(pieces), {}
    for name, same in list(blocks.items())[:MOST_SHAPE_KEYS]:
        for block in same:
            block.slider_max = 10
            block.value += 1
        moved = positions(pieces)
        for block in same:
            block.value -= 1
        if moved.shape == base.shape:  # a key can undo a mirror modifier's merging
            offsets[name] = moved - base
    return offsets


def _decimate(thing: Any, ratio: float) -> None:
    if len(thing.data.polygons) < 200:  # an eye would lose its shape, and save nothing
        return
    thing.modifiers.new("weld", "WELD").merge_threshold = 1e-6 * np.ptp(np.array(thing.bound_box), axis=0).max()
    decimate = thing.modifiers.new("decimate", "DECIMATE")
    decimate.ratio, decimate.use_symmetry, decimate.use_collapse_triangulate = ratio, True, True


def _triangulated(mesh: Any) -> Any:
    """The shorter diagonal is the same on both sides of the body."""
    editable = bmesh.new()
    editable.from_mesh(mesh)
    bmesh.ops.triangulate(editable, faces=editable.faces, quad_method="SHORT_EDGE")
    editable.to_mesh(mesh)
    editable.free()
    return mesh


def _array(collection: Any, name: str, width: int, dtype: type = np.float32) -> np.ndarray:
    values: np.ndarray = np.empty(len(collection) * width, dtype)
    collection.foreach_get(name, values)
    return values.reshape(-1, width)
