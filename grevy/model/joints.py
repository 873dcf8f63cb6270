"""Joints that follow a model's shape directions."""

from dataclasses import replace

import numpy as np

from grevy.model.animal import AnimalModel

_RIDGE = 1e-6


def following_joints(model: AnimalModel, joint_dirs: np.ndarray) -> AnimalModel:
    """With the least change to its regressor that makes each shape direction move the joints by (B, J, 3) `joint_dirs`.

    Joints follow the vertices and not the betas, since a network or a capture may deform the mesh without any betas.
    """
    count = len(model.shape_names)
    if not count:
        return model
    sizes = np.sqrt((model.shape_dirs.astype(np.float64) ** 2).sum(axis=(1, 2))).clip(1e-12)[:, None, None]
    moves = (model.shape_dirs / sizes).transpose(0, 2, 1).reshape(3 * count, -1)
    due = (joint_dirs / sizes).transpose(0, 2, 1).reshape(3 * count, -1) - moves @ model.joint_regressor.T
    change = moves.T @ np.linalg.solve(moves @ moves.T + _RIDGE * np.eye(3 * count), due)
    return replace(model, joint_regressor=(model.joint_regressor + change.T).astype(np.float32))
