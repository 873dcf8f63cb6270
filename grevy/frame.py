"""Posed animals as one camera sees them. Every label and both fast renderers start from this."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from grevy.geometry.camera import Camera, project
from grevy.geometry.mesh import facing_camera, normalised, vertex_areas
from grevy.geometry.rasteriser import Visibility, rasterise
from grevy.geometry.window import Window
from grevy.model.animal import AnimalModel

SUBSAMPLES = 3
"""Samples along each side of a pixel. Odd, so that one of them is the pixel's centre, where labels are taken."""

FEW_VERTICES = 4000

AFLOAT, ALOFT = -0.01, 2.0
"""Heights of the subject's lowest point, in body lengths. Below the first it swims, and z = 0 is water. Above the
second it perches or flies, and the ground is too far to show its shadow."""


def near(scale: float) -> float:
    """Metres in front of the camera at which it starts to see, where the animal's length or distance is `scale`."""
    return min(0.05, 0.04 * scale)


class Frame:
    """The animals' meshes are joined into one: animal `a` owns faces `a F` to `(a + 1) F - 1`, and likewise vertices.

    `animals` are (V, 3) vertices in the camera frame, all in front of the camera.
    """

    def __init__(self, model: AnimalModel, camera: Camera, animals: Sequence[np.ndarray]) -> None:
        self.model, self.camera, self.count = model, camera, len(animals)
        self.all_in_sight = self.count == 1
        """Whether there is nothing that could hide an animal but itself."""
        self.vertices = np.concatenate(animals)
        self.faces = np.concatenate([model.faces + a * len(model.template) for a in range(self.count)])
        self.pixels = project(self.vertices.astype(np.float64), camera.K.astype(np.float64))
        self.window = Window.round(self.pixels).clipped(camera.width, camera.height)
        """The part of the image that holds the animals. The maps below cover only this."""
        self._seen: dict[int, np.ndarray] = {}
        self._whole: dict[int, np.ndarray] = {}

    def vertex_range(self, animal: int) -> slice:
        """The rows of per-vertex arrays that belong to one animal."""
        return slice(animal * len(self.model.template), (animal + 1) * len(self.model.template))

    def window_of(self, animal: int) -> Window:
        """The part of the image that holds one animal."""
        return Window.round(self.pixels[self.vertex_range(animal)]).clipped(self.camera.width, self.camera.height)

    @cached_property
    def world(self) -> np.ndarray:
        """(N, 3) float32 vertices in the world frame."""
        return self.camera.to_world(self.vertices).astype(np.float32)

    @cached_property
    def altitude(self) -> float:
        """The height of the subject's lowest point, in body lengths."""
        return float(self.world[self.vertex_range(0), 2].min()) / self.model.length

    @property
    def on_ground(self) -> bool:
        """Whether the subject is neither `AFLOAT` nor `ALOFT`."""
        return AFLOAT < self.altitude < ALOFT

    def thinned(self, stride: int) -> np.ndarray:
        """Every `stride`-th row of `world`, which will do for an outline, or all of a mesh that has none to spare."""
        return self.world[:: stride if len(self.model.template) > FEW_VERTICES else 1]

    @cached_property
    def areas(self) -> np.ndarray:
        """(N, 3) vector area of each vertex, in the world frame."""
        return vertex_areas(self.world, self.faces)

    @cached_property
    def normals(self) -> np.ndarray:
        """(N, 3) unit normals in the world frame."""
        return normalised(self.areas)

    @cached_property
    def pixel_size(self) -> float:
        """Metres that a pixel spans at the subject."""
        return float(self.vertices[self.vertex_range(0), 2].mean() / self.camera.K[0, 0])

    @cached_property
    def points(self) -> np.ndarray:
        """(N, 3) vertices as the rasteriser takes them: column and row in `samples`, and 1 / depth."""
        return np.column_stack([*self.on_samples(self.pixels).T, 1 / self.vertices[:, 2]])

    def on_samples(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) pixels as columns and rows of `samples`."""
        return (pixels - self.window[:2]) * SUBSAMPLES + SUBSAMPLES // 2

    @cached_property
    def facing(self) -> np.ndarray:
        """(F,) whether each face shows its outside to the camera."""
        return facing_camera(self.points, self.faces)

    @cached_property
    def sides(self) -> np.ndarray:
        """(F, 3) `faces`, with N added to the corners of those of an open mesh that show their backs. What differs
        between the two sides of the skin then has 2N rows: the outsides, and then the backs."""
        return self.faces if self.model.closed else self.faces + ~self.facing[:, None] * np.int32(len(self.vertices))

    def both_sides(self, outside: np.ndarray, back: np.ndarray | None = None) -> np.ndarray:
        """(N, C) values for the `outside` of the skin and for its `back`, if that differs, as `sides` indexes them."""
        return outside if self.model.closed else np.concatenate([outside, outside if back is None else back])

    @cached_property
    def samples(self) -> Visibility:
        """What each subsample of the window sees."""
        height, width = self.window.shape
        return rasterise(self.points, self.faces, (height * SUBSAMPLES, width * SUBSAMPLES), self.model.closed)

    @property
    def face(self) -> np.ndarray:
        """The face at each pixel centre of the window, or -1."""
        return _centres(self.samples.face)

    def hide(self, blocked: np.ndarray) -> None:
        """Take it that scenery stands before the animals at the window's pixels where `blocked` is true."""
        for animal in range(self.count):
            self.whole_silhouette(animal)  # kept now, while a lone animal's is still its silhouette
        rows, columns = np.divmod(np.flatnonzero(blocked), blocked.shape[1])
        self.samples.face.reshape(len(blocked), SUBSAMPLES, -1, SUBSAMPLES)[rows, :, columns] = -1
        self._seen = {animal: seen & ~self._full(blocked) for animal, seen in self._seen.items()}
        self.all_in_sight = False

    def silhouette(self, animal: int) -> np.ndarray:
        """(H, W) bool: the pixels at whose centres the animal is seen. The frame keeps it, so leave it unchanged."""
        if animal not in self._seen:
            per_animal, window = len(self.model.faces), self.window_of(animal)
            face = self.face[window.inside(self.window).slices]
            self._seen[animal] = self._full((face - animal * per_animal).view(np.uint32) < per_animal, window)
        return self._seen[animal]

    def whole_silhouette(self, animal: int) -> np.ndarray:
        """Likewise, its silhouette if nothing else were there. What the image's edge cuts off stays out."""
        if animal not in self._whole:
            whole = self.silhouette(animal)
            if self.count > 1:
                own, window = self.vertex_range(animal), self.window_of(animal)
                points = np.column_stack([self.pixels[own] - window[:2], self.points[own, 2]])
                alone = rasterise(points, self.model.faces, window.shape, self.model.closed)
                whole = whole | self._full(alone.face >= 0, window)  # the two may round an edge differently
            self._whole[animal] = whole
        return self._whole[animal]

    def truncation(self, animal: int) -> float:
        """The share of its skin's area that lies outside the image."""
        own = self.vertex_range(animal)
        x, y = self.pixels[own].T + 0.5
        outside = (x < 0) | (x > self.camera.width) | (y < 0) | (y > self.camera.height)
        if not outside.any():
            return 0.0
        areas = np.linalg.norm(self.areas[own], axis=1)
        return float(areas[outside].sum() / areas.sum())

    def depth(self) -> np.ndarray:
        """(H, W) float32: z in the camera frame on the animals, 0 elsewhere."""
        nearness = _centres(self.samples.nearness)
        return self._full(np.divide(1, nearness, out=np.zeros_like(nearness), where=self.face >= 0))

    def parts(self) -> np.ndarray:
        """(H, W) uint8: 1 + the index into the model's `part_names` on the animals, 0 elsewhere."""
        parts = self.model.face_parts[self.face % len(self.model.faces)] + 1
        return self._full(np.where(self.face >= 0, parts, 0).astype(np.uint8))

    def _full(self, part: np.ndarray, window: Window | None = None) -> np.ndarray:
        full = np.zeros((self.camera.height, self.camera.width), part.dtype)
        full[(window or self.window).slices] = part
        return full


def _centres(samples: np.ndarray) -> np.ndarray:
    return samples[SUBSAMPLES // 2 :: SUBSAMPLES, SUBSAMPLES // 2 :: SUBSAMPLES]
