"""Playing a file's animations, with its constraints and inverse kinematics, and recording bones and skin."""

import math
from typing import Any

import bpy
import numpy as np

from blender_scenes.rigs.data import Clip
from blender_scenes.rigs.meshes import Piece, positions

MOST_CLIPS = 64
MOST_FRAMES, MOST_POSITIONS, MOST_MATRICES = 1200, 5_000_000, 200_000
"""The longest clips are thinned to fit these: frames in all, frames × vertices, and frames × bones."""

_CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")

Stored = list[tuple[Any, str, tuple[float, ...]]]


def stop(armatures: list[Any]) -> Stored:
    """Take the animations off everything, and put the `armatures` at rest. Gives the channels' values as they are,
    which hold wherever a clip has no key."""
    owners = []
    for thing in bpy.context.view_layer.objects:
        if playing := thing.animation_data:
            playing.use_tweak_mode = playing.use_nla = False
            playing.action, playing.action_influence, playing.action_blend_type = None, 1, "REPLACE"
            owners.append(thing)
        if thing.type == "ARMATURE":
            thing.data.pose_position = "REST" if thing in armatures else "POSE"
            owners += [thing, *thing.pose.bones]
    return [(owner, name, tuple(getattr(owner, name))) for owner in owners for name in _CHANNELS]


def bone_matrices(armatures: list[Any], rows: dict[tuple[str, str], int]) -> np.ndarray:
    """(B, 4, 4) from each bone's frame to the world, now."""
    graph, found = bpy.context.evaluated_depsgraph_get(), np.empty((len(rows), 4, 4))
    for armature in armatures:
        posed = armature.evaluated_get(graph)
        values = np.empty(16 * len(posed.pose.bones), np.float32)
        posed.pose.bones.foreach_get("matrix", values)
        order = [rows[armature.name, name] for name in posed.pose.bones.keys()]  # noqa: SIM118
        found[order] = np.array(posed.matrix_world) @ values.reshape(-1, 4, 4).transpose(0, 2, 1)
    return found


def play(
    armatures: list[Any],
    pieces: list[Piece],
    rows: dict[tuple[str, str], int],
    rest: np.ndarray,
    stored: Stored,
    notes: list[str],
) -> list[Clip]:
    """Each action that moves the animal's bones. `rest` is their `bone_matrices` at rest."""
    casts = [(action, cast) for action in bpy.data.actions if (cast := _cast(action, armatures))]
    if len(casts) > MOST_CLIPS:
        notes.append(f"Used the first {MOST_CLIPS} of {len(casts)} animations.")
        del casts[MOST_CLIPS:]
    spans = [(math.ceil(action.frame_range[0] - 1e-3), math.floor(action.frame_range[1] + 1e-3)) for action, _ in casts]
    lengths = np.array([max(last - first + 1, 1) for first, last in spans])
    room = max(min(MOST_FRAMES, MOST_POSITIONS // len(positions(pieces)), MOST_MATRICES // len(rows)), 1)
    most = max(n for n in range(1, room + 1) if n == 1 or np.minimum(lengths, n).sum() <= room)
    undo, clips = np.linalg.pinv(rest), []
    for armature in armatures:
        armature.data.pose_position = "POSE"
    for (action, cast), (first, _), length in zip(casts, spans, lengths, strict=True):
        for thing, slot in cast:
            playing = thing.animation_data_create()
            playing.action, playing.action_slot = action, slot
        transforms, vertices = [], []
        for frame in np.linspace(first, first + length - 1, min(length, most)).round():
            bpy.context.scene.frame_set(int(frame))
            transforms.append((bone_matrices(armatures, rows) @ undo)[:, :3])
            vertices.append(positions(pieces).astype(np.float32))
        clips.append(Clip(action.name, np.array(transforms), np.array(vertices)))
        for thing, _ in cast:
            thing.animation_data.action = None
        for owner, name, value in stored:
            setattr(owner, name, value)
    for armature in armatures:
        armature.data.pose_position = "REST"
    return clips


def _cast(action: Any, armatures: list[Any]) -> list[tuple[Any, Any]]:
    """The objects that an action is for, each with its slot. None, unless it poses the animal."""
    things = {thing.name: thing for thing in bpy.context.view_layer.objects}
    # A control rig poses the animal through constraints.
    targets = [getattr(one, "target", None) for own in armatures for bone in own.pose.bones for one in bone.constraints]
    posers = list(dict.fromkeys(armatures + [one for one in targets if one and one.type == "ARMATURE"]))
    cast, poses = {}, False
    for bag in (bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags):
        if bag.slot.target_id_type not in ("OBJECT", "UNSPECIFIED"):
            continue
        paths = {curve.data_path.rpartition("]")[0] + "]" for curve in bag.fcurves}
        known = {one: sum(bone.path_from_id() in paths for bone in one.pose.bones) for one in posers}
        thing = things.get(bag.slot.name_display) or (
            max(posers, key=known.__getitem__) if any(known.values()) else None
        )
        if thing is not None and thing not in cast:
            cast[thing], poses = bag.slot, poses or known.get(thing, 0) > 0
    return list(cast.items()) if poses else []
