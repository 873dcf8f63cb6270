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

    def cells(self, points: np.ndarray, size: float) -> np.ndarray:
        """(2, N) distances, in units of `size`, to the nearest and the next of random seeds about that far apart."""
        return _cell_noise(self._lattice, np.ascontiguousarray(points / size + self._shift, np.float32))


@kernel(fastmath=True)
def _cell_noise(lattice: np.ndarray, points: np.ndarray) -> np.ndarray:
    out = np.empty((2, len(points)), np.float32)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        first = second = 9.0
        for i in range(round(x) - 1, round(x) + 2):
            for j in range(round(y) - 1, round(y) + 2):
                for k in range(round(z) - 1, round(z) + 2):
                    a, b, c = i % _PERIOD, j % _PERIOD, k % _PERIOD
                    square = (i + 0.13 * lattice[a, b, c, 0] - x) ** 2 + (j + 0.13 * lattice[a, b, c, 1] - y) ** 2
                    square += (k + 0.13 * lattice[a, b, c, 2] - z) ** 2
                    first, second = min(first, square), min(second, max(first, square))
        out[0, n], out[1, n] = math.sqrt(first), math.sqrt(second)
    return out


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
