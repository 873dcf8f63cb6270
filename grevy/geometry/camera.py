"""The pinhole camera, in OpenCV's convention (docs/conventions.md)."""

from dataclasses import dataclass

import numpy as np

from grevy.geometry.rotation import Array


def project(points: Array, K: Array) -> Array:
    """(..., N, 3) points in the camera frame and (..., 3, 3) intrinsics to (..., N, 2) pixels."""
    homogeneous = K @ points.swapaxes(-1, -2)  # points along the last axis keep NumPy's inner loops long
    return (homogeneous[..., :2, :] / homogeneous[..., 2:, :]).swapaxes(-1, -2)


@dataclass(frozen=True, eq=False)
class Camera:
    """A camera in a world whose ground is z = 0, with z up. A world point X lies at R X + t in the camera frame."""

    K: np.ndarray
    R: np.ndarray
    t: np.ndarray
    width: int
    height: int

    @classmethod
    def looking_at(
        cls, target: np.ndarray, azimuth: float, elevation: float, distance: float, focal: float, size: int
    ) -> "Camera":
        """An upright, square camera. Seen from `target`, it stands `azimuth` radians anticlockwise of +x and
        `elevation` radians above the horizontal."""
        forward = -direction(azimuth, elevation)
        right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        R = np.stack([right, np.cross(forward, right), forward])
        centre = (size - 1) / 2
        K = np.array([[focal, 0, centre], [0, focal, centre], [0, 0, 1]])
        return cls(K, R, -R @ (target - distance * forward), size, size)

    @property
    def position(self) -> np.ndarray:
        """(3,) in the world frame."""
        return -self.R.T @ self.t

    @property
    def ground_from_pixel(self) -> np.ndarray:
        """(3, 3) homography from (column, row, 1) to (x, y, 1) / depth of the ground point seen there. The last
        component is zero on the horizon and negative above it."""
        return np.linalg.inv(self.K @ np.column_stack([self.R[:, :2], self.t]).astype(np.float64))

    def from_world(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) world points in the camera frame."""
        return points @ self.R.T + self.t

    def to_world(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) camera-frame points in the world frame."""
        return (points - self.t) @ self.R


def direction(azimuth: float, elevation: float) -> np.ndarray:
    """(3,) unit vector, `azimuth` radians anticlockwise of +x and `elevation` radians above the xy plane."""
    return np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
