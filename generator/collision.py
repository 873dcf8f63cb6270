"""Whether a posed mesh passes through itself, other than in the folds of skin at a joint."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grevy.kernels import kernel
from grevy.model.animal import AnimalModel

FOLD = 0.135
"""Where two parts join, skin closer than this in the template, as a share of its length, may crease into itself."""

_PATCH_FACES = 24


class Patches(NamedTuple):
    """A mesh's body parts cut into P small patches, part after part. Unsigned indices spare Numba a sign check."""

    faces: np.ndarray
    """(P, n, 3). A short patch repeats some of its faces."""
    corners: np.ndarray
    """(P, m) the vertices of those faces, likewise."""
    centres: np.ndarray
    """(P, n, 3) of the faces in the template, in units of a fold's size."""
    starts: np.ndarray
    """The first patch of each part, and then P."""
    contact: np.ndarray
    """(P, P) `APART`, `JOINED` or `FOLDED`."""


APART, JOINED, FOLDED = range(3)
"""Two patches must not cross; or only where their faces lie in a fold; or all their faces do."""


def cut_patches(model: AnimalModel, overlaps: Sequence[tuple[str, str]] = ()) -> Patches:
    """Prepare `model` for `collides`. The pairs of parts named in `overlaps` never do."""
    centres = model.template[model.faces].mean(axis=1) / np.float32(FOLD * model.length)
    by_part = [_split(centres, np.flatnonzero(model.face_parts == part)) for part in np.unique(model.face_parts)]
    patches = _padded([patch for part in by_part for patch in part])
    membership = np.zeros((len(model.part_names), len(model.template)), np.float32)
    membership[model.face_parts[:, None], model.faces] = 1
    parts = model.face_parts[patches[:, 0]]
    joined = (membership @ membership.T > 0)[parts][:, parts]
    middles = centres[patches].mean(axis=1, keepdims=True)
    radii = np.linalg.norm(centres[patches] - middles, axis=-1).max(axis=1)
    folded = np.linalg.norm(middles - middles[:, 0], axis=-1) + radii + radii[:, None] < 1
    names = model.part_names
    free = np.array([[(a, b) in overlaps or (b, a) in overlaps for a in names] for b in names])[parts][:, parts]
    return Patches(
        faces=model.faces[patches].astype(np.uint32),
        corners=_padded([np.unique(faces) for faces in model.faces[patches]]).astype(np.uint32),
        centres=centres[patches],
        starts=np.cumsum([0, *map(len, by_part)]),
        contact=np.select([free | (joined & folded), joined], [FOLDED, JOINED], APART).astype(np.uint8),
    )


def collides(patches: Patches, vertices: np.ndarray) -> bool:
    """Whether, with these (V, 3) `vertices`, an edge of one body part goes through a face of another. It is exact."""
    return crossing(patches, vertices) is not None


def crossing(patches: Patches, vertices: np.ndarray) -> tuple[int, int] | None:
    """The first two patches that collide, in order of their numbers."""
    pair = _crossing(np.ascontiguousarray(vertices, np.float32), *patches)
    return pair if pair[0] >= 0 else None


def _split(centres: np.ndarray, faces: np.ndarray) -> list[np.ndarray]:
    """Halve `faces` across their longest side until the pieces are small."""
    if len(faces) <= _PATCH_FACES:
        return [faces]
    faces = faces[np.argsort(centres[faces, np.ptp(centres[faces], axis=0).argmax()], kind="stable")]
    return _split(centres, faces[: len(faces) // 2]) + _split(centres, faces[len(faces) // 2 :])


def _padded(rows: list[np.ndarray]) -> np.ndarray:
    columns = np.arange(max(map(len, rows)))
    return np.array([row[columns % len(row)] for row in rows])


@kernel()
def _crossing(
    v: np.ndarray, faces: np.ndarray, corners: np.ndarray, centres: np.ndarray, starts: np.ndarray, contact: np.ndarray
) -> tuple[int, int]:
    """Two patches that cross, or (-1, -1). Boxes round parts, patches and faces narrow the search."""
    boxes = np.empty((len(faces), 6), np.float32)
    part_boxes = np.empty((len(starts) - 1, 6), np.float32)
    face_boxes = np.empty((len(faces), faces.shape[1], 6), np.float32)
    boxed = np.zeros(len(faces), np.bool_)
    _fill_boxes(boxes, v, corners)
    for part in range(len(part_boxes)):
        for p in range(starts[part], starts[part + 1]):
            for k in range(6):
                if p == starts[part] or boxes[p, k] > part_boxes[part, k]:
                    part_boxes[part, k] = boxes[p, k]
    for part in range(len(part_boxes)):
        for p in range(starts[part]):
            if not _overlap(boxes, p, part_boxes, part):
                continue
            for q in range(starts[part], starts[part + 1]):
                if not _overlap(boxes, p, boxes, q) or contact[p, q] == FOLDED:
                    continue
                for patch in (p, q):
                    if not boxed[patch]:
                        _fill_boxes(face_boxes[patch], v, faces[patch])
                        boxed[patch] = True
                ours, theirs = face_boxes[p], face_boxes[q]
                for f in range(len(ours)):
                    if not _overlap(ours, f, boxes, q):
                        continue
                    for g in range(len(theirs)):
                        if not _overlap(ours, f, theirs, g):
                            continue
                        apart = 0.0
                        for k in range(3):
                            apart += (centres[p, f, k] - centres[q, g, k]) ** 2
                        if (contact[p, q] == APART or apart > 1) and (
                            _pierces(v, faces[p, f], faces[q, g]) or _pierces(v, faces[q, g], faces[p, f])
                        ):
                            return p, q
    return -1, -1


@kernel(fastmath=True)
def _fill_boxes(boxes: np.ndarray, v: np.ndarray, rows: np.ndarray) -> None:
    """Bound each of the `rows` of vertices. A box is the greatest x, y, z, -x, -y and -z."""
    for i in range(len(rows)):
        first = rows[i, 0]
        x0, y0, z0 = x1, y1, z1 = v[first, 0], v[first, 1], v[first, 2]
        for j in range(1, rows.shape[1]):
            x, y, z = v[rows[i, j], 0], v[rows[i, j], 1], v[rows[i, j], 2]
            x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3], boxes[i, 4], boxes[i, 5] = x1, y1, z1, -x0, -y0, -z0


@kernel()
def _overlap(a: np.ndarray, i: int, b: np.ndarray, j: int) -> bool:
    """Whether box `i` of `a` meets box `j` of `b`."""
    ahead = min(a[i, 0] + b[j, 3], a[i, 1] + b[j, 4], a[i, 2] + b[j, 5])
    return min(ahead, a[i, 3] + b[j, 0], a[i, 4] + b[j, 1], a[i, 5] + b[j, 2]) >= 0


@kernel()
def _pierces(v: np.ndarray, face: np.ndarray, other: np.ndarray) -> bool:
    """Whether an edge of `face` goes through `other`."""
    a, b, c = other[0], other[1], other[2]
    for corner in range(3):
        p, q = face[corner], face[corner - 1]
        if _volume(v, a, b, c, p) * _volume(v, a, b, c, q) < 0:
            side = _volume(v, p, q, a, b)
            if side * _volume(v, p, q, b, c) > 0 and side * _volume(v, p, q, c, a) > 0:
                return True
    return False


@kernel()
def _volume(v: np.ndarray, a: int, b: int, c: int, d: int) -> float:
    """Six times the signed volume of the tetrahedron of four vertices."""
    x0, y0, z0 = v[b, 0] - v[a, 0], v[b, 1] - v[a, 1], v[b, 2] - v[a, 2]
    x1, y1, z1 = v[c, 0] - v[a, 0], v[c, 1] - v[a, 1], v[c, 2] - v[a, 2]
    x2, y2, z2 = v[d, 0] - v[a, 0], v[d, 1] - v[a, 1], v[d, 2] - v[a, 2]
    return x0 * (y1 * z2 - z1 * y2) + y0 * (z1 * x2 - x1 * z2) + z0 * (x1 * y2 - y1 * x2)
