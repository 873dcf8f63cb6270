"""The camera of a fit, as seven numbers that hardly trade off against each other.

They are its azimuth, elevation and roll, as `Camera.looking_at` has them; the place of the model's middle; and the
logarithms of the scale there, in places a metre, and of its depth. So the depth changes the perspective alone.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from grevy.geometry.rotation import rotation_matrix

AZIMUTH, ELEVATION, ROLL, ACROSS, DOWN, SCALE, DEPTH = range(7)
_FROM_FRONT = ((0.0, 1, 0), (0, 0, -1), (-1, 0, 0))


class Seen(NamedTuple):
    """P points before N cameras."""

    offsets: Tensor
    """(N, 3, P) from the model's middle, along the camera's axes."""
    shrink: Tensor
    """(N, 1, P) the middle's depth over theirs."""
    places: Tensor
    """(N, 2, P)."""


class Cameras:
    """From (N, 7) `values`, and the (3,) `middle` of the model."""

    def __init__(self, values: Tensor, middle: Tensor) -> None:
        self.values, self.middle = values, middle
        angles = values[:, :3, None] * values.new_tensor([[0, 0, -1], [1, 0, 0], [0, 0, 1]])
        heading, tilt, roll = rotation_matrix(angles).unbind(1)
        self.turn = roll @ tilt @ values.new_tensor(_FROM_FRONT) @ heading
        """(N, 3, 3) from the upright animal's frame to the camera's."""
        self._axes = torch.stack([-self.turn[..., 2], roll[..., 0], roll[..., 2]], dim=1)
        self.scale, self.depth = values[:, SCALE:, None, None].exp().unbind(1)

    def see(self, points: Tensor) -> Seen:
        """(N, 3, P) `points` of the upright animal."""
        offsets = self.turn @ (points - self.middle[:, None])
        shrink = 1 / (1 + offsets[:, 2:] / self.depth).clamp(min=0.05)
        return Seen(offsets, shrink, (self.scale * offsets[:, :2] + self.values[:, ACROSS:SCALE, None]) * shrink)

    def slopes(self, seen: Seen, directions: Tensor) -> tuple[Tensor, Tensor]:
        """How far the places move along their (N, 2, D, P) `directions`: (N, 3, D, P) by the upright points, and
        (N, 7, D, P) by the camera's values."""
        offsets, by_shift = seen.offsets[:, :, None], directions * seen.shrink[:, None]
        away = -(by_shift * seen.places[:, :, None]).sum(dim=1, keepdim=True) / self.depth[..., None]
        by_offset = torch.cat([by_shift * self.scale[..., None], away], dim=1)
        by_angle = (self._axes @ torch.linalg.cross(offsets, by_offset, dim=1).flatten(2)).view_as(by_offset)
        x, y, z = (offsets * by_offset).split(1, dim=1)
        by_point = (self.turn.mT @ by_offset.flatten(2)).view_as(by_offset)
        return by_point, torch.cat([by_angle, by_shift, x + y, -z], dim=1)

    def shift(self) -> Tensor:
        """(N, 3): an upright point X is at `turn @ X + shift` in the camera frame."""
        middle = torch.cat([self.values[:, ACROSS:SCALE] / self.scale[:, 0], self.depth[:, 0]], dim=1)
        return middle - self.turn @ self.middle
