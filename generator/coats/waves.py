"""Stripes of a given direction and spacing on a mesh, which fork wherever the two cannot both be kept.

The energy is that of Knöppel et al., "Stripe Patterns on Surfaces" (2015). Each vertex has a phase and a wave vector,
and the pair means the same with both signs turned, so that three families of stripes can meet in a chevron.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from grevy.geometry.mesh import directed_edges, face_areas, normalised, vertex_normals
from grevy.kernels import kernel

STIFFNESS = 9.0
"""How much harder a stripe is to turn than to widen. It makes forks long and slender."""
ROUNDS = 20


class Waves(NamedTuple):
    """Near vertex i the pattern is cos(phase[i] + vectors[i] · (p - vertices[i]))."""

    vertices: np.ndarray
    phase: np.ndarray
    vectors: np.ndarray

    def at(self, points: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N,) values that run evenly from 0 along the crests to 1 along the troughs.

        The (N, 3) `points` lie on or near the faces with (N, 3) vertex numbers `corners`, at barycentric `weights`.
        """
        phases, signs = _corner_phases(*self, np.ascontiguousarray(points, np.float32), corners, weights)
        w = weights.T
        real, imaginary = w * np.cos(phases), w * np.sin(phases)
        power = (w * w).sum(0) + 2 * (real * real[[1, 2, 0]] + signs * imaginary * imaginary[[1, 2, 0]]).sum(0)
        # The wave dies away at a fork. Restoring all of its strength there would pinch the stripes to a point.
        strength = np.sqrt(power + 0.25 * (1 - power) ** 2)
        return np.arccos(np.clip(real.sum(0) / strength, -1, 1)) / np.float32(np.pi)


def solve_waves(
    vertices: np.ndarray, faces: np.ndarray, vectors: np.ndarray, start: np.ndarray, order: np.ndarray, pin: np.ndarray
) -> Waves:
    """The waves that best follow the (V, 3) wave `vectors`, tangent to the mesh and in radians per unit of length.

    The phases relax from (V,) `start`. `order` (V,) is the number of wavelengths over which they fall into step in a
    round: where it is small, more forks survive. `pin` (V,), from 0 to 1, asks for a crest through the vertex.
    """
    i, j = directed_edges(faces).T
    sign = np.where(np.einsum("ij,ij->i", vectors[i], vectors[j]) < 0, -1.0, 1.0)
    step = vertices[j] - vertices[i]
    advance = np.einsum("ij,ij->i", vectors[i] + sign[:, None] * vectors[j], step) / 2
    areas = np.maximum(np.linalg.norm(face_areas(vertices, faces), axis=1), 1e-12)
    weight = _edge_weights(step.reshape(-1, 3, 3), normalised(vectors)[faces], areas)

    n = len(vertices)
    c, s = weight * np.cos(advance), weight * np.sin(advance)
    rows, columns = np.r_[2 * i, 2 * i, 2 * i + 1, 2 * i + 1], np.r_[2 * j, 2 * j + 1, 2 * j, 2 * j + 1]
    coupling = sparse.coo_matrix((np.r_[c, sign * s, -s, sign * c], (rows, columns)), (2 * n, 2 * n))
    degree = np.bincount(i, weight, n) + np.bincount(j, weight, n)
    reach = order * 2 * np.pi / np.linalg.norm(vectors, axis=1)
    mass = np.bincount(i, np.repeat(areas / 3, 3), n) / reach**2
    system = sparse.diags(np.repeat(degree * (1 + pin) + mass, 2)) - coupling - coupling.T
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    wave = np.exp(1j * start.astype(np.float64))
    for _ in range(ROUNDS):
        wave = factors.solve((mass * wave + 0.2 * degree * pin).view(np.float64)).view(np.complex128)
        wave /= np.maximum(np.abs(wave), 1e-300)
    phase = np.angle(wave)

    miss = np.sin(sign * phase[j] - phase[i] - advance)
    vectors = vectors + _gradient(i, step, miss, vertex_normals(vertices, faces))
    return Waves(vertices.astype(np.float32), phase.astype(np.float32), vectors.astype(np.float32))


def _edge_weights(edges: np.ndarray, across: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """(3F,) cotangent weights of (F, 3, 3) `edges`, stiffer at right angles to the corners' unit vectors `across`."""
    shadow = edges @ across.transpose(0, 2, 1) * math.sqrt(STIFFNESS / 3)
    both = np.concatenate([edges, shadow], axis=2).astype(np.float64)
    weight = -(both[:, [1, 2, 0]] * both[:, [2, 0, 1]]).sum(2) / (4 * areas[:, None])
    return np.clip(weight, 0.02, 30).ravel()


def _gradient(origin: np.ndarray, step: np.ndarray, change: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(V, 3) least-squares tangent gradients, from the `change` along each (E, 3) `step` out of vertex `origin`."""
    gather = sparse.csr_matrix((1 / np.maximum((step**2).sum(1), 1e-12), (origin, np.arange(len(origin)))))
    moments = (gather @ (step[:, :, None] * step[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    moments = moments + 10 * normals[:, :, None] * normals[:, None] + 0.1 * np.eye(3)
    return np.linalg.solve(moments, (gather @ (step * change[:, None]))[..., None])[..., 0]


@kernel(fastmath=True)
def _corner_phases(
    vertices: np.ndarray,
    phase: np.ndarray,
    vectors: np.ndarray,
    points: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(3, N) phases that each corner foresees at the point, and (3, N) whether it and the next corner agree in sign."""
    phases, signs = np.empty((3, len(points)), np.float32), np.empty((3, len(points)), np.float32)
    for n in range(len(points)):
        for c in range(3):
            a, b = corners[n, c], corners[n, (c + 1) % 3]
            dot = vectors[a, 0] * vectors[b, 0] + vectors[a, 1] * vectors[b, 1] + vectors[a, 2] * vectors[b, 2]
            signs[c, n] = -1 if dot < 0 else 1
        for c in range(3):
            after, before = (c + 1) % 3, (c + 2) % 3
            a, b, d = corners[n, c], corners[n, after], corners[n, before]
            wa, wb, wd = 1 + weights[n, c], weights[n, after] * signs[c, n], weights[n, before] * signs[before, n]
            # The wave vector half way to the point, rather than the corner's own, lets a stripe bend inside a face.
            turn = 0.0
            for k in range(3):
                turn += (wa * vectors[a, k] + wb * vectors[b, k] + wd * vectors[d, k]) * (points[n, k] - vertices[a, k])
            phases[c, n] = phase[a] + turn / 2
    return phases, signs
