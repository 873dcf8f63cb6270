"""Smooth random fields in space. Being defined in 3D, they know nothing of the atlas and so cannot show its seams."""

import math

import numpy as np
from numba import njit

from grevy.kernels import kernel

_PERIOD = 32


class Noise:
    """Three independent channels of value noise, with a mean of 0 and a standard deviation of about 1."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._lattice = rng.uniform(-2.7, 2.7, (_PERIOD, _PERIOD, _PERIOD, 3)).astype(np.float32)
        self._shift = rng.uniform(0, _PERIOD, 3).astype(np.float32)

    def __call__(self, points: np.ndarray, size: float | tuple[float, float, float]) -> np.ndarray:
        """(3, N) values at (N, 3) `points`. `size` is the width of a feature, or its width along each axis."""
        scale = 1 / np.broadcast_to(np.asarray(size, np.float32), 3)
        return _value_noise(self._lattice, np.ascontiguousarray(points, np.float32), scale, self._shift)


@kernel(fastmath=True)
def _value_noise(lattice: np.ndarray, points: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    out = np.empty((3, len(points)), np.float32)
    for n in range(len(points)):
        i, i1, u = _cell(points[n, 0] * scale[0] + shift[0])
        j, j1, v = _cell(points[n, 1] * scale[1] + shift[1])
        k, k1, w = _cell(points[n, 2] * scale[2] + shift[2])
        for c in range(3):
            a = lattice[i, j, k, c] + w * (lattice[i, j, k1, c] - lattice[i, j, k, c])
            b = lattice[i, j1, k, c] + w * (lattice[i, j1, k1, c] - lattice[i, j1, k, c])
            d = lattice[i1, j, k, c] + w * (lattice[i1, j, k1, c] - lattice[i1, j, k, c])
            e = lattice[i1, j1, k, c] + w * (lattice[i1, j1, k1, c] - lattice[i1, j1, k, c])
            near, far = a + v * (b - a), d + v * (e - d)
            out[c, n] = near + u * (far - near)
    return out


@njit(inline="always")
def _cell(x: float) -> tuple[np.uint64, np.uint64, np.floating]:
    i = math.floor(x)
    t = np.float32(x - i)
    return np.uint64(i % _PERIOD), np.uint64((i + 1) % _PERIOD), t * t * (np.float32(3) - t - t)
