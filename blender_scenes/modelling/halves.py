"""From an animal's left half to the whole."""

from typing import NamedTuple

import numpy as np

FLIP = np.array([1, -1, 1])


def rounded(values: np.ndarray, bits: int) -> np.ndarray:
    """Multiples of a power of two are exact in float32, and compress well."""
    return np.round(values * 2**bits) / 2**bits + 0.0


class Whole(NamedTuple):
    """The half's vertices come first, and then the images of those that are not on y = 0. Likewise the faces."""

    vertices: np.ndarray
    faces: np.ndarray
    mirror: np.ndarray
    left: np.ndarray
    """The half's vertices that have an image."""

    @classmethod
    def of(cls, half: np.ndarray, faces: np.ndarray) -> "Whole":
        """Mirror a half mesh."""
        left = np.flatnonzero(half[:, 1] > 0)
        mirror = np.r_[np.arange(len(half)), left]
        mirror[left] = len(half) + np.arange(len(left))
        return cls(np.vstack([half, half[left] * FLIP]), np.vstack([faces, mirror[faces[:, ::-1]]]), mirror, left)

    def field(self, values: np.ndarray) -> np.ndarray:
        """(V,) from the half's values."""
        return rounded(np.r_[values, values[self.left]], 10)

    def weights(self, weights: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """(V, J) from the half's skin weights, and each joint's partner on the other side."""
        weights = rounded(weights, 10)
        weights[np.arange(len(weights)), weights.argmax(axis=1)] += 1 - weights.sum(axis=1)
        return np.vstack([weights, weights[self.left][:, twins]])

    def directions(self, directions: np.ndarray, bits: int) -> np.ndarray:
        """(B, V, 3) from the half's shape directions."""
        directions = rounded(directions, bits)
        directions[:, self.vertices[: directions.shape[1], 1] == 0, 1] = 0
        return np.hstack([directions, directions[:, self.left] * FLIP])

    def atlas(self, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`uv` and `uv_faces`, from the (2, F, 3, 2) UVs of the half's face corners and of their images."""
        left, right = rounded(sides, 18)
        corners = np.column_stack([self.faces.ravel(), np.vstack([left, right[:, ::-1]]).reshape(-1, 2)])
        uv, uv_faces = np.unique(corners, axis=0, return_inverse=True)
        return uv[:, 1:], uv_faces.reshape(-1, 3)

    def parts(self, parts: list[str], names: tuple[str, ...]) -> np.ndarray:
        """(F,) places among `names`, from the name of each of the half's faces' part."""
        return np.array([names.index(name) for name in parts + [part.replace("left", "right") for part in parts]])
