"""Linear blend skinning, for NumPy arrays and torch tensors alike. Leading batch axes pass through."""

from collections.abc import Sequence

from array_api_compat import array_namespace, device

from grevy.geometry.rotation import Array, rotation_matrix


def joint_transforms(joints: Array, parents: Sequence[int], pose: Array) -> Array:
    """(..., J, 3, 4) rigid maps that take what follows each joint from rest to pose.

    `joints` is (..., J, 3) at rest and `pose` (..., J, 3) Rodrigues vectors, each about its own joint, in the rest
    frame's axes and relative to its parent. Parents come before their children; the root's is -1.
    """
    return chain_transforms(joints, parents, rotation_matrix(pose))


def chain_transforms(joints: Array, parents: Sequence[int], turns: Array) -> Array:
    """`joint_transforms`, with the pose as (..., J, 3, 3) rotation matrices."""
    xp = array_namespace(joints, turns)
    pivots = joints[..., None]
    local = xp.concat([turns, pivots - turns @ pivots], axis=-1)
    last_row = xp.asarray([[0, 0, 0, 1]], dtype=local.dtype, device=device(local))
    local = xp.concat([local, xp.broadcast_to(last_row, (*local.shape[:-2], 1, 4))], axis=-2)
    chain: list[Array] = []
    for j, parent in enumerate(parents):
        chain.append(local[..., j, :, :] if parent < 0 else chain[parent] @ local[..., j, :, :])
    return xp.stack(chain, axis=-3)[..., :3, :]


def pose_drive(turns: Array) -> Array:
    """(..., 9 (J - 1)) R - I, row by row, of all the (..., J, 3, 3) `turns` but the root's."""
    xp = array_namespace(turns)
    away = turns[..., 1:, :, :] - xp.eye(3, dtype=turns.dtype, device=device(turns))
    return xp.reshape(away, (*turns.shape[:-3], 9 * (turns.shape[-3] - 1)))


def bulged(vertices: Array, pose_dirs: Array, turns: Array) -> Array:
    """(..., V, 3) rest `vertices` plus the (9 (J - 1), V, 3) pose blend shapes for the (..., J, 3, 3) `turns`."""
    xp = array_namespace(vertices, pose_dirs, turns)
    moves = pose_drive(turns) @ xp.reshape(pose_dirs, (pose_dirs.shape[0], 3 * pose_dirs.shape[1]))
    return vertices + xp.reshape(moves, (*turns.shape[:-3], *pose_dirs.shape[1:]))


def skin(vertices: Array, weights: Array, transforms: Array) -> Array:
    """Move (..., V, 3) rest `vertices` by the (V, J)-weighted mean of (..., J, 3, 4) `transforms`."""
    xp = array_namespace(vertices, weights, transforms)
    flat = xp.reshape(transforms, (*transforms.shape[:-2], 12))
    # Vertices run along the last axis here, which keeps NumPy's inner loops long.
    blend = xp.reshape(xp.matrix_transpose(flat) @ xp.matrix_transpose(weights), (*flat.shape[:-2], 3, 4, -1))
    x, y, z = (vertices[..., None, :, k] for k in range(3))
    moved = blend[..., 0, :] * x + blend[..., 1, :] * y + blend[..., 2, :] * z + blend[..., 3, :]
    return xp.stack([moved[..., k, :] for k in range(3)], axis=-1)
