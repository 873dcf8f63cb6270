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

NEAR = 0.05
"""Metres in front of the camera at which it starts to see."""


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

    def vertex_range(self, animal: int) -> slice:
        """The rows of per-vertex arrays that belong to one animal."""
        return slice(animal * len(self.model.template), (animal + 1) * len(self.model.template))

    @cached_property
    def world(self) -> np.ndarray:
        """(N, 3) float32 vertices in the world frame."""
        return self.camera.to_world(self.vertices).astype(np.float32)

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
    def samples(self) -> Visibility:
        """What each subsample of the window sees."""
        return self._draw(self.points, self.faces)

    @property
    def face(self) -> np.ndarray:
        """The face at each pixel centre of the window, or -1."""
        return _centres(self.samples.face)

    def hide(self, blocked: np.ndarray) -> None:
        """Take it that scenery stands before the animals at the window's pixels where `blocked` is true."""
        self.samples.face[blocked.repeat(SUBSAMPLES, axis=0).repeat(SUBSAMPLES, axis=1)] = -1
        self.all_in_sight = False

    def silhouette(self, animal: int) -> np.ndarray:
        """(H, W) bool: the pixels at whose centres the animal is seen."""
        per_animal = len(self.model.faces)
        return self._full((self.face - animal * per_animal).view(np.uint32) < per_animal)

    def whole_silhouette(self, animal: int) -> np.ndarray:
        """(H, W) bool: its silhouette if nothing else were there."""
        alone = self._draw(self.points[self.vertex_range(animal)], self.model.faces)
        return self._full(_centres(alone.face) >= 0)

    def depth(self) -> np.ndarray:
        """(H, W) float32: z in the camera frame on the animals, 0 elsewhere."""
        nearness = _centres(self.samples.nearness)
        return self._full(np.divide(1, nearness, out=np.zeros_like(nearness), where=self.face >= 0))

    def parts(self) -> np.ndarray:
        """(H, W) uint8: 1 + the index into the model's `part_names` on the animals, 0 elsewhere."""
        parts = self.model.face_parts[self.face % len(self.model.faces)] + 1
        return self._full(np.where(self.face >= 0, parts, 0).astype(np.uint8))

    def _draw(self, points: np.ndarray, faces: np.ndarray) -> Visibility:
        height, width = self.window.shape
        return rasterise(points, faces, (height * SUBSAMPLES, width * SUBSAMPLES), self.model.closed)

    def _full(self, part: np.ndarray) -> np.ndarray:
        full = np.zeros((self.camera.height, self.camera.width), part.dtype)
        full[self.window.slices] = part
        return full


def _centres(samples: np.ndarray) -> np.ndarray:
    return samples[SUBSAMPLES // 2 :: SUBSAMPLES, SUBSAMPLES // 2 :: SUBSAMPLES]
