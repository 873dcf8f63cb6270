"""Assemble the equid: sculpt, mesh, rig and unwrap its left half, and mirror that."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from blender_scenes.equid import body, rig, shapes, unwrap
from blender_scenes.equid.corrections import corrected
from blender_scenes.equid.landmarks import landmarks
from blender_scenes.equid.regions import face_parts, find_regions
from blender_scenes.equid.remesh import remesh
from grevy.model.animal import AnimalModel

_FLIP = np.array([1, -1, 1])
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
    half = _rounded(body.ruffled(half, regions.roots), 16)
    regions = replace(regions, vertices=half)

    left = np.flatnonzero(half[:, 1] > 0)
    mirror = np.r_[np.arange(len(half)), left]
    mirror[left] = len(half) + np.arange(len(left))
    vertices = np.vstack([half, half[left] * _FLIP])
    faces = np.vstack([half_faces, mirror[half_faces[:, ::-1]]])

    weights = _rounded(rig.skin_weights(regions), 10)
    weights[np.arange(len(half)), weights.argmax(axis=1)] += 1 - weights.sum(axis=1)
    weights = np.vstack([weights, weights[left][:, rig.TWINS]])
    directions = _rounded(shapes.shape_directions(regions), 16)
    directions[:, half[:, 1] == 0, 1] = 0

    left_uv, right_uv = _rounded(unwrap.unwrap(regions), 18)
    corners = np.column_stack([faces.ravel(), np.vstack([left_uv, right_uv[:, ::-1]]).reshape(-1, 2)])
    uv, uv_faces = np.unique(corners, axis=0, return_inverse=True)

    parts = face_parts(regions).tolist()
    points = landmarks(vertices, mirror)
    template, joints = (_rounded(corrected(sculpted), 16) for sculpted in (vertices, rig.joints()))
    return AnimalModel(
        name="equid",
        template=template,
        faces=faces,
        mirror=mirror,
        uv=uv[:, 1:],
        uv_faces=uv_faces.reshape(-1, 3),
        uv_regions=unwrap.REGIONS / unwrap.SIZE,
        joint_names=rig.NAMES,
        parents=rig.PARENTS,
        joints=joints,
        joint_regressor=rig.joint_regressor(template, joints, weights),
        weights=weights,
        shape_names=shapes.NAMES,
        shape_dirs=np.hstack([directions, directions[:, left] * _FLIP]),
        landmark_names=tuple(points),
        landmark_weights=np.array(list(points.values())),
        keypoints="smalst",
        part_names=_PARTS,
        face_parts=np.array([_PARTS.index(name) for name in parts + [p.replace("left", "right") for p in parts]]),
        contacts=_contacts(half, mirror),
        pose_prior="equid",
        species=shapes.species(),
        pck_scale=256 / 246,
        attributes={name: _rounded(np.r_[field, field[left]], 10) for name, field in regions.attributes.items()},
    )


def _rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """Multiples of a power of two are exact in float32, and compress well."""
    return np.round(values * 2**bits) / 2**bits + 0.0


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
