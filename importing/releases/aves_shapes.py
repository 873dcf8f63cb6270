"""All that varies between AVES's birds, as shape directions in the release's frame."""

from typing import Any, NamedTuple

import numpy as np

from grevy.model.animal import Kind
from importing.releases.body import MOST_SHAPES, Skin, sound_covariance
from importing.releases.pickles import checked, entry

SPECIES = 17
"""The shape space was learned from so many. `Beta_sigma` holds singular values: √17 times the standard deviations."""
BEAK, TAIL, SPREAD = 0.15, 0.1, 0.25
"""What one unit adds to the beak's scale, to the tail's, and to its spread, which is 1 in the mean shape."""

KINDS = {
    "common": (12, (-0.3, 0.3), (-0.35, 0.3)),
    "long_tailed": (3, (1.8, 0.45), (-0.2, 0.3)),
    "long_billed": (2, (-0.3, 0.3), (2.1, 0.35)),
}
"""How many of the species each stands for, and its mean and spread along the first two components: the tail and the
bill. Those are so skewed that one Gaussian would turn both inside out."""

_RIGID = 0.01
"""A bone whose factor has a smaller standard deviation than this keeps its length."""
_BEAK_BASE, _BEAK_TIP, _BEAK_CORNERS = 3928, [3850, 3853], [3492, 3842]


class Shape(NamedTuple):
    """How one unit moves the (V, 3) vertices and the (J, 3) joints, and the units' mean and spread."""

    name: str
    vertices: np.ndarray
    joints: np.ndarray
    mean: float = 0.0
    spread: float = 1.0


def kinds(shapes: list[Shape], bare: bool) -> tuple[Kind, ...]:
    """What subjects are drawn from. The `shapes` start with those of `species`, unless the template is `bare`."""
    rest = [(shape.mean, shape.spread) for shape in shapes[0 if bare else 2 :]]
    table: dict[str, Any] = {"common": (1,)} if bare else KINDS
    return tuple(
        Kind(name, float(share), tuple(m for m, _ in (*own, *rest)), tuple(s for _, s in (*own, *rest)), "")
        for name, (share, *own) in table.items()
    )


def species(table: dict[str, Any], skin: Skin) -> list[Shape]:
    """The principal components of the species' shapes. They leave the joints alone."""
    if not 2 <= len(axes := entry(table, "Beta", None, len(skin.vertices), 3)) <= MOST_SHAPES:
        raise ValueError(f"it has {len(axes)} shape directions, and not from 2 to {MOST_SHAPES}")
    spreads, still = entry(table, "Beta_sigma", len(axes)) / np.sqrt(SPECIES), np.zeros((len(skin.parents), 3))
    return [Shape(f"shape_{k + 1}", spreads[k] * axis, still) for k, axis in enumerate(axes)]


def bones(table: dict[str, Any], skin: Skin, joints: np.ndarray, names: tuple[str, ...]) -> list[Shape]:
    """The bone prior, with left and right alike. Each direction stretches the bone that ends at the joint it is named
    after, and later bones as far as they go with it. So independent betas give the prior's covariance."""
    count = len(joints) - 1
    unsided = np.array([name.removeprefix("left_").removeprefix("right_") for name in names[1:]])
    groups = np.array(list(dict.fromkeys(unsided)))
    tied = (groups[:, None] == unsided).astype(float)
    average = tied / tied.sum(axis=1, keepdims=True)
    covariance = average @ sound_covariance(entry(table, "bone_cov", count, count), "bone_cov") @ average.T
    free = np.diag(covariance) > _RIGID**2
    factor = np.linalg.cholesky(covariance[free][:, free] + 1e-6 * np.eye(free.sum()))
    means = np.linalg.solve(factor, average[free] @ (entry(table, "bone_mean", count) - 1))
    shapes = []
    for name, stretches, mean in zip(groups[free], factor.T @ tied[free], means, strict=True):
        moves = np.zeros_like(joints)
        for joint, parent in enumerate(skin.parents[1:], 1):
            moves[joint] = moves[parent] + stretches[joint - 1] * (joints[joint] - joints[parent])
        shapes.append(Shape(f"bone_{name}", skin.weights @ moves, moves, float(mean)))
    return shapes


def beak_and_tail(lists: dict[str, Any], skin: Skin, joints: np.ndarray) -> list[Shape]:
    """The two scales of κ, and the tail's spread, from the content of `bird_template.json`."""
    vertices, count = skin.vertices, len(skin.vertices)
    beak, tail, spread = np.zeros((3, count, 3))
    axis = vertices[_BEAK_TIP].mean(axis=0) - vertices[_BEAK_BASE]
    origin = np.where([False, True, False], vertices[_BEAK_CORNERS].mean(axis=0), vertices[_BEAK_BASE])
    rows = entry(lists, "beak", None, below=count)
    beak[rows] = np.outer((vertices[rows] - origin) @ axis, axis) / (axis @ axis)
    for feather in lists["tail_index"]:
        rows = checked(feather, "tail_index", None, below=count)
        tail[rows, 1] = vertices[rows, 1] - vertices[rows, 1].max()
    rows = entry(lists, "tail", None, below=count)
    closed = checked(np.array(lists["tail_closed"], float), "tail_closed", len(rows), 3)
    spread[rows] = checked(np.array(lists["V"], float), "V", count, 3)[rows] - closed
    still = np.zeros_like(joints)
    return [
        Shape("beak_length", BEAK * beak, still, spread=0.5),
        Shape("tail_length", TAIL * tail, still, spread=0.5),
        Shape("tail_spread", SPREAD * spread, still, mean=-0.5 / SPREAD),
    ]
