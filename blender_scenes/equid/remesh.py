"""From clay to an even triangle mesh of the left half, by Botsch and Kobbelt's split, collapse, flip and relax."""

from collections.abc import Callable, Iterable

import bpy
import numpy as np

from blender_scenes.equid.clay import Clay
from blender_scenes.modelling.islands import blender_object, border
from grevy.geometry.mesh import face_areas, vertex_normals

Sizing = Callable[[np.ndarray], np.ndarray]
Triangle = tuple[int, int, int]


def remesh(clay: Clay, edge_length: Sizing, rounds: int = 14) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of the left half, with edges near `edge_length`. Exactly the border's vertices have y = 0."""
    vertices, faces = _decimated(*clay.surface(), share=0.08)
    for _ in range(rounds):
        mesh = _Editable(vertices, faces, edge_length(vertices))
        mesh.split_long_edges()
        mesh.collapse_short_edges()
        mesh.even_out_valences()
        vertices, faces = mesh.arrays()
        for _ in range(3):
            vertices = _relaxed(vertices, faces, edge_length(vertices), clay)
    return vertices, faces


def _decimated(vertices: np.ndarray, quads: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    made = blender_object(100 * vertices, quads)  # Blender's tolerances suit centimetres here
    modifier = made.modifiers.new("decimate", "DECIMATE")
    modifier.ratio, modifier.use_collapse_triangulate = share, True
    mesh = made.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([v.co for v in mesh.vertices]) / 100, np.array([p.vertices for p in mesh.polygons])


def _relaxed(vertices: np.ndarray, faces: np.ndarray, lengths: np.ndarray, clay: Clay) -> np.ndarray:
    """Slide each vertex over the surface towards the centre of its faces, or along the border if it lies there."""
    mass = np.linalg.norm(face_areas(vertices, faces), axis=1) / lengths[faces].mean(axis=1) ** 4
    sums = np.zeros((len(vertices), 4))
    np.add.at(sums, faces, np.column_stack([vertices[faces].mean(axis=1) * mass[:, None], mass])[:, None])
    step = sums[:, :3] / sums[:, 3:] - vertices
    rim = border(faces)
    step[rim] = 0
    np.add.at(step, rim, 0.25 * (vertices[rim[:, ::-1]] - vertices[rim]))
    normals = vertex_normals(vertices, faces)
    step -= normals * (step * normals).sum(axis=1, keepdims=True)
    moved = vertices + step
    moved[rim, 1] = 0
    moved = clay.project(moved)
    moved[:, 1] = np.maximum(moved[:, 1], 0.003)
    moved[rim, 1] = 0
    return moved


class _Editable:
    """A triangle mesh in which `fans[a][b]` is the third corner of the face on the left of the edge from a to b."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray, lengths: np.ndarray) -> None:
        self.points, self.lengths = list(vertices), lengths.tolist()
        self.fans: list[dict[int, int]] = [{} for _ in vertices]
        self.rim = set(border(faces).ravel().tolist())
        self._replace([], faces.tolist())

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        faces = [(a, b, c) for a, fan in enumerate(self.fans) for b, c in fan.items() if a < b and a < c]
        used, renumbered = np.unique(faces, return_inverse=True)
        return np.array(self.points)[used], renumbered.reshape(-1, 3)

    def split_long_edges(self) -> None:
        for a, b in reversed(self._edges()):
            # An inner edge between two border vertices would have four faces once mirrored.
            chord = {a, b} <= self.rim and a in self.fans[b]
            if chord or self._stretch(a, b) > 4 / 3:
                new = len(self.points)
                if a not in self.fans[b]:
                    self.rim.add(new)
                self.points.append((self.points[a] + self.points[b]) / 2)
                self.lengths.append((self.lengths[a] + self.lengths[b]) / 2)
                self.fans.append({})
                old = [(p, q, self.fans[p][q]) for p, q in ((a, b), (b, a)) if q in self.fans[p]]
                self._replace(old, [face for p, q, r in old for face in ((p, new, r), (new, q, r))])

    def collapse_short_edges(self) -> None:
        for a, b in self._edges():
            if b in self.fans[a] and self._stretch(a, b) < 0.75 and not self._collapse(a, b):
                self._collapse(b, a)

    def even_out_valences(self) -> None:
        for a, b in self._edges():
            if b not in self.fans[a] or a not in self.fans[b]:
                continue
            c, d = self.fans[a][b], self.fans[b][a]
            excess = [len(self.fans[v]) - (3 if v in self.rim else 6) for v in (a, b, c, d)]
            if excess[0] + excess[1] - excess[2] - excess[3] <= 2 or self._stretch(c, d) > 1.5:
                continue
            if {c, d} <= self.rim or d in self._ring(c):
                continue
            old, new = [(a, b, c), (b, a, d)], [(c, a, d), (d, b, c)]
            before, after = self._normals(old), self._normals(new)
            if after[0] @ after[1] > min(before[0] @ before[1], 0.8) - 0.1:
                self._replace(old, new)

    def _collapse(self, gone: int, kept: int) -> bool:
        on_rim = (kept in self.fans[gone]) != (gone in self.fans[kept])
        ring, kept_ring = self._ring(gone), self._ring(kept)
        if (gone in self.rim and not on_rim) or len(ring & kept_ring) != (1 if on_rim else 2):
            return False
        gained = ring - kept_ring - {kept}
        if any(self._stretch(kept, v) > 4 / 3 for v in gained):
            return False
        if not on_rim and kept in self.rim and gained & self.rim:
            return False
        old = [(gone, b, c) for b, c in self.fans[gone].items()]
        staying = [face for face in old if kept not in face]
        new = [(kept, b, c) for _, b, c in staying]
        if not new or (self._normals(staying) * self._normals(new)).sum(axis=1).min() < 0.4:
            return False
        self._replace(old, new)
        return True

    def _edges(self) -> list[tuple[int, int]]:
        """Each edge once, the shortest first."""
        edges = [(a, b) for a, fan in enumerate(self.fans) for b in fan if a < b or a not in self.fans[b]]
        return sorted(edges, key=lambda edge: self._stretch(*edge))

    def _ring(self, a: int) -> set[int]:
        return {*self.fans[a], *self.fans[a].values()}

    def _stretch(self, a: int, b: int) -> float:
        gap = self.points[a] - self.points[b]
        return float(gap @ gap) ** 0.5 * 2 / (self.lengths[a] + self.lengths[b])

    def _normals(self, faces: list[Triangle]) -> np.ndarray:
        a, b, c = np.array([[self.points[v] for v in face] for face in faces]).swapaxes(0, 1)
        normals = np.cross(b - a, c - a)
        return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20)

    def _replace(self, old: Iterable[Triangle], new: Iterable[Triangle]) -> None:
        for a, b, c in old:
            del self.fans[a][b], self.fans[b][c], self.fans[c][a]
        for a, b, c in new:
            self.fans[a][b], self.fans[b][c], self.fans[c][a] = c, a, b
