"""One picture of a check sheet: an orthographic view of a mesh, with marks and words over it."""

from collections.abc import Sequence

import cv2
import numpy as np

from grevy.geometry.camera import Camera
from grevy.geometry.mesh import barycentric, interpolate, normalised, vertex_normals
from grevy.geometry.rasteriser import rasterise
from grevy.model.animal import AnimalModel

Colour = tuple[int, int, int]
PAPER, INK, FAINT, CLAY = (246, 245, 241), (30, 30, 30), (190, 190, 185), (205, 195, 180)
_FONT, _FINER, _LINE = cv2.FONT_HERSHEY_SIMPLEX, 2, 16
_LIGHT = np.array([-0.3, -0.6, -0.74])
"""Towards the light, in the camera's frame."""


class Panel:
    """A picture that shows all the (N, 3) `points` from a direction in degrees, inside a `margin` of pixels."""

    def __init__(
        self,
        size: tuple[int, int],
        title: str,
        points: np.ndarray,
        azimuth: float = 90,
        elevation: float = 0,
        margin: tuple[int, int] = (14, 28),
    ) -> None:
        self.image: np.ndarray = np.full((size[1], size[0], 3), PAPER, np.uint8)
        self.turn = Camera.looking_at(np.zeros(3), np.radians(azimuth), np.radians(elevation), 1, 1, 1).R
        flat = (points @ self.turn.T)[:, :2]
        self.scale = float(((np.array(size) - 2 * np.array(margin)) / np.ptp(flat, axis=0).clip(1e-9)).min())
        self.shift = np.array(size) / 2 + [0, 6] - self.scale * (flat.min(axis=0) + flat.max(axis=0)) / 2
        cv2.rectangle(self.image, (0, 0), size, FAINT)
        self.write(title, (8, 18), width=size[0] - 16, scale=0.5)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) places of (..., 3) points."""
        return (points @ self.turn.T)[..., :2] * self.scale + self.shift

    def mesh(
        self,
        model: AnimalModel,
        vertices: np.ndarray,
        texture: np.ndarray | None = None,
        colours: np.ndarray | Colour = CLAY,
    ) -> None:
        """Shade the mesh, in its `texture`, or in one colour or (F, 3) of them."""
        height, width = self.image.shape[:2]
        places, depth = (self.pixels(vertices) + 0.5) * _FINER - 0.5, vertices @ self.turn[2]
        points = np.column_stack([places, (depth.max() - depth) / model.length + 1])
        seen = rasterise(points, model.faces, (height * _FINER, width * _FINER)).face
        face = seen[mask := seen >= 0]
        weights = barycentric(places[model.faces[face]], np.argwhere(mask)[:, ::-1]).astype(np.float32)
        normals = normalised(interpolate(vertex_normals(vertices, model.faces), model.faces[face], weights))
        normals = normals @ self.turn.T
        lit = np.where(normals[:, 2] > 0, -1, 1) * (normals @ _LIGHT)  # a feather is lit on both sides
        if texture is None:
            albedo = np.broadcast_to(colours, (len(model.faces), 3))[face]
        else:
            texels = (interpolate(model.uv, model.uv_faces[face], weights) * len(texture)).astype(int)
            albedo = texture[tuple(texels.clip(0, len(texture) - 1).T[::-1])]
        fine = cv2.resize(self.image, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_NEAREST)
        fine[mask] = albedo * (0.45 + 0.55 * lit.clip(0, 1))[:, None]
        self.image = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)

    def ground(self, length: float) -> None:
        """A grid on z = 0 under an animal of this `length`. From the side it is a line."""
        for offset in np.linspace(-0.6, 0.6, 7):
            for ends in ([[-0.6, offset, 0], [0.6, offset, 0]], [[offset, -0.6, 0], [offset, 0.6, 0]]):
                start, end = self.pixels(length * np.array(ends))
                self.line(start, end, FAINT)

    def axes(self) -> None:
        """The model frame's axes, in the top right corner."""
        origin = np.array([self.image.shape[1] - 100, 66])
        names, colours = ("x forward", "y left", "z up"), ((200, 40, 40), (30, 140, 50), (40, 80, 210))
        for name, way, colour in zip(names, self.turn[:2].T, colours, strict=True):
            if np.hypot(*way) > 0.1:
                self.line(origin, origin + 36 * way, colour, 2)
                self.write(name, origin + 42 * way + [0, 4 + 4 * way[1]], colour, align=0.5 - way[0] / 2)

    def line(self, start: np.ndarray, end: np.ndarray, colour: Colour, thickness: int = 1) -> None:
        """Between two places."""
        cv2.line(self.image, _fixed(start), _fixed(end), colour, thickness, cv2.LINE_AA, 4)

    def dot(self, place: np.ndarray, colour: Colour, radius: int = 3) -> None:
        """With a pale rim."""
        for size, fill in ((radius + 1, PAPER), (radius, colour)):
            cv2.circle(self.image, _fixed(place), 16 * size, fill, -1, cv2.LINE_AA, 4)

    def write(
        self,
        text: str,
        place: Sequence[float] | np.ndarray,
        colour: Colour = INK,
        align: float = 0,
        width: int = 150,
        scale: float = 0.42,
    ) -> None:
        """Text on a baseline, no wider than `width`. It starts at `place` if `align` is 0, and ends there if 1."""
        plain = text[:120].encode("ascii", "replace").decode()  # all that OpenCV's font has
        full = max(cv2.getTextSize(plain, _FONT, 1, 1)[0][0], 1)
        scale = min(scale, width / full)
        start = int(place[0] - align * scale * full), int(place[1])
        cv2.putText(self.image, plain, start, _FONT, scale, colour, 1, cv2.LINE_AA)

    def name(self, points: np.ndarray, names: Sequence[str], colours: Sequence[Colour]) -> None:
        """Dots at the (N, 3) `points`, with lines to their names down both edges, as many as there is room for."""
        height, width = self.image.shape[:2]
        places = self.pixels(points)
        shown = np.arange(len(points))[: 2 * ((height - 50) // _LINE)]
        for right, half in enumerate(np.array_split(shown[places[shown, 0].argsort()], 2)):
            half, column = half[places[half, 1].argsort()], width - 160 if right else 160
            rows, steps = places[half, 1], _LINE * np.arange(len(half))
            pushed = np.maximum.accumulate(rows - steps) + np.minimum.accumulate((rows - steps)[::-1])[::-1]
            for k, row in zip(half, (pushed / 2).clip(42, height - _LINE * len(half)) + steps, strict=True):
                self.line(np.array([column, row]), places[k], _paler(colours[k]))
                self.write(names[k], (column + (4 if right else -4), row + 4), colours[k], align=1 - right)
        for place, colour in zip(places, colours, strict=True):
            self.dot(place, colour)


def _fixed(place: np.ndarray) -> tuple[int, int]:
    return round(16 * float(place[0])), round(16 * float(place[1]))


def _paler(colour: Colour) -> Colour:
    return (colour[0] + PAPER[0]) // 2, (colour[1] + PAPER[1]) // 2, (colour[2] + PAPER[2]) // 2
