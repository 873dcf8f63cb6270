"""Left and right, for models that are only roughly symmetric."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from grevy.model.animal import AnimalModel

TOLERANCE = 0.003
"""Body lengths by which a mirrored label may be out: about a pixel of a training crop."""
_ACROSS = np.array([1, -1, 1], np.float32)


def mirrors_truly(model: "AnimalModel") -> bool:
    """Try it: whether mirroring a shape and a pose mirrors the vertices, joints, landmarks and keypoints."""
    mirror, partners, keypoints = model.mirror, model.joint_mirror, model.convention
    if (mirror[mirror] != np.arange(len(mirror))).any():
        return False
    rng, marks = np.random.default_rng(0), model.landmark_weights
    rows = np.array([model.landmark_names.index(name) for name in keypoints.landmarks])
    others = pair_off(marks @ model.template)
    for _ in range(3):
        betas, pose = rng.standard_normal(len(model.shape_dirs)), 0.2 * rng.standard_normal(model.joints.shape)
        rest = model.shaped(betas)
        one = model.posed(rest, pose)
        image = model.shaped(0 * betas, (rest.vertices - model.template)[mirror] * _ACROSS)
        image = model.posed(image, pose[partners] * -_ACROSS)
        points, mirrored = marks @ one.vertices, marks @ image.vertices
        pairs = (
            (one.vertices[mirror], image.vertices),
            (one.joints[partners], image.joints),
            (points[others], mirrored),
            (points[rows[list(keypoints.flip)]], mirrored[rows]),
        )
        if any(np.abs(a * _ACROSS - b).max() > TOLERANCE * model.length for a, b in pairs):
            return False
    return True


def pair_off(places: np.ndarray) -> np.ndarray:
    """(N,) each of the (N, 3) `places`' partner across y = 0, which may be itself. A partner's partner is the point."""
    return pair_by(np.linalg.norm(places[:, None] * [1, -1, 1] - places, axis=-1))


def pair_by(costs: np.ndarray) -> np.ndarray:
    """(N,) partners, given the (N, N) `costs` of each pairing. The cheapest pairs are made first."""
    count = len(costs)
    partners = np.full(count, -1)
    rows, columns = np.triu_indices(count)
    order = (costs + costs.T)[rows, columns].argsort(kind="stable")
    for one, other in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if partners[one] < 0 and partners[other] < 0:
            partners[one], partners[other] = other, one
    return partners
