"""Subdivision: each face cut into four, and Loop's smoother version of a model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from grevy.errors import GrevyError
from grevy.geometry.mesh import directed_edges, face_areas, normalised
from grevy.model.animal import AnimalModel
from grevy.model.storage import MOST_BYTES

CREASE = np.radians(75)
"""An edge that bends more than this stays sharp. Otherwise thin plates, such as feathers, would shrink."""


class Split(NamedTuple):
    """A mesh with more vertices. The old ones keep their numbers."""

    faces: np.ndarray
    sources: np.ndarray
    """(E, n) the old vertices that each new one is the mean of."""

    def spread(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Per-vertex `values`, and after them those of the new vertices."""
        sums = sum(values.take(column, axis) for column in self.sources.T)
        return np.concatenate([values, sums / self.sources.shape[1]], axis)


def split(faces: np.ndarray, count: int) -> Split:
    """Each face cut into four, in a mesh with `count` vertices."""
    edges, numbers = np.unique(np.sort(directed_edges(faces)), axis=0, return_inverse=True)
    six = np.hstack([faces, count + numbers.reshape(-1, 3)])
    return Split(six[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3).astype(np.int32), edges)


def subdivided(model: AnimalModel, level: int = 1) -> AnimalModel:
    """The `model` at Loop subdivision level 0 or 1. It takes the same betas, poses and textures."""
    if level not in (0, 1):
        raise GrevyError(f"The subdivision level cannot be {level!r}. Choose 0 or 1.")
    if not level:
        return model
    if 4 * sum(value.nbytes for value in vars(model).values() if isinstance(value, np.ndarray)) > MOST_BYTES:
        raise GrevyError(f"The model {model.name!r} would take over {MOST_BYTES >> 20} MiB if subdivided. Use level 0.")
    cut, uv_cut = split(model.faces, len(model.template)), split(model.uv_faces, len(model.uv))
    matrix = loop_matrix(model.template, model.faces, cut, model.contacts.ravel())

    def smoothed(values: np.ndarray) -> np.ndarray:
        return (matrix @ values).astype(np.float32)

    def padded(rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, 0), (0, len(cut.sources))))

    template = smoothed(model.template)
    return replace(
        model,
        template=template,
        faces=cut.faces,
        mirror=_mirror(model.mirror, cut.sources, template),
        uv=uv_cut.spread(model.uv),
        uv_faces=uv_cut.faces,
        joint_regressor=padded(model.joint_regressor),
        weights=smoothed(model.weights),
        shape_dirs=np.array([smoothed(one) for one in model.shape_dirs]),
        landmark_weights=padded(model.landmark_weights),
        face_parts=np.repeat(model.face_parts, 4),
        attributes={name: cut.spread(values) for name, values in model.attributes.items()},
        pose_dirs=None if model.pose_dirs is None else np.array([smoothed(one) for one in model.pose_dirs]),
    )


def loop_matrix(vertices: np.ndarray, faces: np.ndarray, cut: Split, pinned: np.ndarray) -> sparse.csr_array:
    """(V + E, V) from a mesh's vertices to those of its `cut`: Loop's rules, with Hoppe's for borders and creases. The
    `pinned` vertices stay where they are."""
    count, edges = len(vertices), cut.sources
    corner_edges = cut.faces[3::4].ravel() - count
    normals = np.zeros((len(edges), 3))
    np.add.at(normals, corner_edges, np.repeat(normalised(face_areas(vertices, faces)), 3, axis=0))
    sharp = (np.bincount(corner_edges) != 2) | (np.linalg.norm(normals, axis=1) < 2 * np.cos(CREASE / 2))

    ends, others, on_crease = edges.ravel(), edges[:, ::-1].ravel(), np.repeat(sharp, 2)
    valence = np.bincount(ends, minlength=count).clip(1)
    creases = np.bincount(ends[on_crease], minlength=count)
    pull = (5 / 8 - (3 / 8 + np.cos(2 * np.pi / valence) / 4) ** 2) / valence
    pulls = np.select([creases[ends] < 2, creases[ends] == 2], [pull[ends], on_crease / 8]) * ~np.isin(ends, pinned)
    old = np.arange(count)
    rows, columns, values = map(
        np.concatenate,
        zip(
            (old, old, 1 - np.bincount(ends, pulls, count)),
            (ends, others, pulls),
            (count + np.arange(len(ends)) // 2, ends, np.where(on_crease, 1 / 2, 3 / 8)),
            (count + corner_edges, faces[:, [2, 0, 1]].ravel(), ~sharp[corner_edges] / 8),
            strict=True,
        ),
    )
    return sparse.csr_array((values, (rows, columns)), shape=(count + len(edges), count))


def _mirror(mirror: np.ndarray, edges: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """A new vertex goes with the one on its edge's image. Where that is no edge, the nearest to its image serves."""
    from scipy.spatial import KDTree  # slow to import

    keys, wanted = (np.sort(pairs).astype(np.int64) @ [1 << 32, 1] for pairs in (edges, mirror[edges]))
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    partners, lost = len(mirror) + found, keys[found] != wanted
    partners[lost] = KDTree(vertices).query(vertices[len(mirror) :][lost] * (1, -1, 1))[1]
    return np.r_[mirror, partners].astype(np.int32)
