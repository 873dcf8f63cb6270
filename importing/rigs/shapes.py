"""Shape directions from a figure's bones and shape keys. All are symmetric, and keep the soles on the ground."""

from collections.abc import Callable

import numpy as np

from importing.anatomy import Anatomy
from importing.figure import Figure
from importing.mirror import ACROSS

KEY_UNIT = 0.3
"""Of a shape key's full strength, for each unit of beta."""

Field = Callable[[int, np.ndarray], np.ndarray]
"""How a joint moves (n, 3) points."""


def bone_shapes(figure: Figure, anatomy: Anatomy) -> dict[str, np.ndarray]:
    """(V, 3) for each proportion that the figure has the parts for. One unit is a usual difference in adults."""
    torso, legs = anatomy.joints_in("torso"), anatomy.joints_in("leg")
    neck, head, tail = (anatomy.joints_in(part) for part in ("neck", "head", "tail"))
    trunk = figure.vertices[figure.weights @ torso >= 0.5 * (figure.weights @ torso).max()]
    back = np.array([trunk[:, 0].mean(), 0, trunk[:, 2].max()])
    hips = figure.joints[list(anatomy.legs), 2].min(initial=np.inf)

    def belly(_: int, points: np.ndarray) -> np.ndarray:
        along = ((points[:, :1] - back[0]) / (0.35 * np.ptp(trunk[:, 0]) + 1e-9)).clip(-1, 1)
        return (points - back) * [0, 1, 0.7] * (1 + np.cos(np.pi * along)) / 2

    recipes: dict[str, tuple[float, np.ndarray, Field]] = {
        "leg_length": (0.09, legs, lambda _, points: np.minimum(points[:, 2:] - hips, 0) * [0, 0, 1]),
        "body_length": (0.07, torso, lambda _, points: (points - back) * [1, 0, 0]),
        "body_depth": (0.06, torso, lambda _, points: (points - back) * [0, 0, 1]),
        "body_width": (0.09, torso, lambda _, points: points * [0, 1, 0]),
        "belly": (0.08, torso, belly),
        "leg_thickness": (0.1, legs, _thicker(figure)),
        "neck_length": (0.13, neck, _longer(figure, neck)),
        "neck_thickness": (0.08, neck, _thicker(figure)),
        "head_size": (0.06, head | anatomy.joints_in("ear"), _larger(figure, head | anatomy.joints_in("ear"))),
        "head_length": (0.08, head, _longer(figure, head)),
        "tail_length": (0.13, tail, _longer(figure, tail)),
        "tail_thickness": (0.13, tail, _thicker(figure)),
    }
    for part, amount in (("ear", 0.13), ("wing", 0.08), ("limb", 0.08)):
        recipes[f"{part}_size"] = (amount, anatomy.joints_in(part), _larger(figure, anatomy.joints_in(part)))
    shapes = {
        name: amount * _settled(figure, anatomy, _spread(figure, group, field))
        for name, (amount, group, field) in recipes.items()
        if figure.skins[group].any()
    }
    return {"size": 0.08 * figure.vertices} | shapes


def key_shapes(figure: Figure, anatomy: Anatomy, keys: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Likewise from (V, 3) shape keys. Those for the left and the right become one."""
    shapes: dict[str, np.ndarray] = {}
    for name, offsets in keys.items():
        shape = KEY_UNIT * _settled(figure, anatomy, offsets)
        if all(np.abs(shape - other).max() > 1e-4 * figure.length for other in (0, *shapes.values())):
            shapes[f"key_{name}"] = shape
    return shapes


def _spread(figure: Figure, group: np.ndarray, field: Field) -> np.ndarray:
    """(V, 3). The `group`'s skin moves by the field, and what hangs from it moves along, unchanged."""
    moves, offsets = np.zeros(figure.vertices.shape), np.zeros(figure.joints.shape)
    for joint, parent in enumerate(figure.parents):
        if parent >= 0:
            leaves = group[parent] and not group[joint]
            offsets[joint] = offsets[parent] + (field(parent, figure.joints[joint, None])[0] if leaves else 0)
        if group[joint]:
            skin = np.flatnonzero(figure.weights[:, joint])
            moves[skin] += figure.weights[skin, joint, None] * field(joint, figure.vertices[skin])
    return moves + figure.weights @ offsets


def _settled(figure: Figure, anatomy: Anatomy, moves: np.ndarray) -> np.ndarray:
    """Symmetric, and with each leg stretched so that its sole stays down."""
    paired = np.linalg.norm(figure.vertices[figure.mirror] * ACROSS - figure.vertices, axis=1) < 0.01 * figure.length
    moves = np.where(paired[:, None], (moves + moves[figure.mirror] * ACROSS) / 2, moves)
    soles = anatomy.contacts[:, 0] if len(anatomy.contacts) else [figure.vertices[:, 2].argmin()]
    moves[:, 2] -= moves[soles, 2].mean()
    for top, sole in zip(anatomy.legs, anatomy.contacts, strict=True):
        down = 1 - figure.vertices[:, 2] / max(figure.joints[top, 2], 0.05 * figure.length)
        share = (figure.weights @ figure.below[top]) * down.clip(0)
        moves[:, 2] -= moves[sole[0], 2] * share / max(share[sole[0]], 0.5)
    return moves


def _top(figure: Figure, group: np.ndarray, joint: int) -> int:
    return int(np.flatnonzero(figure.below[:, joint] & group)[0])


def _axis(figure: Figure, joint: int, centre: np.ndarray) -> np.ndarray:
    axis = (centre - figure.joints[joint]) * [1, abs(figure.sides[joint]), 1]
    return axis / max(float(np.linalg.norm(axis)), 1e-12)


def _larger(figure: Figure, group: np.ndarray) -> Field:
    return lambda joint, points: points - figure.joints[_top(figure, group, joint)]


def _longer(figure: Figure, group: np.ndarray) -> Field:
    def field(joint: int, points: np.ndarray) -> np.ndarray:
        top = _top(figure, group, joint)
        skins = figure.skins * figure.below[top]
        axis = _axis(figure, top, skins @ figure.centres / max(skins.sum(), 1e-30))
        return np.outer(((points - figure.joints[top]) @ axis).clip(0), axis)

    return field


def _thicker(figure: Figure) -> Field:
    def field(joint: int, points: np.ndarray) -> np.ndarray:
        if len(points) == 1:  # the next joint, which stays
            return np.zeros((1, 3))
        children = np.array(figure.parents) == joint
        axis = _axis(figure, joint, figure.joints[children].mean(axis=0) if children.any() else figure.centres[joint])
        offsets = points - figure.centres[joint]
        # A foot that lies flat would grow into the ground.
        lifted = (points[:, 2:] / (0.05 * figure.length)).clip(0, 1) ** np.array([0, 0, 1])
        return (offsets - np.outer(offsets @ axis, axis)) * lifted

    return field
