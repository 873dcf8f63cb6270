"""Assemble the equid: sculpt, mesh, rig and unwrap its left half, and mirror that."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from blender_scenes.equid import body, rig, shapes, unwrap
from blender_scenes.equid.corrections import corrected
from blender_scenes.equid.landmarks import landmarks
from blender_scenes.equid.regions import face_parts, find_regions
from blender_scenes.equid.remesh import remesh
from blender_scenes.modelling.halves import Whole, rounded
from blender_scenes.modelling.islands import SIZE
from grevy.model.animal import AnimalModel

_LEGS = [f"{end}_{side}" for end in ("front", "back") for side in ("left", "right")]
_PARTS = (
    *("torso", "neck", "head", "mane", "tail", "left_ear", "right_ear"),
    *(f"{leg}_{half}_leg" for leg in _LEGS for half in ("upper", "lower")),
)


def build_equid() -> AnimalModel:
    """The model that ships as `grevy/model/assets/equid.npz`."""
    return assemble(*remesh(body.sculpt(), body.edge_length))


def assemble(half: np.ndarray, half_faces: np.ndarray) -> AnimalModel:
    """The model, from the vertices and faces of its left half."""
    half, half_faces = _in_spatial_order(half, half_faces)
    half[half[:, 2] < 0.002, 2] = 0
    regions = find_regions(half, half_faces)
    half = rounded(body.ruffled(half, regions.roots), 16)
    regions = replace(regions, vertices=half)

    whole = Whole.of(half, half_faces)
    uv, uv_faces = whole.atlas(unwrap.unwrap(regions))
    weights = whole.weights(rig.skin_weights(regions), rig.TWINS)
    points = landmarks(whole.vertices, whole.mirror)
    template, joints = (rounded(corrected(sculpted), 16) for sculpted in (whole.vertices, rig.joints()))
    return AnimalModel(
        name="equid",
        template=template,
        faces=whole.faces,
        mirror=whole.mirror,
        uv=uv,
        uv_faces=uv_faces,
        uv_regions=unwrap.REGIONS / SIZE,
        joint_names=rig.NAMES,
        parents=rig.PARENTS,
        joints=joints,
        joint_regressor=rig.joint_regressor(template, joints, weights),
        weights=weights,
        shape_names=shapes.NAMES,
        shape_dirs=whole.directions(shapes.shape_directions(regions), 16),
        landmark_names=tuple(points),
        landmark_weights=np.array(list(points.values())),
        keypoints="smalst",
        part_names=_PARTS,
        face_parts=whole.parts(face_parts(regions).tolist(), _PARTS),
        contacts=_contacts(half, whole.mirror),
        pose_prior="equid",
        species=shapes.species(),
        pck_scale=256 / 246,
        attributes={name: whole.field(field) for name, field in regions.attributes.items()},
    )


def _in_spatial_order(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mesh with neighbours near each other in memory too."""
    order = KDTree(vertices, leafsize=4).indices
    faces = np.argsort(order)[faces]
    return vertices[order], faces[np.argsort(faces.min(axis=1), kind="stable")]


def _contacts(half: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """(4, 8) vertices round the rim of each sole, starting at the toe."""
    turns = np.arange(8) * np.pi / 4
    rows = []
    for end in (1, -1):
        sole = np.flatnonzero((half[:, 2] == 0) & (end * half[:, 0] > 0))
        rim = sole[(half[sole, :2] @ np.array([np.cos(turns), np.sin(turns)])).argmax(axis=0)]
        rows += [rim, mirror[rim]]
    return np.array(rows)
