"""The options of `grevy import-model`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


@dataclass(frozen=True, kw_only=True)
class ImportModel:
    """Make a model for --model from your own animal. A sheet to check it by is written beside it."""

    file: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="FILE")]
    """A rigged .gltf, .glb, .fbx or .blend; a SMAL .pkl; or the AVES release's folder, its aves.pt or its
    bird_template.json."""
    out: Annotated[Path, tyro.conf.arg(metavar="MODEL")]
    """The file to write, such as fox.npz. It replaces an earlier model, and no other file."""
    name: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """What the model and its species are called. By default, as the file is."""
    coco_class: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """The COCO category that shows such animals, or none. By default it is guessed from the name."""
    length: Annotated[float | None, tyro.conf.arg(metavar="METRES")] = None
    """From nose to tail, at rest. By default the file's own size, if that is plausible."""
    height: Annotated[float | None, tyro.conf.arg(metavar="METRES")] = None
    """From the ground to the highest point, in place of --length."""
    forward: Axis | None = None
    """Where a rig looks, in Blender's axes. Write --forward=-y. By default it is found from the anatomy."""
    up: Axis | None = None
    """Where a rig's back is, likewise."""
    subdivide: Annotated[int | None, tyro.conf.arg(metavar="N")] = None
    """How many times to smooth a rig's mesh, each with four times the faces. By default, up to 12,000 triangles."""
    landmarks: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """A CSV file of landmarks. By default a rig's are its joints and the tips of its limbs."""
    clips: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME")] = ()
    """The animations to learn poses from. By default, all but those in which it falls over."""
    family: Literal["cat", "dog", "horse", "cow", "hippo"] | None = None
    """Make a model of this one of SMAL's families. By default each is a species, for --species."""
    shape_data: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """SMAL's families, such as smal_CVPR2017_data.pkl. This and the next four are looked for beside the model."""
    uv: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """SMAL's texture coordinates, a .pkl or an .obj."""
    symmetry: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """SMAL's mirror map, symIdx.pkl."""
    pose_prior: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """SMAL's pose prior, a .pkl, or its mean pose, an .npz."""
    keypoint_vertices: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """The 28 keypoints of SMALST on SMAL's mesh, verts2kp.pkl."""
