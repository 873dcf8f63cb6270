"""Flight feathers, each a thin plate, and the left half of the tail."""

from typing import Any

import numpy as np

from blender_scenes.bird.pieces import Piece, bell, from_trunk, joined, plate, shared
from grevy.geometry.mesh import normalised

ALONG = np.array([0, 0.3, 0.58, 0.8, 0.94, 1])[:, None]
ACROSS = np.array([0.75, 1, 1, 0.97, 0.74, 0.32])[:, None] * [-1, 0, 1]
"""(R, 3) a vane's outline, in half-widths."""
THICKNESS = 0.12
_WEBBING = 0.45
"""A vane's edge is skinned as if it lay this far towards the next feather. So a fan of any size opens without gaps."""
RECTRICES = 5
TAIL_ROOT, _TAIL_TIP = -56.0, -143.0
"""Along the trunk."""


def feather(
    name: str, number: int, upper: np.ndarray, part: str, fan: tuple[tuple[float, str], ...], fields: dict[str, Any]
) -> Piece:
    """The plate under the (R, 3, 3) grid `upper`. The joints of its `fan` have knots at the feathers' numbers."""
    heading = normalised(np.gradient(upper[:, 1], axis=0))[:, None]
    normals = normalised(np.cross(np.gradient(upper, axis=1), heading).reshape(-1, 3)).reshape(upper.shape)
    fields = fields | {"feather_along": ALONG, "feather_across": np.sign(ACROSS), "heading": heading}
    flat = np.stack(np.broadcast_arrays(0.5 + ACROSS / 2, ALONG), axis=-1)
    weights = shared(number + _WEBBING * ACROSS, *fan)
    return plate(upper, upper - THICKNESS * normals, flat, name, part, fields, weights)


def tail() -> Piece:
    """Closed, it is a low roof with the middle feathers on top."""
    feathers = []
    for number in range(RECTRICES):
        forwards = TAIL_ROOT + ALONG * (_TAIL_TIP - TAIL_ROOT) + 0 * ACROSS
        left = 0.05 + (3.6 + 0.7 * ALONG) * (1 + ACROSS) + number * (0.45 + 0.4 * ALONG)
        if not number:
            left[:-1, 0] = 0.02  # the middle pair meet
        up = 5.4 - 0.4 * number - 0.035 * left**2
        fields = {"rectrix": 1, "feather_rank": number / (RECTRICES - 1)}
        upper = from_trunk(np.stack([forwards, left, up], axis=-1))
        fan = ((0, "tail"), (RECTRICES - 1, "left_tail"))
        feathers.append(feather(f"rectrix{number}", number, upper, "tail", fan, fields))
    whole = joined(feathers)
    whole.joints["left_tail"] = from_trunk(np.array([TAIL_ROOT, 4, 3.8]))
    whole.near["left_tail"] = bell(whole.fields["feather_along"], 0.1) + 0.03 * (whole.fields["feather_along"] == 0.3)
    return whole
