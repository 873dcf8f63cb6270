"""The offsets that a species may have beyond the model's own shapes: the main modes of a Gaussian process.

They are smooth, mirror-symmetric warps of space, so feathers follow the body that they lie on. None has any part of a
change of pose or of one of the model's shapes, or a species that perches low would get bent legs at rest. One unit of
each is one standard deviation.
"""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from capture.offsets import ACROSS, spread_nodes
from grevy.model.animal import AnimalModel, Posed

NODES, MODES = 260, 200
WARPS = ((0.008, 0.25), (0.004, 0.1), (0.0022, 0.04))
"""The spread along each axis and the reach of each part of the warp, in body lengths."""
SWELLS = ((0.13, 0.08, 0.03), (0.05, 0.12, 0.08))
"""Likewise of swelling, as a share of the distance from the mean of the skin within the third length. A warp alone
could hardly thicken a bill, and would not make a head narrower as it makes it lower."""
SIDEWAYS = 0.4
"""Most photos are from the side. So distances across the body count only this much, or a keypoint that is labelled a
little inside the outline would press a groove into the midline."""


def species_modes(model: AnimalModel, change: np.ndarray) -> np.ndarray:
    """(M, V, 3) metres, for the shape that is the template plus the (V, 3) `change`."""
    rest = model.shaped(np.zeros(len(model.shape_dirs)), change)
    points = rest.vertices.astype(np.float64) / model.length
    points = (points + points[model.mirror] * ACROSS) / 2
    nodes = spread_nodes(points, np.ones(len(points)), NODES)[0]
    squashed = points * [1, SIDEWAYS, 1]
    squares = cdist(squashed, squashed[nodes], "sqeuclidean")
    fields = [
        _fields(model, squares, nodes, WARPS, sign)[..., None] * axis
        for sign, axis in zip(ACROSS, np.eye(3, dtype=np.float32), strict=True)
    ]
    for spread, reach, girth in SWELLS:
        swelling = _fields(model, squares, nodes, ((spread, reach),), 1)
        fields.append(swelling[..., None] * _outwards(model, points, nodes, girth))
    every = np.concatenate(fields)
    free = linalg.null_space(np.tensordot(_other_ways(model, rest), every, ((1, 2), (1, 2))), 1e-4)
    at_nodes = free.T @ every[:, nodes].reshape(len(every), -1).astype(np.float64)
    main = free @ linalg.eigh(at_nodes @ at_nodes.T)[1][:, ::-1][:, :MODES]
    return np.tensordot(main.T.astype(np.float32), every, 1) * np.float32(model.length)


def _other_ways(model: AnimalModel, rest: Posed) -> np.ndarray:
    """(n, V, 3) unit directions in which the animal changes without offsets: by its place, its size, each joint's turn
    and the model's shapes."""
    arms = (rest.vertices - rest.joints[:, None]) * model.carried.T[..., None]
    axes = np.broadcast_to(np.eye(3, dtype=np.float32)[:, None], (3, *rest.vertices.shape))
    turns = np.cross(axes, arms[:, None]).reshape(-1, *rest.vertices.shape)
    ways = np.concatenate([axes, arms[:1], turns, model.shape_dirs])
    return ways / np.linalg.norm(ways, axis=(1, 2), keepdims=True).clip(1e-12)


def _fields(
    model: AnimalModel, squares: np.ndarray, nodes: list[int], parts: tuple[tuple[float, float], ...], sign: float
) -> np.ndarray:
    """(n, V) independent parts of a process that is even or, by its `sign`, odd across the midline. `squares` are the
    vertices' squared distances from the `nodes`."""
    kernel = np.sum([spread**2 * np.exp(-squares / (2 * reach**2)) for spread, reach in parts], axis=0)
    folded = (kernel + sign * kernel[model.mirror]) / 2
    values, vectors = linalg.eigh(folded[nodes])
    kept = values > 1e-5 * values[-1]
    return (folded @ (vectors[:, kept] / np.sqrt(values[kept]))).T.astype(np.float32)


def _outwards(model: AnimalModel, points: np.ndarray, nodes: list[int], girth: float) -> np.ndarray:
    """(V, 3) from the middle of the nearby skin to each of the `points`."""
    near = np.exp(-cdist(points, points[nodes], "sqeuclidean") / (2 * girth**2))
    sums = near @ points[nodes] + near[model.mirror] @ (points[nodes] * ACROSS)
    return (points - sums / (near + near[model.mirror]).sum(axis=1, keepdims=True).clip(1e-30)).astype(np.float32)
