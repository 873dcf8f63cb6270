"""Assemble the bird: model, rig and unwrap its left half, and mirror that."""

import numpy as np
from scipy.spatial import KDTree

from blender_scenes.bird import kinds, rig, unwrap
from blender_scenes.bird.feathers import tail
from blender_scenes.bird.landmarks import landmarks
from blender_scenes.bird.legs import leg
from blender_scenes.bird.pieces import Piece, joined
from blender_scenes.bird.shapes import shape_directions
from blender_scenes.bird.skin import skin
from blender_scenes.bird.wing import wing
from blender_scenes.modelling.halves import Whole, rounded
from blender_scenes.modelling.islands import SIZE
from grevy.model.animal import AnimalModel
from grevy.model.keypoints import BIRD_CONVENTIONS

_MILLIMETRE, _BITS = 0.001, 19
_PARTS = ("torso", "neck", "head", "bill", "tail", "left_wing", "right_wing", "left_leg", "right_leg")
_ATTRIBUTES = (
    *("bill", "lower_bill", "bill_along", "mouth", "bare_leg", "claw", "crest"),
    *("wing", "primary", "secondary", "tertial", "covert", "rectrix"),
    *("feather_along", "feather_across", "feather_rank", "underside"),
)


def build_bird() -> AnimalModel:
    """The model that ships as `grevy/model/assets/bird.npz`."""
    body = skin()
    half = joined([body, wing(body), tail(), *leg()])
    whole = Whole.of(rounded(_MILLIMETRE * half.vertices, _BITS), half.faces)
    uv, uv_faces = whole.atlas(unwrap.unwrap(half))
    joints = rounded(_MILLIMETRE * rig.joints(half), _BITS)
    moves, points = shape_directions(half), landmarks(half, whole.mirror)
    nearest = KDTree(body.vertices).query(half.vertices)[1]
    nearest[: len(body.vertices)] = np.arange(len(body.vertices))
    attributes = {name: half.fields[name] for name in _ATTRIBUTES}
    attributes |= {name: body.fields[name][nearest] for name in ("along", "around")}
    return AnimalModel(
        name="bird",
        template=whole.vertices,
        faces=whole.faces,
        mirror=whole.mirror,
        uv=uv,
        uv_faces=uv_faces,
        uv_regions=unwrap.REGIONS / SIZE,
        joint_names=rig.NAMES,
        parents=rig.PARENTS,
        joints=joints,
        joint_regressor=rig.joint_regressor(half, whole, joints),
        weights=whole.weights(rig.skin_weights(half), rig.TWINS),
        shape_names=kinds.SHAPE_NAMES,
        shape_dirs=whole.directions(_MILLIMETRE * np.array([moves[name] for name in kinds.SHAPE_NAMES]), _BITS),
        landmark_names=tuple(points),
        landmark_weights=np.array(list(points.values())),
        keypoints="aves",
        conventions=dict(BIRD_CONVENTIONS),
        part_names=_PARTS,
        face_parts=whole.parts(half.parts.tolist(), _PARTS),
        contacts=_contacts(half, whole.mirror),
        pose_prior="bird",
        species=kinds.species(),
        pck_scale=1.0,
        attributes={name: whole.field(values) for name, values in attributes.items()},
    )


def _contacts(half: Piece, mirror: np.ndarray) -> np.ndarray:
    """(2, n) the vertices under each foot's toes."""
    sole = np.flatnonzero(half.vertices[:, 2] == 0)
    return np.array([sole, mirror[sole]])
