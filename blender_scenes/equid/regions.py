"""Where the body's regions lie on the mesh of the left half, as fields that go smoothly from 0 to 1."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from blender_scenes.equid import body, head
from blender_scenes.equid.clay import along, distance_to
from grevy.curves import smoothstep
from grevy.geometry.mesh import directed_edges, face_areas

CARPUS, HOCK = 0.40, 0.46
"""Heights."""


@dataclass(frozen=True, eq=False)
class Regions:
    """The left half's (V, 3) vertices and (F, 3) faces, with (V,) fields. A region ends where its field is 0.5."""

    vertices: np.ndarray
    faces: np.ndarray
    foreleg: np.ndarray
    """With the shoulder."""
    hind_leg: np.ndarray
    """With the thigh."""
    tail: np.ndarray
    ear: np.ndarray
    attributes: dict[str, np.ndarray]
    roots: np.ndarray
    """(V, 3) the vertices, with those of the mane moved down to where their hair grows."""

    def faces_within(self, field: np.ndarray) -> np.ndarray:
        """(F,) whether each face's centre lies in the region of the (V,) `field`."""
        return field[self.faces].mean(axis=1) > 0.5


def up_the_neck(points: np.ndarray) -> np.ndarray:
    """(N,) metres in front of the section through the withers and the breast."""
    return (points - (0.33, 0, 1.29)) @ np.array([0.8, 0, 0.6])


def past_the_throat(points: np.ndarray) -> np.ndarray:
    """(N,) metres in front of the section behind the ears and the jaw."""
    return (points - (0.855, 0, 1.16)) @ np.array([0.99, 0, -0.14])


def find_regions(vertices: np.ndarray, faces: np.ndarray) -> Regions:
    """Mark out the half mesh."""
    x, y, z = vertices.T
    side = vertices[:, ::2]
    laplacian = _laplacian(vertices, faces)

    def spread(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        field, free = inside.astype(float), ~(inside | outside)
        field[free] = spsolve(laplacian[free][:, free], -laplacian[free] @ field)
        return smoothstep(0, 1, field)

    from_tail = distance_to(vertices, body.tail_line())
    hanging = (from_tail < 0.065) & (x < -0.768)
    tail = spread(hanging, (from_tail > 0.075) | (x > -0.64) | ((x > -0.74) & (z < 1.08)))

    from_shoulder = distance_to(side, [(0.41, 1.08), (0.47, 0.92), (0.43, 0.70)])
    foreleg = spread(
        (x > 0.2) & ((z < 0.64) | ((from_shoulder < 0.07) & (y > 0.17) & (z < 0.9))),
        (y < 0.02) | (from_shoulder > 0.24),
    )
    from_thigh = distance_to(side, [(-0.55, 1.02), (-0.47, 0.86), (-0.52, 0.72)])
    hind_leg = spread(
        (x < -0.4) & ~hanging & ((z < 0.72) | ((from_thigh < 0.1) & (y > 0.2) & (z < 0.92))),
        (y < 0.02) | (tail > 0) | (from_thigh > 0.3),
    )

    opening, across, up = head.to_ear(vertices).T
    near_ear = (np.hypot(opening, across) < 0.075) & (y > 0.045)
    ear = spread(near_ear & (up > 0.068), ~near_ear | (up < 0.0))
    from_hollow = _distance_to_rings(vertices, head.ear_hollow())

    crest_line, tips = body.mane_lines()
    crest, place = along(side, crest_line)
    hair = np.column_stack([np.interp(place, np.arange(len(tips)), column) for column in tips.T]) - crest
    length = np.linalg.norm(hair, axis=1)
    rise = np.linalg.norm(side - crest, axis=1) * np.sign(((side - crest) * hair).sum(axis=1))
    at_an_end = (place == 0) | (place == len(tips) - 1)
    past_ends = at_an_end * np.abs(np.linalg.det(np.stack([side - crest, hair], axis=1))) / length
    on_crest = smoothstep(0.075, 0.05, y) * smoothstep(0.2, 0, ear) * smoothstep(0.03, 0, past_ends)
    roots = vertices.copy()
    roots[:, ::2] += (crest - side) * (on_crest * (rise > 0))[:, None]

    down_face, _, deep = head.to_head(vertices).T
    toe = np.where(x > 0, x - 0.40, x + 0.674) / 0.11
    attributes = {
        "hoof": _ramp(0.038 + 0.028 * toe - z, 0.03),
        "mane": _ramp(rise, 0.04) * on_crest,
        "mane_height": np.clip(rise / np.maximum(length, 0.03), 0, 1) * on_crest,
        "tuft": _ramp(0.80 - z, 0.12) * tail,
        "ear": ear,
        "ear_inner": smoothstep(0.011, 0.002, from_hollow) * ear,
        "ear_height": np.clip(up / head.EAR_LENGTH, 0, 1) * (ear > 0),
        "muzzle": _ramp(down_face - 0.47 + 0.1 * (deep - 0.08), 0.06) * (past_the_throat(vertices) > 0),
    }
    return Regions(vertices, faces, foreleg, hind_leg, tail, ear, attributes, roots)


def face_parts(regions: Regions) -> np.ndarray:
    """(F,) names of the body parts that the left half's faces belong to."""
    centres = regions.vertices[regions.faces].mean(axis=1)
    x, _, z = centres.T
    within = regions.faces_within
    foreleg, hind_leg = within(regions.foreleg) & (z < 0.80), within(regions.hind_leg) & (z < 0.68 - 0.6 * (x + 0.2))
    parts = {
        "left_ear": within(regions.ear),
        "mane": within(regions.attributes["mane"]),
        "tail": within(regions.tail),
        "head": past_the_throat(centres) > 0,
        "front_left_lower_leg": foreleg & (z < CARPUS),
        "front_left_upper_leg": foreleg,
        "back_left_lower_leg": hind_leg & (z < HOCK),
        "back_left_upper_leg": hind_leg,
        "neck": up_the_neck(centres) > 0.04,
    }
    return without_teeth(np.select(list(parts.values()), list(parts), "torso"), regions.faces)


def face_neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3) the face across each edge, or the face itself at a border."""
    edges = directed_edges(faces).tolist()
    owner = {(a, b): i // 3 for i, (a, b) in enumerate(edges)}
    return np.array([owner.get((b, a), i // 3) for i, (a, b) in enumerate(edges)]).reshape(-1, 3)


def without_teeth(labels: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F,) `labels` with straighter borders: a face joins any two of its neighbours that agree."""
    labels, neighbours = labels.copy(), face_neighbours(faces)
    for face in [*range(len(faces))] * 3:
        a, b, c = labels[neighbours[face]]
        labels[face] = a if a in (b, c) else b if b == c else labels[face]
    return labels


def _ramp(inside: np.ndarray, half_width: float) -> np.ndarray:
    """Linear across the boundary, which therefore stays straight under interpolation."""
    return np.clip(0.5 + 0.5 * inside / half_width, 0, 1)


def _distance_to_rings(points: np.ndarray, rings: np.ndarray) -> np.ndarray:
    return KDTree(rings.reshape(-1, 3)).query(points)[0]


def _laplacian(vertices: np.ndarray, faces: np.ndarray) -> sparse.csr_array:
    """The cotangent Laplacian."""
    a, b, c = (vertices[np.roll(faces, -k, axis=1)] for k in range(3))
    cotangents = ((a - c) * (b - c)).sum(axis=2) / np.linalg.norm(face_areas(vertices, faces), axis=1)[:, None]
    links = sparse.csr_array((cotangents.ravel(), tuple(directed_edges(faces).T)), shape=(len(vertices),) * 2)
    links = links + links.T
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)
