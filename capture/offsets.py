"""The per-vertex offsets that an individual may have beyond its betas, as further shape directions.

Each is a smooth, mirror-symmetric warp of space, so the two faces of an ear move together, and leaves the soles where
they are. One unit of each costs one unit of energy.
"""

import dataclasses
import math

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from grevy.curves import smoothstep
from grevy.fitting.priors import SHAPE_PLAY
from grevy.geometry.mesh import directed_edges, face_areas
from grevy.model.animal import AnimalModel
from grevy.model.thickness import thickness
from grevy.texturing.surface import areas, laplacian

NODES, MODES = 220, 300
SPREAD = 0.05
"""The usual offset along each axis, as a share of the local thickness."""
REACH = 0.035
"""Body lengths over which offsets are alike."""
BROAD = ((0.018, 0.09), (0.003, 0.045))
"""The spread and the reach of each part of the broad warp."""
LEAST_AREA = 0.25
"""The share of its area, seen along its normal, that a face keeps."""
ACROSS = np.array([1, -1, 1], np.float32)


def with_modes(model: AnimalModel, modes: np.ndarray) -> AnimalModel:
    """With (M, V, 3) `modes` after its own shape directions, each with unit variance under a fit's prior."""
    zeros, spreads = (0.0,) * len(modes), (math.sqrt(1 - SHAPE_PLAY**2),) * len(modes)
    species = {
        name: dataclasses.replace(
            one,
            kinds=tuple(
                dataclasses.replace(kind, betas_mean=(*kind.betas_mean, *zeros), betas_std=(*kind.betas_std, *spreads))
                for kind in one.kinds
            ),
        )
        for name, one in model.species.items()
    }
    names = (*model.shape_names, *(f"offset_{number}" for number in range(len(modes))))
    return dataclasses.replace(
        model, shape_dirs=np.vstack([model.shape_dirs, modes]), shape_names=names, species=species
    )


def offset_modes(model: AnimalModel) -> np.ndarray:
    """(M, V, 3) metres: the softest modes of an energy with three terms, which are the offsets' size,
    as-rigid-as-possible (ARAP), and the Laplacian."""
    spread = SPREAD * np.maximum(thickness(model), 0.02 * model.length)
    warps = _warps(model)
    mass = sparse.diags_array(np.repeat(areas(model) / spread**2, 3))
    bending = sparse.kron(laplacian(model) / np.sqrt(3), sparse.eye_array(3)) @ warps
    size = (warps.T @ mass @ warps).toarray()
    energy = (
        size
        + 2 * REACH**2 / np.sqrt(3) * (warps.T @ arap(model, 1 / spread**2) @ warps).toarray()
        + REACH**4 * (bending.T @ sparse.diags_array(np.repeat(1 / (areas(model) * spread**2), 3)) @ bending).toarray()
    )
    # So scaled, a flat sheet's offsets would have just that spread. The mirror half does not count again.
    energy = energy / (8 * np.pi * REACH**2)
    modes = linalg.eigh(size, energy + 1e-9 * energy.diagonal().mean() * np.eye(len(energy)))[1][:, ::-1][:, :MODES]
    return np.ascontiguousarray((warps @ modes).T.reshape(-1, *model.template.shape), np.float32)


def broad_modes(model: AnimalModel) -> np.ndarray:
    """(M, V, 3) metres: the main modes of a Gaussian process in space that is the same along each axis."""
    points, own = model.template.astype(np.float64) / model.length, np.maximum(thickness(model), 1e-3 * model.length)
    nodes = spread_nodes(points, np.ones(len(points)), MODES)[0]
    squares = cdist(points, points[nodes], "sqeuclidean")
    kernel = np.sum([spread**2 * np.exp(-squares / (2 * reach**2)) for spread, reach in BROAD], axis=0)
    scale, modes, variances = (own + own[model.mirror]) / 2 * _off_ground(model), [], []
    for axis, sign in zip(np.eye(3, dtype=np.float32), ACROSS, strict=True):
        folded = kernel + sign * kernel[model.mirror]
        values, vectors = linalg.eigh(folded[nodes])
        kept = values > 1e-8 * values[-1]
        fields = folded @ vectors[:, kept] / np.sqrt(values[kept])
        values, vectors = linalg.eigh(fields.T * areas(model) @ fields)
        modes.append(((fields @ vectors).T * scale).astype(np.float32)[..., None] * axis)
        variances.append(values)
    return np.concatenate(modes)[np.argsort(-np.concatenate(variances), kind="stable")[:MODES]]


def arap(model: AnimalModel, weights: np.ndarray) -> sparse.csr_array:
    """(3V, 3V): the ARAP energy of small offsets. It sums, with (V,) `weights`, half the squared change of the edges
    round each vertex, once they have been turned to agree best."""
    start, end = directed_edges(model.faces).T
    count, rows = len(model.template), np.arange(len(start))
    starts, ends = (sparse.csr_array((np.ones(len(rows)), (rows, v)), (len(rows), count)) for v in (start, end))
    change = sparse.kron(ends - starts, sparse.eye_array(3), format="csr")
    crosses = np.cross(np.eye(3), (model.template[end] - model.template[start])[:, None].astype(np.float64))
    turning = sparse.bsr_array((crosses, start, np.arange(len(rows) + 1)), (3 * len(rows), 3 * count))
    inertia = np.zeros((count, 3, 3))
    np.add.at(inertia, start, crosses.transpose(0, 2, 1) @ crosses)
    blocks = np.linalg.pinv(inertia) * weights[:, None, None]
    moments, relief = turning.T @ change, sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1)))
    return (change.T @ sparse.diags_array(np.repeat(weights[start], 3)) @ change - moments.T @ relief @ moments) / 2


def unfolded(model: AnimalModel, betas: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The (V, 3) `offsets`, scaled down as far as it takes for no face to turn over or collapse."""
    rest = model.shaped(betas).vertices
    before = face_areas(rest, model.faces)
    for share in np.linspace(1, 0, 11, dtype=np.float32):
        after = face_areas(rest + share * offsets, model.faces)
        if ((after * before).sum(axis=1) >= LEAST_AREA * np.square(before).sum(axis=1)).all():
            break
    return share * offsets


def _warps(model: AnimalModel) -> sparse.csr_array:
    """(3V, 3 NODES): bumps along each axis, round nodes on the left half and their mirror images."""
    points = model.template.astype(np.float64)
    # Thin parts get nodes that are closer together.
    scale = np.maximum(thickness(model), 0.02 * model.length) ** 0.4
    nodes, gap = spread_nodes(points, scale, NODES)
    bumps = np.maximum(1 - np.square(cdist(points, points[nodes]) / (3.2 * gap * scale[nodes])), 0) ** 3
    free = _off_ground(model) / (bumps + bumps[model.mirror]).sum(axis=1).clip(1e-9)
    bumps = sparse.csr_array(bumps * free[:, None])
    return (sparse.kron(bumps, sparse.eye_array(3)) + sparse.kron(bumps[model.mirror], np.diag(ACROSS))).tocsr()


def spread_nodes(points: np.ndarray, scale: np.ndarray, count: int) -> tuple[list[int], float]:
    """Up to `count` of the left half's `points`, spaced by their (V,) `scale`, and the widest gap in that unit."""
    left, gaps, nodes = np.flatnonzero(points[:, 1] >= 0), np.full(len(points), np.inf), []
    for _ in range(min(count, len(left))):
        nodes.append(left[gaps[left].argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(points - points[nodes[-1]], axis=1) / scale)
    return nodes, max(gaps[left].max(), 1e-6)


def _off_ground(model: AnimalModel) -> np.ndarray:
    """(V,) from 0 at the soles to 1 a little above them."""
    heights = model.template[:, 2].astype(np.float64)
    return smoothstep(0, 0.1 * model.length, heights - heights[model.contacts].max(initial=0))
