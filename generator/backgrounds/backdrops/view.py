"""The camera as the painter sees it."""

from dataclasses import dataclass

import numpy as np

from grevy.geometry.camera import Camera, project

CLEARING = 2.0
"""Only short grass and small stones lie less than this many metres behind the animal, or in front of it."""


@dataclass(frozen=True, eq=False)
class View:
    """A camera and sun in the world turned about its origin so that x runs to the right and y away."""

    camera: Camera
    sun: np.ndarray
    ground: np.ndarray
    """The camera's `ground_from_pixel`."""
    position: np.ndarray
    mirrored: bool
    """Sprites are lit from the left, so a view with the sun on its right is painted in a mirror."""

    @classmethod
    def of(cls, camera: Camera, sun: np.ndarray, width: int, height: int) -> "View":
        """What `camera` sees, on a canvas of another size."""
        heading = np.arctan2(camera.R[0, 1], camera.R[0, 0])
        turn = np.array([[np.cos(heading), np.sin(heading), 0], [-np.sin(heading), np.cos(heading), 0], [0, 0, 1]])
        K = resizing(width / camera.width, height / camera.height) @ camera.K
        R, t = camera.R @ turn.T, camera.t
        mirrored = bool(turn[0] @ sun > 0)
        if mirrored:
            flip = np.diag([-1.0, 1, 1])
            K, R, t, turn = (flip + np.diag([width - 1], 2)) @ K @ flip, flip @ R @ flip, flip @ t, flip @ turn
        turned = Camera(K, R, t, width, height)
        return cls(turned, turn @ sun, turned.ground_from_pixel, turned.position, mirrored)

    @property
    def focal(self) -> float:
        return float(self.camera.K[0, 0])

    @property
    def half_width(self) -> float:
        """Of the view, one metre from the camera."""
        return self.camera.width / 2 / self.focal

    @property
    def focus(self) -> float:
        """The animal's depth."""
        return max(float(self.camera.t[2]), 1.0)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (..., 2) pixels and (...) depths of (..., 3) points. Those behind the camera land far off the canvas."""
        seen = self.camera.from_world(points)
        seen[..., 2] = np.maximum(seen[..., 2], 0.05)
        return project(seen, self.camera.K), seen[..., 2]

    def row(self, inverse_depth: np.ndarray | float, column: np.ndarray | float) -> np.ndarray:
        """Where in a column the ground lies at that depth. Zero gives the horizon."""
        across, down, offset = self.ground[2]
        return (inverse_depth - offset - across * column) / max(down, 1e-12)


def resizing(across: float, down: float) -> np.ndarray:
    """(3, 3) from an image's pixels to those of the image resized by these factors."""
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
