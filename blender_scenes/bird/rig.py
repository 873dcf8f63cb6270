"""The skeleton."""

import numpy as np

from blender_scenes.bird.pieces import Piece
from blender_scenes.modelling.blends import ring_round
from blender_scenes.modelling.halves import FLIP, Whole
from pose_priors.bird.wings import WING

_MIDDLE = {"body": "", "chest": "body", "neck1": "chest", "neck2": "neck1", "neck3": "neck2", "head": "neck3"}
_MIDDLE |= {"jaw": "head", "tail": "body"}
_LEG = {"hip": "body", "knee": "hip", "ankle": "knee", "foot": "ankle", "toes": "foot", "hallux": "foot"}
_TREE = _MIDDLE | {
    f"{side}_{joint}": parent if parent in _MIDDLE else f"{side}_{parent}"
    for limb in ({"tail": "tail"}, _LEG, WING)
    for side in ("left", "right")
    for joint, parent in limb.items()
}
NAMES = tuple(_TREE)
PARENTS = tuple(NAMES.index(parent) if parent else -1 for parent in _TREE.values())
TWINS = np.array(
    [NAMES.index(name.replace(*(("left", "right") if "left" in name else ("right", "left")))) for name in NAMES]
)
"""Each joint's partner on the other side."""


def skin_weights(half: Piece) -> np.ndarray:
    """(V, J) for the left half."""
    return np.column_stack([half.weights.get(name, np.zeros(len(half.vertices))) for name in NAMES])


def joints(half: Piece) -> np.ndarray:
    """(J, 3)."""
    return np.array([half.joints[name.replace("right", "left")] * (FLIP if "right" in name else 1) for name in NAMES])


def joint_regressor(half: Piece, whole: Whole, places: np.ndarray) -> np.ndarray:
    """(J, V) for the whole mesh: each of the (J, 3) `places` is an affine blend of the shell that it lies in."""
    rows = np.zeros((len(NAMES), len(whole.vertices)))
    for joint, name in enumerate(NAMES):
        if "right" in name:
            rows[joint] = rows[TWINS[joint], whole.mirror]
        else:
            near = whole.field(half.near[name])
            if name not in (*_MIDDLE, "left_hip"):  # which lie in the trunk, and go by both its sides
                near[len(half.vertices) :] = 0
            rows[joint] = ring_round(places[joint], whole.vertices, near)
    return rows
