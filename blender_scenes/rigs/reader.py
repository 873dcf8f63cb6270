"""The two steps in Blender, which run one after the other in one process of their own."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blender_scenes.rigs.data import Rig
from blender_scenes.session import require_blender

if TYPE_CHECKING:
    from blender_scenes.rigs.meshes import Piece

_pieces: list["Piece"] = []


def start(scratch: str) -> None:
    """Silence this process for good, and keep Blender's temporary files and crash reports in `scratch`."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    os.environ.update(dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch))
    tempfile.tempdir = scratch


def read(path: Path) -> Rig:
    """Open the file, and read its animal."""
    require_blender()
    import bpy

    from blender_scenes.rigs import clips, meshes, opening

    opening.open_rig(path)
    notes: list[str] = []
    armatures, _pieces[:] = opening.find_animal(notes)
    bones = [(armature, bone) for armature in armatures for bone in opening.parents_first(armature)]
    rows = {(armature.name, bone.name): row for row, (armature, bone) in enumerate(bones)}
    stored = clips.stop(armatures)
    shape_keys = meshes.freeze(_pieces, notes)
    vertices, faces, uv = meshes.geometry(_pieces)
    rest = clips.bone_matrices(armatures, rows)
    return Rig(
        vertices=vertices,
        faces=faces,
        uv=uv,
        weights=np.vstack([meshes.weights(piece, rows) for piece in _pieces]),
        shape_keys=shape_keys,
        bone_names=tuple(bone.name for _, bone in bones),
        parents=tuple(rows.get(opening.parent_of(*bone), -1) for bone in bones),
        heads=rest[:, :3, 3],
        deforms=np.array([bone.use_deform for _, bone in bones]),
        clips=clips.play(armatures, _pieces, rows, rest, stored, notes),
        metres=bpy.context.scene.unit_settings.scale_length,
        notes=notes,
        unlike=meshes.unlike_linear_skinning(_pieces, armatures),
    )


def bake(uv: np.ndarray, size: int) -> tuple[np.ndarray, list[str]]:
    """The colours of the rig that was read, over the (F, 3, 2) `uv` of its faces, and notes on them.

    They are (size, size, 4) linear RGBA with the bottom row first. Alpha is zero where no face is.
    """
    from blender_scenes.rigs.baking import bake_colours

    return bake_colours(_pieces, uv, size)
