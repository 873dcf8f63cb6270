"""Rodrigues vectors (axis × angle in radians) and rotation matrices."""

from typing import Any

from array_api_compat import array_namespace, device

Array = Any
"""A NumPy array or a torch tensor."""


def rotation_matrix(rodrigues: Array) -> Array:
    """(..., 3) Rodrigues vectors to (..., 3, 3) matrices that act on columns."""
    xp = array_namespace(rodrigues)
    # The tiny term keeps the value and the gradient finite at zero.
    angle = xp.sqrt(xp.sum(rodrigues * rodrigues, axis=-1) + 1e-20)[..., None, None]
    x, y, z = rodrigues[..., 0], rodrigues[..., 1], rodrigues[..., 2]
    o = xp.zeros_like(x)
    cross = xp.reshape(xp.stack([o, -z, y, z, o, -x, -y, x, o], axis=-1), (*x.shape, 3, 3))
    identity = xp.eye(3, dtype=rodrigues.dtype, device=device(rodrigues))
    return identity + xp.sin(angle) / angle * cross + 2 * (xp.sin(angle / 2) / angle) ** 2 * (cross @ cross)


def rodrigues_vector(matrix: Array) -> Array:
    """(..., 3, 3) rotation matrices to (..., 3) Rodrigues vectors, with finite gradients. Within a thousandth of a
    half turn the length stays right, but the axis does not."""
    xp = array_namespace(matrix)
    skew = matrix - xp.matrix_transpose(matrix)
    axis = xp.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], axis=-1) / 2 + 1e-12
    sine = xp.sqrt(xp.sum(axis * axis, axis=-1))
    cosine = (matrix[..., 0, 0] + matrix[..., 1, 1] + matrix[..., 2, 2] - 1) / 2
    return axis * (xp.atan2(sine, cosine) / sine)[..., None]
