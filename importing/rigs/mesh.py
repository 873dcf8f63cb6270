"""Making a rig's triangles one surface, and smoothing it."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from blender_scenes.rigs.data import Rig, UnfitRig
from grevy.geometry.mesh import directed_edges, is_closed, normalised
from grevy.model.subdivision import Split


def welded(rig: Rig) -> tuple[Rig, np.ndarray]:
    """With the vertices joined that lie and move together, and without empty or doubled faces and loose vertices.

    Also gives the (F, 3) places of its corners in the old `faces.ravel()`.
    """
    size = np.ptp(rig.vertices, axis=0).max()
    if not 0 < size < np.inf:
        raise UnfitRig("has a mesh with no size, or with coordinates that are not finite. Repair it.")
    # Each looks at its first few neighbours only, so that a heap of vertices costs no more than its size.
    near = KDTree(rig.vertices).query(rig.vertices, 6, distance_upper_bound=2e-6 * size)[1]
    a, b = np.nonzero(near < len(near))[0], near[near < len(near)]
    same = abs(sparse.csr_array(rig.weights)[a] - sparse.csr_array(rig.weights)[b]).sum(axis=1) < 2e-3
    for offsets in rig.shape_keys.values():
        same &= np.abs(offsets[a] - offsets[b]).max(axis=1) < 1e-4 * size
    groups = _components(a[same], b[same], len(near))
    faces = groups[rig.faces]
    first = np.sort(np.unique(np.sort(faces), axis=0, return_index=True)[1])
    p, q, r = np.moveaxis(rig.vertices[rig.faces[first]], 1, 0)
    first = first[(np.diff(np.sort(faces[first])) > 0).all(axis=1) & np.cross(q - p, r - p).any(axis=1)]
    if not len(first):
        raise UnfitRig("has a mesh whose faces all have no area. Repair it.")
    _, where, faces = np.unique(faces[first], return_index=True, return_inverse=True)
    kept, faces = rig.faces[first].ravel()[where], faces.reshape(-1, 3)
    order = np.where(_inside_out(rig.vertices[kept], faces)[:, None], [0, 2, 1], [0, 1, 2])
    corners = 3 * first[:, None] + order
    return replace(
        rig,
        vertices=rig.vertices[kept],
        faces=np.take_along_axis(faces, order, axis=1).astype(np.int32),
        uv=rig.uv.reshape(-1, 2)[corners],
        weights=rig.weights[kept],
        shape_keys={name: offsets[kept] for name, offsets in rig.shape_keys.items()},
        clips=[clip._replace(vertices=clip.vertices[:, kept]) for clip in rig.clips],
    ), corners


def evened(faces: np.ndarray, mirror: np.ndarray, uv_faces: np.ndarray, uv_count: int) -> tuple[Split, Split]:
    """A quad that is cut along the other diagonal than its mirror image gets a vertex in its middle, and so is cut
    along both. Otherwise a symmetric mesh would not subdivide symmetrically. Gives the mesh's split, and the UVs'."""
    corners = {(a, b): divmod(k, 3) for k, (a, b) in enumerate(directed_edges(faces).tolist())}
    old, old_uv, partner = faces.tolist(), uv_faces.tolist(), mirror.tolist()
    cut, quads, halves = set[int](), list[list[int]](), list[tuple[int, int, int]]()
    uv_edges: dict[tuple[int, ...], int] = {}
    for (a, b), one in corners.items():
        other = corners.get((b, a))
        if a > b or other is None or (partner[a], partner[b]) in corners or cut & {one[0], other[0]}:
            continue
        c, d = (old[face][corner - 1] for face, corner in (one, other))
        if (partner[c], partner[d]) in corners and (c, d) not in corners:
            cut |= {one[0], other[0]}
            halves += [(*one, len(mirror) + len(quads)), (*other, len(mirror) + len(quads))]
            quads.append([a, b, c, d])
    for face, corner, middle in halves:
        ends = tuple(sorted((old_uv[face][corner], old_uv[face][corner - 2])))
        for rows, new in ((old, middle), (old_uv, uv_edges.setdefault(ends, uv_count + len(uv_edges)))):
            rows.append(list(rows[face]))
            rows[face][corner] = rows[-1][corner - 2] = new
    return (
        Split(np.array(old, np.int32), np.array(quads, int).reshape(-1, 4)),
        Split(np.array(old_uv, np.int32), np.array(list(uv_edges), int).reshape(-1, 2)),
    )


def rounded(vertices: np.ndarray, faces: np.ndarray, cut: Split) -> np.ndarray:
    """The `cut`'s vertices, with the new ones on curves that meet the old ones square to their normals.

    The old ones stay where they are. So thin legs do not shrink, and the artist's mesh is still part of ours.
    """
    normals = _normals(vertices, faces)
    a, b = cut.sources.T
    along = vertices[b] - vertices[a]
    lifts = [normals[end] * np.einsum("ea,ea->e", along, normals[end])[:, None] for end in (a, b)]
    fine = cut.spread(vertices)
    fine[len(vertices) :] += (lifts[1] - lifts[0]) / 8
    return fine


def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3), weighted by angle, so they do not depend on how quads were cut. They shrink at a sharp point or ridge,
    which therefore stays sharp."""
    corners = vertices[faces]
    ahead, behind = (normalised((np.roll(corners, k, axis=1) - corners).reshape(-1, 3)) for k in (-1, 1))
    angles = np.arccos(np.einsum("ia,ia->i", ahead, behind).clip(-1, 1))
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces.ravel(), normalised(np.cross(ahead, behind)) * angles[:, None])
    return sums / np.bincount(faces.ravel(), angles, len(vertices)).clip(1e-12)[:, None]


def _components(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    return connected_components(sparse.coo_array((np.ones(len(a)), (a, b)), (count, count)), directed=False)[1]


def _inside_out(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) whether each face is of a closed shell that looks inwards."""
    shells = _components(faces.ravel(), np.roll(faces, 1, axis=1).ravel(), len(vertices))[faces[:, 0]]
    volumes = np.bincount(shells, np.linalg.det(vertices[faces] - vertices.mean(axis=0)))
    return np.isin(shells, [shell for shell in np.flatnonzero(volumes < 0) if is_closed(faces[shells == shell])])
