"""Where the outlines of real zebras differ from the sculpture, as a gentle warp of the finished mesh."""

import numpy as np

from grevy.curves import smoothstep

_RADIUS = 0.13
# A place on the left half, and how far it moves, in centimetres. `python -m benchmarks.anatomy` shows what is left.
_MOVES = (
    ((-0.73, 0.13, 0.47), (-0.1, -1.3, 0.3)),  # the points of the hocks turn in
    ((-0.70, 0.11, 0.29), (-0.4, -0.9, -0.4)),
    ((-0.68, 0.13, 0.56), (-0.7, -0.8, 0.2)),
    ((-0.61, 0.16, 0.46), (1.0, 0.4, -1.0)),  # the hock is deeper from front to back
    ((-0.48, 0.06, 0.74), (-1.5, 0.3, 0.6)),  # the front of the gaskin is slimmer
    ((0.42, 0.19, 0.61), (0.3, -1.2, 0.2)),  # the forearms lie closer to the chest
    ((0.41, 0.10, 0.04), (1.0, 0.4, 0.5)),  # the front pasterns slope more
    ((0.78, 0.07, 1.14), (1.0, -0.8, 0.6)),  # the throat is higher and narrower
    ((0.78, 0.00, 1.04), (0.2, 0.0, 1.1)),
    ((-0.07, 0.00, 1.25), (-0.3, 0.0, 0.6)),  # the back dips less
    ((-0.22, 0.14, 0.73), (-0.9, 0.2, -0.5)),  # the belly reaches further back
    ((1.21, 0.06, 0.98), (-0.2, -1.0, 0.1)),  # the muzzle is narrower
)


def corrected(points: np.ndarray) -> np.ndarray:
    """(N, 3) `points` of the sculpture, moved. Both sides move alike, and the soles stay on the ground."""
    places, moves = np.array(_MOVES).transpose(1, 0, 2)

    def left(at: np.ndarray) -> np.ndarray:
        nearness = np.exp(-np.square(at[:, None] - places).sum(axis=-1) / _RADIUS**2)
        return (nearness[..., None] * moves / 100).sum(axis=1)

    change = left(points) + left(points * [1, -1, 1]) * [1, -1, 1]
    change[:, 2] *= smoothstep(0, 0.1, points[:, 2])
    return points + change
